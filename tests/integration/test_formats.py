"""Each format, read back by a real consumer."""

import csv
import io
import json
import re
import subprocess
from collections import Counter
from dataclasses import replace

import jsonschema
import junitparser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import gpupolicy
from gpupolicy import render
from gpupolicy.report import FORMATS, markdown, sarif
from gpupolicy.report.screen import escape_controls
from tests.integration.test_compare import saved
from tests.support.helpers import SHARED, TODAY, cli, needs_shared, policy, require
from tests.support.nodes import tpu
from tests.support.reports import EVIL, POLICY, hostile, mixed, snapshot
from tests.support.servers import inside

both = pytest.mark.parametrize("report", [mixed, hostile])


def statuses(report):
    return Counter(result.status for host in report.hosts for result in host.results)


def cases(report):
    xml = junitparser.JUnitXml.fromstring(render(report, "junit").encode())
    return xml, {(case.classname, case.name): case for suite in xml for case in suite}


def test_junit():
    (xml, found), counts = cases(mixed()), statuses(mixed())
    assert set(counts) == {"pass", "warn", "fail", "waived", "unknown", "skipped"}
    stated = (xml.tests, xml.failures, xml.errors, xml.skipped)
    xml.update_statistics()
    assert stated == (xml.tests, xml.failures, xml.errors, xml.skipped)
    assert stated == (len(found), counts["fail"], counts["unknown"] + 1, counts["skipped"] + counts["waived"])
    (failure,) = found["hot1", "power.cap 0000:23:00.0"].result
    assert isinstance(failure, junitparser.Failure)
    assert "observed: 700 W" in failure.text
    for key in (("blind1", "gpu.kernel_errors"), ("down1", "assessed")):
        assert isinstance(found[key].result[0], junitparser.Error)


def test_a_host_on_which_all_is_skipped_looks_clean_in_no_format():
    report = gpupolicy.evaluate([tpu().snapshot()], only="gpu.temperature", as_of=TODAY)
    assert cases(report)[0].errors == 1
    assert 'gpupolicy_host_assessed{host="node1"} 0' in render(report, "prometheus")
    assert all(
        "every selected rule is skipped" in render(report, name) for name in FORMATS.keys() - {"json", "prometheus"}
    )


def run_of(report):
    return json.loads(render(report, "sarif"))["runs"][0]


@needs_shared
@both
def test_sarif_fits_the_official_schema(report):
    schema = json.loads((SHARED / "schemas/sarif-schema-2.1.0.json").read_text())
    jsonschema.validate(json.loads(render(report(), "sarif")), schema, format_checker=jsonschema.FormatChecker())


@both
def test_sarif_meets_githubs_demands(report):
    run = run_of(report())
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    assert all(
        0 < len(rule[key]["text"]) <= 1024
        for rule in rules.values()
        for key in ("shortDescription", "fullDescription", "help")
    )
    assert rules["security.jupyter"]["properties"]["security-severity"] == "9.5"
    prints = {
        result["partialFingerprints"]["primaryLocationLineHash"]
        for result in run["results"]
        if result["ruleId"] in rules
    }
    assert len(prints) == len(run["results"]) == statuses(report())["fail"]
    assert not [r for r in run["results"] if re.search(r"(?<!\\)\[|(?<!\{)\{\d", r["message"]["text"])]
    assert "not assessed" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_sarif_points_into_the_repository_and_keeps_partial_audits_apart(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "ci").mkdir()
    (tmp_path / "my policy.yaml").write_text(f"extends: [nvidia-h100]\n{POLICY}".replace("500", "400"))
    saved(tmp_path / "nodes", n1=snapshot("n1"))

    def audited(*options):
        run = cli(
            "audit",
            "-p",
            tmp_path / "my policy.yaml",
            "--snapshots",
            "../nodes",
            "--format",
            "sarif",
            *options,
            cwd=tmp_path / "ci",
        )
        return json.loads(run.stdout)["runs"][0]

    whole, part = audited(), audited("--only", "power")
    places = {r["ruleId"]: r["locations"][0]["physicalLocation"] for r in whole["results"]}
    assert {rule: (p["artifactLocation"]["uri"], p["region"]["startLine"]) for rule, p in places.items()} == {
        "power.cap": ("my%20policy.yaml", 5),
        "gpu.count": ("my%20policy.yaml", 1),
    }
    assert [run["automationDetails"]["id"] for run in (whole, part)] == [
        "gpupolicy/capped/snapshots/..%2Fnodes/",
        "gpupolicy/capped/snapshots/..%2Fnodes/power/",
    ]


def test_sarif_of_an_incomplete_audit_and_of_too_many_failures(monkeypatch):
    blind = replace(mixed(), hosts=tuple(host for host in mixed().hosts if host.verdict == "incomplete"))
    assert run_of(blind)["results"] == []
    assert run_of(blind)["invocations"][0]["executionSuccessful"] is False
    assert not run_of(mixed())["invocations"][0]["executionSuccessful"]
    whole = replace(mixed(), hosts=tuple(host for host in mixed().hosts if host.verdict != "incomplete"))
    assert run_of(whole)["invocations"][0]["executionSuccessful"]
    assert run_of(whole)["results"]
    monkeypatch.setattr(sarif, "RESULT_LIMIT", 1)
    assert len(run_of(mixed())["results"]) == 1
    assert "failures are left out" in render(mixed(), "sarif")


def test_csv():
    rows = list(csv.DictReader(io.StringIO(render(mixed(), "csv"))))
    assert Counter(row["status"] for row in rows) == statuses(mixed()) + Counter(unknown=1)
    (row,) = (row for row in rows if row["status"] == "waived")
    assert row["host"] == "hot2"
    assert row["observed"] == "700 W"
    assert row["controls"] == "CM-6"
    assert row["waiver_expires"] == "2027-01-31"


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula(separator):
    cells = [cell for row in csv.reader(io.StringIO(render(hostile(), "csv")), delimiter=separator) for cell in row]
    assert any("calc" in cell for cell in cells)
    assert not [cell for cell in cells if re.match(r"\s*[=+@-]", cell)]


def parsed(report):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(render(report, "markdown"))
    return tokens, [child for token in tokens for child in token.children or ()]


def test_markdown_holds_only_our_own_markup():
    blocks, inline = parsed(hostile())
    assert {token.type for token in inline} <= {"text", "strong_open", "strong_close", "code_inline"}
    assert {token.tag for token in blocks} == {"h2", "h3", "ul", "li", "p", ""}
    text = "".join(token.content for token in inline)
    assert escape_controls(EVIL).strip() in text.replace("\u2060", "")
    assert not re.search("@all|#12|://", text)


def test_markdown_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(markdown, "SIZE_LIMIT", 1200)
    text = render(mixed(), "markdown")
    assert len(text) < 1400
    assert "more** are left out" in text
    assert "down1" in text


@both
def test_promtool_accepts_the_metrics(report):
    run = subprocess.run(
        [require("promtool"), "check", "metrics"],
        input=render(report(), "prometheus"),
        text=True,
        capture_output=True,
        check=False,
    )
    assert run.returncode == 0
    assert run.stdout + run.stderr == ""


def test_node_exporter_serves_the_metrics(tmp_path):
    (tmp_path / "audit.prom").write_text(render(mixed(), "prometheus"))
    script = "prometheus-node-exporter --collector.disable-defaults --collector.textfile"
    script += " --collector.textfile.directory=. 2>exporter.log &"
    inside(
        "servers.sh",
        f"{script} up 9100; curl -s --noproxy '*' 127.0.0.1:9100/metrics >served",
        tmp_path,
        ("prometheus-node-exporter", "curl"),
    )
    assert {
        "node_textfile_scrape_error 0",
        "gpupolicy_audit_exit_code 1",
        'gpupolicy_host_assessed{host="down1"} 0',
        'gpupolicy_host_compliant{host="blind1",policy="capped"} 0',
        'gpupolicy_host_compliant{host="hot2",policy="capped"} 1',
        'gpupolicy_rule_status{host="hot1",rule="power.cap",severity="high",status="fail"} 1',
    } <= set((tmp_path / "served").read_text().splitlines())


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("hot1", "FAIL power.cap 0000:23:00.0: the power limit is over the cap"),
        ("blind1", "UNKNOWN gpu.kernel_errors: "),
        ("down1", "UNKNOWN down1 not assessed: unreachable: No route to host"),
        ("old1", "OK old1: of "),
    ],
)
def test_line(name, line):
    report = replace(mixed(), hosts=tuple(host for host in mixed().hosts if host.host == name))
    assert render(report, "line").startswith(f"gpupolicy: {line}")


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_passes_a_control_character_on(name):
    text = render(hostile(), name)
    assert text.replace("\r\n" if name == "csv" else "\n", "").isprintable()
    assert text.encode()
    assert "[[ATTACHMENT" not in text or name != "junit"


@settings(max_examples=40)
@given(st.text(st.characters(exclude_categories=()), max_size=30))
def test_any_text_leaves_each_format_whole(text):
    host = next(host for host in mixed().hosts if host.host == "hot1")
    results = tuple(replace(r, message=text, observed=text, subject=text) for r in host.results if r.status == "fail")
    report = replace(mixed(), hosts=(replace(host, host=text, results=results),))
    assert cases(report)[0].failures == len(run_of(report)["results"]) == 1
    assert [len(row) for row in csv.reader(io.StringIO(render(report, "csv")))] == [23, 23]
    assert {token.type for token in parsed(report)[1]} <= {"text", "strong_open", "strong_close", "code_inline"}
    assert re.fullmatch(r"gpupolicy: FAIL [\w .,:/+\[\]-]{1,184}\n", render(report, "line"), re.ASCII)


def test_a_policy_without_a_matrix_or_a_node_without_devices_renders():
    report = gpupolicy.evaluate([snapshot("n1", count=0)], [policy("gpus: {count: 0}")], as_of=TODAY)
    assert all("n1" in render(report, name) for name in FORMATS.keys() - {"sarif"})
