"""What the rollout commands refuse before they touch a host, and what they make of signals and damaged journals."""

import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError, audit
from gpupolicy.collector.source import named_hosts
from gpupolicy.model.policy import Hook, Hooks
from gpupolicy.model.rollout import Inputs, PlannedPolicy, PolicyFile
from gpupolicy.report import rollout_status
from gpupolicy.report.screen import Screen
from gpupolicy.rollout import files, inputs
from gpupolicy.rollout.nodes import AnsibleNodes
from gpupolicy.rollout.remote.identity import this_boot
from gpupolicy.rollout.status import status
from tests.support.helpers import invoke, validator
from tests.support.simulated_fleet import HOOKS, World, plan_for


def write_site(folder):
    """Write a plan and its inputs. The folder must be the current one."""
    (folder / "base.yaml").write_text("power: {cap: 500}")
    (folder / "p.yaml").write_text("extends: base.yaml")
    (folder / "hosts.ini").write_text("n1 ansible_ssh_executable=/bin/false\n")
    (folder / "group_vars").mkdir()
    (folder / "group_vars/all.yml").write_text("nvidia_repository_url: '{{ mirror }}'\nmirror: a\nuptime: 1\n")
    given = Inputs(policies=("p.yaml",), inventories=("hosts.ini",))
    texts = tuple(PolicyFile(*pair) for pair in audit.load_policy("p.yaml").texts)
    digests = inputs.digests(given, named_hosts(inputs.source_of(given)))
    plan = replace(plan_for(["n1"]), inputs=given, digests=digests, policies=(PlannedPolicy("p", "none", texts),))
    (folder / "plan.json").write_text(files.plan_text(plan))


@pytest.fixture(scope="module")
def written_site(tmp_path_factory):
    """The files of `site`. They are written once, since Ansible is slow to read an inventory."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_site(folder)
    return folder


@pytest.fixture
def site(written_site, tmp_path, monkeypatch):
    """A plan for a host whose connection fails without leaving this machine."""
    shutil.copytree(written_site, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("base.yaml", "500", "400", "base.yaml has changed"),
        ("p.yaml", "extends", "extend", "the policy no longer loads"),
        ("hosts.ini", "n1", "n2 ansible_ssh_executable=/bin/false\nn1", "has gained n2"),
        ("group_vars/all.yml", "mirror: a", "mirror: b", "the inventory has changed"),
    ],
)
def test_apply_refuses_a_stale_plan(site, name, old, new, said):
    (site / name).write_text((site / name).read_text().replace(old, new))
    done = invoke("rollout", "apply", site / "plan.json", "--yes", cwd="/")
    assert done.returncode == 2
    assert said in done.stderr
    assert (site / "plan.json.journal").read_text() == ""


def rollout(*words):
    """Run a rollout command. Its output is unwrapped, so that a test can search it."""
    done = invoke("rollout", *words)
    done.stdout = done.stdout.replace("\n" + " " * 10, "")
    return done


def assert_refused(*words, message):
    done = rollout(*words)
    assert done.returncode == 2, done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["resume", "plan.json"], "has not been applied, so there is nothing to resume"),
        (["rollback", "plan.json"], "has not been applied, so there is nothing to roll back"),
        (["apply", "plan.json"], "give --yes"),
        (["apply", "p.yaml"], "is not a plan"),
        (["apply", "plan.json", "--max-unavailable=0"], "--max-unavailable"),
        (["plan", "-p", "p.yaml", "-i", "hosts.ini", "-o", "p.yaml"], "would be overwritten"),
        (["rollback", "plan.json"], "that is not certain for n1"),
        (["apply", "plan.json", "--window=Mon 09:00-16:00"], "needs a time zone"),
        (["apply", "plan.json", "--ignore=lnet"], "the kinds are units, mounts, modules, links"),
        (["plan", "-p", "p.yaml", "-o", "other.json"], "-i or --hosts"),
    ],
)
def test_what_is_refused_before_a_rollout_starts(site, words, message):
    assert_refused(*words, message=message)


def test_a_plan_that_was_not_applied_is_not_finished(site):
    done = rollout("status", "plan.json")
    assert done.returncode == 3
    assert "It has not been applied." in done.stdout


def test_a_silent_host_is_left_out_of_a_plan(site):
    done = rollout("plan", "-p", "p.yaml", "-i", "hosts.ini", "-o", "other.json")
    assert done.returncode == 3
    assert "LEFT OUT   n1: the probe did not run" in done.stdout


def test_a_silent_host_halts_and_each_command_keeps_to_that_state(site):
    # A variable that no role uses may change.
    (site / "group_vars/all.yml").write_text("nvidia_repository_url: '{{ mirror }}'\nmirror: a\nuptime: 2\n")
    halted = rollout("apply", "plan.json", "--yes")
    assert halted.returncode == 1
    assert halted.stdout.startswith("HALTED")
    assert "unchanged, and not drained" in halted.stdout

    assert_refused("apply", "plan.json", "--yes", message="rollout resume")
    assert_refused("resume", "plan.json", "--skip=n7", message="no change is planned for n7")
    assert_refused("plan", "-p", "p.yaml", "-i", "hosts.ini", "-o", "plan.json", message="has a journal")
    assert rollout("resume", "plan.json", "--skip=n1").returncode == 3

    (site / "plan.json").write_text((site / "plan.json").read_text().replace('"soak": 0', '"soak": 1'))
    assert_refused("status", "plan.json", message="is not the plan that")


def edit_policy(site, **fields):
    plan = files.load_plan("plan.json").plan
    (site / "plan.json").write_text(files.plan_text(replace(plan, policies=(replace(plan.policies[0], **fields),))))


def test_a_plan_goes_on_after_an_upgrade_has_changed_a_shipped_policy(site):
    (site / "p.yaml").write_text("extends: smoke/nccl")
    old_nccl = PolicyFile("/another/install/policies/smoke/nccl.yaml", "smoke: [{id: nccl, run: [all_reduce_perf]}]")
    edit_policy(site, files=(old_nccl, PolicyFile("p.yaml", "extends: smoke/nccl")))
    assert rollout("apply", "plan.json", "--yes").stdout.startswith("HALTED")
    assert rollout("resume", "plan.json").stdout.startswith("HALTED")


def test_notify_gets_each_event_as_json_and_its_failure_only_warns(site):
    script = "cat >>events; echo no route to the chat server >&2; exit 7"
    edit_policy(site, hooks=Hooks(notify=Hook(("sh", "-c", script))))
    halted = rollout("apply", "plan.json", "--yes")
    assert "warning: the notify hook failed: sh: no route to the chat server" in halted.stderr
    events = [json.loads(line) for line in (site / "events").read_text().splitlines()]
    assert [(event["event"], event["host"]) for event in events] == [
        ("started", None),
        ("failed", "n1"),
        ("halted", None),
    ]
    assert events[1]["text"].startswith("gpupolicy rollout 0123abcd: n1: FAILED: ")
    for event in events:
        validator("event").validate(event)


def test_a_notify_hook_that_hangs_is_stopped(site):
    edit_policy(site, hooks=Hooks(notify=Hook(("sleep", "600"), 0.1)))
    assert "the notify hook failed: sleep: it did not answer within 0.1 s" in rollout("apply", "plan.json", "-y").stdout


def test_a_controller_waits_for_its_window_and_the_status_says_until_when(site):
    day = datetime.now(timezone.utc) + timedelta(days=3)
    edit_policy(site, window=(f"{day:%a} 09:00-16:00 UTC",))
    opening = f"opens on {day:%a %Y-%m-%d} 09:00 UTC"
    assert opening in rollout("status", "plan.json").stdout
    command = [sys.executable, "-m", "gpupolicy", "rollout", "apply", "plan.json", "--yes"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as controller:
        assert any(opening in line for line in controller.stderr)
        found = json.loads(rollout("status", "plan.json", "--format=json").stdout)
        controller.terminate()
        controller.stderr.read()
    assert controller.returncode == 3
    assert (found["state"], found["windows"][0]["opens_at"]) == ("running", f"{day:%Y-%m-%d}T09:00:00Z")
    validator("rollout").validate(found)
    assert rollout("resume", "plan.json", "--no-wait").stdout.startswith("PAUSED")
    assert rollout("resume", "plan.json", "--window=always").stdout.startswith("HALTED")


def test_a_rollback_does_not_call_a_silent_host_untouched(site):
    rollout("apply", "plan.json", "--yes")
    back = rollout("rollback", "plan.json", "--yes")
    assert back.returncode == 3
    assert "UNCHECKED  n1: it could not be asked whether this rollout has changed it" in back.stdout
    assert "1 unchecked" in rollout("resume", "plan.json").stdout


def test_the_controller_is_not_asked_to_reboot(site):
    plan = files.load_plan("plan.json").plan
    hosts = AnsibleNodes(plan, inputs.source_of(plan.inputs), inputs.policies_of(plan), ())
    assert "it runs this rollout" in hosts.reboot({"n1": this_boot()})["n1"].error


@pytest.mark.parametrize(("signals", "state", "step"), [(1, "paused", "failed"), (2, "interrupted", "waiting")])
def test_ctrl_c_waits_for_the_step_and_a_second_one_does_not(site, signals, state, step):
    (site / "ssh").write_text(
        f"#!/bin/sh\ntouch {site}/asked\nuntil [ -e {site}/answer ]; do sleep 0.1; done\nexit 255"
    )
    (site / "ssh").chmod(0o755)
    plan = files.load_plan("plan.json").plan
    extra = (f"ansible_ssh_executable={site}/ssh",)
    (site / "plan.json").write_text(files.plan_text(replace(plan, inputs=replace(plan.inputs, extra_vars=extra))))
    command = [sys.executable, "-m", "gpupolicy", "rollout", "apply", "plan.json", "--yes", "--format=json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as controller:
        while not (site / "asked").exists() and controller.poll() is None:
            time.sleep(0.05)
        controller.send_signal(signal.SIGINT)
        assert any("a second Ctrl-C" in line for line in controller.stderr)
        if signals == 2:
            controller.send_signal(signal.SIGINT)
        else:
            (site / "answer").touch()
        found = json.loads(controller.stdout.read())
    (site / "answer").touch()
    assert controller.returncode == 3
    assert found["state"] == state
    assert found["hosts"][0]["step"] == step


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A plan, and the journal of a rollout that halted and was rolled back."""
    world = World(["", "xid", ""], policy={"hooks": HOOKS}, rollback_on_halt=True)
    path = tmp_path_factory.mktemp("rollout") / "plan.json"
    path.write_text(files.plan_text(world.plan))
    planned = files.load_plan(str(path))
    journal = files.Journal(planned)
    world.write = journal.write
    machine = world.machine()
    machine.start(world.plan.settings)
    machine.run()
    journal.close()
    return planned, Path(journal.path).read_bytes()


def status_lines(planned, journal):
    Path(files.journal_of(planned.path)).write_bytes(journal)
    progress, has_controller = files.read_progress(planned)
    return list(rollout_status.lines(status(progress, has_controller), "plan", Screen()))


@given(st.data())
def test_a_journal_that_is_cut_anywhere_opens(stored, data):
    planned, journal = stored
    length = data.draw(st.integers(0, len(journal)))
    assert planned.plan.id in status_lines(planned, journal[:length])[0]


@given(st.data())
def test_a_damaged_journal_raises_nothing_but_an_error_that_names_the_plan(stored, data):
    planned, journal = stored
    lines = journal.splitlines(keepends=True)
    number = data.draw(st.integers(0, len(lines) - 1))
    entry = json.loads(lines[number])
    odd_values = [None, -1, 1e300, "", "done", "opened", "rollback", "gpu00002", [], [["x"]], {}]
    entry[data.draw(st.sampled_from([*entry, "waves", "host"]))] = data.draw(st.sampled_from(odd_values))
    lines[number] = json.dumps(entry).encode() + b"\n"
    try:
        status_lines(planned, b"".join(lines))
    except InputError as error:
        assert "plan.json" in str(error)
