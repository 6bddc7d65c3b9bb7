"""The state machine when its controller is killed, and on a large fleet with random faults."""

import os
import pickle
import random
import signal
import time
import traceback
from collections import Counter

import pytest

from gpupolicy.rollout import files
from gpupolicy.rollout.machine import Machine
from gpupolicy.rollout.status import status
from tests.support.simulated_fleet import FAILING_HOOKS, HARMFUL, HARMLESS, HOOKS, World, zurich

ALL_HARMFUL = (*HARMFUL, *FAILING_HOOKS)
OFFICE = {"hooks": HOOKS, "window": ("Mon-Thu 09:00-16:00 Europe/Zurich",)}


def is_in_office_hours(at):
    """Say whether OFFICE's window is open, in the spring of 2027. It uses none of the product's own calendar."""
    summer_time_starts = 1806195600  # 2027-03-28T01:00:00Z
    local = time.gmtime(at + (7200 if at >= summer_time_starts else 3600))
    return local.tm_wday < 4 and 9 <= local.tm_hour < 16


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
        if entry.what == "draining" and entry.host not in self.out:
            assert is_in_office_hours(entry.at)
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
        pytest.param(["endless job", "", "admin", ""], False, "finished", set(), [0, 1, 0, 1], marks=pytest.mark.long),
        (["", "late xid", "", ""], False, "halted", {"gpu00001"}, [1, 1, 1, 0]),
        (["", "smoke", "long job", ""], True, "finished", set(), [2, 2, 0, 0]),
        pytest.param(
            ["", "before_reboot", "", ""], False, "halted", {"gpu00001"}, [1, 0, 1, 0], marks=pytest.mark.long
        ),
    ],
)
def test_the_controller_is_killed_at_every_step_in_turn(tmp_path, traits, back, state, drained, reboots):
    outcomes = []
    lives = 0
    was_killed = True
    while was_killed:
        lives += 1
        settings = {"max_unavailable": 2, "soak": 60, "drain_timeout": 1000, "rollback_on_halt": back}
        world = Mortal(traits, sizes=["2"], policy=OFFICE, **settings)
        world.time = zurich("2027-03-25 15:59")  # the window closes behind the canary, and opens in summer time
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
        assert world.time > zurich("2027-03-29 09:00")
        # No event is lost. Only the hook or the notification that the kill cut short may come twice.
        numbers = [notification.number for notification in world.notifications]
        assert list(dict.fromkeys(numbers)) == list(range(1, numbers[-1] + 1))
        assert world.notifications[-1].event == state
        repeats = len(numbers) - len(set(numbers))
        hosts_with_repeats = [node for node in world.nodes.values() if len(node.hooks) > len(set(node.hooks))]
        assert repeats + len(hosts_with_repeats) <= 2 * was_killed
        hooks = [list(dict.fromkeys(node.hooks)) for node in world.nodes.values()]
        outcomes.append(([host.step for host in world.result.hosts], hooks))
    assert lives > 50
    assert all(outcome == outcomes[-1] for outcome in outcomes)


class Watched(World):
    """Checks each wave's opening against the hosts themselves."""

    def write(self, entry):
        if entry.what == "draining" and entry.host not in self.out:
            assert is_in_office_hours(entry.at)
        if entry.what == "draining":
            self.starts.append(entry.at)
        elif entry.what == "window_opened":
            assert is_in_office_hours(entry.at)
            assert not is_in_office_hours(entry.at - 1)
        elif entry.what in ("opened", "finished"):
            progress = self.current.progress
            changed = [self.nodes[host] for host in progress.waves[progress.wave] if host not in self.given_up]
            changed = [node for node in changed if node.touched]
            assert all(node.passed_at > node.released_at for node in changed)
            assert all(node.trait not in ALL_HARMFUL for node in changed)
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


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.long), pytest.param(2, marks=pytest.mark.long)])
def test_ten_thousand_hosts_with_random_faults(seed):
    chance = random.Random(seed)
    weights = [9000, *[100] * len(HARMLESS), *[2] * len(ALL_HARMFUL)]
    traits = chance.choices(["", *HARMLESS, *ALL_HARMFUL], weights, k=10_000)
    traits[chance.randrange(7)] = chance.choice(ALL_HARMFUL)
    limit = chance.choice([100, 250, 400])
    settings = {"max_unavailable": limit, "drain_timeout": 1000}
    world = Watched(traits, classes=7, racks=250, sizes=["1%", "10%", "30%"], policy=OFFICE, **settings)
    world.time = zurich("2027-03-25 14:00")
    world.starts = []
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
        assert all(world.nodes[host].trait in ALL_HARMFUL for host in failed)
        aside = [host for host in failed if chance.random() < 0.5]
        for host in set(failed) - set(aside):
            world.nodes[host].trait = ""
        world.given_up.update(aside)
        if machine.progress.state != "finished":
            machine.resume(world.plan.settings, aside)
    found = Counter(host.step for host in status(machine.progress, False).hosts)
    assert world.peak == limit
    assert halts > 5
    assert world.starts[0] < zurich("2027-03-25 16:00")
    assert min(at for at in world.starts if at > zurich("2027-03-27 00:00")) < zurich("2027-03-29 09:30")
    assert [notification.number for notification in world.notifications] == list(range(1, len(world.notifications) + 1))
    for host in machine.progress.at("done"):
        node = world.nodes[host]
        assert list(dict.fromkeys(name for name, _, _ in node.hooks)) == list(
            FAILING_HOOKS[: 1 + 2 * len(node.reboots)]
        )
    assert world.out <= world.given_up
    skipped = len(world.with_trait("endless job") + world.with_trait("admin"))
    assert found == {"done": 10_000 - skipped - len(world.given_up), "skipped": skipped, "aside": len(world.given_up)}
    assert max(len(node.reboots) for node in world.nodes.values()) == 1
