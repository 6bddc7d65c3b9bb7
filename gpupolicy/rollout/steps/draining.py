"""Takes hosts out of service, and puts them back."""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.model.rollout import Step
from gpupolicy.rollout import windows
from gpupolicy.rollout.context import Context
from gpupolicy.rollout.ports import LiveStatus

_DRAIN_REASONS = {"apply": "updating", "rollback": "rolling back"}
_STEP_AFTER_LEAVING: dict[Step, Step] = {"releasing": "done", "skipping": "skipped", "withdrawing": "waiting"}


def admit(context: Context, hosts: Sequence[str]) -> None:
    """Start waiting hosts. Their package transaction is simulated before they are taken out of service."""
    progress = context.progress
    to_change = [host for host in hosts if progress.records[host].work == "changing"]
    if to_change:
        for host, outcome in context.nodes.rehearse(to_change, progress.phase).items():
            if outcome.error:
                context.cannot_start(host, outcome.error)
    if progress.has_failures():
        return
    for host in windows.may_start(context, hosts):  # a window may have closed meanwhile
        if progress.records[host].step == "waiting":
            context.write("draining", host)
            context.has_waited_for_window = False


def draining(context: Context, hosts: Sequence[str]) -> None:
    """Keep new jobs off the hosts, except those that somebody else has drained."""
    for host, state in context.drain_states(hosts).items():
        if state.holder == "other":
            context.skip_if_unchanged(host, state.why)
        else:
            context.drain.hold(host, _DRAIN_REASONS[context.progress.phase])
            context.write("emptying", host)


def _still_drained(context: Context, hosts: Sequence[str]) -> list[str]:
    """Return the hosts that are still drained by us, and give up the others."""
    ours = []
    for host, state in context.drain_states(hosts).items():
        if state.holder == "us":
            ours.append(host)
        else:
            context.skip_if_unchanged(host, state.why or "somebody put it back into service")
    return ours


def empty_hosts(context: Context, hosts: Sequence[str]) -> dict[str, LiveStatus]:
    """Return the hosts that are still ours, and that both the scheduler and the host itself find empty.

    A host that does not answer is among them, with an error in its status.
    """
    ours = _still_drained(context, hosts)
    if not ours:
        return {}
    remaining = {}
    without_jobs = []
    for host, drain in context.drain.empty(ours).items():
        if drain.error:
            context.fail(host, drain.error)
        elif drain.remaining:
            remaining[host] = drain.remaining
        else:
            without_jobs.append(host)
    empty = {}
    if without_jobs:
        for host, status in context.nodes.live_status(without_jobs).items():
            if status.users:
                remaining[host] = f"its accelerators are held by {', '.join(status.users[:5])}"
            else:
                empty[host] = status
    for host, what in remaining.items():
        if context.is_overdue(host, context.progress.settings.drain_timeout, what):
            context.skip_if_unchanged(host, f"it did not empty in time: {what}")
    return empty


def withdraw(context: Context, hosts: Sequence[str]) -> None:
    """Send unchanged hosts back towards waiting."""
    for host in hosts:
        context.write("withdrawing", host)


def leaving(context: Context, hosts: Sequence[str]) -> None:
    """Put hosts back into service, whether they passed, are skipped or are withdrawn. Unfit hosts stay drained."""
    for host, state in context.drain_states(hosts).items():
        record = context.progress.records[host]
        if state.holder == "other" and record.step == "releasing":
            context.fail(host, state.why)
            continue
        if state.holder == "us" and not record.unfit:
            context.drain.release(host)
        context.write(_STEP_AFTER_LEAVING[record.step], host, why=record.why)
