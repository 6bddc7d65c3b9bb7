"""From Ansible's events to a host's changes. Every task here has a name that no role uses."""

import json

import pytest

from gpupolicy.enforce import events
from gpupolicy.model.changes import Changes, Move
from gpupolicy.rollout.irreversible import irreversible_changes


def event(module, result, role="nvidia", file="main.yml", kind="runner_on_ok", task="Aufgabe", host="n1"):
    data = {
        "host": host,
        "task": task,
        "task_action": f"ansible.builtin.{module}",
        "task_path": f"/roles/{role}/tasks/{file}:7",
        "role": role,
        "res": result,
    }
    return {"event": kind, "event_data": data}


def fact(**facts):
    return event("set_fact", {"changed": False, "ansible_facts": facts})


def finished(*reasons):
    return fact(gpupolicy_finished={"reboot_reasons": list(reasons)})


def outcome(*all_events):
    log = events.Log(["n1"], lambda host, change: None)
    for one in all_events:
        log.take(one)
    (host,) = log.hosts("it was interrupted")
    return host


def test_a_host_that_reached_the_end_is_finished():
    host = outcome(finished("one reason", "another"))
    assert host.error is None
    assert host.reboot == "one reason; another"


def test_a_host_that_did_not_reach_the_end_leaves_a_check_incomplete():
    host = outcome(event("debug", {"msg": ""}, task="Report that the roles have run"))
    assert host.error == "it was interrupted"
    assert Changes((host,)).exit_code == 3


def test_the_packages_come_from_a_fact():
    host = outcome(fact(gpupolicy_package_moves=[{"name": "a", "old": "1", "new": None}]), finished())
    assert host.packages == (Move("a", "1", None),)


def test_a_damaged_fact_is_an_error():
    host = outcome(fact(gpupolicy_package_moves=[{"name": "a"}]), finished())
    assert host.error == "Aufgabe: its result cannot be read"


@pytest.mark.parametrize(
    ("module", "result", "error"),
    [
        ("fail", {"msg": "Stopped."}, "Stopped."),
        ("assert", {"results": [{"msg": "fine"}, {"failed": True, "msg": "Stopped."}]}, "Stopped."),
        ("copy", {"msg": "no space"}, "Aufgabe: no space"),
        ("command", {"cmd": ["dkms"], "msg": "non-zero", "stderr": "no\nheaders"}, "Aufgabe: no headers"),
    ],
)
def test_only_a_refusal_is_shown_without_its_task(module, result, error):
    assert outcome(event(module, result, kind="runner_on_failed")).error == error


@pytest.mark.parametrize(
    ("module", "role", "file", "result", "kind"),
    [
        ("debug", "gpupolicy", "packages.yml", {}, "packages"),
        ("debug", "reboot", "main.yml", {}, "reboot"),
        ("debug", "kernel", "running.yml", {}, "setting"),
        ("copy", "gpupolicy", "packages.yml", {}, "setting"),
        ("file", "kernel", "main.yml", {"diff": {"after": {"state": "directory"}}}, "folder"),
        ("file", "kernel", "main.yml", {"results": [{"changed": True, "state": "directory"}]}, "folder"),
        ("file", "kernel", "main.yml", {"diff": {"after": {"state": "absent"}}}, "setting"),
    ],
)
def test_the_kind_of_a_change(module, role, file, result, kind):
    (change,) = outcome(event(module, {"changed": True, **result}, role, file)).changes
    assert change.kind == kind


def test_a_device_programs_changes_are_shown():
    printed = [{"change": "GPU 700 W -> 500 W", "setting": "cap"}, {"pending": "later", "setting": "ecc"}]
    output = [*(json.dumps(line) for line in printed), "a warning"]
    (change,) = outcome(event("command", {"changed": True, "stdout_lines": output})).changes
    assert change.diff == "GPU 700 W -> 500 W"


def test_what_a_rollback_does_not_undo_follows_from_facts():
    host = outcome(fact(gpupolicy_changed_settings=["profiles", "cap"]), fact(gpupolicy_changed_settings=["libtpu"]))
    notes = irreversible_changes(host.settings)
    assert [note.partition(":")[0] for note in notes] == ["the MIG mode and layout", "libtpu"]


def test_no_task_name_or_diff_makes_a_change_irreversible():
    result = {"changed": True, "diff": {"before": "", "after": "--ecc=enabled"}}
    host = outcome(event("copy", result, task="Install the version"))
    assert host.changes[0].diff == "+--ecc=enabled"
    assert irreversible_changes(host.settings) == ()
