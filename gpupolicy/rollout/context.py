"""What every part of the state machine works with: the progress, the ports, and the ways to record an outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gpupolicy.model.rollout import Condition, Entry, Event, Fault, Step
from gpupolicy.rollout import gate
from gpupolicy.rollout.ports import Clock, Drain, DrainState, Log, Nodes
from gpupolicy.rollout.progress import Progress


class StoppedError(Exception):
    """The operator asked for a stop."""


class Context:
    """One controller's run of a rollout."""

    def __init__(self, progress: Progress, log: Log, nodes: Nodes, drain: Drain, clock: Clock) -> None:
        self.progress = progress
        self.log = log
        self.nodes = nodes
        self.drain = drain
        self.clock = clock
        self.written = 0  # the number of entries that this controller has written
        self.cleared_for_reboot: set[str] = set()  # by this controller. An earlier one's audit may be days old
        self.reboot_requested_at: dict[str, float] = {}
        self.has_waited_for_window = False  # and has started no host since
        self._started_at = clock.now()
        self._last_said: dict[str, str] = {}

    def write(self, what: Step | Event, host: str | None = None, **fields: Any) -> None:
        """Write an entry to the journal, and apply it to the progress."""
        entry = Entry(self.clock.now(), what, host, **fields)
        self.log.write(entry)
        self.progress.take(entry)
        self.written += 1

    def raise_if_stopped(self) -> None:
        """Raise StoppedError if the operator has asked for a stop."""
        if self.clock.stopped():
            raise StoppedError

    def sleep_until(self, end: float) -> None:
        """Wait until a time, in short naps, so that a clock that is set meanwhile does no harm."""
        while self.clock.now() < end:
            self.clock.sleep(min(end - self.clock.now(), 600))
            self.raise_if_stopped()

    def drain_states(self, hosts: Sequence[str]) -> Mapping[str, DrainState]:
        """Return how the scheduler sees each host."""
        if not hosts:
            return {}
        return self.drain.states({host: self.progress.records[host].claim for host in hosts})

    def fail(self, host: str, why: str) -> None:
        """Record that a host has failed."""
        self.write("failed", host, why=why)

    def fail_for(self, host: str, caused: Sequence[Fault], condition: Condition) -> None:
        """Record that a host has failed the gate."""
        self.write("failed", host, why=gate.summary(caused), caused=tuple(caused), condition=condition)

    def skip_if_unchanged(self, host: str, why: str) -> None:
        """Skip a host. Only an unchanged host can be skipped, so a changed host fails instead."""
        if self.progress.records[host].changed:
            self.fail(host, why)
        else:
            self.write("skipping", host, why=why)

    def cannot_start(self, host: str, why: str) -> None:
        """Fail a host. But a rollback goes on without a host that the rollout broke too badly to roll it back."""
        if self.progress.phase == "rollback" and self.progress.records[host].unfit:
            self.skip_if_unchanged(host, why)
        else:
            self.fail(host, why)

    def is_overdue(self, host: str, timeout_s: float, waiting_for: str) -> bool:
        """Say whether a host has been at its step for too long. If not, tell the operator once what it waits for."""
        since = max(self.progress.records[host].since, self._started_at)  # time without a controller does not count
        if self.clock.now() - since >= timeout_s:
            return True
        if self._last_said.get(host) != waiting_for:
            self._last_said[host] = waiting_for
            self.log.say(f"{host}: waiting: {waiting_for}")
        return False
