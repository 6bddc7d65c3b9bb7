"""A made-up fleet, scheduler and clock for the rollout's state machine. It keeps its own books, and objects to harm."""

from dataclasses import dataclass, field

from gpupolicy.model.policy import Amount
from gpupolicy.model.rollout import Condition, Fault, Inputs, Plan, PlannedHost, PlannedPolicy, PolicyFile, Settings
from gpupolicy.rollout import waves
from gpupolicy.rollout.machine import Machine
from gpupolicy.rollout.ports import Emptiness, Glance, Outcome, SchedulerError, Standing
from gpupolicy.rollout.progress import Progress

OLD = Fault("golden.current", "fail", "the node does not run the golden versions", is_set=True)
ECC = Fault("gpu.ecc", "fail", "1 uncorrectable error", "0000:19:00.0")
XID = Fault("gpu.kernel_errors", "fail", "Xid 79", "0000:3b:00.0")
UNKNOWN = Fault("pcie.link", "unknown", "could not be read")
SMOKE = Fault("smoke.nccl", "fail", "it ended with exit status 1", is_set=True)
# What a host may have, and what it may do once it runs the new version.
HARMLESS = ("long job", "endless job", "old fault", "admin", "deaf once", "no reboot")
HARMFUL = (
    "mirror",
    "install",
    "dead",
    "xid",
    "unknown",
    "smoke",
    "late xid",
    "late crash",
    "silent",
    "slurmd",
    "late unready",
)


@dataclass
class Node:
    trait: str = ""
    installed: str = "old"
    running: str = "old"
    boots: int = 0
    up_at: float = 0
    reason: str | None = None  # why the scheduler gives it no job
    busy_until: float = 0
    released_at: float = 0
    passed_at: float = -1  # of its last audit without a new fault
    touched: bool = False
    reboots: list = field(default_factory=list)  # the version that each booted


def plan_for(nodes, classes=1, racks=1, sizes=("50%",), canary=1, **settings):
    hosts = [
        PlannedHost(name, "change", "p", f"class {number % classes}", f"rack {number * racks // len(nodes)}")
        for number, name in enumerate(nodes)
    ]
    amounts = [Amount(size, float(size.rstrip("%")), size.endswith("%")) for size in sizes]
    policies = (PlannedPolicy("p", "none", (PolicyFile("p.yaml", "version: 1"),)),)
    arranged = waves.arrange(hosts, {"p": canary}, [amounts])
    return Plan(
        "0123abcd", "0", "2026-12-25T06:00:00Z", Settings(**settings), arranged, Inputs(), {}, policies, tuple(hosts)
    )


class World:
    def __init__(self, traits, **options):
        self.nodes = {f"gpu{number:05}": Node(trait) for number, trait in enumerate(traits)}
        self.plan = plan_for(self.nodes, **options)
        self.time, self.stop_at, self.outages = 1e9, float("inf"), 0
        self.limit, self.out, self.peak, self.entries = self.plan.settings.max_unavailable, set(), 0, []
        for node in self.nodes.values():
            node.reason = "ADMIN SHUTDOWN" if node.trait == "admin" else None

    def machine(self):
        """A new controller, which knows only the journal."""
        return Machine(Progress(self.plan, self.entries), self, self, self, self)

    def effect(self):
        """Called after each change to the world."""

    def with_trait(self, trait):
        return [name for name, node in self.nodes.items() if node.trait == trait]

    # The clock and the log

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds

    def stopped(self):
        return self.time >= self.stop_at

    def write(self, entry):
        self.entries.append(entry)

    def say(self, text):
        pass

    # The scheduler

    def standing(self, hosts):
        if self.outages:
            self.outages -= 1
            raise SchedulerError("scontrol: Unable to contact slurm controller")
        reasons = {host: self.nodes[host].reason for host in hosts}
        return {
            host: Standing("us")
            if host in self.out
            else Standing("other", why)
            if why
            else Standing("nobody", "", "NotReady" * self._has(self.nodes[host], "late unready"))
            for host, why in reasons.items()
        }

    def hold(self, host, reason):
        node = self.nodes[host]
        if node.reason is None:
            node.busy_until = self.time + {"long job": 900, "endless job": 1e9}.get(node.trait, 0)
            self.out.add(host)
            self.peak = max(self.peak, len(self.out))
            assert self.peak <= self.limit
        if host in self.out:
            node.reason = reason
        self.effect()

    def take_over(self, host):
        self.out.discard(host)
        self.nodes[host].reason = "ADMIN SHUTDOWN"

    def empty(self, hosts):
        return {host: Emptiness("a job" if self.nodes[host].busy_until > self.time else None) for host in hosts}

    def release(self, host):
        node = self.nodes[host]
        assert host in self.out
        assert not node.touched or (node.passed_at >= node.up_at and node.installed == node.running)
        self.out.remove(host)
        node.reason, node.released_at = None, self.time
        self.effect()

    # The hosts

    def _has(self, node, trait):
        is_late = not trait.startswith("late") or node.reason is None
        return node.trait == trait and node.running == "new" and is_late

    def _silence(self, node):
        is_away = self.time < node.up_at or self._has(node, "dead") or node.trait == "silent"
        return "unreachable: Connection timed out" if is_away else None

    def _each(self, hosts, seconds, answer):
        self.time += seconds
        return {host: answer(self.nodes[host]) for host in hosts}

    def _must_be_empty(self, hosts):
        assert all(host in self.out and self.nodes[host].busy_until <= self.time for host in hosts)

    def glance(self, hosts):
        def one(node):
            boot = f"{node.boots}{' crashed' * self._has(node, 'late crash')}"
            system = "stopping" if node.trait == "stuck" and node.installed == "new" else "running"
            return Glance(boot, system, ("slurmd",) * (not self._has(node, "slurmd")), (), self._silence(node))

        return self._each(hosts, 2, one)

    def audit(self, hosts):
        def one(node):
            new = (XID,) * (self._has(node, "xid") or self._has(node, "late xid"))
            new += (UNKNOWN,) * self._has(node, "unknown")
            node.passed_at = -1 if new or self._silence(node) else self.time
            faults = (OLD,) * (node.running == "old") + (ECC,) * (node.trait == "old fault") + new
            return Condition({"driver": node.running}, faults, 8, 8, self._silence(node))

        return self._each(hosts, 5, one)

    def smoke(self, hosts):
        def one(node):
            node.passed_at = -1 if self._has(node, "smoke") else node.passed_at
            return (SMOKE,) * self._has(node, "smoke")

        self._must_be_empty(hosts)
        return self._each(hosts, 20, one)

    def rehearse(self, hosts, phase):
        return self._each(
            hosts, 5, lambda node: Outcome(self._silence(node) or (node.trait == "mirror" and "404") or None)
        )

    def record(self, hosts):
        return self._each(hosts, 2, lambda node: Outcome(self._silence(node)))

    def change(self, hosts, phase):
        def one(node):
            node.touched, node.passed_at, node.installed = True, -1, "new" if phase == "apply" else "old"
            node.running = node.installed if node.trait == "no reboot" else node.running
            self.effect()
            error = "dpkg failed" if node.trait == "install" and phase == "apply" else self._silence(node)
            return Outcome(error, "another driver is loaded" if node.running != node.installed else None)

        self._must_be_empty(hosts)
        return self._each(hosts, 120, one)

    def reboot(self, boots):
        self._must_be_empty(boots)
        for host, boot in boots.items():
            node = self.nodes[host]
            if node.trait == "deaf once":
                node.trait = ""
            elif boot == str(node.boots) and not self._silence(node):
                node.boots, node.running, node.up_at = node.boots + 1, node.installed, self.time + 200
                node.reboots.append(node.running)
                self.effect()
        return dict.fromkeys(boots, Outcome())
