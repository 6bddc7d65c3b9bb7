"""Where a rollout stands. It follows from the plan and the journal's entries alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, cast, get_args

from gpupolicy.model.rollout import Condition, Entry, Fault, Phase, Plan, Step, Waves
from gpupolicy.rollout.ports import Claim

State = Literal["planned", "running", "paused", "halted", "finished"]
STEPS: tuple[Step, ...] = get_args(Step)
_AT_REST = ("waiting", "done", "skipped", "failed", "aside")
ACTIVE: tuple[Step, ...] = tuple(step for step in STEPS if step not in _AT_REST)
# After any other event the rollout is running.
_STATE_AFTER: dict[str, State] = {
    "paused": "paused",
    "canaries_passed": "paused",
    "halted": "halted",
    "finished": "finished",
}


@dataclass
class Record:
    """What the journal says of one host."""

    step: Step = "waiting"
    since: float = 0
    why: str | None = None
    work: Step = "changing"  # the step at which it goes on, once it is drained and empty
    held: bool = False  # it is out of service, and counts against max_unavailable
    unfit: bool = False  # it was changed or has failed the gate, and has not passed since: it is never released
    marked: bool = False  # the scheduler has been told why it failed
    changed: bool = False  # in this phase
    rebooted: bool = False  # in this phase
    boot: str = ""
    services: tuple[str, ...] = ()
    before: Condition | None = None  # from just before its first change
    after: Condition | None = None
    caused: tuple[Fault, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def claim(self) -> Claim:
        """Return what a drain needs to know of the host."""
        if not self.held:
            return "none"
        if self.changed or self.unfit:
            return "changed"
        return "held"

    def baseline(self) -> Condition:
        """Return the audit from before the change, or an empty one if there was none."""
        return self.before or Condition()

    def take(self, step: Step, entry: Entry) -> None:
        """Apply the entry of a step. `Progress` sets `step` itself afterwards."""
        if step == "failed":
            self.marked = False
            self.unfit = self.unfit or self.changed
        elif step == "draining":
            self.held = True
        elif step in ("done", "skipped", "waiting"):
            self.held = self.held and self.unfit
        elif step == "releasing":
            self.unfit = False
        elif step in ("changing", "rebooting", "starting"):
            if self.step == "rebooting" and step == "starting":
                self.rebooted = True
            self.work = step
            self.changed = True
            self.unfit = True

        if step == "changing" and self.before is None:
            self.before = entry.condition
            self.services = entry.services
        elif entry.condition:
            self.after = entry.condition
        self.since = entry.at
        self.why = entry.why
        self.caused = entry.caused
        self.boot = entry.boot or self.boot
        for note in entry.notes:
            if note not in self.notes:
                self.notes += (note,)

    def turn_back(self) -> None:
        """Forget what belongs to the phase that has ended."""
        self.work = "changing"
        self.changed = False
        self.rebooted = False
        self.why = None
        self.caused = ()


class Progress:
    """The state of a whole rollout."""

    def __init__(self, plan: Plan, entries: Iterable[Entry] = ()) -> None:
        self.plan = plan
        self.settings = plan.settings
        self.planned = {host.host: host for host in plan.hosts}
        self.classes = {host.host: host.hardware_class for host in plan.hosts}
        self.phase: Phase = "apply"
        self.state: State = "planned"
        self.why: str | None = None
        self.halted_for: str | None = None
        self.started = 0.0
        self.updated = 0.0
        self.approved = False  # to go past the canaries
        self._has_asked_for_approval = False
        self.held: set[str] = set()  # the hosts that are out of service
        self.unproven: set[str] = set()  # they have failed, and no other host starts until they pass
        self.records: dict[str, Record] = {}
        # The hosts at each step, in the order of their arrival. Each inner dict serves as an ordered set.
        self._hosts_at: dict[Step, dict[str, None]] = {step: {} for step in STEPS}
        for wave in plan.waves:
            for host in wave:
                self.records[host] = Record()
                self._hosts_at["waiting"][host] = None
        self._set_waves(plan.waves)
        for entry in entries:
            self.take(entry)

    def at(self, *steps: Step) -> list[str]:
        """Return the hosts that are at these steps."""
        hosts: list[str] = []
        for step in steps:
            hosts += self._hosts_at[step]
        return hosts

    def in_wave(self, step: Step) -> list[str]:
        """Return the hosts of the open wave that are at a step."""
        return [host for host in self.waves[self.wave] if host in self._hosts_at[step]]

    def has_failures(self) -> bool:
        """Say whether any host is at the step "failed"."""
        return bool(self._hosts_at["failed"])

    def room(self) -> int:
        """Return how many more hosts may be taken out of service."""
        return max(0, self.settings.max_unavailable - len(self.held))

    def take(self, entry: Entry) -> None:
        """Apply the journal's next entry."""
        self.started = self.started or entry.at
        self.updated = entry.at
        self.settings = entry.settings or self.settings
        if entry.host is None:
            self._take_for_rollout(entry)
        else:
            self._take_for_host(entry.host, entry)

    def _take_for_host(self, host: str, entry: Entry) -> None:
        record = self.records[host]
        if entry.what == "promoted":
            for wave in self.waves:
                if host in wave:
                    wave.remove(host)
            self.waves[0].append(host)
        elif entry.what == "holding":
            record.held = True
        elif entry.what == "freed":
            record.held = False
        elif entry.what == "marked":
            record.marked = True
        else:
            step = cast(Step, entry.what)
            record.take(step, entry)
            self._move(host, step)
        if record.held:
            self.held.add(host)
        else:
            self.held.discard(host)

    def _take_for_rollout(self, entry: Entry) -> None:
        if entry.what == "opened":
            self.wave += 1
        elif entry.what == "canaries_passed":
            self._has_asked_for_approval = True
        elif entry.what == "resumed":
            self._resume(entry)
        elif entry.what == "rollback":
            self._turn_back(entry)
        if entry.what in _STATE_AFTER:
            self.state = _STATE_AFTER[entry.what]
            self.why = entry.why
        else:
            self.state = "running"
            self.why = None

    def _set_waves(self, waves: Waves) -> None:
        self.waves = [list(wave) for wave in waves]
        self.wave = 0  # the open one
        self.canaries = Counter(self.classes[host] for host in waves[0])  # how many of each class must pass

    def _move(self, host: str, step: Step) -> None:
        record = self.records[host]
        del self._hosts_at[record.step][host]
        self._hosts_at[step][host] = None
        record.step = step
        if step == "failed":
            self.unproven.add(host)
        elif step in ("done", "skipped", "aside"):
            self.unproven.discard(host)

    def _resume(self, entry: Entry) -> None:
        self.approved = self._has_asked_for_approval
        for host in entry.aside:
            self._move(host, "aside")
        if self.state == "halted":  # a failure is tried again only after somebody has seen it
            for host in self.at("failed"):
                self._move(host, "waiting")
        if entry.waves:  # the skipped hosts get another turn
            self._set_waves(entry.waves)
            self._has_asked_for_approval = False
            self.approved = False
            for host in self.at("skipped"):
                self._move(host, "waiting")

    def _turn_back(self, entry: Entry) -> None:
        assert entry.waves
        self.phase = "rollback"
        self.halted_for = entry.why
        self.unproven = set()
        self._set_waves(entry.waves)
        for host, record in self.records.items():
            if host in entry.aside:
                self._move(host, "aside")
            elif record.held and not record.changed:  # it only needs to be released
                self._move(host, "withdrawing")
            else:
                self._move(host, "waiting")
            record.turn_back()
