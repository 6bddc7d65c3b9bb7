"""A made-up fleet, scheduler and clock for the rollout's state machine. It asserts that no host or job is harmed."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from gpupolicy.model.policy import Amount, Hook, Hooks
from gpupolicy.model.rollout import Condition, Fault, Inputs, Plan, PlannedHost, PlannedPolicy, PolicyFile, Settings
from gpupolicy.model.snapshot import REVISION
from gpupolicy.model.survey import Link, Mount, Survey
from gpupolicy.rollout import waves
from gpupolicy.rollout.machine import Machine
from gpupolicy.rollout.ports import (
    DrainProgress,
    DrainState,
    LiveStatus,
    Outcome,
    RecordedChange,
    SchedulerError,
    SmokeOutcome,
)
from gpupolicy.rollout.progress import Progress
from gpupolicy.rollout.status import status

OLD = Fault("golden.current", "fail", "the node does not run the golden versions", is_set=True)
ECC = Fault("gpu.ecc", "fail", "1 uncorrectable error", "0000:19:00.0")
XID = Fault("gpu.kernel_errors", "fail", "Xid 79", "0000:3b:00.0")
UNKNOWN = Fault("pcie.link", "unknown", "could not be read")
SMOKE = Fault("smoke.nccl", "fail", "it ended with exit status 1", is_set=True)
# A host's traits. Most harmful ones show only under the new version, and a "late" one only after the host's release.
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
    "unit",
    "mount",
    "module",
    "link",
    "late unit",
    "crash loop",
)
# These harm only a rollout with hooks.
FAILING_HOOKS = ("before_change", "before_reboot", "after_boot")
HOOKS = Hooks(*(Hook((name,)) for name in (*FAILING_HOOKS, "notify")))
HEALTHY = Survey(
    units={"lnet.service": "finished", "chronyd.service": "running", "slurmd.service": "running"},
    mounts={"/scratch": Mount("lustre")},
    modules={"lustre": (), "lnet": ("lustre",)},
    links={"ib0": Link(True, 400)},
)
_LOSSES = {
    "unit": {"units": {**HEALTHY.units, "lnet.service": "failed"}},
    "late unit": {"units": {**HEALTHY.units, "chronyd.service": "failed"}},
    "crash loop": {"units": {**HEALTHY.units, "slurmd.service": "restarting"}},
    "mount": {"mounts": {}},
    "module": {"modules": {}},
    "link": {"links": {"ib0": Link(True, 100)}},
}
_JOB_SECONDS = {"long job": 900, "endless job": 1e9}


@dataclass
class Node:
    """One made-up host."""

    trait: str = ""
    installed: str = "old"
    running: str = "old"
    boots: int = 0
    up_at: float = 0
    reason: str | None = None  # why the scheduler gives it no job
    busy_until: float = 0
    released_at: float = 0
    passed_at: float = -1  # the time of its last audit without a new fault
    touched: bool = False
    reboots: list = field(default_factory=list)  # the version that each reboot started
    hooks: list = field(default_factory=list)  # the name, the phase and the running version of each hook that ran

    def shows(self, trait):
        """Say whether the host has a trait of the new version, and shows it now."""
        if self.trait != trait or self.running != "new":
            return False
        return self.reason is None or not trait.startswith("late")


def plan_for(nodes, classes=1, racks=1, sizes=("50%",), canary=1, policy=None, **settings):
    """Return a plan that changes all these hosts. `policy` has further fields of its policy."""
    audited = Condition({"driver": "old"}, (OLD,))
    hosts = []
    for number, name in enumerate(nodes):
        rack = number * racks // len(nodes)
        hosts.append(PlannedHost(name, "change", "p", f"class {number % classes}", f"rack {rack}", condition=audited))
    amounts = [Amount(size, float(size.rstrip("%")), size.endswith("%")) for size in sizes]
    return Plan(
        id="0123abcd",
        tool_version="0",
        created_at="2026-12-25T06:00:00Z",
        settings=Settings(**settings),
        waves=waves.arrange(hosts, {"p": canary}, [amounts]),
        inputs=Inputs(),
        digests={},
        policies=(PlannedPolicy("p", "none", (PolicyFile("p.yaml", "version: 1"),), **(policy or {})),),
        hosts=tuple(hosts),
    )


class World:
    """All the machine's ports in one object, with one host for each trait."""

    def __init__(self, traits, **options):
        self.nodes = {f"gpu{number:05}": Node(trait) for number, trait in enumerate(traits)}
        self.plan = plan_for(self.nodes, **options)
        self.time = 1e9
        self.stop_at = float("inf")
        self.outages = 0  # how many more times the scheduler does not answer
        self.limit = self.plan.settings.max_unavailable
        self.out = set()  # the hosts that the rollout has drained
        self.peak = 0
        self.entries = []
        self.notifications = []
        self.notify_error = None
        self.accepted = set()  # the traits with which a host may go back into service
        for node in self.nodes.values():
            if node.trait == "admin":
                node.reason = "ADMIN SHUTDOWN"

    def machine(self):
        """Return a new controller, which knows only the journal."""
        return Machine(Progress(self.plan, self.entries), self, self, self, self)

    def effect(self):
        """Do nothing. It is called after each change to the world, for subclasses."""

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

    def notify(self, hook, notification):
        self.notifications.append(notification)
        self.effect()
        return self.notify_error

    # The scheduler

    def states(self, hosts):
        if self.outages:
            self.outages -= 1
            raise SchedulerError("scontrol: Unable to contact slurm controller")
        return {host: self._state(host) for host in hosts}

    def _state(self, host):
        node = self.nodes[host]
        if host in self.out:
            return DrainState("us")
        if node.reason:
            return DrainState("other", node.reason)
        if node.shows("late unready"):
            return DrainState("nobody", unready="NotReady")
        return DrainState("nobody")

    def hold(self, host, reason, is_last=False):
        node = self.nodes[host]
        if node.reason is None:
            node.busy_until = self.time + _JOB_SECONDS.get(node.trait, 0)
            self.out.add(host)
            self.peak = max(self.peak, len(self.out))
            assert self.peak <= self.limit
        if host in self.out:
            node.reason = reason
        self.effect()

    def take_over(self, host):
        """Drain a host as an administrator would."""
        self.out.discard(host)
        self.nodes[host].reason = "ADMIN SHUTDOWN"

    def empty(self, hosts):
        def answer(node):
            if node.busy_until > self.time:
                return DrainProgress("a job")
            return DrainProgress()

        return self._each(hosts, 0, answer)

    def release(self, host):
        node = self.nodes[host]
        assert host in self.out
        if node.touched:
            assert node.passed_at >= node.up_at
            assert node.installed == node.running
        self.out.remove(host)
        node.reason = None
        node.released_at = self.time
        self.effect()

    # The hosts

    def _connection_error(self, node):
        if self.time < node.up_at or node.shows("dead") or node.trait == "silent":
            return "unreachable: Connection timed out"
        return None

    def _each(self, hosts, seconds, answer):
        self.time += seconds
        return {host: answer(self.nodes[host]) for host in hosts}

    def _must_be_empty(self, hosts):
        for host in hosts:
            assert host in self.out
            assert self.nodes[host].busy_until <= self.time

    def live_status(self, hosts):
        def answer(node):
            boot = str(node.boots)
            if node.shows("late crash"):
                boot += " crashed"
            system = "running"
            if node.trait == "stuck" and node.installed == "new":
                system = "stopping"
            services = ("slurmd",)
            if node.shows("slurmd"):
                services = ()
            return LiveStatus(boot, system, services, (), self._connection_error(node))

        return self._each(hosts, 2, answer)

    def audit(self, hosts):
        def answer(node):
            faults = []
            if node.running == "old":
                faults.append(OLD)
            if node.trait == "old fault":
                faults.append(ECC)
            if node.shows("xid") or node.shows("late xid"):
                faults.append(XID)
            if node.shows("unknown"):
                faults.append(UNKNOWN)
            error = self._connection_error(node)
            node.passed_at = self.time
            if error or XID in faults or UNKNOWN in faults:
                node.passed_at = -1
            return Condition({"driver": node.running}, tuple(faults), gpus=8, nics=8, error=error, revision=REVISION)

        return self._each(hosts, 5, answer)

    def audit_before_reboot(self, modules):
        return self.audit(list(modules))

    def survey(self, hosts, is_baseline=False):
        def answer(node):
            if node.trait in _LOSSES and node.shows(node.trait):
                if node.trait not in self.accepted:
                    node.passed_at = -1
                return replace(HEALTHY, **_LOSSES[node.trait])
            return replace(HEALTHY, error=self._connection_error(node))

        return self._each(hosts, 2, answer)

    def run_hook(self, name, hook, boots, phase):
        def answer(node):
            node.hooks.append((name, phase, node.running))
            self.effect()
            if node.trait == name and phase == "apply":
                return Outcome("it ended with exit status 1: no output")
            return Outcome(self._connection_error(node))

        self._must_be_empty(boots)
        assert hook.run == (name,)
        assert all(boot == str(self.nodes[host].boots) for host, boot in boots.items())
        return self._each(boots, 10, answer)

    def recorded_changes(self, hosts):
        def answer(node):
            if self._connection_error(node):
                return RecordedChange(error=self._connection_error(node))
            return RecordedChange("new" in (node.installed, node.running), HEALTHY, was_changed=node.touched)

        return self._each(hosts, 2, answer)

    def smoke(self, hosts, before):
        def answer(node):
            if not node.shows("smoke"):
                return SmokeOutcome()
            node.passed_at = -1
            return SmokeOutcome((SMOKE,))

        self._must_be_empty(hosts)
        return self._each(hosts, 20, answer)

    def rehearse(self, hosts, phase):
        def answer(node):
            if node.trait == "mirror":
                return Outcome("404")
            return Outcome(self._connection_error(node))

        return self._each(hosts, 5, answer)

    def save_baseline(self, hosts):
        return self._each(hosts, 2, lambda node: Outcome(self._connection_error(node)))

    def change(self, hosts, phase):
        def answer(node):
            node.touched = True
            node.passed_at = -1
            node.installed = {"apply": "new", "rollback": "old"}[phase]
            if node.trait == "no reboot":
                node.running = node.installed
            self.effect()
            error = self._connection_error(node)
            if node.trait == "install" and phase == "apply":
                error = "dpkg failed"
            if node.running == node.installed:
                return Outcome(error)
            return Outcome(error, reboot="another driver is loaded")

        self._must_be_empty(hosts)
        return self._each(hosts, 120, answer)

    def reboot(self, boots):
        self._must_be_empty(boots)
        for host, boot in boots.items():
            node = self.nodes[host]
            if node.trait == "deaf once":
                node.trait = ""
            elif boot == str(node.boots) and not self._connection_error(node):
                node.boots += 1
                node.running = node.installed
                node.up_at = self.time + 200
                node.reboots.append(node.running)
                self.effect()
        return dict.fromkeys(boots, Outcome())


def go(world, verb="start", *more, **settings):
    """Run a new controller until it ends, and return the status that the journal gives."""
    machine = world.machine()
    getattr(machine, verb)(replace(machine.progress.settings, **settings), *more)
    machine.run()
    return status(world.machine().progress, False, world.time)


def steps(found):
    return Counter(host.step for host in found.hosts)


def touched(world):
    return [name for name, node in world.nodes.items() if node.touched]


def zurich(text):
    """Return the seconds since 1970 for a time in Zurich, such as "2027-03-26 15:00"."""
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("Europe/Zurich")).timestamp()
