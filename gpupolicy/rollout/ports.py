"""What the state machine needs of the world. Each call may be made again after a crash."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from gpupolicy.model.policy import Hook, Metrics
from gpupolicy.model.rollout import Condition, Entry, Fault, HostHook, Notification, Phase
from gpupolicy.model.survey import Survey

# What the journal says of a host: we have not drained it, we have drained it or are about to, or we also changed it.
Claim = Literal["none", "held", "changed"]


class SchedulerError(Exception):
    """The scheduler did not answer, or refused. A later attempt may succeed."""


@dataclass(frozen=True)
class DrainState:
    """How the scheduler sees a host."""

    holder: Literal["nobody", "us", "other"]  # who keeps jobs off the host
    why: str = ""  # the other holder's reason
    unready: str | None = None  # why it could take no job, even if it were released
    busy: bool = False


@dataclass(frozen=True)
class DrainProgress:
    """Whether a drained host is empty. It is, if neither field is set."""

    remaining: str | None = None  # what is still on the host
    error: str | None = None  # the drain went wrong, and waiting will not help


class Drain(Protocol):
    """A way to take hosts out of service and to put them back."""

    def states(self, hosts: Mapping[str, Claim]) -> Mapping[str, DrainState]:
        """Return how the scheduler sees each host."""

    def hold(self, host: str, reason: str, is_last: bool = False) -> None:
        """Keep new jobs off a host, or change our reason. A host that somebody else drained is left alone.

        `is_last` says that the controller may end after this call, so the call should not leave work under way.
        """

    def empty(self, hosts: Sequence[str]) -> Mapping[str, DrainProgress]:
        """Move off the hosts what may be moved, without waiting, and return what remains."""

    def release(self, host: str) -> None:
        """Put a host back into service. A host that somebody else drained is left alone."""


@dataclass(frozen=True)
class LiveStatus:
    """What a host says of itself, much faster than an audit."""

    boot: str = ""  # differs after each reboot
    system: str = ""  # as `systemctl is-system-running` prints it
    services: tuple[str, ...] = ()  # those that jobs depend on, and that run
    users: tuple[str, ...] = ()  # processes that have an accelerator open
    error: str | None = None


@dataclass(frozen=True)
class Outcome:
    """The result of an action on a host."""

    error: str | None = None
    reboot: str | None = None  # why it needs one
    notes: tuple[str, ...] = ()  # what a rollback does not undo


@dataclass(frozen=True)
class SmokeOutcome:
    """What the smoke commands gave on a host."""

    faults: tuple[Fault, ...] = ()
    metrics: Metrics = field(default_factory=dict)
    unmeasured: tuple[str, ...] = ()  # the rules with a `max_drop` whose command gave neither a number nor a failure


@dataclass(frozen=True)
class RecordedChange:
    """What a host's own rollback record says of this rollout."""

    is_changed: bool = False  # and not rolled back since
    survey: Survey | None = None  # from before the change
    error: str | None = None
    was_changed: bool = False  # whether it was rolled back or not


class Nodes(Protocol):
    """The hosts themselves. Every answer has an item for each host that was asked."""

    def live_status(self, hosts: Sequence[str]) -> Mapping[str, LiveStatus]:
        """Return each host's boot, services and users of accelerators."""

    def audit(self, hosts: Sequence[str]) -> Mapping[str, Condition]:
        """Audit each host against its policy."""

    def audit_before_reboot(self, modules: Mapping[str, Sequence[str]]) -> Mapping[str, Condition]:
        """Audit each host as if it still had these out-of-tree modules loaded. A hook may have unloaded them."""

    def survey(self, hosts: Sequence[str], is_baseline: bool = False) -> Mapping[str, Survey]:
        """Return what works on each host. A baseline is also kept on the host, in its rollback record."""

    def smoke(self, hosts: Sequence[str], before: Mapping[str, Metrics]) -> Mapping[str, SmokeOutcome]:
        """Run the policy's smoke tests. `before` has the earlier metrics of the hosts that were changed."""

    def run_hook(self, name: HostHook, hook: Hook, boots: Mapping[str, str], phase: Phase) -> Mapping[str, Outcome]:
        """Run a hook on each host that is still in the given boot."""

    def recorded_changes(self, hosts: Sequence[str]) -> Mapping[str, RecordedChange]:
        """Ask each host whether this rollout has changed it."""

    def rehearse(self, hosts: Sequence[str], phase: Phase) -> Mapping[str, Outcome]:
        """Simulate the package transaction. Nothing is changed."""

    def save_baseline(self, hosts: Sequence[str]) -> Mapping[str, Outcome]:
        """Record on each host what a rollback needs."""

    def change(self, hosts: Sequence[str], phase: Phase) -> Mapping[str, Outcome]:
        """Run the roles, or restore the baseline."""

    def reboot(self, boots: Mapping[str, str]) -> Mapping[str, Outcome]:
        """Reboot each host that is still in the given boot. Losing the connection is no error."""


class Clock(Protocol):
    """The time, and the operator's request to stop."""

    def now(self) -> float:
        """Return the seconds since 1970."""

    def sleep(self, seconds: float) -> None:
        """Wait. A request to stop may end the wait early."""

    def stopped(self) -> bool:
        """Say whether the operator has asked for a stop."""


class Log(Protocol):
    """The journal, the operator's terminal, and the site's notify hook."""

    def write(self, entry: Entry) -> None:
        """Store an entry, and return once it would survive a crash."""

    def say(self, text: str) -> None:
        """Show a message to the operator. It is not stored."""

    def notify(self, hook: Hook, notification: Notification) -> str | None:
        """Run a notify hook, and return why it failed, or None."""
