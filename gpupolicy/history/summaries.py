"""Sums findings up: the boards that fail again and again, the time to fix, and the trend."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpupolicy.history.period import Period
from gpupolicy.model.history import Day, Finding, RepeatOffender, TimeToFix
from gpupolicy.model.report import Verdict
from gpupolicy.model.units import DAY_LENGTH, DAY_S, timestamp

TREND_DAYS_LIMIT = 3660


class VerdictChange(NamedTuple):
    """The time from which a host had a verdict."""

    at: int
    verdict: Verdict


def repeat_offenders(findings: Iterable[Finding]) -> tuple[RepeatOffender, ...]:
    """Return the boards with more than one incident. The findings are sorted by their start."""
    by_serial: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.serial:
            by_serial.setdefault(finding.serial, []).append(finding)

    offenders = []
    for serial, own in by_serial.items():
        incidents = {(finding.host, finding.first_seen) for finding in own}
        if len(incidents) < 2:
            continue
        offenders.append(
            RepeatOffender(
                serial=serial,
                incidents=len(incidents),
                hosts=tuple(dict.fromkeys(finding.host for finding in own)),
                rules=tuple(sorted({finding.rule for finding in own})),
                first_seen=own[0].first_seen,
                last_seen=max(finding.last_seen for finding in own),
                is_open=any(finding.state == "open" for finding in own),
            )
        )
    offenders.sort(key=lambda offender: (-offender.incidents, offender.serial))
    return tuple(offenders)


def time_to_fix(findings: Sequence[Finding]) -> tuple[TimeToFix, ...]:
    """Return the time to fix of all the findings, and then that of each rule, the slowest first."""
    if not findings:
        return ()
    by_rule: dict[str, list[Finding]] = {}
    for finding in findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    rules = [_time_to_fix(rule, by_rule[rule]) for rule in sorted(by_rule)]
    rules.sort(key=lambda times: times.median_s or 0, reverse=True)
    return (_time_to_fix(None, findings), *rules)


def _time_to_fix(rule: str | None, findings: Sequence[Finding]) -> TimeToFix:
    ages = sorted(finding.age_s for finding in findings if finding.fixed_at)
    not_fixed = len(findings) - len(ages)
    if not ages:
        return TimeToFix(rule, 0, not_fixed, None, None, None)
    p90_s = ages[math.ceil(len(ages) * 9 / 10) - 1]  # nine in ten took this long at most
    return TimeToFix(rule, len(ages), not_fixed, round(statistics.median(ages)), p90_s, ages[-1])


def trend(hosts: Iterable[Sequence[VerdictChange]], findings: Sequence[Finding], period: Period) -> tuple[Day, ...]:
    """Return the fleet at the end of each day of a period, or of its last ten years."""
    last_day = period.end // DAY_S
    first_day = max(period.start // DAY_S, last_day - TREND_DAYS_LIMIT + 1)
    gained: Counter[tuple[int, Verdict]] = Counter()  # how many more hosts had a verdict than on the day before
    for changes in hosts:
        earlier = None
        for at, verdict in changes:
            day = max(at // DAY_S, first_day)
            gained[day, verdict] += 1
            if earlier:
                gained[day, earlier] -= 1
            earlier = verdict

    found = Counter(finding.first_seen[:DAY_LENGTH] for finding in findings)
    fixed = Counter(finding.fixed_at[:DAY_LENGTH] for finding in findings if finding.fixed_at)
    not_fixed = _total_before(found, first_day) - _total_before(fixed, first_day)
    compliant = noncompliant = incomplete = 0
    days = []
    for day in range(first_day, last_day + 1):
        name = _day_name(day)
        compliant += gained[day, "compliant"]
        noncompliant += gained[day, "noncompliant"]
        incomplete += gained[day, "incomplete"]
        not_fixed += found[name] - fixed[name]
        days.append(Day(name, compliant, noncompliant, incomplete, not_fixed, found[name], fixed[name]))
    return tuple(days)


def _total_before(counts: Counter[str], day: int) -> int:
    first_name = _day_name(day)
    return sum(count for name, count in counts.items() if name < first_name)


def _day_name(day: int) -> str:
    return timestamp(day * DAY_S)[:DAY_LENGTH]
