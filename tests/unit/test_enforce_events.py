"""From Ansible's events to a host's changes. Every task here has a name that no role uses."""

import pytest

from gpupolicy.enforce import events
from gpupolicy.model.changes import Changes, Move
from gpupolicy.rollout.irreversible import irreversible_changes


def event(module, result, role="nvidia", file="main.yml", kind="runner_on_ok", task="Aufgabe", host="n1"):
    data = {
        "host": host,
        "task": task,
        "task_action": module if module.startswith("gpupolicy_") else f"ansible.builtin.{module}",
        "task_path": f"/roles/{role}/tasks/{file}:7",
        "role": role,
        "res": result,
    }
    return {"event": kind, "event_data": data}


def fact(**facts):
    return event("set_fact", {"changed": False, "ansible_facts": facts})


def finished(*reasons):
    return fact(gpupolicy_finished={"reboot_reasons": list(reasons)})


def outcome(*all_events, is_check=False):
    log = events.Log(["n1"], lambda host, change: None, is_check)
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


def test_the_transaction_gives_its_files_its_packages_and_its_notes():
    key = {"after_header": "/etc/key.asc", "before": "", "after": "-----BEGIN PGP PUBLIC KEY BLOCK-----"}
    pins = {"after_header": "/etc/pins", "before": "old\n", "after": "new\n"}
    result = {
        "changed": True,
        "moves": [{"name": "a", "old": "1", "new": None}],
        "notes": ["a family"],
        "diff": [key, pins, {"prepared": "remove a\n"}],
    }
    host = outcome(event("gpupolicy_packages", result), finished())
    assert host.packages == (Move("a", "1", None),)
    assert host.notes == ("a family",)
    assert [(change.role, change.kind, change.diff) for change in host.changes] == [
        ("gpupolicy", "setting", "/etc/key.asc\n/etc/pins\n-old\n+new"),
        ("gpupolicy", "packages", "remove a"),
    ]


def test_sealing_says_why_it_keeps_a_key():
    result = {"changed": False, "notes": ["Sealing keeps a key"]}
    assert outcome(event("gpupolicy_private_keys", result), finished()).notes == ("Sealing keeps a key",)


def test_a_transaction_that_failed_halfway_is_still_listed():
    result = {"changed": True, "msg": "It failed.", "moves": [], "notes": [], "diff": [{"prepared": "remove a"}]}
    host = outcome(event("gpupolicy_packages", result, kind="runner_on_failed"))
    assert host.error == "It failed."
    assert [change.diff for change in host.changes] == ["remove a"]


def test_a_damaged_result_is_an_error():
    host = outcome(event("gpupolicy_packages", {"moves": [{"name": "a"}]}), finished())
    assert host.error == "Aufgabe: its result cannot be read"


@pytest.mark.parametrize(("is_check", "kinds"), [(True, ["reboot"]), (False, [])])
def test_a_reboot_that_is_only_needed_is_a_change_in_a_check(is_check, kinds):
    assert [change.kind for change in outcome(finished("a reason"), is_check=is_check).changes] == kinds


def test_a_reboot_shows_its_reasons():
    host = outcome(fact(gpupolicy_reboot_reasons=["one", "two"]), event("reboot", {"changed": True}), finished())
    assert host.changes[0].diff == "one; two"
    assert host.reboot is None


def test_an_ignored_variable_is_named():
    hidden = {"kernel_modules": [], "kernel_release": "", "kernel_iommu": "given with -e"}
    names = {"of_the_site": ["kernel_modules", "kernel_iommu", "nvidia_ecc"], "hidden": hidden}
    (note,) = outcome(fact(__gpupolicy_short_names=names)).notes
    assert "name it gpupolicy_kernel_modules" in note


@pytest.mark.parametrize(
    ("module", "result", "error"),
    [
        ("fail", {"msg": "Stopped."}, "Stopped."),
        ("assert", {"results": [{"msg": "fine"}, {"failed": True, "msg": "Stopped."}]}, "Stopped."),
        ("gpupolicy_packages", {"msg": "Stopped."}, "Stopped."),
        ("copy", {"msg": "no space"}, "Aufgabe: no space"),
        ("command", {"cmd": ["dkms"], "msg": "non-zero", "stderr": "no\nheaders"}, "Aufgabe: no headers"),
    ],
)
def test_only_a_refusal_is_shown_without_its_task(module, result, error):
    assert outcome(event(module, result, kind="runner_on_failed")).error == error


@pytest.mark.parametrize(
    ("module", "role", "file", "result", "kind"),
    [
        ("reboot", "reboot", "main.yml", {}, "reboot"),
        ("gpupolicy_boot_loader", "kernel", "main.yml", {}, "setting"),
        ("file", "kernel", "main.yml", {"diff": {"after": {"state": "directory"}}}, "folder"),
        ("file", "kernel", "main.yml", {"results": [{"changed": True, "state": "directory"}]}, "folder"),
        ("file", "kernel", "main.yml", {"diff": {"after": {"state": "absent"}}}, "setting"),
    ],
)
def test_the_kind_of_a_change(module, role, file, result, kind):
    (change,) = outcome(event(module, {"changed": True, **result}, role, file)).changes
    assert change.kind == kind


def test_a_modules_own_description_is_shown():
    result = {"changed": True, "settings": ["cap"], "diff": [{"prepared": "GPU 700 W -> 500 W\n"}]}
    (change,) = outcome(event("gpupolicy_devices", result)).changes
    assert change.diff == "GPU 700 W -> 500 W"


def test_what_a_rollback_does_not_undo_follows_from_facts():
    host = outcome(
        event("gpupolicy_devices", {"settings": ["profiles", "cap"]}), fact(__gpupolicy_changed_settings=["libtpu"])
    )
    notes = irreversible_changes(host.settings)
    assert [note.partition(":")[0] for note in notes] == ["the MIG mode and layout", "libtpu"]


def test_no_task_name_or_diff_makes_a_change_irreversible():
    result = {"changed": True, "diff": {"before": "", "after": "--ecc=enabled"}}
    host = outcome(event("copy", result, task="Install the version"))
    assert host.changes[0].diff == "+--ecc=enabled"
    assert irreversible_changes(host.settings) == ()
