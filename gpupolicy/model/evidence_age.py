"""How old a host's evidence is. `--max-age` and every view count it in the same way."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from gpupolicy.model.report import HostReport, Report
from gpupolicy.model.units import is_moment

CLOCK_SKEW_S = 10 * 60
# nvidia-smi and most bundles give a local time without its zone, and no zone is further ahead of UTC than this.
TIME_ZONE_LEAD_S = 14 * 3600


@dataclass(frozen=True)
class EvidenceAge:
    """The age of all the evidence in a report."""

    oldest_collected_at: str | None  # None: no host has a date that can be right
    oldest_age_s: int | None
    undated_hosts: int
    future_hosts: int  # their date is after the audit, so a clock is wrong


def _parse(moment: str) -> datetime:
    return datetime.fromisoformat(moment.removesuffix("Z"))


def age_s(host: HostReport, started_at: str, as_of: str) -> int | None:
    """Return the seconds from the collection to the audit, or to the end of the `--as-of` day if that is another day.

    It is None without a date, and negative for a date in the future. Evidence from after the `--as-of` day is counted
    to the audit, so that an early day cannot make old evidence look new.
    """
    if not host.collected_at or not is_moment(host.collected_at):
        return None
    collected = _parse(host.collected_at)
    audited = _parse(started_at)
    age = int((audited - collected).total_seconds())
    allowed_lead_s = CLOCK_SKEW_S
    if host.kind == "capture":
        allowed_lead_s = TIME_ZONE_LEAD_S
    if age < -allowed_lead_s:
        return age
    end_of_day = _parse(as_of) + timedelta(hours=23, minutes=59, seconds=59)
    if end_of_day.date() != audited.date() and collected <= end_of_day:
        age = int((end_of_day - collected).total_seconds())
    return max(age, 0)


def of_report(report: Report) -> EvidenceAge | None:
    """Return the oldest evidence of a replay, and how many hosts have no usable date. None for a live audit."""
    if report.scope.source != "snapshots" and report.max_age_s is None:
        return None
    dated = []
    undated = 0
    future = 0
    for host in report.hosts:
        if host.error and not host.inventory:  # there is no evidence to have an age
            continue
        age = age_s(host, report.started_at, report.as_of)
        if age is None:
            undated += 1
        elif age < 0:
            future += 1
        else:
            dated.append((host.collected_at or "", age))
    if not dated:
        return EvidenceAge(None, None, undated, future)
    collected_at, age = min(dated)
    return EvidenceAge(collected_at, age, undated, future)
