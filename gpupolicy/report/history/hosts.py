"""The hosts whose state a history does not know well: they were not assessed, or not audited for long."""

from __future__ import annotations

from datetime import date

from gpupolicy.model.history import History

OVERDUE_DAYS = 7


def overdue_before(history: History) -> str:
    """Return the day before which evidence counts as old. It is counted back from the history's last day."""
    last_day = history.selection.until or history.newest_evidence
    if not last_day:
        return ""
    ordinal = date.fromisoformat(last_day[:10]).toordinal()
    return date.fromordinal(max(ordinal - OVERDUE_DAYS, 1)).isoformat()


def overdue(history: History) -> dict[str, list[str]]:
    """Return the hosts that were not audited for long, by the day of their last audit, the earliest first."""
    before = overdue_before(history)
    by_day: dict[str, list[str]] = {}
    for host in history.hosts:
        if host.last_audited < before:
            by_day.setdefault(host.last_audited[:10], []).append(host.host)
    return dict(sorted(by_day.items()))


def unassessed(history: History) -> dict[str, list[str]]:
    """Return the hosts that their last audit did not assess, by the reason."""
    by_reason: dict[str, list[str]] = {}
    for host in history.hosts:
        if host.error:
            by_reason.setdefault(host.error, []).append(host.host)
    return by_reason


def gaps(history: History) -> list[tuple[str, list[str]]]:
    """Return texts such as "not audited since 2026-11-03" and "not assessed: timed out", each with its hosts."""
    found = [(f"not audited since {day}", names) for day, names in overdue(history).items()]
    found += [(f"not assessed: {reason}", names) for reason, names in unassessed(history).items()]
    return found
