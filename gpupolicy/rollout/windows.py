"""Which hosts the windows allow to start, and the wait for a window that is closed."""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.model import window
from gpupolicy.rollout import hooks
from gpupolicy.rollout.context import Context


def may_start(context: Context, hosts: Sequence[str]) -> list[str]:
    """Return the hosts whose window is open. A host that is out of service already is under way, and needs none."""
    progress = context.progress
    now = context.clock.now()
    distinct_windows = {progress.windows_of(host) for host in hosts}
    is_open = {texts: window.is_open(texts, now) for texts in distinct_windows}
    return [host for host in hosts if host in progress.held or is_open[progress.windows_of(host)]]


def wait_for(context: Context, hosts: Sequence[str]) -> bool:
    """Wait until one of these hosts may start, or pause if the settings say so. Say whether their window was closed."""
    if not hosts or may_start(context, hosts):
        return False
    texts: set[str] = set()
    for host in hosts:
        texts.update(context.progress.windows_of(host))
    opens_at, local_time = window.first_to_open(sorted(texts), context.clock.now())
    if not context.progress.settings.wait:
        context.write("paused", why=f"the window is closed until {local_time}")
        return True
    if context.has_waited_for_window:
        context.write(
            "paused", why="the window closed again before a host could start; give a longer one with --window"
        )
        return True
    context.write("window_closed", why=f"it opens on {local_time}")
    hooks.notify(context)
    context.sleep_until(opens_at)
    context.has_waited_for_window = True
    context.write("window_opened")
    return True
