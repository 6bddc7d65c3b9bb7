"""Finds the error counters that grow faster than they did. The rule's numbers are in knowledge/error_counters.py."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpupolicy.knowledge import error_counters
from gpupolicy.knowledge.error_counters import Kind
from gpupolicy.model.counters import CounterGroup, Counters, RisingCounter
from gpupolicy.model.units import DAY_S, timestamp


class _Audit(NamedTuple):
    """An audit that read one group of counters."""

    at: int
    counts: Mapping[str, int]
    host: Counters


class _Step(NamedTuple):
    """What one counter did from one audit to the next."""

    start: int
    end: int
    errors: int
    is_exact: bool  # otherwise there were at least so many errors


class _Rise(NamedTuple):
    since: int
    errors: int
    earlier_per_day: float | None


def rising_counters(host: str, readings: Sequence[tuple[int, Counters]]) -> list[RisingCounter]:
    """Return the counters that are rising at the last of a host's readings.

    The readings are (seconds since 1970, counters), oldest first and with distinct times. They are those within
    LOOK_BACK_S of the last, and one more. Of a stretch of equal counters, the first and the last are enough.
    """
    if len(readings) <= 1:
        return []
    found: list[RisingCounter] = []
    for group in readings[-1][1].groups:
        names = _moved_lately(group, readings)
        if not names:
            continue
        audits = _audits_of(group, readings)
        rising = {}
        for name in names:
            counter = _rising_counter(host, group, name, audits)
            if counter:
                rising[name] = counter
        if error_counters.ECC in rising:  # the two count the same errors
            rising.pop(error_counters.LIFETIME_ECC, None)
        found += rising.values()
    return found


def _moved_lately(group: CounterGroup, readings: Sequence[tuple[int, Counters]]) -> list[str]:
    """Return the names of the group's counters that may have changed within STOPPED_AFTER_S of the last reading."""
    now = readings[-1][0]
    moved: set[str] = set()
    for at, counters in reversed(readings):
        counts = counters.counts_of(group.id)
        if counts is None:
            continue
        if counts != group.counts:
            moved.update(name for name, count in group.counts.items() if counts.get(name) != count)
        if now - at >= error_counters.STOPPED_AFTER_S:
            break
    return sorted(moved)


def _audits_of(group: CounterGroup, readings: Sequence[tuple[int, Counters]]) -> list[_Audit]:
    """Return the audits that read this group, on this board."""
    audits = []
    for at, counters in readings:
        counts = counters.counts_of(group.id)
        if counts is not None:
            audits.append(_Audit(at, counts, counters))
    return audits


def _rising_counter(host: str, group: CounterGroup, name: str, audits: list[_Audit]) -> RisingCounter | None:
    kind = error_counters.kind_of(name)
    if kind is None:
        return None
    steps = [_step(name, kind, before, after) for before, after in pairwise(audits)]
    rise = _rise_over_earlier_audits(kind, steps) or _rise_without_earlier_audits(name, kind, audits, steps)
    if rise is None:
        return None
    now = audits[-1].at
    return RisingCounter(
        host=host,
        subject=group.subject,
        counter=name,
        rule=kind.rule,
        value=group.counts[name],
        per_day=_per_day(rise.errors, now - rise.since),
        earlier_per_day=rise.earlier_per_day,
        since=timestamp(rise.since),
        last_seen=timestamp(now),
    )


def _step(name: str, kind: Kind, before: _Audit, after: _Audit) -> _Step:
    """Return the errors between two audits. After a reset, only those are counted that are certain to be new."""
    old = before.counts.get(name, 0)
    new = after.counts.get(name, 0)
    has_rebooted = before.host.boot != after.host.boot
    is_starting = new > old and _is_starting(before)
    if kind.behaviour == "link" and (has_rebooted or new < old or is_starting):
        return _Step(before.at, after.at, 0, is_exact=False)  # the errors may be those of the link's own start
    if new < old:
        errors = new if kind.behaviour == "memory" else 0
        return _Step(before.at, after.at, errors, is_exact=False)
    may_be_reset = has_rebooted and kind.behaviour == "memory"
    return _Step(before.at, after.at, new - old, is_exact=not may_be_reset and new != kind.stops_at)


def _uptime_s(audit: _Audit) -> int | None:
    """Return how long the host had been up, or None if that is not known or its clock was wrong."""
    if audit.host.booted_at is None or audit.host.booted_at > audit.at:
        return None
    return audit.at - audit.host.booted_at


def _is_starting(audit: _Audit) -> bool:
    uptime_s = _uptime_s(audit)
    return uptime_s is not None and uptime_s < error_counters.BRING_UP_S


def _rise_over_earlier_audits(kind: Kind, steps: list[_Step]) -> _Rise | None:
    """Return the first recent period in which the counter grew much faster than in the audits before it."""
    now = steps[-1].end
    for first, period_s in _recent_periods(steps):
        since = steps[first].start
        earlier_errors, earlier_s = _errors_and_seconds(steps[:first])
        if not _is_long_enough(earlier_s, now - since):
            continue
        errors = sum(step.errors for step in steps[first:])
        expected = _expected(earlier_errors, earlier_s, now - since, period_s)
        if _is_far_over(kind, errors, expected):
            return _Rise(since, errors, _per_day(earlier_errors, earlier_s))
    return None


def _recent_periods(steps: list[_Step]) -> Iterator[tuple[int, int]]:
    """Yield the index of the first step with errors in each recent period, and the period's length.

    The last step alone comes last. It matters while all the audits are within the shortest period.
    """
    now = steps[-1].end
    for period_s in error_counters.RECENT_PERIODS_S:
        for index, step in enumerate(steps):
            if step.errors and step.end > now - period_s:
                yield index, period_s
                break
    yield len(steps) - 1, error_counters.RECENT_PERIODS_S[0]


def _rise_without_earlier_audits(name: str, kind: Kind, audits: list[_Audit], steps: list[_Step]) -> _Rise | None:
    """Compare the last step with the count since the boot, if the audits before it give no rate.

    If the time of the boot does not give one either, the step is compared with the whole count before it.
    """
    last = steps[-1]
    recent_s = last.end - last.start
    _, audited_s = _errors_and_seconds(steps[:-1])
    if _is_long_enough(audited_s, recent_s):
        return None
    count = audits[-2].counts.get(name, 0)
    uptime_s = _uptime_s(audits[-2])
    expected: float = count
    earlier_per_day = None
    if kind.behaviour != "lifetime" and uptime_s and _is_long_enough(uptime_s, recent_s):
        expected = _expected(count, uptime_s, recent_s, error_counters.RECENT_PERIODS_S[0])
        earlier_per_day = _per_day(count, uptime_s)
    if _is_far_over(kind, last.errors, expected):
        return _Rise(last.start, last.errors, earlier_per_day)
    return None


def _errors_and_seconds(steps: list[_Step]) -> tuple[int, int]:
    """Return the sums over the steps whose errors are known exactly."""
    errors = 0
    seconds = 0
    for step in steps:
        if step.is_exact:
            errors += step.errors
            seconds += step.end - step.start
    return errors, seconds


def _is_long_enough(earlier_s: int, recent_s: int) -> bool:
    return earlier_s >= recent_s * error_counters.LEAST_EARLIER_SHARE


def _expected(earlier_errors: int, earlier_s: int, recent_s: int, period_s: int) -> float:
    """Return the errors that the earlier rate gives in a recent period.

    Errors come in bursts. So those of a part of the period are compared with the whole period, unless the earlier
    rate was itself seen for less than that.
    """
    return earlier_errors * max(recent_s, min(period_s, earlier_s)) / earlier_s


def _is_far_over(kind: Kind, errors: int, expected: float) -> bool:
    return errors >= error_counters.RISE_FACTOR * expected + kind.margin


def _per_day(errors: int, seconds: int) -> float:
    return round(errors * DAY_S / seconds, 3)
