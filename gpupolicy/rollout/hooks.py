"""When the site's hooks run. A hook whose end is not in the journal is run again."""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.model.policy import Hook
from gpupolicy.model.rollout import HostHook
from gpupolicy.rollout.context import Context


def due_hook(context: Context, name: HostHook, host: str) -> Hook | None:
    """Return a host's hook of this name, if it has one that is still to run."""
    if not context.progress.records[host].needs_hook(name):
        return None
    return context.progress.hooks_of(host).by_name().get(name)


def run_on_hosts(context: Context, name: HostHook, hosts: Sequence[str]) -> list[str]:
    """Run a hook where it is due. Return the hosts that may go on, and fail the others."""
    progress = context.progress
    boots_by_hook: dict[Hook, dict[str, str]] = {}
    for host in hosts:
        hook = due_hook(context, name, host)
        if hook:
            boots_by_hook.setdefault(hook, {})[host] = progress.records[host].boot
    for hook, boots in boots_by_hook.items():
        for host in boots:
            context.write("hook_started", host, hook=name)
        for host, outcome in context.nodes.run_hook(name, hook, boots, progress.phase).items():
            context.write("hook_ended", host, hook=name, why=outcome.error)
            if outcome.error:
                context.fail(host, f"its {name} hook failed: {outcome.error}")
    return [host for host in hosts if progress.records[host].step != "failed"]


def notify(context: Context) -> None:
    """Give the notify hooks the events that they are owed, in order. A failure is recorded, and stops nothing."""
    progress = context.progress
    while progress.unsent:
        notification = progress.unsent[0]
        errors = []
        for hook in progress.notify_hooks(notification.host):
            error = context.log.notify(hook, notification)
            if error:
                errors.append(error)
        context.write("notified", hook="notify", why="; ".join(errors) or None)
