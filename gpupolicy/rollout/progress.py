"""Where a rollout stands. It follows from the plan and the journal's entries alone."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import Literal, cast, get_args

from gpupolicy.model.policy import Hook, Hooks, Ignored
from gpupolicy.model.rollout import Entry, Notification, Phase, Plan, PlannedPolicy, Step, Waves
from gpupolicy.model.units import timestamp
from gpupolicy.rollout.host_record import Record
from gpupolicy.rules.findings import unique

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
# The entries that the notify hook is told of.
NOTIFIED = (
    "started",
    "resumed",
    "rollback",
    "opened",
    "paused",
    "canaries_passed",
    "halted",
    "finished",
    "window_closed",
    "window_opened",
    "done",
    "skipped",
    "failed",
)


class Progress:
    """The state of a whole rollout."""

    def __init__(self, plan: Plan, entries: Iterable[Entry] = ()) -> None:
        self.plan = plan
        self.settings = plan.settings
        self.planned = {host.host: host for host in plan.hosts}
        self.classes = {host.host: host.hardware_class for host in plan.hosts}
        self._policies = {policy.name: policy for policy in plan.policies}
        self.phase: Phase = "apply"
        self.state: State = "planned"
        self.why: str | None = None
        self.halted_for: str | None = None
        self.started = 0.0
        self.updated = 0.0
        self.wave = 0  # the open one
        self.is_wave_untouched = False  # a gate has opened it, and nothing has happened to a host since
        self.approved = False  # to go past the canaries
        self._has_asked_for_approval = False
        self.held: set[str] = set()  # the hosts that are out of service
        self.unproven: set[str] = set()  # they have failed, and no other host starts until they pass
        self.unanswered: Mapping[str, str] = {}  # they may have a change that the journal lacks. Each has the reason
        self.unsent: deque[Notification] = deque()  # the events that the notify hook has not had yet
        self.notify_errors: dict[str, None] = {}
        self._notifications = 0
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

    def has_work_left(self) -> bool:
        """Say whether `resume` has anything to do to a host."""
        return self.state != "finished" or bool(self.at("skipped", *ACTIVE))

    def windows_of(self, host: str) -> tuple[str, ...]:
        """Return the windows in which a host may be taken out of service."""
        return self.settings.window or self._policy_of(host).window

    def hooks_of(self, host: str) -> Hooks:
        """Return a host's hooks, or none if they are turned off."""
        if not self.settings.hooks:
            return Hooks()
        return self._policy_of(host).hooks

    def notify_hooks(self, host: str | None) -> list[Hook]:
        """Return the notify hook of a host's policy. Without a host, return that of each policy, each once."""
        if not self.settings.hooks:
            return []
        policies = self.plan.policies
        if host is not None:
            policies = (self._policy_of(host),)
        return unique(policy.hooks.notify for policy in policies if policy.hooks.notify)

    def ignored_on(self, host: str) -> Ignored:
        """Return what a host may lose."""
        return self._policy_of(host).ignore.plus(self.settings.ignore)

    def _policy_of(self, host: str) -> PlannedPolicy:
        return self._policies[self.planned[host].policy or ""]

    def take(self, entry: Entry) -> None:
        """Apply the journal's next entry."""
        self.started = self.started or entry.at
        self.updated = entry.at
        self.settings = entry.settings or self.settings
        if entry.host is not None:
            self._take_for_host(entry.host, entry)
        elif entry.what == "notified":
            self.unsent.popleft()
            if entry.why:
                self.notify_errors[entry.why] = None
        elif entry.what == "checked":
            self.unanswered = entry.unanswered or {}
        else:
            self._take_for_rollout(entry)
        if entry.what in NOTIFIED and self.notify_hooks(entry.host):
            self._owe_notification(entry)

    def _owe_notification(self, entry: Entry) -> None:
        self._notifications += 1
        notification = Notification(
            plan=self.plan.id,
            number=self._notifications,
            event=entry.what,
            at=timestamp(entry.at),
            phase=self.phase,
            host=entry.host,
            why=entry.why,
            wave=self.wave,
            waves=len(self.waves) - 1,
            hosts={step: len(hosts) for step, hosts in self._hosts_at.items() if hosts},
        )
        self.unsent.append(notification)

    def _take_for_host(self, host: str, entry: Entry) -> None:
        record = self.records[host]
        self.is_wave_untouched = False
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
        elif entry.what == "noted":
            record.take_notes(entry)
        elif entry.what == "hook_ended":
            record.take_hook_end(entry)
        elif entry.what == "found":
            self._take_found_change(host, entry)
        elif entry.what != "hook_started":
            step = cast(Step, entry.what)
            record.take(step, entry)
            self._move(host, step)
        if record.held:
            self.held.add(host)
        else:
            self.held.discard(host)

    def _take_found_change(self, host: str, entry: Entry) -> None:
        """Make a host with an unknown change fail the rollout. A rollback that has begun gives it a turn at its end."""
        record = self.records[host]
        record.take_found_change(entry)
        record.changed = self.phase == "apply"
        if record.step == "aside":
            return
        if self.phase == "apply":
            self._move(host, "failed")
        else:
            self._move(host, "skipped")

    def _take_for_rollout(self, entry: Entry) -> None:
        if entry.what == "opened":
            self.wave += 1
            self.is_wave_untouched = True
        elif entry.what == "taken_back":
            self.wave -= 1
            while self.wave > 0 and not self.waves[self.wave]:  # an empty wave has no hosts to audit again
                self.wave -= 1
            self.is_wave_untouched = False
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
        self.wave = 0
        self.is_wave_untouched = False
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
            elif record.held and not record.changed and host not in self.unanswered:  # it only needs to be released
                self._move(host, "withdrawing")
            else:
                self._move(host, "waiting")
            record.turn_back()
