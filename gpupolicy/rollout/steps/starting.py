"""Takes changed hosts through the gate: they must start, pass their audit and survey, and pass their smoke tests."""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.model.rollout import Condition, Fault
from gpupolicy.rollout import gate, hooks, inspection
from gpupolicy.rollout.context import Context
from gpupolicy.rollout.ports import LiveStatus


def starting(context: Context, hosts: Sequence[str]) -> None:
    """Take each host whose services are up through its audit and its smoke tests, to its release."""
    progress = context.progress
    started = _started_hosts(context, hosts)
    notes: dict[str, tuple[str, ...]] = {}
    if started and progress.phase == "rollback":
        notes = _finish_rollback(context, started)
        started = list(notes)
    passed = _audit(context, started)
    if not passed:
        return
    before = {}
    for host in passed:
        metrics = progress.records[host].baseline().metrics
        if metrics or progress.phase == "apply":  # a rollback whose journal was lost has no numbers to come back to
            before[host] = metrics
    for host, smoke in context.nodes.smoke(list(passed), before).items():
        after = gate.with_smoke(passed[host], smoke)
        caused = gate.caused(progress.records[host].baseline(), after, progress.phase)
        if caused:
            context.fail_for(host, caused, after)
        else:
            context.write("releasing", host, condition=after, notes=notes.get(host, ()))


def _started_hosts(context: Context, hosts: Sequence[str]) -> list[str]:
    """Return the hosts that are up and still drained. Fail those that cannot get there, or whose time is up.

    A host whose after_boot hook is due gets that hook instead, since the hook may start its services.
    """
    states = context.drain_states(hosts)
    started = []
    just_booted = []
    late = {}
    for host, status in context.nodes.live_status(hosts).items():
        record = context.progress.records[host]
        state = states[host]
        why_not_up = _why_not_up(status)
        waiting_for = why_not_up or inspection.stopped_services(record, status) or state.unready
        if state.holder != "us":
            context.fail(host, state.why or "somebody put it back into service before its audit")
        elif not status.error and status.boot != record.boot:
            context.fail(host, inspection.UNEXPECTED_REBOOT)
        elif not why_not_up and hooks.due_hook(context, "after_boot", host):
            just_booted.append(host)
        elif not waiting_for:
            started.append(host)
        elif context.is_overdue(host, context.progress.settings.services_timeout, waiting_for):
            late[host] = Fault(gate.OUT_OF_ORDER, "fail", f"it did not start in time: {waiting_for}")
    hooks.run_on_hosts(context, "after_boot", just_booted)
    for host, (caused, after) in inspection.inspect(context, list(late)).items():  # an audit may show why
        context.fail_for(host, (*caused, late[host]), after)
    return started


def _why_not_up(status: LiveStatus) -> str | None:
    if status.error:
        return status.error
    if status.system in ("initializing", "starting", "stopping"):
        return f"systemd is {status.system}"
    return None


def _finish_rollback(context: Context, hosts: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Restore what needs the old kernel and driver. Return the notes of each host for which that worked."""
    notes = {}
    for host, outcome in context.nodes.change(hosts, "rollback").items():
        if outcome.error:
            context.fail(host, outcome.error)
        elif outcome.reboot:
            context.fail(host, f"it is not as it was: {outcome.reboot}")
        else:
            notes[host] = outcome.notes
    return notes


def _audit(context: Context, hosts: Sequence[str]) -> dict[str, Condition]:
    """Return the hosts that pass their audit and their survey. The others fail, unless waiting may still help."""
    timeout_s = context.progress.settings.services_timeout
    passed = {}
    for host, (caused, after) in inspection.inspect(context, hosts).items():
        if not caused:
            passed[host] = after
            continue
        may_pass_soon = gate.may_pass_soon(caused, context.progress.records[host].baseline())
        if not may_pass_soon or context.is_overdue(host, timeout_s, gate.summary(caused)):
            context.fail_for(host, caused, after)
    return passed
