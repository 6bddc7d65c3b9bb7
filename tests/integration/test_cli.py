import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

import gpupolicy
from gpupolicy.report.screen import fold_names
from gpupolicy.rules import RULES
from tests.integration.test_probe import ends
from tests.support.cases.software import upgraded_under_the_module
from tests.support.helpers import cli
from tests.support.nodes import Machine, Nvidia
from tests.unit.test_rules import EVERYTHING


def save(node, folder):
    path = folder / f"{len(list(folder.iterdir()))}.json"
    path.write_text(json.dumps(node.snapshot().to_json()))
    return path


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    folder, broken, unsure = tmp_path_factory.mktemp("nodes"), Nvidia(name="node2"), Nvidia(name="node3")
    upgraded_under_the_module(broken)
    unsure.put({"/dev/kmsg": None})
    return {0: save(Nvidia(), folder), 1: save(broken, folder), 3: save(unsure, folder)}


@pytest.mark.parametrize("output_format", ["terminal", "json"])
@pytest.mark.parametrize("status", [0, 1, 3])
def test_the_exit_code_is_the_same_in_every_format(nodes, status, output_format):
    run = cli("audit", "--snapshots", nodes[status], "--as-of", "2026-12-25", "--format", output_format)
    assert run.returncode == status
    assert run.stderr == ""


def test_the_report_has_the_documented_fields(nodes):
    report = json.loads(
        cli("audit", "--snapshots", nodes[1].parent, "--only", "gpu,driver.c*", "--format", "json").stdout
    )
    assert report["format"] == "gpupolicy.report/1"
    assert report["verdict"] == "noncompliant"
    assert report["results"] == []
    assert report["scope"].pop("target") == str(nodes[0].parent)
    assert report["scope"] == {"source": "snapshots", "only": ["gpu", "driver.c*"], "limit": None, "transport": None}
    assert {"tool_version", "started_at", "as_of"} <= set(report)
    assert {"name", "path", "sha256"} <= set(report["policies"][0])
    assert set(report["rules"]["gpu.ecc"]) == {"title", "why", "fix", "controls", "confirm"}
    assert [
        (host["host"], host["policy"], host["verdict"], host["error"], host["privileged"]) for host in report["hosts"]
    ] == [
        (f"node{n}", "baseline", verdict, None, True)
        for n, verdict in enumerate(("compliant", "noncompliant", "incomplete"), 1)
    ]
    fields = "rule status severity subject expected observed message reason cause evidence policy_line waiver"
    assert all(set(fields.split()) <= set(result) for host in report["hosts"] for result in host["results"])
    assert report["hosts"][0]["inventory"]["gpus"][0]["path"][3]["address"] == "0000:10:01.0"


def test_a_healthy_node_fits_one_screen(nodes, tmp_path):
    (tmp_path / "all.yaml").write_text(EVERYTHING)
    lines = cli(
        "audit", "-p", tmp_path / "all.yaml", "--snapshots", nodes[0], "--as-of", "2026-12-25"
    ).stdout.splitlines()
    assert lines[0].startswith("COMPLIANT  node1")
    assert len(lines) <= 20


def test_one_fault_reads_as_one_story(nodes):
    text = cli("audit", "--snapshots", nodes[1], "--as-of", "2026-12-25").stdout
    assert re.findall(r"(?m)^(NON-COMPLIANT|FAIL +\S+|UNKNOWN|WARN)", text) == [
        "NON-COMPLIANT",
        "FAIL     driver.consistent:",
    ]
    assert re.search(r"(?s)expected +one version.*observed +loaded 580.178.04.*fix +Drain.*unknown +gpu", text)


def test_no_accelerator_is_said_plainly(tmp_path):
    run = cli("audit", "--snapshots", save(Machine(), tmp_path))
    assert run.returncode == 1
    assert "no accelerator was found on this machine" in run.stdout
    assert "UNKNOWN" not in run.stdout


def test_this_machine_can_be_audited(tmp_path):
    (tmp_path / "quiet.yaml").write_text("security: {requests: disabled}")  # its servers are not the tests' to ask
    run = cli("audit", "-p", tmp_path / "quiet.yaml", "--format", "json")
    host = json.loads(run.stdout)["hosts"][0]
    assert host["host"] == os.uname().nodename
    assert host["error"] is None
    assert host["inventory"]["gpus"] or run.returncode == 1


def test_a_nodes_text_cannot_drive_the_terminal(tmp_path):
    node = Nvidia(name="evil\x1b[2J\x9b\u202e")
    node.log = ["NVRM: Xid (PCI:0000:13:00): 48, \x1b]0;title\x07"]
    path = save(node, tmp_path)
    for command in ("audit", "facts"):
        text = cli(command, "--snapshots", path).stdout
        assert "evil\\x1b[2J" in text
        assert text.replace("\n", "").isprintable()


def test_facts(nodes):
    host = json.loads(cli("facts", "--snapshots", nodes[1], "--format", "json").stdout)["hosts"][0]
    assert host["facts"]["driver"]["version"] == "580.178.04"
    assert host["facts"]["kernel"]["release"] == "6.8.0-85-generic"
    assert host["facts"]["gpus"][0]["power"]["limit_w"] is None
    assert host["unread"]["gpus.0.power.limit_w"] == "driver_mismatch"
    assert re.search(
        r"0000:13:00.0 +NVIDIA H100 80GB HBM3 +96.00.99.00.01 +81559 MiB +500 W",
        cli("facts", "--snapshots", nodes[0]).stdout,
    )


def test_damaged_evidence_costs_that_host_alone(nodes, tmp_path):
    document = json.loads(nodes[0].read_text())
    document["evidence"]["extract"]["packages"] = {"installed": 7}
    (tmp_path / "bad.json").write_text(json.dumps(document | {"host": "bad"}))
    run = cli("audit", "--snapshots", nodes[0], "--snapshots", tmp_path, "--as-of", "2026-12-25")
    assert run.returncode == 3
    assert "1 compliant, 1 not assessed" in run.stdout
    assert "its evidence is damaged" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("audit -p nvidia-h10", "did you mean 'nvidia-h100'?"),
        ("audit --only boot.drivr", "selects no rule; did you mean 'boot.driver'?"),
        ("audit --only power.cap", "only when the policy asks"),
        ("audit --as-of 25/12/2026", "--as-of"),
        ("audit --timeout 0", "--timeout"),
        ("audit --snapshots missing.xml", "missing.xml: no such file"),
        ("demo -o no/such/folder", "cannot write: no such file"),
        ("demo -o /dev/full", "cannot write: no space left"),
        ("validate /dev/zero", "larger than the limit"),
        ("validate .", "holds no .yaml"),
        ("explain gpu.eec", "did you mean 'gpu.ecc'?"),
    ],
)
def test_bad_input(arguments, says, tmp_path):
    run = cli(*arguments.split(), cwd=tmp_path)
    assert run.returncode == 2
    assert run.stdout == ""
    assert says in run.stderr
    assert "Traceback" not in run.stderr


def test_validate_reports_on_every_file(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.yml").write_text(f"\n{name}x: 1")
    assert re.findall(r"\w.yml:\d", cli("validate", tmp_path).stderr) == ["a.yml:2", "b.yml:2"]
    assert cli("validate", "baseline").stdout.endswith("valid (baseline, 34 rules)\n")


def test_explain():
    assert re.findall(r"(?m)^\w+\.\w+", cli("explain").stdout) == list(RULES)
    assert "dkms autoinstall" in " ".join(cli("explain", "boot.driver").stdout.split())


def test_the_demo_is_labelled_and_tells_its_stories(tmp_path):
    run = cli("demo")
    assert run.returncode == 0
    assert "simulated" in run.stdout
    assert "gpu[02-03]" in run.stdout
    assert cli("demo", "--format", "json", "-o", tmp_path / "demo.json").stdout == ""
    hosts = json.loads((tmp_path / "demo.json").read_text())["hosts"]
    findings = {
        (h["host"], r["rule"])
        for h in hosts
        for r in h["results"]
        if r["status"] not in ("pass", "skipped") and not r["cause"]
    }
    assert findings == {
        ("gpu02", "boot.driver"),
        ("gpu03", "boot.driver"),
        ("gpu04", "driver.consistent"),
        ("gpu05", "pcie.link"),
        ("gpu05", "security.jupyter"),
        ("gpu06", "matrix.supported"),
    }
    assert {host["inventory"]["gpus"][0]["vendor"] for host in hosts if not host["error"]} == {
        "nvidia",
        "amd",
        "intel",
        "aws",
        "google",
    }


def test_a_closed_pipe_keeps_the_exit_code(nodes):
    reader, writer = os.pipe()
    os.close(reader)
    run = cli("audit", "--snapshots", nodes[3], capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert run.returncode == 3
    assert run.stderr == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_is_no_verdict_and_leaves_no_process(tmp_path, number):
    started = tmp_path / "started"
    (tmp_path / "nvidia-ctk").write_text(
        f"#!/bin/sh\necho $$ > {started}.new; mv {started}.new {started}; exec sleep 600"
    )
    (tmp_path / "nvidia-ctk").chmod(0o755)
    process = subprocess.Popen(
        [sys.executable, "-m", "gpupolicy", "audit"], env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    )
    while not started.exists() and process.poll() is None:
        time.sleep(0.05)
    if not started.exists():
        pytest.skip("this machine has a real nvidia-ctk")
    process.send_signal(number)
    assert process.wait() == 128 + number
    assert ends(started.read_text().strip())


def test_the_python_api(nodes):
    report = gpupolicy.evaluate(
        [gpupolicy.load_snapshot(nodes[0])], [gpupolicy.load_policy("nvidia-h100")], only=["gpu.count"]
    )
    assert report.verdict == "noncompliant"
    assert report.exit_code == 1
    assert report.hosts[0].results[0].observed == "2"
    assert json.loads(gpupolicy.render(report, "json"))["scope"]["only"] == ["gpu.count"]


def test_host_names_fold():
    assert (
        fold_names(["gpu003", "gpu001", "gpu002", "gpu007", "head", "n1.a", "n2.a"])
        == "gpu[001-003,007], head, n[1-2].a"
    )
