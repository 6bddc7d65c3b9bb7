"""The geometry of the charts of a history's trend. templates/history/trend.html draws them as SVG.

Ticks are placed in percent and lines in days and counts, so a chart fits any width and its text keeps its size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpupolicy.model.history import Day
from gpupolicy.report.history.summary import host_count
from gpupolicy.report.html.ticks import round_step

_MAX_COUNT_TICKS = 4
_DAY_TICKS = 5


class Series(NamedTuple):
    """One line of a chart."""

    label: str
    css_class: str  # gives the line its colour and its dashes
    counts: list[int]  # one for each day


class DayTick(NamedTuple):
    """A day's label below a chart."""

    x_percent: float
    anchor: str
    day: str
    is_minor: bool  # a narrow chart has no room for it


@dataclass(frozen=True)
class Drawing:
    """Everything that the template needs to draw one chart."""

    title: str
    days: int
    top: int  # the count at the upper edge
    lines: list[tuple[Series, str]]  # each with its SVG path
    count_ticks: list[tuple[float, int]]  # the distance from the upper edge in percent, and the count
    day_ticks: list[DayTick]


def drawings(trend: Sequence[Day]) -> list[Drawing]:
    """Return the charts of a trend. The few hosts with trouble have their own, or the others would dwarf them."""
    if not trend:
        return []
    charts = {
        "Hosts that are not compliant": [
            Series("non-compliant", "fail", [day.noncompliant for day in trend]),
            Series("incomplete", "unknown dashed", [day.incomplete for day in trend]),
        ],
        "Compliant hosts": [
            Series("compliant", "pass", [day.compliant for day in trend]),
            Series("all hosts", "skipped dashed", [host_count(day) for day in trend]),
        ],
        "Findings that are not fixed": [
            Series("open or unconfirmed", "warn", [day.not_fixed for day in trend]),
        ],
    }
    return [_draw(title, series, trend) for title, series in charts.items()]


def _draw(title: str, all_series: list[Series], trend: Sequence[Day]) -> Drawing:
    highest = max(max(series.counts) for series in all_series)
    step = round_step(highest, _MAX_COUNT_TICKS)
    top = step * max(math.ceil(highest / step), 1)
    return Drawing(
        title=title,
        days=len(trend),
        top=top,
        lines=[(series, _path(series.counts, top)) for series in all_series],
        count_ticks=[(round(100 - 100 * count / top, 2), count) for count in range(0, top + 1, step)],
        day_ticks=_day_ticks(trend),
    )


def _path(counts: list[int], top: int) -> str:
    """Return an SVG path in which each day is a step of width 1. In SVG, y grows downwards."""
    path = f"M0 {top - counts[0]}"
    for day in range(1, len(counts)):
        if counts[day] != counts[day - 1]:
            path += f"H{day}V{top - counts[day]}"
    return f"{path}H{len(counts)}"


def _day_ticks(trend: Sequence[Day]) -> list[DayTick]:
    """Return a label for the first day, for the last, and for a few at even distances between them."""
    last = len(trend) - 1
    if last == 0:
        return [DayTick(50, "middle", trend[0].day, is_minor=False)]
    ticks = {0: DayTick(0, "start", trend[0].day, is_minor=False)}
    ticks[last] = DayTick(100, "end", trend[last].day, is_minor=False)
    for number in range(1, _DAY_TICKS - 1):
        index = round(last * number / (_DAY_TICKS - 1))
        x_percent = round(100 * (index + 0.5) / len(trend), 2)
        is_central = abs(x_percent - 50) < 10
        ticks.setdefault(index, DayTick(x_percent, "middle", trend[index].day, is_minor=not is_central))
    return sorted(ticks.values())
