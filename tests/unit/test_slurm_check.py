"""What the Slurm check does to a node in each state. Slurm and the node are simulated."""

import json
import os
import syslog
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpupolicy.collector.transports import local, payload, process
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.nodecheck import hold_limit
from gpupolicy.nodecheck.slurm import deadline, reasons, state
from gpupolicy.nodecheck.slurm.deadline import Deadline
from gpupolicy.nodecheck.slurm.placement import Placer
from gpupolicy.nodecheck.slurm.scontrol import Scontrol
from gpupolicy.rollout.drains.slurm import Slurm
from gpupolicy.rollout.ports import SchedulerError
from gpupolicy.storage.answers import Answer
from tests.support.helpers import invoke
from tests.support.nodes import Nvidia
from tests.support.simulated_slurm import Cluster

FINDING = "gpupolicy: FAIL gpu.ecc: ECC is disabled"
HELD = reasons.write("held", FINDING)
NEW = reasons.write("new", FINDING)
PENDING = reasons.write("pending", FINDING)
VERDICTS = ("compliant", "noncompliant", "incomplete")


@pytest.fixture
def cluster(monkeypatch):
    cluster = Cluster("n1", "n2")
    monkeypatch.setattr(Scontrol, "_run", lambda _, *arguments: cluster.scontrol(*arguments))
    monkeypatch.setattr(Deadline, "sleep", lambda _, seconds: None)
    return cluster


def place(cluster, verdict, max_held="1", is_new=False, is_boot=False, finding=FINDING):
    slurm = Scontrol(Deadline())
    Placer(slurm, hold_limit.parse(max_held), is_new, is_boot).place(slurm.node("n1"), verdict, finding)
    return cluster.shown("n1")


@pytest.mark.parametrize("verdict", VERDICTS)
@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize(
    "before",
    [
        ("IDLE+DRAIN", "repairs"),
        ("DOWN", "bad DIMM"),
        ("DOWN", "bad DIMM : Not responding"),
        ("IDLE+FAIL", HELD),
        ("IDLE+DRAIN", f"{HELD} : ask Kim"),
        ("IDLE+DRAIN", f"Kim: {HELD}"),
        ("IDLE+DRAIN", HELD.replace("disabled", "disabled, ask Kim")),
        ("IDLE+DRAIN", HELD.replace("held", "new")),
        ("IDLE+DRAIN", FINDING),  # as a site's own script writes it
        ("IDLE+DRAIN", "gpupolicy rollout 0123abcd (updating)"),
        ("IDLE+DRAIN", "Not responding"),
        ("MIXED+DRAIN+REBOOT_REQUESTED", "Reboot ASAP"),
        ("IDLE+DRAIN+INVALID_REG", "gres/gpu count reported lower than configured (7 < 8)"),
    ],
)
def test_what_somebody_else_holds_is_left_alone(cluster, before, is_new, verdict):
    cluster.set("n1", *before)
    assert place(cluster, verdict, is_new=is_new) == before


@pytest.mark.parametrize(
    "before",
    [
        ("ALLOCATED", ""),
        ("IDLE+CLOUD+POWERING_UP", ""),
        ("DOWN+NOT_RESPONDING", "Not responding"),
        ("DOWN", "Node unexpectedly rebooted"),
        ("DOWN+POWERED_DOWN", "ResumeTimeout reached"),
        ("MIXED+REBOOT_REQUESTED", "reboot requested"),
        ("DOWN+REBOOT_ISSUED", "reboot requested : reboot issued"),
        ("DOWN+REBOOT_ISSUED", "new kernel : reboot issued"),
        ("DOWN", "reboot issued : reboot timed out"),
        ("DOWN", reasons.LEFT_DOWN),
    ],
)
def test_a_node_that_could_get_jobs_is_drained_only_by_a_failure(cluster, before):
    cluster.set("n1", *before)
    assert place(cluster, "compliant") == before
    assert place(cluster, "incomplete") == before
    assert place(cluster, "noncompliant") == (f"{before[0]}+DRAIN", HELD)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("MIXED+DRAIN", HELD), ("MIXED", "")),
        (("IDLE+DRAIN", NEW), ("IDLE", "")),
        (("IDLE+DRAIN", PENDING), ("IDLE", "")),
        (("IDLE+DRAIN", f"{HELD} : reboot issued : Not responding"), ("IDLE", "")),
        (("DOWN+DRAIN", f"{HELD} : Not responding"), ("DOWN", reasons.LEFT_DOWN)),
        (("MIXED+DRAIN+REBOOT_REQUESTED", HELD), ("MIXED+DRAIN+REBOOT_REQUESTED", HELD)),
        (("IDLE+DRAIN+INVALID_REG", HELD), ("IDLE+DRAIN+INVALID_REG", HELD)),
    ],
)
def test_a_pass_ends_our_drain_and_nothing_else(cluster, before, after):
    cluster.set("n1", *before)
    assert place(cluster, "compliant") == after


def test_a_held_node_shows_its_latest_failure_and_keeps_it_when_the_audit_is_incomplete(cluster):
    cluster.set("n1", "IDLE+DRAIN", HELD)
    assert place(cluster, "incomplete", finding="UNKNOWN") == ("IDLE+DRAIN", HELD)
    assert place(cluster, "noncompliant", max_held="0") == ("IDLE+DRAIN", HELD)
    assert not [command for command in cluster.commands if command.startswith("update")]
    assert place(cluster, "noncompliant", finding="FAIL other")[1] == reasons.write("held", "FAIL other")


@pytest.mark.parametrize(("max_held", "after"), [("1", ("IDLE+DRAIN", HELD)), ("0", ("IDLE", ""))])
def test_an_incomplete_audit_settles_what_a_killed_check_left(cluster, max_held, after):
    cluster.set("n1", "IDLE+DRAIN", PENDING)
    assert place(cluster, "incomplete", max_held, finding="UNKNOWN") == after


@pytest.mark.parametrize("pause", [1, 2])
def test_a_drain_that_an_administrator_makes_while_the_check_waits_stays(cluster, monkeypatch, pause):
    pauses = []

    def sleep(_, seconds):
        pauses.append(seconds)
        if len(pauses) == pause:
            cluster.set("n1", "IDLE+DRAIN", "repairs")

    monkeypatch.setattr(Deadline, "sleep", sleep)
    assert place(cluster, "noncompliant") == ("IDLE+DRAIN", "repairs")


@pytest.mark.parametrize(("is_boot", "reason"), [(False, "Not responding"), (True, reasons.LEFT_DOWN)])
def test_a_node_that_steps_back_stays_down(cluster, monkeypatch, is_boot, reason):
    def sleep(_, seconds):
        if cluster.drained():
            cluster.set("n2", "IDLE+DRAIN", HELD)

    monkeypatch.setattr(Deadline, "sleep", sleep)
    cluster.set("n1", "DOWN", "Not responding")
    assert place(cluster, "noncompliant", is_boot=is_boot) == ("DOWN", reason)


@pytest.mark.parametrize("finding", ['"a" (held 000000) [x@y]\nState=RESUME | é', "x " * 500, "a : Not responding"])
def test_any_finding_makes_a_reason_that_is_read_back_as_ours(cluster, finding):
    _, reason = place(cluster, "noncompliant", finding=finding)
    assert reason.isascii() and reason.isprintable() and len(reason) < 220
    assert place(cluster, "compliant") == ("IDLE", "")


def test_an_undrain_that_slurm_refuses_is_an_error(cluster, monkeypatch):
    def refuse(_):
        raise SchedulerError("scontrol: Invalid user id")

    monkeypatch.setattr(cluster, "_update", refuse)
    cluster.set("n1", "IDLE+DRAIN", HELD)
    with pytest.raises(SchedulerError, match="Invalid user id"):
        place(cluster, "compliant")


def test_a_rollout_does_not_take_over_our_drain():
    assert Slurm("0123abcd").state_of({"State": "IDLE+DRAIN", "Reason": HELD}).holder == "other"


@cache
def healthy():
    return Nvidia(8).snapshot(measure=0)


@pytest.fixture
def node(cluster, monkeypatch, tmp_path):
    """The host of n1. `check(verdict)` runs the command, and `log` has what went to syslog."""
    node = SimpleNamespace(log=[], snapshot=healthy(), state_file=tmp_path / "lib/state.json")
    monkeypatch.setattr(state, "STATE_FILE", str(node.state_file))
    monkeypatch.setattr(state, "LOCK_FOLDER", str(tmp_path))
    monkeypatch.setattr(syslog, "syslog", lambda _, line: node.log.append(line))
    monkeypatch.setattr(local, "collect", lambda _: node.snapshot)

    def check(verdict, *options, name="n1"):
        count = {"compliant": 8, "noncompliant": 4, "incomplete": 8, "bad input": "many"}[verdict]
        node.snapshot = Snapshot("x", error="it hangs") if verdict == "incomplete" else healthy()
        (tmp_path / "p.yaml").write_text(f"{{gpus: {{count: {count}}}, scheduler: slurm}}")
        arguments = ["slurm", "check", "-p", "p.yaml", "--only", "gpu.count,scheduler", *options]
        return invoke(*arguments, cwd=tmp_path, env={"SLURMD_NODENAME": name})

    node.check = check
    return node


def test_a_passing_node_asks_only_about_itself_and_logs_nothing(node, cluster):
    assert node.check("compliant").returncode == 0
    assert cluster.commands == ["--all show node n1"]
    assert node.log == []


@pytest.mark.parametrize(("services", "exit_code"), [("slurmd", 0), ("slurmd.service", 0), ("slurmd, lnet", 3)])
def test_a_booting_node_does_not_wait_for_slurmd_or_for_its_racks_budget(node, tmp_path, services, exit_code):
    (tmp_path / "site.yaml").write_text(f"host: {{services: [{services}]}}\npower: {{rack_budget: 40 kW}}")
    done = invoke("slurm", "check", "-p", "site.yaml", "--boot", "--node", "n1", cwd=tmp_path)
    assert done.returncode == exit_code, done.stdout


def test_the_nodes_gres_is_evidence(node, cluster):
    cluster.nodes["n1"]["Gres"] = "gpu:7"
    assert node.check("compliant").returncode == 1
    assert cluster.shown("n1")[1].startswith("gpupolicy: FAIL scheduler.gpus")


@pytest.mark.parametrize(("verdict", "exit_code"), [("noncompliant", 1), ("incomplete", 3), ("bad input", 2)])
def test_a_new_node_is_held_until_its_first_pass_whatever_the_limit(node, cluster, verdict, exit_code):
    assert node.check(verdict, "--boot", "--max-held=0").returncode == exit_code
    assert "(new " in cluster.shown("n1")[1]
    node.check("compliant")
    assert cluster.drained() == []
    node.check(verdict, "--boot", "--max-held=0")
    assert cluster.drained() == []


@pytest.mark.parametrize("is_new", [True, False])
def test_a_crash_and_a_bad_table_hold_only_a_new_node(node, cluster, monkeypatch, is_new):
    boot = ["--boot"] if is_new else []
    assert node.check("compliant", "--knowledge=missing.yaml", *boot).returncode == 2
    assert bool(cluster.drained()) is is_new

    cluster.set("n1", "IDLE")
    monkeypatch.setattr(local, "collect", lambda _: 1 / 0)
    assert node.check("compliant", *boot).returncode == 70
    assert bool(cluster.drained()) is is_new
    assert "ZeroDivisionError" in node.log[-1]


@pytest.mark.parametrize("name", ["n1", None])
def test_a_node_stays_new_if_slurm_did_not_answer_at_boot(node, cluster, tmp_path, name):
    cluster.is_up = False
    assert node.check("compliant", "--boot", "--metrics=m.prom", name=name).returncode == 3
    assert "Unable to contact" in node.log[-1]
    assert 'gpupolicy_node_scheduler_ok{host="' in (tmp_path / "m.prom").read_text()
    assert "node_held_back" not in (tmp_path / "m.prom").read_text()

    cluster.is_up = True
    node.check("incomplete")
    assert "(new " in cluster.shown("n1")[1]


@pytest.mark.parametrize("text", [json.dumps({"host": "image-builder", "history": "in_service"}), "{", "[]"])
def test_a_state_file_from_an_image_or_a_damaged_one_does_not_count(node, cluster, text):
    node.state_file.parent.mkdir()
    node.state_file.write_text(text)
    node.check("incomplete", "--boot")
    assert cluster.drained() == ["n1"]


def test_a_new_node_stays_new_when_it_gets_its_name(node, cluster):
    node.state_file.parent.mkdir()
    node.state_file.write_text(json.dumps({"host": "localhost", "history": "new"}))
    node.check("incomplete")
    assert "(new " in cluster.shown("n1")[1]


def test_the_check_at_boot_waits_for_a_late_controller(node, cluster, monkeypatch):
    cluster.is_up = False
    monkeypatch.setattr(Deadline, "sleep", lambda *_: setattr(cluster, "is_up", True))
    node.check("incomplete", "--boot")
    assert "(new " in cluster.shown("n1")[1]


def test_the_check_at_boot_waits_for_a_device_that_comes_late(node, cluster, monkeypatch):
    snapshots = iter([Nvidia(2).snapshot(), healthy()])
    monkeypatch.setattr(local, "collect", lambda _: next(snapshots))
    assert node.check("compliant", "--boot").returncode == 0
    assert not [command for command in cluster.commands if command.startswith("update")]


@pytest.mark.parametrize("verdict", [*VERDICTS, "bad input"])
def test_a_repaired_node_that_is_handed_over_must_pass_whatever_the_limit(node, cluster, verdict):
    cluster.set("n1", "IDLE+DRAIN", "RMA 1234")
    node.check(verdict, "--take-over", "--max-held=0")
    assert bool(cluster.drained()) is (verdict != "compliant")
    node.check("compliant")
    assert bool(cluster.drained()) is (verdict == "bad input")


def test_a_pass_leaves_the_drain_of_a_node_that_is_to_be_powered_down(cluster):
    cluster.set("n1", "ALLOCATED+DRAIN+POWER_DOWN", HELD)
    assert place(cluster, "compliant") == ("ALLOCATED+DRAIN+POWER_DOWN", HELD)


def test_a_reboot_that_is_to_end_in_down_keeps_its_reason(cluster):
    before = ("DOWN+REBOOT_ISSUED\n   NextState=DOWN", "swap GPU 3 : reboot issued")
    cluster.set("n1", *before)
    assert place(cluster, "noncompliant", is_boot=True) == before


def test_a_node_that_was_checked_while_it_ran_is_not_new_after_a_reboot(node, cluster):
    node.check("incomplete")
    node.check("incomplete", "--boot")
    assert cluster.drained() == []


def test_files_that_cannot_be_written_do_not_stop_the_drain(node, cluster):
    node.state_file.parent.write_text("not a folder")
    assert node.check("noncompliant", "--boot", "--metrics=missing/m.prom").returncode == 1
    assert cluster.drained() == ["n1"]
    assert len([line for line in node.log if "cannot write" in line]) == 2


def test_the_limit_shows_in_the_output_the_log_and_the_metrics(node, cluster, tmp_path):
    cluster.set("n2", "IDLE+DRAIN", HELD)
    done = node.check("noncompliant", "--metrics=m.prom")
    assert cluster.drained() == ["n2"]
    assert node.log[-1] == "n1: not held back: the limit is reached, with 1 held back and 1 allowed"
    assert node.log[-1] in done.stdout
    assert 'gpupolicy_node_hold_limit_reached{host="n1"} 1' in (tmp_path / "m.prom").read_text()


@pytest.mark.parametrize("options", [[], ["--boot"]])
def test_a_dry_run_changes_nothing(node, cluster, tmp_path, options):
    done = node.check("noncompliant", "--dry-run", "--metrics=m.prom", *options)
    assert "n1: drained" in done.stdout
    assert (cluster.drained(), node.log, os.listdir(tmp_path)) == ([], [], ["p.yaml"])


@pytest.mark.parametrize("option", ["--timeout=31", "--max-held=many", "--node=ALL", "--node=n[1-2]", "--node="])
def test_bad_input_reaches_syslog_and_drains_nothing(node, cluster, option):
    assert node.check("noncompliant", option).returncode == 2
    assert len(node.log) == 1
    assert cluster.commands == []


def test_the_nodes_name_comes_from_slurm_if_slurmd_gave_none(node, cluster, monkeypatch):
    cluster.aliases = "n2\n"
    assert "n2: not drained" in node.check("compliant", name=None).stdout
    cluster.aliases = "n1 n2\n"
    assert "name one with --node" in node.check("compliant", name=None).stderr

    cluster.aliases = ""
    assert "Slurm has no node for the host" in node.check("compliant", name=None).stdout
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="n2-host.site"))
    assert "n2: not drained" in node.check("compliant", name=None).stdout


def test_a_second_check_waits_for_the_first_until_its_deadline(monkeypatch, tmp_path):
    monkeypatch.setattr(state, "LOCK_FOLDER", str(tmp_path))
    with state.one_check_at_a_time("n1", Deadline()):
        monkeypatch.setattr(deadline, "CHECK_S", 0.2)
        with pytest.raises(SchedulerError, match="its turn"), state.one_check_at_a_time("n1", Deadline()):
            pass


@pytest.mark.parametrize("start_s", [0, 20])
def test_the_check_ends_within_a_minute_when_the_probe_and_slurm_both_hang(monkeypatch, tmp_path, start_s):
    clock = SimpleNamespace(now=0.0)
    programs = []

    def hang(argv, stdin, seconds, *_, **__):
        programs.append(Path(argv[0]).name)
        clock.now += seconds + 2.2  # what `process` gives a child that ignores signals
        return Answer(trouble="it did not answer")

    def start_slowly(_):
        clock.now += start_s

    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(process, "run", hang)
    monkeypatch.setattr(payload, "build", lambda _: b"")
    monkeypatch.setattr(state, "write", start_slowly)
    monkeypatch.setattr(state, "read", lambda: None)
    monkeypatch.setattr(state, "LOCK_FOLDER", str(tmp_path))
    monkeypatch.setattr(syslog, "syslog", lambda *_: None)

    assert invoke("slurm", "check", "-p", "baseline", "--node=n1", "--timeout=30").returncode == 3
    assert len(programs) == 2
    assert clock.now < 58
