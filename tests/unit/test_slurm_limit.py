"""The limit of the Slurm check, when the checks of many nodes run at once in any order, and some are killed."""

import random
from threading import Semaphore, Thread

import pytest

from gpupolicy.nodecheck import hold_limit
from gpupolicy.nodecheck.slurm import limit, reasons
from gpupolicy.nodecheck.slurm.deadline import Deadline
from gpupolicy.nodecheck.slurm.placement import Placer
from gpupolicy.nodecheck.slurm.scontrol import Scontrol
from tests.support.simulated_slurm import Cluster

FINDING = "gpupolicy: FAIL gpu.ecc: ECC is disabled"


class Killed(Exception):
    pass


class SteppedCheck(Scontrol):
    """The check of a failing node, in a thread that stops before each call of scontrol until the test lets it go on."""

    def __init__(self, cluster, name, max_held):
        super().__init__(Deadline())
        self.deadline.sleep = self._sleep
        self.cluster = cluster
        self.wakes_at = 0.0
        self.is_done = self.is_killed = False
        self.error = None
        self._turn, self._stopped = Semaphore(0), Semaphore(0)
        Thread(target=self._check, args=(name, max_held), daemon=True).start()
        self._stopped.acquire()

    def step(self):
        self._turn.release()
        self._stopped.acquire()
        if self.error:
            raise self.error

    def _check(self, name, max_held):
        try:
            Placer(self, max_held, is_new=False, is_boot=False).place(self.node(name), "noncompliant", FINDING)
        except Killed:
            pass
        except Exception as error:
            self.error = error
        self.is_done = True
        self._stopped.release()

    def _sleep(self, seconds):
        self.wakes_at = self.cluster.now + seconds

    def _run(self, *arguments):
        self._stopped.release()
        self._turn.acquire()
        if self.is_killed:
            raise Killed
        return self.cluster.scontrol(*arguments)


def held(cluster):
    return [name for name in cluster.drained() if "(held " in cluster.shown(name)[1]]


def run_round(cluster, allowed, chance, trouble=0.0):
    """Run each node's check in a random order of steps. `trouble` is how often a step is disturbed."""
    checks = [SteppedCheck(cluster, name, hold_limit.parse(str(allowed))) for name in cluster.nodes]
    most_pause_s = chance.choice([0.01, 0.1, 1.0])
    while checks:
        cluster.now += chance.uniform(0, most_pause_s)
        awake = [check for check in checks if check.wakes_at <= cluster.now]
        if not awake:
            continue
        check = chance.choice(awake)
        check.is_killed = chance.random() < trouble
        if cluster.drained() and chance.random() < trouble:
            name = chance.choice(cluster.drained())
            state, reason = cluster.shown(name)
            cluster.set(name, state, f"{reason} : Not responding")
        check.step()
        if check.is_done:
            checks.remove(check)
        assert len(held(cluster)) <= allowed


@pytest.fixture(autouse=True)
def _without_stagger(monkeypatch):
    """The stagger only makes collisions rarer, and would make the order differ from run to run."""
    monkeypatch.setattr(limit, "_MOST_STAGGER_S", 0)


def cluster_and_limit(chance):
    count = chance.randint(2, 8)
    return Cluster(*[f"n{number}" for number in range(count)]), chance.randint(0, count)


def test_one_round_fills_the_limit_exactly():
    for seed in range(120):
        chance = random.Random(seed)
        cluster, allowed = cluster_and_limit(chance)
        run_round(cluster, allowed, chance)
        assert cluster.drained() == held(cluster), seed
        assert len(held(cluster)) == allowed, seed


def test_the_next_round_corrects_what_killed_checks_left():
    left_pending = 0
    for seed in range(80):
        chance = random.Random(seed)
        cluster, allowed = cluster_and_limit(chance)
        run_round(cluster, allowed, chance, trouble=0.1)
        left_pending += len(cluster.drained()) - len(held(cluster))
        is_extended = any("Not responding" in cluster.shown(name)[1] for name in cluster.nodes)

        run_round(cluster, allowed, chance)
        assert cluster.drained() == held(cluster), seed
        if is_extended:  # two such nodes may both give way, and the round after that fills their places
            run_round(cluster, allowed, chance)
        assert len(held(cluster)) == allowed, seed
    assert left_pending > 20


def test_without_the_wait_the_limit_would_be_exceeded(monkeypatch):
    monkeypatch.setattr(limit, "_WAIT_S", 0)
    with pytest.raises(AssertionError, match="<="):
        test_one_round_fills_the_limit_exactly()


@pytest.mark.parametrize(
    ("resources", "counted"),
    [
        (["gpu:8", "gpu:h100:8(S:0,1),shard:64", "nic:1,gpu", "(null)", "gpux:1"], 3),
        (["(null)", "nic:1"], 2),
    ],
)
def test_a_percentage_is_of_the_nodes_with_accelerators(resources, counted):
    assert (
        limit.counted_nodes({str(number): {"Gres": gres, "State": "IDLE"} for number, gres in enumerate(resources)})
        == counted
    )


def test_cloud_nodes_that_do_not_run_and_new_nodes_do_not_raise_the_limit():
    states = ["IDLE", "MIXED+CLOUD", "IDLE+CLOUD+POWERED_DOWN", "ALLOCATED+CLOUD+POWERING_UP", "FUTURE"]
    nodes = {state: {"Gres": "gpu:8", "State": state} for state in states}
    nodes["new"] = {"Gres": "gpu:8", "State": "IDLE+DRAIN", "Reason": reasons.write("new", "no driver")}
    assert limit.counted_nodes(nodes) == 2


def test_only_nodes_that_the_check_took_out_of_service_count():
    nodes = {"n0": {"NodeName": "n0", "State": "IDLE"}}
    others = [reasons.write("new", FINDING), FINDING, "repairs", "gpupolicy rollout 0123abcd (updating)"]
    for reason in others:
        nodes[reason] = {"NodeName": reason, "State": "IDLE+DRAIN", "Reason": reason}
    assert limit.limit_reached(nodes, "n0", hold_limit.parse("1")) is None

    nodes["n1"] = {"NodeName": "n1", "State": "DOWN+DRAIN", "Reason": reasons.write("held", FINDING)}
    assert limit.limit_reached(nodes, "n0", hold_limit.parse("1")) == hold_limit.LimitReached(1, 1)
