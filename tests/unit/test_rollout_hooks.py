"""Hooks and windows in the state machine, and in a policy and a plan."""

from dataclasses import replace

import pytest

from gpupolicy import InputError
from gpupolicy.model.policy import Hook, Hooks
from gpupolicy.report import rollout_plan, rollout_status
from gpupolicy.report.screen import Screen
from tests.support.helpers import policy
from tests.support.simulated_fleet import FAILING_HOOKS, HOOKS, World, go, steps, touched, zurich

OFFICE = ("Mon-Thu 09:00-16:00 Europe/Zurich",)


def view(found):
    return " ".join(" ".join(rollout_status.lines(found, "plan", Screen())).split())


def hooks_of(world, number=0):
    return list(world.nodes.values())[number].hooks


def test_a_hook_is_a_list_of_words_with_or_without_a_timeout():
    text = "rollout: {hooks: {before_change: [a, 1], after_boot: {run: b, timeout: 1m}, notify: {run: [c]}}}"
    assert policy(text).rollout.hooks == Hooks(Hook(("a", "1"), 300), None, Hook(("b",), 60), Hook(("c",), 30))


@pytest.mark.parametrize(
    ("hooks", "said"),
    [
        ("{before_change: umount /scratch}", r"give a list of words, as in \[umount, /scratch\]"),
        ("{after_boot: {timeout: 1m}}", "needs 'run'"),
        ("{after_boot: []}", "empty list"),
        ("{after_reboot: [a]}", "did you mean 'after_boot'"),
    ],
)
def test_a_mistake_in_a_hook_is_named(hooks, said):
    with pytest.raises(InputError, match=said):
        policy(f"rollout: {{hooks: {hooks}}}")


def test_each_hook_runs_once_at_its_place_and_again_in_a_rollback():
    world = World(["", "no reboot"], policy={"hooks": HOOKS})
    assert go(world).exit_code == 0
    assert go(world, "turn_back", None).exit_code == 0
    assert hooks_of(world) == [
        ("before_change", "apply", "old"),
        ("before_reboot", "apply", "old"),
        ("after_boot", "apply", "new"),
        ("before_change", "rollback", "new"),
        ("before_reboot", "rollback", "new"),
        ("after_boot", "rollback", "old"),
    ]
    assert hooks_of(world, 1) == [("before_change", "apply", "old"), ("before_change", "rollback", "new")]


@pytest.mark.parametrize(("hook", "reboots"), list(zip(FAILING_HOOKS, [[], [], ["new"]], strict=True)))
def test_a_failing_hook_fails_its_host_and_its_step_is_taken_again(hook, reboots):
    world = World([hook, ""], policy={"hooks": HOOKS})
    canary = world.nodes["gpu00000"]
    found = go(world)
    assert found.why == f"gpu00000: its {hook} hook failed: it ended with exit status 1: no output"
    assert (canary.touched, canary.reboots) == (hook != "before_change", reboots)
    assert world.out == {"gpu00000"}
    canary.trait = ""
    assert go(world, "resume").exit_code == 0
    again = {"before_change": ["before_change"], "before_reboot": FAILING_HOOKS[:2], "after_boot": ["after_boot"]}[hook]
    assert sorted(name for name, _, _ in canary.hooks) == sorted([*FAILING_HOOKS, *again])


def test_the_hook_that_kept_the_roles_from_running_does_not_block_the_rollback():
    world = World(["before_change"], policy={"hooks": HOOKS})
    go(world)
    assert go(world, "turn_back", None).exit_code == 0
    assert hooks_of(world) == [("before_change", "apply", "old")]
    assert world.out == set()


def test_no_hooks_turns_all_of_them_off():
    world = World(["after_boot"], policy={"hooks": HOOKS})
    found = go(world, hooks=False)
    assert found.exit_code == 0
    assert (hooks_of(world), world.notifications) == ([], [])
    assert "NO HOOKS" in view(found)


def test_notify_hears_of_each_event_in_order_and_its_failure_only_warns():
    world = World(["", "xid"], policy={"hooks": HOOKS})
    world.notify_error = "curl: (7) refused"
    found = go(world)
    assert [(one.number, one.event, one.host) for one in world.notifications] == [
        (1, "started", None),
        (2, "done", "gpu00000"),
        (3, "opened", None),
        (4, "failed", "gpu00001"),
        (5, "halted", None),
    ]
    assert world.notifications[-1].hosts == {"done": 1, "failed": 1}
    assert found.state == "halted"
    assert "the notify hook failed: curl: (7) refused" in view(found)
    world.nodes["gpu00001"].trait = ""
    assert go(world, "resume").exit_code == 0


def test_a_plan_shows_its_hooks_and_its_window():
    hooks = Hooks(before_reboot=Hook(("umount", "/my data"), 90))
    plan = World([""], policy={"hooks": hooks, "window": OFFICE}).plan
    shown = "\n".join(rollout_plan.lines(plan, Screen()))
    assert "before_reboot: umount '/my data' (at most 90s)" in shown
    assert OFFICE[0] in shown


def office(traits, now, **options):
    world = World(traits, policy={"window": OFFICE}, **options)
    world.time = zurich(now)
    return world


def started_at(world):
    return [entry.at for entry in world.entries if entry.what == "draining"]


def test_a_host_under_way_is_finished_and_the_next_waits_over_the_change_to_summer_time():
    world = office(["long job", ""], "2027-03-25 15:59")
    assert go(world).exit_code == 0
    assert zurich("2027-03-25 16:10") < world.nodes["gpu00000"].released_at < zurich("2027-03-25 16:30")
    assert 0 <= started_at(world)[1] - zurich("2027-03-29 09:00") < 60


@pytest.mark.parametrize("seconds_late", range(8))
def test_the_canaries_are_audited_again_after_the_wait(seconds_late):
    """The window closes before the canaries' gate has passed, or just after, during the next wave's rehearsal."""
    trial = office(["", ""], "2027-01-07 09:00")
    go(trial)
    seconds_to_open = next(entry.at for entry in trial.entries if entry.what == "opened") - trial.entries[0].at
    world = office(["", ""], "2027-01-07 16:00")
    world.time -= seconds_to_open + 4 - seconds_late
    sleep = world.sleep

    def break_over_the_weekend(seconds):
        sleep(seconds)
        if world.time > zurich("2027-01-09 12:00"):
            world.nodes["gpu00000"].trait = "xid"

    world.sleep = break_over_the_weekend
    assert go(world).state == "halted"
    assert touched(world) == ["gpu00000"]


def test_a_window_that_is_shorter_than_the_gate_pauses():
    world = office(["", ""], "2027-01-04 09:00", window=("09:00-09:01 Europe/Zurich",))
    audit = world.audit
    world.audit = lambda hosts: world.sleep(100) or audit(hosts)
    assert "the window closed again before a host could start" in go(world).why


def test_a_window_that_closes_during_the_rehearsal_starts_no_host():
    world = office([""], "2027-01-04 15:59:58")
    go(world)
    assert started_at(world)[0] >= zurich("2027-01-05 09:00")


def test_without_waiting_it_pauses_and_the_status_says_when_the_window_opens():
    world = office(["", ""], "2027-01-01 12:00")
    found = go(world, wait=False)
    assert (found.state, found.exit_code, touched(world)) == ("paused", 3, [])
    assert found.windows[0].opens_at == "2027-01-04T08:00:00Z"
    assert "closed; it opens on Mon 2027-01-04 09:00 CET" in view(found)
    assert steps(go(world, "resume", window=("always",))) == {"done": 2}


def test_outside_the_window_a_rollback_restores_only_the_hosts_that_are_drained():
    world = office(["", "xid"], "2027-01-04 09:00")
    go(world)
    world.time = zurich("2027-01-04 20:00")
    assert go(world, "turn_back", None, wait=False).state == "paused"
    assert [node.running for node in world.nodes.values()] == ["new", "old"]


def test_each_host_keeps_to_its_own_policys_window():
    world = office(["", "", ""], "2027-01-01 12:00", canary=0, sizes=["100%"])
    anytime = replace(world.plan.policies[0], name="anytime", window=())
    hosts = (*world.plan.hosts[:2], replace(world.plan.hosts[2], policy="anytime"))
    world.plan = replace(world.plan, policies=(*world.plan.policies, anytime), hosts=hosts)
    assert go(world, wait=False).state == "paused"
    assert touched(world) == ["gpu00002"]
