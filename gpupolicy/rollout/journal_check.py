"""Checks a journal against the hosts. It may have been lost, cut short, or brought back from an older copy.

Each changed host has a rollback record of its own, and the scheduler knows which drains are this rollout's.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpupolicy.rollout.context import Context
from gpupolicy.rollout.ports import RecordedChange, SchedulerError

_FOUND = "its own record shows that this rollout has changed it, and the journal does not"


@dataclass(frozen=True)
class Gaps:
    """What the journal lacks, among the hosts that were asked."""

    changed: dict[str, RecordedChange] = field(default_factory=dict)
    drained: list[str] = field(default_factory=list)
    unanswered: dict[str, str] = field(default_factory=dict)  # each with the reason


def unchanged_hosts(context: Context) -> list[str]:
    """Return the hosts that the journal takes for unchanged."""
    return [host for host, record in context.progress.records.items() if record.before is None]


def find_gaps(context: Context, hosts: Sequence[str]) -> Gaps:
    """Ask these hosts and their scheduler what this rollout has done to them. Nothing is written."""
    gaps = Gaps()
    if not hosts:
        return gaps
    records = context.nodes.recorded_changes(hosts)
    for host, recorded in records.items():
        if recorded.error:
            gaps.unanswered[host] = f"it could not be asked whether this rollout has changed it: {recorded.error}"
        elif recorded.is_changed:
            gaps.changed[host] = recorded
    gaps.drained.extend(host for host in hosts if host in context.progress.held)
    in_service = [host for host in hosts if host not in context.progress.held]
    try:
        for host, state in context.drain_states(in_service).items():
            if state.holder == "us":
                gaps.drained.append(host)
    except SchedulerError as error:
        for host in in_service:
            if host not in gaps.changed:
                gaps.unanswered.setdefault(host, f"the scheduler could not be asked whether it is drained: {error}")
    for host in gaps.drained:
        if records[host].was_changed:  # even if it was restored, it has not passed the gate
            gaps.changed[host] = records[host]
    return gaps


def write_gaps(context: Context, gaps: Gaps) -> None:
    """Add to the journal what it lacks, so that a rollback restores the changed hosts and releases the others."""
    for host, recorded in gaps.changed.items():
        write_found(context, host, recorded)
    for host in gaps.drained:
        record = context.progress.records[host]
        if not record.held:
            context.write("holding", host)
        # A host that cannot be asked may be broken, and stays drained.
        if host not in gaps.changed and host not in gaps.unanswered and record.step != "aside":
            context.write("withdrawing", host)
    if gaps.unanswered != context.progress.unanswered:
        context.write("checked", unanswered=gaps.unanswered)


def write_found(context: Context, host: str, recorded: RecordedChange) -> None:
    """Record a change that the journal lacks. The plan's audit takes the place of the one from just before it."""
    condition = context.progress.planned[host].condition
    context.write("found", host, why=_FOUND, condition=condition, survey=recorded.survey)
