"""Each format, read back by a parser for that format."""

import csv
import io
import json
import re
from collections import Counter
from dataclasses import replace

import junitparser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import gpupolicy
from gpupolicy import render
from gpupolicy.report import FORMATS, RESULT_FORMATS, markdown, sarif
from gpupolicy.report.screen import escape_controls
from tests.support.helpers import TODAY, invoke, policy
from tests.support.nodes import tpu
from tests.support.reports import (
    EVIL,
    POLICY,
    healthy,
    hostile,
    mixed,
    saved,
    snapshot,
    with_failures_changed,
    with_hosts,
)

OUR_INLINE_MARKUP = {"text", "strong_open", "strong_close", "code_inline"}
each_report = pytest.mark.parametrize("report", [mixed, hostile])


def status_counts(report):
    counts = Counter()
    for host in report.hosts:
        counts.update(result.status for result in host.results)
    return counts


def junit(report):
    return junitparser.JUnitXml.fromstring(render(report, "junit").encode())


def junit_cases(report):
    """Return the test cases by their host and name."""
    cases = {}
    for suite in junit(report):
        for case in suite:
            cases[case.classname, case.name] = case
    return cases


def junit_totals(xml):
    return {"tests": xml.tests, "failures": xml.failures, "errors": xml.errors, "skipped": xml.skipped}


def sarif_run(report):
    return json.loads(render(report, "sarif"))["runs"][0]


def csv_lines(report, **options):
    return list(csv.reader(io.StringIO(render(report, "csv")), **options))


def csv_rows(report):
    return list(csv.DictReader(io.StringIO(render(report, "csv"))))


def markdown_blocks(report):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return parser.parse(render(report, "markdown"))


def markdown_inlines(report):
    tokens = []
    for block in markdown_blocks(report):
        tokens += block.children or []
    return tokens


def test_the_mixed_report_has_every_status():
    assert set(status_counts(mixed())) == {"pass", "warn", "fail", "waived", "unknown", "skipped"}


def test_junit_totals_agree_with_its_cases():
    xml = junit(mixed())
    stated = junit_totals(xml)
    xml.update_statistics()
    assert stated == junit_totals(xml)


def test_junit_totals_agree_with_the_report():
    counts = status_counts(mixed())
    assert junit_totals(junit(mixed())) == {
        "tests": len(junit_cases(mixed())),
        "failures": counts["fail"],
        "errors": counts["unknown"] + 1,  # one host was not assessed
        "skipped": counts["skipped"] + counts["waived"],
    }


def test_a_junit_failure_has_its_details():
    (failure,) = junit_cases(mixed())["hot1", "power.cap 0000:23:00.0"].result
    assert isinstance(failure, junitparser.Failure)
    assert "observed: 700 W" in failure.text


@pytest.mark.parametrize(("host", "name"), [("blind1", "gpu.kernel_errors"), ("down1", "assessed")])
def test_what_was_not_checked_is_a_junit_error(host, name):
    (outcome,) = junit_cases(mixed())[host, name].result
    assert isinstance(outcome, junitparser.Error)


def test_junit_cannot_make_a_ci_server_attach_a_file():
    assert "[[ATTACHMENT" not in render(hostile(), "junit")


def test_a_host_on_which_all_is_skipped_looks_clean_in_no_format():
    report = gpupolicy.evaluate([tpu().snapshot()], only="gpu.temperature", as_of=TODAY)
    assert junit(report).errors == 1
    assert 'gpupolicy_host_assessed{host="node1"} 0' in render(report, "prometheus")
    for name in RESULT_FORMATS.keys() - {"json", "prometheus"}:
        assert "every selected rule is skipped" in render(report, name), name


@each_report
def test_sarif_rules_meet_githubs_requirements(report):
    rules = {rule["id"]: rule for rule in sarif_run(report())["tool"]["driver"]["rules"]}
    assert rules["security.jupyter"]["properties"]["security-severity"] == "9.5"
    for rule in rules.values():
        for key in ("shortDescription", "fullDescription", "help"):
            assert 0 < len(rule[key]["text"]) <= 1024


@each_report
def test_each_failure_is_a_sarif_result_with_a_rule_and_its_own_fingerprint(report):
    run = sarif_run(report())
    rule_ids = {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert len(run["results"]) == status_counts(report())["fail"]
    fingerprints = set()
    for result in run["results"]:
        assert result["ruleId"] in rule_ids
        fingerprints.add(result["partialFingerprints"]["primaryLocationLineHash"])
    assert len(fingerprints) == len(run["results"])


@each_report
def test_no_sarif_message_has_a_link_or_a_placeholder(report):
    for result in sarif_run(report())["results"]:
        assert not re.search(r"(?<!\\)\[", result["message"]["text"])
        assert not re.search(r"(?<!\{)\{\d", result["message"]["text"])


@each_report
def test_a_host_that_was_not_assessed_is_the_first_sarif_notification(report):
    notifications = sarif_run(report())["invocations"][0]["toolExecutionNotifications"]
    assert "not assessed" in notifications[0]["message"]["text"]


@pytest.fixture
def audit_in_repository(tmp_path):
    """Return a function that audits from a subfolder of a repository, and returns the SARIF run."""
    (tmp_path / ".git").mkdir()
    (tmp_path / "ci").mkdir()
    policy_file = tmp_path / "my policy.yaml"
    policy_file.write_text("extends: [nvidia-h100]\n" + POLICY.replace("500", "400"))
    saved(tmp_path / "nodes", n1=healthy())

    def audit(*options):
        command = ("audit", "-p", policy_file, "--snapshots", "../nodes", "--format", "sarif")
        run = invoke(*command, *options, cwd=tmp_path / "ci")
        return json.loads(run.stdout)["runs"][0]

    return audit


def test_sarif_points_into_the_repository(audit_in_repository):
    places = {}
    for result in audit_in_repository()["results"]:
        location = result["locations"][0]["physicalLocation"]
        uri = location["artifactLocation"]["uri"]
        places[result["ruleId"]] = f"{uri}:{location['region']['startLine']}"
    assert places == {"power.cap": "my%20policy.yaml:5", "gpu.count": "my%20policy.yaml:1"}


def test_a_partial_audit_has_its_own_sarif_category(audit_in_repository):
    whole = audit_in_repository()
    partial = audit_in_repository("--only", "power")
    assert whole["automationDetails"]["id"] == "gpupolicy/capped/snapshots/..%2Fnodes/"
    assert partial["automationDetails"]["id"] == "gpupolicy/capped/snapshots/..%2Fnodes/power/"


@pytest.mark.parametrize(
    ("hosts", "failures", "is_successful"),
    [
        (["blind1"], 0, False),
        (["down1"], 0, False),
        (["hot1", "blind1", "down1"], 1, False),
        (["ok1", "hot1", "hot2", "old1"], 1, True),
    ],
)
def test_a_sarif_run_is_successful_only_if_the_audit_is_complete(hosts, failures, is_successful):
    run = sarif_run(with_hosts(mixed(), *hosts))
    assert len(run["results"]) == failures
    assert run["invocations"][0]["executionSuccessful"] is is_successful


def test_sarif_says_that_it_leaves_out_failures(monkeypatch):
    monkeypatch.setattr(sarif, "RESULT_LIMIT", 1)
    assert len(sarif_run(mixed())["results"]) == 1
    assert "failures are left out" in render(mixed(), "sarif")


def test_csv_has_a_row_for_each_result_and_each_host_not_assessed():
    counts = Counter(row["status"] for row in csv_rows(mixed()))
    assert counts == status_counts(mixed()) + Counter(unknown=1)


def test_a_csv_row_has_the_details_and_the_waiver():
    (row,) = [row for row in csv_rows(mixed()) if row["status"] == "waived"]
    assert row["host"] == "hot2"
    assert row["observed"] == "700 W"
    assert row["controls"] == "CM-6"
    assert row["waiver_expires"] == "2027-01-31"


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula(separator):
    cells = []
    for line in csv_lines(hostile(), delimiter=separator):
        cells += line
    assert any("calc" in cell for cell in cells)
    assert [cell for cell in cells if re.match(r"\s*[=+@-]", cell)] == []


def test_markdown_has_only_our_own_markup():
    assert {token.type for token in markdown_inlines(hostile())} <= OUR_INLINE_MARKUP
    assert {block.tag for block in markdown_blocks(hostile())} == {"h2", "h3", "ul", "li", "p", ""}


def test_markdown_shows_a_nodes_text_without_links_or_mentions():
    text = "".join(token.content for token in markdown_inlines(hostile()))
    assert escape_controls(EVIL).strip() in text.replace("\N{WORD JOINER}", "")
    assert not re.search("@all|#12|://", text)


def test_markdown_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(markdown, "SIZE_LIMIT", 1200)
    text = render(mixed(), "markdown")
    assert len(text) < 1400
    assert "more** are left out" in text
    assert "down1" in text


@pytest.mark.parametrize(
    ("host", "start"),
    [
        ("hot1", "FAIL power.cap 0000:23:00.0: the power limit is over the cap"),
        ("blind1", "UNKNOWN gpu.kernel_errors: "),
        ("down1", "UNKNOWN down1 not assessed: unreachable: No route to host"),
        ("old1", "OK old1: of "),
    ],
)
def test_the_line_starts_with_what_decides_the_verdict(host, start):
    assert render(with_hosts(mixed(), host), "line").startswith(f"gpupolicy: {start}")


def test_html_explains_model_labelled():
    explanation = "model-labelled: a language model made it, and no person has checked it"
    assert explanation in render(mixed(), "html")


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_passes_a_control_character_on(name):
    line_end = "\r\n" if name == "csv" else "\n"
    text = render(hostile(), name).replace(line_end, "")
    assert text != ""
    assert text.isprintable()  # which also excludes half a surrogate pair


@settings(max_examples=40)
@given(st.text(st.characters(exclude_categories=()), max_size=30))
def test_any_text_leaves_each_format_whole(text):
    (host,) = with_hosts(mixed(), "hot1").hosts
    host = with_failures_changed(host, message=text, observed=text, subject=text)
    failures = tuple(result for result in host.results if result.status == "fail")
    report = replace(mixed(), hosts=(replace(host, host=text, results=failures),))

    assert junit(report).failures == 1
    assert len(sarif_run(report)["results"]) == 1
    assert [len(line) for line in csv_lines(report)] == [29, 29]
    assert {token.type for token in markdown_inlines(report)} <= OUR_INLINE_MARKUP
    line = render(report, "line")
    assert re.fullmatch(r"gpupolicy: FAIL [\w .,:/+\[\]-]{1,184}\n", line, re.ASCII)


def test_a_policy_without_a_matrix_and_a_node_without_devices_render():
    snapshots = [snapshot("n1", count=0)]
    report = gpupolicy.evaluate(snapshots, [policy("gpus: {count: 0}")], as_of=TODAY)
    for name in FORMATS:
        assert "n1" in render(report, name), name
