"""The state machine, in a made-up world that objects when a job is hurt or too many hosts are out."""

import pytest

from gpupolicy.rollout.ports import LiveStatus
from tests.support.simulated_fleet import ECC, HARMFUL, XID, World, go, steps, touched


def test_a_good_rollout_soaks_reboots_once_and_tells_old_faults_apart():
    world = World(["", "old fault", "long job", "no reboot", "deaf once", ""], max_unavailable=2, soak=7200)
    found = go(world)
    assert found.state == "finished"
    assert found.exit_code == 0
    assert steps(found) == {"done": 6}
    assert world.peak == 2
    assert world.out == set()
    assert [len(node.reboots) for node in world.nodes.values()] == [1, 1, 1, 0, 1, 1]
    assert [host.rebooted for host in found.hosts] == [True, True, True, False, True, True]
    assert found.hosts[1].earlier == (ECC,)
    assert found.hosts[1].caused == ()
    assert found.hosts[1].fixed[0].rule == "golden.current"
    opened = next(entry.at for entry in world.entries if entry.what == "opened")
    assert opened - world.nodes["gpu00000"].released_at >= 7200


@pytest.mark.parametrize("trait", HARMFUL)
def test_a_bad_canary_halts_with_every_other_host_untouched(trait):
    world = World([trait] * 6, max_unavailable=3)
    found = go(world)
    assert found.state == "halted"
    assert found.exit_code == 1
    assert steps(found) == {"failed": 1, "waiting": 5}
    if trait in ("mirror", "silent"):  # it shows before the drain
        assert touched(world) == []
        assert world.out == set()
    else:
        assert touched(world) == ["gpu00000"]
        assert world.out == {"gpu00000"}
        assert world.nodes["gpu00000"].reason == f"failed: {found.hosts[0].why}"
    if trait != "late crash":  # which leaves no trace when the host is looked at again
        assert go(world, "resume").state == "halted"
        assert len(touched(world)) == len(world.out)
    assert len(world.nodes["gpu00000"].reboots) <= 1


@pytest.mark.parametrize("trait", sorted(set(HARMFUL) - {"dead"}))
def test_a_halt_is_rolled_back_through_the_gate(trait):
    world = World(["", "", "", trait, "", ""], max_unavailable=2, sizes=["2"], rollback_on_halt=True)
    found = go(world)
    assert found.phase == "rollback"
    assert found.state == "finished"
    assert found.halted_for.partition(":")[0] == "gpu00003"
    assert found.exit_code == 1
    assert {(node.installed, node.running, node.reason) for node in world.nodes.values()} == {("old", "old", None)}
    assert found.hosts[5].step == "untouched"
    assert [host.host for host in found.hosts if host.changed] == []
    for node in world.nodes.values():
        if node.reboots:
            assert node.reboots == ["new", "old"]


def test_a_rollback_goes_on_without_a_dead_host_which_stays_drained():
    world = World(["", "dead", ""], max_unavailable=2)
    go(world)
    found = go(world, "turn_back", None)
    assert found.state == "finished"
    assert found.exit_code == 3
    assert world.out == {"gpu00001"}
    assert [(host.step, host.changed) for host in found.hosts][:2] == [("done", False), ("skipped", True)]
    world.nodes["gpu00001"].trait = ""
    assert go(world, "resume").exit_code == 0
    assert world.out == set()
    assert world.nodes["gpu00001"].running == "old"


def test_a_repaired_host_passes_before_any_other_starts():
    world = World(["", "xid", "", "", ""], max_unavailable=1)
    assert go(world).hosts[1].caused == (XID,)
    assert go(world, "resume", max_unavailable=3).state == "halted"
    assert touched(world) == ["gpu00000", "gpu00001"]
    world.nodes["gpu00001"].trait = ""
    world.limit = 3
    assert go(world, "resume").exit_code == 0
    assert world.nodes["gpu00001"].reboots == ["new"]


def test_a_host_that_is_set_aside_stays_drained_and_counts():
    world = World(["dead", "", ""], max_unavailable=1)
    go(world)
    found = go(world, "resume", ["gpu00000"])
    assert found.state == "paused"
    assert "no room" in found.why
    assert touched(world) == ["gpu00000"]
    world.limit = 2
    found = go(world, "resume", max_unavailable=2)
    assert found.exit_code == 3
    assert steps(found) == {"aside": 1, "done": 2}
    assert world.out == {"gpu00000"}
    assert found.hosts[1].wave == 0


def test_a_skipped_canary_is_replaced_and_gets_another_turn():
    world = World(["endless job", "admin", "xid", "", ""])
    found = go(world)
    assert [host.step for host in found.hosts] == ["skipped", "skipped", "failed", "waiting", "waiting"]
    assert [node.reason for node in world.nodes.values()][:2] == [None, "ADMIN SHUTDOWN"]
    world.nodes["gpu00002"].trait = ""
    found = go(world, "resume")
    assert found.state == "finished"
    assert found.exit_code == 3
    world.nodes["gpu00000"].trait = ""
    assert steps(go(world, "resume")) == {"done": 4, "skipped": 1}
    assert world.nodes["gpu00001"].reason == "ADMIN SHUTDOWN"


def test_failures_after_the_release_are_drained_only_as_far_as_the_limit_allows():
    world = World(["", *["late xid"] * 4, "", ""], max_unavailable=2, sizes=["4"])
    found = go(world)
    assert steps(found) == {"done": 1, "failed": 4, "waiting": 2}
    assert len(world.out) == 2


def test_a_pause_waits_for_approval_and_the_gate_is_fresh_afterwards():
    world = World([""] * 3, pause=True)
    found = go(world)
    assert found.state == "paused"
    assert found.exit_code == 3
    assert touched(world) == ["gpu00000"]
    world.nodes["gpu00000"].trait = "xid"
    assert go(world, "resume").state == "halted"
    assert touched(world) == ["gpu00000"]


@pytest.mark.parametrize("seconds", range(0, 400, 40))
def test_an_admin_who_takes_a_host_over_keeps_it(seconds):
    world = World(["", ""])
    world.stop_at = world.time + seconds
    assert go(world).why == "it was interrupted"
    world.stop_at = float("inf")
    before = list(world.nodes["gpu00000"].reboots)
    world.take_over("gpu00000")
    found = go(world, "resume")
    assert world.nodes["gpu00000"].reason == "ADMIN SHUTDOWN"
    assert world.nodes["gpu00000"].reboots == before
    if found.hosts[0].changed:
        assert found.hosts[0].step == "failed"
    else:
        assert found.hosts[0].step == "skipped"


def test_a_rollback_releases_a_host_that_was_only_drained():
    world = World(["", "long job"])
    world.stop_at = world.time + 800
    assert go(world).hosts[1].step == "emptying"
    assert world.out == {"gpu00001"}
    world.stop_at = float("inf")
    assert go(world, "turn_back", None).exit_code == 0
    assert world.out == set()
    assert touched(world) == ["gpu00000"]


def test_a_host_that_cannot_say_whether_it_is_empty_is_not_rebooted():
    world = World([""])
    real_status = world.live_status
    # It answers until it is changed. From then on it is up, and silent whenever it is asked whether it is empty.
    answers = iter([True, True, True, False] + [True, False] * 1000)

    def live_status(hosts):
        if next(answers):
            return real_status(hosts)
        return dict.fromkeys(hosts, LiveStatus(error="timed out"))

    world.live_status = live_status
    assert go(world).hosts[0].why == "it did not reboot"
    assert world.nodes["gpu00000"].reboots == []


def test_a_shutdown_that_never_ends_is_named():
    assert go(World(["stuck"])).hosts[0].why == "it did not come back from its reboot: it is still shutting down"


@pytest.mark.parametrize(("outages", "state"), [(3, "finished"), (100, "paused")])
def test_a_scheduler_that_is_away_is_waited_for_and_then_pauses(outages, state):
    world = World([""] * 2)
    world.outages = outages
    assert go(world).state == state


def test_a_service_that_does_not_come_back_is_named():
    why = go(World(["slurmd"])).hosts[0].why
    assert why == "it did not start in time: slurmd was running before the change and is not running now"
