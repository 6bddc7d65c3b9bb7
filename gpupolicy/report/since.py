"""Says since when a finding has been reported. Only an audit that was given a history knows that.

An age ends when the evidence was collected, since a saved snapshot says nothing of the days after it.
"""

from __future__ import annotations

from datetime import date

from gpupolicy.model.report import HostReport, Result
from gpupolicy.model.units import count_of, is_moment
from gpupolicy.report.finding_groups import FindingGroup


def of_result(result: Result, host: HostReport) -> str | None:
    """Return text such as "since 2026-11-03 (58 days)", or None if the audit had no history."""
    if not result.since:
        return None
    return f"since {day_with_age(result.since, host.collected_at)}"


def of_group(group: FindingGroup) -> str | None:
    """Return what `of_result` does, for results that read alike. See `days_of_group`."""
    days = days_of_group(group)
    if days is None:
        return None
    return f"since {days}"


def days_of_group(group: FindingGroup) -> str | None:
    """Return "2026-11-03 (58 days)" for a view in which "since" is a label, or None if the audit had no history.

    If the results began on different days, return "2026-11-03 (58 days); the newest since 2026-12-30".
    """
    if not group.first_seen:
        return None
    oldest = min(group.first_seen)
    newest = max(group.first_seen)
    text = day_with_age(oldest, group.first_seen[oldest])
    if newest[:10] != oldest[:10]:
        text += f"; the newest since {newest[:10]}"
    return text


def day_with_age(first_seen: str, collected_at: str | None) -> str:
    """Return "2026-11-03 (58 days)", "2026-12-31 (new)", or only the day if the evidence has no date."""
    day = first_seen[:10]
    if not collected_at or not is_moment(collected_at) or not is_moment(first_seen):
        return day
    if first_seen == collected_at:
        return f"{day} (new)"
    days = (date.fromisoformat(collected_at[:10]) - date.fromisoformat(day)).days
    if days < 0:
        return day
    if days == 0:
        return f"{day} (under a day)"
    return f"{day} ({count_of(days, 'day')})"
