"""The state machine, in a made-up world that objects when a job is hurt or too many hosts are out."""

import os
import pickle
import random
import signal
import traceback
from collections import Counter
from dataclasses import replace

import pytest

from gpupolicy.rollout import files
from gpupolicy.rollout.machine import Machine
from gpupolicy.rollout.ports import Glance
from gpupolicy.rollout.status import status
from tests.support.simulated_fleet import ECC, HARMFUL, HARMLESS, XID, World


def go(world, verb="start", *more, **settings):
    machine = world.machine()
    getattr(machine, verb)(replace(machine.progress.settings, **settings), *more)
    machine.run()
    return status(world.machine().progress, False)


def steps(found):
    return Counter(host.step for host in found.hosts)


def touched(world):
    return [name for name, node in world.nodes.items() if node.touched]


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
    assert any(host.changed for host in found.hosts) is False
    assert all(node.reboots in ([], ["new", "old"]) for node in world.nodes.values())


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
    world.nodes["gpu00001"].trait, world.limit = "", 3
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
    assert (found := go(world, "resume")).state == "finished"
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
    world.stop_at, before = float("inf"), list(world.nodes["gpu00000"].reboots)
    world.take_over("gpu00000")
    found = go(world, "resume")
    assert world.nodes["gpu00000"].reason == "ADMIN SHUTDOWN"
    assert world.nodes["gpu00000"].reboots == before
    assert found.hosts[0].step == ("failed" if found.hosts[0].changed else "skipped")


def test_a_rollback_releases_a_host_that_was_only_drained():
    world = World(["", "long job"])
    world.stop_at = world.time + 800
    assert go(world).hosts[1].step == "emptying"
    assert world.out == {"gpu00001"}
    world.stop_at, world.limit = float("inf"), 1
    assert go(world, "turn_back", None).exit_code == 0
    assert world.out == set()
    assert touched(world) == ["gpu00000"]


def test_a_host_that_cannot_say_whether_it_is_empty_is_not_rebooted():
    world = World([""])
    glance, answers = world.glance, iter([True, True, True, False] + [True, False] * 1000)
    world.glance = lambda hosts: glance(hosts) if next(answers) else dict.fromkeys(hosts, Glance(error="timed out"))
    assert go(world).hosts[0].why == "it did not reboot"
    assert world.nodes["gpu00000"].reboots == []


def test_a_shutdown_that_never_ends_is_named():
    assert go(World(["stuck"])).hosts[0].why == "it did not come back from its reboot: it is still shutting down"


@pytest.mark.parametrize(("outages", "state"), [(3, "finished"), (100, "paused")])
def test_a_scheduler_that_is_away_is_waited_for_and_then_pauses(outages, state):
    world = World([""] * 2)
    world.outages = outages
    assert go(world).state == state


class Mortal(World):
    """It lives in a file, beside a real journal, and kills its controller after so many effects and entries."""

    def __getstate__(self):
        return {key: value for key, value in vars(self).items() if key != "journal"}

    def effect(self):
        self.lives -= 1
        if not self.lives:
            self.file.write_bytes(pickle.dumps(self))
            os.kill(os.getpid(), signal.SIGKILL)

    def write(self, entry):
        self.journal.write(entry)
        self.effect()

    def controlled(self, lives):
        """The world after one controller's life, and whether that was cut short."""
        if not (pid := os.fork()):
            try:
                self.lives, self.journal = lives, files.Journal(files.load_plan(str(self.file.with_name("plan.json"))))
                machine = Machine(self.journal.progress, self, self, self, self)
                if machine.progress.state in ("planned", "running"):
                    (machine.start if machine.progress.state == "planned" else machine.resume)(self.plan.settings)
                machine.run()
                self.result = status(machine.progress, False)
                self.file.write_bytes(pickle.dumps(self))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return pickle.loads(self.file.read_bytes()), bool(code)


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize(
    ("traits", "back", "state", "drained", "reboots"),
    [
        (["", "", "no reboot", ""], False, "finished", set(), [1, 1, 0, 1]),
        (["endless job", "", "admin", ""], False, "finished", set(), [0, 1, 0, 1]),
        (["", "late xid", "", ""], False, "halted", {"gpu00001"}, [1, 1, 1, 0]),
        (["", "smoke", "long job", ""], True, "finished", set(), [2, 2, 0, 0]),
    ],
)
def test_the_controller_is_killed_at_every_step_in_turn(tmp_path, traits, back, state, drained, reboots):
    outcomes, lives, was_killed = [], 0, True
    while was_killed:
        lives += 1
        world = Mortal(traits, max_unavailable=2, sizes=["2"], soak=60, drain_timeout=1000, rollback_on_halt=back)
        world.file = tmp_path / str(lives) / "world"
        world.file.parent.mkdir()
        world.file.with_name("plan.json").write_text(files.plan_text(world.plan))
        world, was_killed = world.controlled(lives)
        if was_killed:
            with open(world.file.with_name("plan.json.journal"), "a") as journal:
                journal.write('{"at": 1, "what": "rele' * (lives % 2))  # in the midst of the next entry
            world, _ = world.controlled(-1)
        assert world.result.state == state
        assert world.out == drained
        assert [len(node.reboots) for node in world.nodes.values()] == reboots
        assert all(world.nodes[host].reason.startswith("failed: ") for host in drained)
        outcomes.append([host.step for host in world.result.hosts])
    assert lives > 25
    assert all(outcome == outcomes[-1] for outcome in outcomes)


class Watched(World):
    """Checks each wave's opening against the hosts themselves."""

    def write(self, entry):
        if entry.what in ("opened", "finished"):
            progress = self.current.progress
            changed = [self.nodes[host] for host in progress.waves[progress.wave] if host not in self.given_up]
            changed = [node for node in changed if node.touched]
            assert all(node.passed_at > node.released_at and node.trait not in HARMFUL for node in changed)
            self.allowed |= {host for wave in progress.waves[: progress.wave + 2] for host in wave}
            self.proven |= {progress.classes[host] for host in progress.in_wave("done")}
        self.allowed |= {entry.host} if entry.what == "promoted" else set()

    def change(self, hosts, phase):
        progress = self.current.progress
        assert self.allowed >= set(hosts)
        assert not progress.wave or all(progress.classes[host] in self.proven for host in hosts)
        return super().change(hosts, phase)


@pytest.mark.parametrize("seed", range(3))
def test_ten_thousand_hosts_with_random_faults(seed):
    chance = random.Random(seed)
    traits = chance.choices(["", *HARMLESS, *HARMFUL], [9000, *[100] * len(HARMLESS), *[3] * len(HARMFUL)], k=10_000)
    traits[chance.randrange(7)] = chance.choice(HARMFUL)
    limit = chance.choice([100, 250, 400])
    world = Watched(traits, classes=7, racks=250, sizes=["1%", "10%", "30%"], max_unavailable=limit, drain_timeout=1000)
    machine = world.current = world.machine()
    world.allowed, world.proven, world.given_up, halts = set(world.plan.waves[0]), set(), set(), 0
    machine.start(world.plan.settings)
    while machine.progress.state != "finished":
        world.stop_at, world.outages = world.time + chance.uniform(0, 20_000), chance.choice([0, 0, 2, 7])
        machine.run()
        failed = machine.progress.at("failed") if machine.progress.state == "halted" else []
        assert all(world.nodes[host].trait in HARMFUL for host in failed)
        aside = [host for host in failed if chance.random() < 0.5]
        for host in set(failed) - set(aside):
            world.nodes[host].trait = ""
        halts, world.given_up = halts + bool(failed), world.given_up | set(aside)
        if machine.progress.state != "finished":
            machine.resume(world.plan.settings, aside)
    found = steps(status(machine.progress, False))
    assert world.peak == limit
    assert halts > 5
    assert world.out <= world.given_up
    skipped = len(world.with_trait("endless job") + world.with_trait("admin"))
    assert found == {"done": 10_000 - skipped - len(world.given_up), "skipped": skipped, "aside": len(world.given_up)}
    assert max(len(node.reboots) for node in world.nodes.values()) == 1
