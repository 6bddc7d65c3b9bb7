"""A journal that was cut short or lost, and what the hosts' own records then show."""

import pytest

from gpupolicy.model.survey import Survey
from gpupolicy.rollout import journal_check
from gpupolicy.rollout.status import status
from tests.support.simulated_fleet import World, go, steps


def roll_back(world):
    """Do what `rollout rollback` does, and return the status."""
    machine = world.machine()
    context = machine.context
    journal_check.write_gaps(context, journal_check.find_gaps(context, journal_check.unchanged_hosts(context)))
    if machine.progress.phase == "apply":
        machine.turn_back(world.plan.settings, None)
    else:
        machine.resume(world.plan.settings)
    machine.run()
    return status(world.machine().progress, False)


def halted_world():
    world = World(["", "", "unit", ""], sizes=["2"], max_unavailable=2)
    assert go(world).state == "halted"
    world.limit = 3  # a journal that lacks a drain cannot count it
    return world


@pytest.mark.parametrize("kept", range(len(halted_world().entries) + 1))
def test_wherever_the_journal_is_cut_a_rollback_restores_and_releases_every_host(kept):
    world = halted_world()
    del world.entries[kept:]
    found = roll_back(world)
    assert found.exit_code == 0
    assert steps(found) == {"done": 3, "untouched": 1}
    assert {(node.installed, node.running, node.reason) for node in world.nodes.values()} == {("old", "old", None)}


def test_a_host_that_was_only_drained_is_released():
    world = World(["long job"])
    world.stop_at = world.time + 100
    go(world)
    world.stop_at = float("inf")
    del world.entries[1:]
    assert steps(roll_back(world)) == {"untouched": 1}
    assert world.out == set()


def test_a_host_that_was_restored_but_failed_the_gate_is_not_released_without_it():
    world = World(["unit"])
    go(world)
    world.survey = lambda hosts, is_baseline=False: dict.fromkeys(hosts, Survey())
    assert roll_back(world).state == "halted"
    del world.entries[:]
    assert roll_back(world).state == "halted"
    assert world.out == {"gpu00000"}


@pytest.mark.parametrize("kept", [0, 2, 3])
def test_a_drained_host_that_cannot_be_asked_stays_drained_until_it_can(kept):
    world = World(["dead"])
    go(world)
    del world.entries[kept:]
    assert steps(roll_back(world)) == {"unchecked": 1}
    assert world.out == {"gpu00000"}
    world.nodes["gpu00000"].trait = ""
    assert steps(roll_back(world)) == {"done": 1}
    assert world.out == set()


def test_a_host_that_cannot_be_asked_is_named_and_is_restored_once_it_answers():
    world = World(["", ""])
    go(world)
    del world.entries[1:]
    world.nodes["gpu00001"].trait = "silent"
    found = roll_back(world)
    assert (found.exit_code, found.hosts[1].step) == (3, "unchecked")
    assert "could not be asked whether this rollout has changed it: unreachable" in found.hosts[1].why
    world.nodes["gpu00001"].trait = ""
    assert roll_back(world).exit_code == 0
    assert world.nodes["gpu00001"].reboots == ["new", "old"]


def test_a_scheduler_that_cannot_be_asked_leaves_the_hosts_unchecked():
    world = World(["mirror"])
    go(world)
    world.outages = 1
    assert steps(roll_back(world)) == {"unchecked": 1}


def test_a_changed_host_never_becomes_its_own_baseline():
    world = World(["unit", ""])
    go(world)
    del world.entries[3:]
    assert "its own record shows" in go(world, "resume").why
    assert "the unit lnet.service has failed" in go(world, "resume").why


def test_a_rollback_on_a_halt_asks_the_hosts_too():
    world = World(["", "", ""], rollback_on_halt=True)
    go(world)
    del world.entries[1:]
    assert steps(go(world, "resume")) == {"done": 3}
    assert {node.running for node in world.nodes.values()} == {"old"}
