"""What the roles changed or would change. Hosts that are alike are shown once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.model.changes import Changes, HostChanges
from gpupolicy.model.units import count_of
from gpupolicy.report.screen import Screen, escape_controls, fold_names

_MARGIN = 21


def lines(changes: Changes, screen: Screen, check: bool) -> Iterator[str]:
    """Yield the report. Outside a check, each change was shown when it was made, so only what is left is listed."""
    alike: dict[HostChanges, list[str]] = {}
    for host in changes.hosts:
        shown = replace(host, host="", settings=())
        if not check:
            shown = replace(shown, changes=(), lacking_modules=())  # the audit that follows knows better
        alike.setdefault(shown, []).append(host.host)
    for shown, names in alike.items():
        if shown.changes or shown.error or shown.reboot or shown.notes or shown.lacking_modules:
            yield screen.paint(escape_controls(fold_names(names)))
            yield from _host_lines(shown, screen, check)
            yield ""
    yield _totals(changes, check)


def _host_lines(host: HostChanges, screen: Screen, check: bool) -> Iterator[str]:
    for note in host.notes:
        yield from screen.entry("  note", note, _MARGIN)
    for change in host.changes:
        yield from screen.entry(f"  {change.role}", change.task, _MARGIN)
        for line in change.diff.splitlines():
            yield " " * (_MARGIN + 2) + escape_controls(line)
    for lacking in host.lacking_modules:
        yield from screen.entry("  modules", str(lacking), _MARGIN, "warn")
    if host.reboot and not check:
        yield from screen.entry("  needs a reboot", host.reboot, _MARGIN, "warn")
    if host.error:
        yield from screen.entry("  not finished", host.error, _MARGIN, "fail")


def _totals(changes: Changes, check: bool) -> str:
    changed = [host for host in changes.hosts if host.changes]
    failed = [host for host in changes.hosts if host.error]
    text = f"{len(changed)} of {count_of(len(changes.hosts), 'host')}"
    if check:
        text += " would change"
    else:
        text += " changed"
    if failed:
        text += f"; {len(failed)} not finished"
    return f"{text}."
