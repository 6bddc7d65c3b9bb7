"""The words for an error counter that grows faster than it did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpupolicy.model.counters import RisingCounter
from gpupolicy.model.units import DAY_S, count_of, is_moment, seconds_since_1970, show_age
from gpupolicy.report.phrases import join_present
from gpupolicy.report.screen import Screen

TITLE = "Rising error counters"
NOTE = "These counters grow faster than they did. That changes no verdict."
_MARGIN = 9
_COUNTERS_SHOWN = 5


def rate(per_day: float | None) -> str:
    """Return "1,200 a day", "2.5 a day" or "none". A rate of None is "not known"."""
    if per_day is None:
        return "not known"
    if per_day == 0:
        return "none"
    if per_day >= 10:
        return f"{per_day:,.0f} a day"
    if per_day < 0.01:
        return "under 0.01 a day"
    return f"{per_day:.2g} a day"


def place(counter: RisingCounter) -> str:
    """Return the host, with the device or the port."""
    return join_present(" ", counter.host, counter.subject)


def growth(counter: RisingCounter) -> str:
    """Return text such as "40 a day since 2026-12-28 (before: 0.5 a day), 161 in all".

    The errors of a few hours or less are given as their number, since a daily rate would exaggerate them.
    """
    recent = f"{rate(counter.per_day)} since {counter.since[:10]}"
    if is_moment(counter.since) and is_moment(counter.last_seen):
        period_s = seconds_since_1970(counter.last_seen) - seconds_since_1970(counter.since)
        if period_s < DAY_S / 2:
            recent = f"{counter.per_day * period_s / DAY_S:,.0f} in {show_age(period_s)}"
    return f"{recent} (before: {rate(counter.earlier_per_day)}), {counter.value:,} in all"


def line(counter: RisingCounter) -> str:
    """Return text such as "gpu07 mlx5_0/1: link_downed, 4 a day since 2026-12-28 (before: none), 12 in all"."""
    return f"{place(counter)}: {counter.counter}, {growth(counter)}"


def terminal_lines(counters: Sequence[RisingCounter], screen: Screen) -> Iterator[str]:
    """Yield the note and the first counters for a terminal, or nothing if no counter rises."""
    if not counters:
        return
    yield from screen.entry("", NOTE, 0)
    shown = counters[: screen.limit(_COUNTERS_SHOWN)]
    for counter in shown:
        yield from screen.entry("Rising", line(counter), _MARGIN, "warn")
    if len(shown) < len(counters):
        others = count_of(len(counters) - len(shown), "more counter")
        yield from screen.entry("", f"and {others}; --verbose lists them", _MARGIN)
