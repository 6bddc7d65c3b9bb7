"""The state machine when its controller is killed, and on a large fleet with random faults."""

import os
import pickle
import random
import signal
import traceback
from collections import Counter

import pytest

from gpupolicy.rollout import files
from gpupolicy.rollout.machine import Machine
from gpupolicy.rollout.status import status
from tests.support.simulated_fleet import HARMFUL, HARMLESS, World


class Mortal(World):
    """A world that is kept in a file, beside a real journal. It kills its controller after `lives` effects."""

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

    def _control(self):
        self.journal = files.Journal(files.load_plan(str(self.file.with_name("plan.json"))))
        machine = Machine(self.journal.progress, self, self, self, self)
        if machine.progress.state == "planned":
            machine.start(self.plan.settings)
        elif machine.progress.state == "running":
            machine.resume(self.plan.settings)
        machine.run()
        self.result = status(machine.progress, False)
        self.file.write_bytes(pickle.dumps(self))

    def controlled(self, lives):
        """Run one controller in a child process. Return the world afterwards, and whether the child was killed."""
        self.lives = lives
        pid = os.fork()
        if pid == 0:
            try:
                self._control()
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
    outcomes = []
    lives = 0
    was_killed = True
    while was_killed:
        lives += 1
        world = Mortal(traits, max_unavailable=2, sizes=["2"], soak=60, drain_timeout=1000, rollback_on_halt=back)
        world.file = tmp_path / str(lives) / "world"
        world.file.parent.mkdir()
        world.file.with_name("plan.json").write_text(files.plan_text(world.plan))
        world, was_killed = world.controlled(lives)
        if was_killed:
            if lives % 2:  # it was killed in the middle of the next entry
                with open(world.file.with_name("plan.json.journal"), "a") as journal:
                    journal.write('{"at": 1, "what": "rele')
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
            assert all(node.passed_at > node.released_at for node in changed)
            assert all(node.trait not in HARMFUL for node in changed)
            for wave in progress.waves[: progress.wave + 2]:
                self.allowed.update(wave)
            self.proven.update(progress.classes[host] for host in progress.in_wave("done"))
        elif entry.what == "promoted":
            self.allowed.add(entry.host)

    def change(self, hosts, phase):
        progress = self.current.progress
        assert self.allowed >= set(hosts)
        if progress.wave > 0:
            assert {progress.classes[host] for host in hosts} <= self.proven
        return super().change(hosts, phase)


@pytest.mark.parametrize("seed", range(3))
def test_ten_thousand_hosts_with_random_faults(seed):
    chance = random.Random(seed)
    traits = chance.choices(["", *HARMLESS, *HARMFUL], [9000, *[100] * len(HARMLESS), *[3] * len(HARMFUL)], k=10_000)
    traits[chance.randrange(7)] = chance.choice(HARMFUL)
    limit = chance.choice([100, 250, 400])
    world = Watched(traits, classes=7, racks=250, sizes=["1%", "10%", "30%"], max_unavailable=limit, drain_timeout=1000)
    machine = world.current = world.machine()
    world.allowed = set(world.plan.waves[0])  # the hosts that may be changed
    world.proven = set()  # the hardware classes that have passed a gate
    world.given_up = set()
    halts = 0
    machine.start(world.plan.settings)
    while machine.progress.state != "finished":
        world.stop_at = world.time + chance.uniform(0, 20_000)
        world.outages = chance.choice([0, 0, 2, 7])
        machine.run()
        failed = []
        if machine.progress.state == "halted":
            failed = machine.progress.at("failed")
            halts += 1
        assert all(world.nodes[host].trait in HARMFUL for host in failed)
        aside = [host for host in failed if chance.random() < 0.5]
        for host in set(failed) - set(aside):
            world.nodes[host].trait = ""
        world.given_up.update(aside)
        if machine.progress.state != "finished":
            machine.resume(world.plan.settings, aside)
    found = Counter(host.step for host in status(machine.progress, False).hosts)
    assert world.peak == limit
    assert halts > 5
    assert world.out <= world.given_up
    skipped = len(world.with_trait("endless job") + world.with_trait("admin"))
    assert found == {"done": 10_000 - skipped - len(world.given_up), "skipped": skipped, "aside": len(world.given_up)}
    assert max(len(node.reboots) for node in world.nodes.values()) == 1
