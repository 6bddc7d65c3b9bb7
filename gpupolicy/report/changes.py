"""What the roles changed or would change. Hosts that are alike are shown once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.model.changes import Changes, HostChanges
from gpupolicy.report.screen import Screen, escape_controls, fold_names


def lines(changes: Changes, screen: Screen, check: bool) -> Iterator[str]:
    """Outside a check the changes were shown as they were made, and only what is left to do is listed."""
    alike: dict[HostChanges, list[str]] = {}
    for host in changes.hosts:
        alike.setdefault(replace(host, host="", changes=host.changes if check else ()), []).append(host.host)
    for host, names in alike.items():
        if not (host.changes or host.error or host.reboot):
            continue
        yield screen.paint(escape_controls(fold_names(names)))
        for change in host.changes:
            yield from screen.entry(f"  {change.role}", change.task, 21)
            yield from (" " * 23 + escape_controls(line) for line in change.diff.splitlines())
        if host.reboot and not check:
            yield from screen.entry("  needs a reboot", host.reboot, 21, "warn")
        if host.error:
            yield from screen.entry("  not finished", host.error, 21, "fail")
        yield ""
    changed, failed = (sum(bool(getattr(host, part)) for host in changes.hosts) for part in ("changes", "error"))
    total = f"{changed} of {len(changes.hosts)} host{'s' * (len(changes.hosts) != 1)}"
    yield f"{total} {'would change' if check else 'changed'}" + f"; {failed} not finished" * bool(failed) + "."
