"""Changes or restores hosts, and reboots them."""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.rollout import gate, hooks, inspection
from gpupolicy.rollout.context import Context
from gpupolicy.rollout.ports import LiveStatus, Outcome
from gpupolicy.rollout.steps.draining import empty_hosts

_REBOOT_AGAIN_S = 120  # after this long, a host that is still up in the same boot did not get the request


def changing(context: Context, hosts: Sequence[str]) -> None:
    """Change or restore the hosts that are still empty."""
    ready = hooks.run_on_hosts(context, "before_change", _ready_hosts(context, hosts))
    if not ready:
        return
    changed = {}
    for host, outcome in context.nodes.change(ready, context.progress.phase).items():
        if outcome.error:
            context.write("failed", host, why=outcome.error, notes=outcome.notes)
        else:
            changed[host] = outcome
    reasons = _reboot_reasons(context, changed)
    for host, outcome in changed.items():
        if host not in reasons:
            context.write("starting", host, notes=outcome.notes)
        elif outcome.notes:
            context.write("noted", host, notes=outcome.notes)
    # The hook comes first, because it may build a module, or choose another kernel.
    prepared = hooks.run_on_hosts(context, "before_reboot", list(reasons))
    for host, waived in _clear_for_reboot(context, prepared).items():
        context.write("rebooting", host, why=reasons[host], waived_modules=waived)


def _ready_hosts(context: Context, hosts: Sequence[str]) -> list[str]:
    """Return the hosts that are empty and answer. One that has rebooted since it was last seen gets its new boot."""
    ready = []
    for host, status in empty_hosts(context, hosts).items():
        if not status.error:
            if status.boot != context.progress.records[host].boot:
                context.write("changing", host, boot=status.boot)
            ready.append(host)
        elif context.is_overdue(host, context.progress.settings.services_timeout, status.error):
            context.fail(host, status.error)
    return ready


def _reboot_reasons(context: Context, changed: dict[str, Outcome]) -> dict[str, str]:
    """Return why each host needs a reboot. A rollback also reboots a host to bring back what it has lost."""
    reasons = {host: outcome.reboot for host, outcome in changed.items() if outcome.reboot}
    if context.progress.phase == "rollback":
        for host, lost in inspection.losses_of(context, [host for host in changed if host not in reasons]).items():
            if lost and lost[0].rule != gate.SILENT:
                reasons[host] = gate.summary(lost)
    return reasons


def _clear_for_reboot(context: Context, hosts: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Audit hosts before their reboot, and fail those that it would harm.

    Return the others, each with the modules that it will lose under a waiver.
    """
    records = context.progress.records
    cleared: dict[str, tuple[str, ...]] = dict.fromkeys(hosts, ())
    if hosts and context.progress.phase == "apply":
        modules = {host: records[host].earlier_modules() for host in hosts}
        for host, condition in context.nodes.audit_before_reboot(modules).items():
            cleared[host] = condition.waived_modules
            faults = gate.against_reboot(records[host].baseline(), condition, has_add_ons=bool(modules[host]))
            if faults:
                context.write("failed", host, why=f"it was not rebooted: {gate.summary(faults)}", caused=faults)
                del cleared[host]
    context.cleared_for_reboot.update(cleared)
    return cleared


def rebooting(context: Context, hosts: Sequence[str]) -> None:
    """Reboot each host once, if it is still empty, and notice when it is back."""
    records = context.progress.records
    due = []
    for host, status in context.nodes.live_status(hosts).items():
        if not status.error and status.boot != records[host].boot:
            context.write("starting", host, boot=status.boot)
        elif _needs_reboot_request(context, host, status):
            due.append(host)
    empty = [host for host, status in empty_hosts(context, due).items() if not status.error]
    _clear_for_reboot(context, [host for host in empty if host not in context.cleared_for_reboot])
    boots = {host: records[host].boot for host in empty if host in context.cleared_for_reboot}
    if not boots:
        return
    for host, outcome in context.nodes.reboot(boots).items():
        context.reboot_requested_at[host] = context.clock.now()
        if outcome.error:
            context.fail(host, outcome.error)


def _needs_reboot_request(context: Context, host: str, status: LiveStatus) -> bool:
    """Say whether a host that is not back yet must be asked to reboot. Fail the host if its time is up."""
    is_up = not status.error and status.system != "stopping"
    if is_up and host not in context.reboot_requested_at:
        context.reboot_requested_at[host] = 0  # from now on it can be overdue
        return True
    if not context.is_overdue(host, context.progress.settings.reboot_timeout, "it is rebooting"):
        return is_up and context.clock.now() - context.reboot_requested_at[host] >= _REBOOT_AGAIN_S
    if is_up:
        context.fail(host, "it did not reboot")
    else:
        cause = status.error or "it is still shutting down"
        context.fail(host, f"it did not come back from its reboot: {cause}")
    return False
