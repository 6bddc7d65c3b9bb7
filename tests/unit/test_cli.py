"""The commands, run in this process on saved evidence."""

import json
import re

import pytest

import gpupolicy
from gpupolicy.collector.request import request_for
from gpupolicy.report.screen import fold_names
from gpupolicy.rules import RULES
from tests.support.cases.everything import EVERYTHING
from tests.support.cases.software import upgraded_under_the_module
from tests.support.helpers import invoke, policy
from tests.support.nodes import Machine, Nvidia


def save(node, folder):
    path = folder / f"{len(list(folder.iterdir()))}.json"
    path.write_text(json.dumps(node.snapshot(**request_for([policy(EVERYTHING)])).to_json()))
    return path


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """Return the paths of three snapshots in one folder, by the exit code of their audit."""
    folder = tmp_path_factory.mktemp("nodes")
    broken = Nvidia(name="node2")
    upgraded_under_the_module(broken)
    unsure = Nvidia(name="node3")
    unsure.put({"/dev/kmsg": None})
    return {0: save(Nvidia(), folder), 1: save(broken, folder), 3: save(unsure, folder)}


@pytest.mark.parametrize("output_format", ["terminal", "json"])
@pytest.mark.parametrize("status", [0, 1, 3])
def test_the_exit_code_is_the_same_in_every_format(nodes, status, output_format):
    run = invoke("audit", "--snapshots", nodes[status], "--as-of", "2026-12-25", "--format", output_format)
    assert run.returncode == status
    assert run.stderr == ""


@pytest.fixture(scope="module")
def report(nodes):
    run = invoke("audit", "--snapshots", nodes[0].parent, "--only", "gpu,driver.c*", "--format", "json")
    return json.loads(run.stdout)


def test_the_report_has_the_documented_fields(report, nodes):
    assert report["format"] == "gpupolicy.report/1"
    assert report["verdict"] == "noncompliant"
    assert report["results"] == []
    assert report["scope"] == {
        "source": "snapshots",
        "only": ["gpu", "driver.c*"],
        "limit": None,
        "transport": None,
        "target": str(nodes[0].parent),
    }
    assert {"tool_version", "started_at", "as_of"} <= set(report)
    assert {"name", "path", "sha256"} <= set(report["policies"][0])
    assert set(report["rules"]["gpu.ecc"]) == {"title", "why", "fix", "controls", "confirm"}


def test_each_host_has_the_documented_fields(report):
    hosts = report["hosts"]
    assert [host["host"] for host in hosts] == ["node1", "node2", "node3"]
    assert [host["verdict"] for host in hosts] == ["compliant", "noncompliant", "incomplete"]
    assert {host["policy"] for host in hosts} == {"baseline"}
    assert {host["error"] for host in hosts} == {None}
    assert {host["privileged"] for host in hosts} == {True}
    assert hosts[0]["inventory"]["gpus"][0]["path"][3]["address"] == "0000:10:01.0"


def test_each_result_has_the_documented_fields(report):
    fields = "rule status severity subject expected observed message reason cause evidence policy_line waiver"
    for host in report["hosts"]:
        assert host["results"]
        for result in host["results"]:
            assert set(fields.split()) <= set(result)


@pytest.mark.usefixtures("settled_bulletins")
def test_a_healthy_node_fits_one_screen(nodes, tmp_path):
    (tmp_path / "all.yaml").write_text(EVERYTHING)
    lines = invoke(
        "audit", "-p", tmp_path / "all.yaml", "--snapshots", nodes[0], "--as-of", "2026-12-25"
    ).stdout.splitlines()
    assert lines[0].startswith("COMPLIANT  node1")
    assert len(lines) <= 20


@pytest.mark.usefixtures("settled_bulletins")
def test_one_fault_reads_as_one_story(nodes):
    text = invoke("audit", "--snapshots", nodes[1], "--as-of", "2026-12-25").stdout
    assert re.findall(r"(?m)^(NON-COMPLIANT|FAIL +\S+|UNKNOWN|WARN)", text) == [
        "NON-COMPLIANT",
        "FAIL     driver.consistent:",
    ]
    assert re.search(r"(?s)expected +one version.*observed +loaded 580.178.04.*fix +Drain.*unknown +gpu", text)


def test_no_accelerator_is_said_plainly(tmp_path):
    run = invoke("audit", "--snapshots", save(Machine(), tmp_path))
    assert run.returncode == 1
    assert "no accelerator was found on this machine" in run.stdout
    assert "UNKNOWN" not in run.stdout


@pytest.mark.parametrize("command", ["audit", "facts"])
def test_a_nodes_text_cannot_drive_the_terminal(tmp_path, command):
    node = Nvidia(name="evil\x1b[2J\x9b\u202e")
    node.log = ["NVRM: Xid (PCI:0000:13:00): 48, \x1b]0;title\x07"]
    text = invoke(command, "--snapshots", save(node, tmp_path)).stdout
    assert "evil\\x1b[2J" in text
    assert text.replace("\n", "").isprintable()


def test_facts_as_json(nodes):
    host = json.loads(invoke("facts", "--snapshots", nodes[1], "--format", "json").stdout)["hosts"][0]
    assert host["facts"]["driver"]["version"] == "580.178.04"
    assert host["facts"]["kernel"]["release"] == "6.8.0-85-generic"
    assert host["facts"]["gpus"][0]["power"]["limit_w"] is None
    assert host["unread"]["gpus.0.power.limit_w"] == "driver_mismatch"


def test_facts_in_the_terminal(nodes):
    assert re.search(
        r"0000:13:00.0 +NVIDIA H100 80GB HBM3 +96.00.99.00.01 +81559 MiB +500 W",
        invoke("facts", "--snapshots", nodes[0]).stdout,
    )


def test_only_the_host_with_damaged_evidence_is_not_assessed(nodes, tmp_path):
    document = json.loads(nodes[0].read_text())
    document["evidence"]["extract"]["packages"] = {"installed": 7}
    (tmp_path / "bad.json").write_text(json.dumps(document | {"host": "bad"}))
    run = invoke("audit", "--snapshots", nodes[0], "--snapshots", tmp_path, "--as-of", "2026-12-25")
    assert run.returncode == 3
    assert "1 compliant, 1 not assessed" in run.stdout
    assert "its evidence is damaged" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("audit -p nvidia-h10", "did you mean 'nvidia-h100'?"),
        ("audit --snapshots missing.json --only boot.drivr", "selects no rule; did you mean 'boot.driver'?"),
        ("audit --snapshots missing.json --only power.cap", "only when the policy asks"),
        ("audit --as-of 25/12/2026", "--as-of"),
        ("audit --timeout 0", "--timeout"),
        ("audit --snapshots missing.xml", "missing.xml: no such file"),
        ("demo -o no/such/folder", "cannot write: no such file"),
        ("demo -o /dev/full", "cannot write: no space left"),
        ("validate /dev/zero", "larger than the limit"),
        ("validate .", "has no .yaml"),
        ("explain gpu.eec", "did you mean 'gpu.ecc'?"),
    ],
)
def test_bad_input(arguments, says, tmp_path):
    run = invoke(*arguments.split(), cwd=tmp_path)
    assert run.returncode == 2
    assert run.stdout == ""
    assert says in run.stderr
    assert "Traceback" not in run.stderr


def test_validate_reports_on_every_file(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.yml").write_text(f"\n{name}x: 1")
    assert re.findall(r"\w.yml:\d", invoke("validate", tmp_path).stderr) == ["a.yml:2", "b.yml:2"]


def test_validate_counts_the_rules_of_a_valid_policy():
    always_run = [rule for rule in RULES.values() if not rule.on_request]
    assert invoke("validate", "baseline").stdout.endswith(f"valid (baseline, {len(always_run)} rules)\n")


def test_explain_lists_every_rule():
    assert re.findall(r"(?m)^\w+\.\w+", invoke("explain").stdout) == list(RULES)


def test_explain_gives_the_fix():
    assert "dkms autoinstall" in " ".join(invoke("explain", "boot.driver").stdout.split())


def test_the_demo_says_that_it_is_simulated():
    run = invoke("demo")
    assert run.returncode == 0
    assert "simulated" in run.stdout
    assert "gpu[02-03]" in run.stdout


def test_the_demo_has_its_findings_and_every_vendor(tmp_path):
    assert invoke("demo", "--format", "json", "-o", tmp_path / "demo.json").stdout == ""
    findings = set()
    vendors = set()
    for host in json.loads((tmp_path / "demo.json").read_text())["hosts"]:
        if not host["error"]:
            vendors.add(host["inventory"]["gpus"][0]["vendor"])
        for result in host["results"]:
            if result["status"] not in ("pass", "skipped") and not result["cause"]:
                findings.add((host["host"], result["rule"]))
    assert findings == {
        ("gpu02", "boot.driver"),
        ("gpu03", "boot.driver"),
        ("gpu04", "driver.consistent"),
        ("gpu05", "pcie.link"),
        ("gpu05", "security.jupyter"),
        ("gpu06", "matrix.supported"),
        *((f"gpu0{number}", "security.advisories") for number in range(1, 7)),  # a bulletin without known fixes
    }
    assert vendors == {"nvidia", "amd", "intel", "aws", "google"}


def test_the_python_api(nodes):
    report = gpupolicy.evaluate(
        [gpupolicy.load_snapshot(nodes[0])], [gpupolicy.load_policy("nvidia-h100")], only=["gpu.count"]
    )
    assert report.verdict == "noncompliant"
    assert report.exit_code == 1
    assert report.hosts[0].results[0].observed == "2"
    assert json.loads(gpupolicy.render(report, "json"))["scope"]["only"] == ["gpu.count"]


def test_host_names_fold():
    names = ["gpu003", "gpu001", "gpu002", "gpu007", "head", "n1.a", "n2.a"]
    assert fold_names(names) == "gpu[001-003,007], head, n[1-2].a"
