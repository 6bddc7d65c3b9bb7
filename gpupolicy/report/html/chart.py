"""The geometry of a chart of power over time. templates/energy/time.html draws it as SVG."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import pairwise
from typing import NamedTuple

from gpupolicy.model.energy import Chart
from gpupolicy.model.units import DAY_S
from gpupolicy.report.energy import figures
from gpupolicy.report.html.ticks import round_step

# The edges of the plot, in the units of the SVG.
LEFT = 56
RIGHT = 900
TOP = 14
BOTTOM = 190

_LABEL_HEIGHT = 13
_MAX_POWER_TICKS = 6
_MAX_TIME_TICKS = 8
_MINUTE = 60
_HOUR = 3600
_TIME_STEPS_S = (
    [1, 2, 5, 10, 30]
    + [minutes * _MINUTE for minutes in (1, 5, 10, 30)]
    + [hours * _HOUR for hours in (1, 3, 6, 12)]
    + [days * DAY_S for days in (1, 2, 7, 14, 30, 90, 365)]
)


class _Point(NamedTuple):
    start: float
    end: float
    mean_w: float
    highest_w: float


class Level(NamedTuple):
    """A horizontal line for a limit or a cap."""

    y: float
    css_class: str
    label: str
    label_shift: int = 0  # moves the label away from the other level's label


@dataclass(frozen=True)
class Drawing:
    """Everything that the template needs to draw one chart."""

    title: str
    peak_w: float
    mean_path: str
    highest_path: str
    gaps: list[tuple[float, float]]  # left edge and width
    levels: list[Level]
    power_ticks: list[tuple[float, str]]  # y and label
    time_ticks: list[tuple[float, str]]  # x and label


@dataclass(frozen=True)
class _Scale:
    """Turns times and powers into coordinates."""

    start: float
    end: float
    top_w: float

    def x(self, time: float) -> float:
        """Return the horizontal coordinate of a Unix time."""
        return round(LEFT + (RIGHT - LEFT) * (time - self.start) / (self.end - self.start), 1)

    def y(self, watts: float) -> float:
        """Return the vertical coordinate of a power. In SVG it grows downwards."""
        return round(BOTTOM - (BOTTOM - TOP) * watts / self.top_w, 1)


def draw(chart: Chart) -> Drawing:
    """Return the drawing of a chart that has at least one point."""
    points = [_Point(*point) for point in chart.points]
    peak_w = max(point.highest_w for point in points)
    scale = _Scale(
        start=points[0].start,
        end=max(points[-1].end, points[0].start + 0.001),
        top_w=1.08 * max(1, chart.limit_w or 0, chart.declared_w or 0, peak_w),
    )
    return Drawing(
        title=chart.title,
        peak_w=peak_w,
        mean_path=_path(points, [point.mean_w for point in points], scale),
        highest_path=_path(points, [point.highest_w for point in points], scale),
        gaps=_gaps(points, scale),
        levels=_levels(chart, scale),
        power_ticks=_power_ticks(scale),
        time_ticks=_time_ticks(scale),
    )


def _path(points: list[_Point], powers_w: list[float], scale: _Scale) -> str:
    """Return an SVG path with a step for each point, broken where nothing was measured."""
    commands = []
    previous_end = None
    for point, watts in zip(points, powers_w, strict=True):
        if point.start == previous_end:
            commands.append(f"V{scale.y(watts)}")
        else:
            commands.append(f"M{scale.x(point.start)} {scale.y(watts)}")
        commands.append(f"H{scale.x(point.end)}")
        previous_end = point.end
    return "".join(commands)


def _gaps(points: list[_Point], scale: _Scale) -> list[tuple[float, float]]:
    gaps = []
    for before, after in pairwise(points):
        if before.end != after.start:
            left = scale.x(before.end)
            gaps.append((left, round(scale.x(after.start) - left, 1)))
    return gaps


def _levels(chart: Chart, scale: _Scale) -> list[Level]:
    levels = []
    if chart.limit_w:
        label = f"limit in force {figures.power(chart.limit_w)}"
        levels.append(Level(scale.y(chart.limit_w), "limit", label))
    if chart.declared_w and chart.declared_w != chart.limit_w:
        y = scale.y(chart.declared_w)
        label = f"declared cap {figures.power(chart.declared_w)}"
        shift = 0
        if levels:
            shift = _label_shift(y, levels[0].y)
        levels.append(Level(y, "declared", label, shift))
    return levels


def _label_shift(y: float, other_y: float) -> int:
    """Return how far to move a label at `y` so that it does not cover the label at `other_y`."""
    if abs(y - other_y) > _LABEL_HEIGHT:
        return 0
    if y >= other_y:
        return _LABEL_HEIGHT
    return -_LABEL_HEIGHT


def _power_ticks(scale: _Scale) -> list[tuple[float, str]]:
    step_w = round_step(scale.top_w, _MAX_POWER_TICKS)
    return [(scale.y(watts), f"{watts} W") for watts in range(0, math.ceil(scale.top_w), step_w)]


def _time_ticks(scale: _Scale) -> list[tuple[float, str]]:
    span_s = scale.end - scale.start
    step_s = _time_step_s(span_s)
    time_format = _time_format(span_s, step_s)
    ticks = []
    for number in range(math.ceil(scale.start / step_s), math.floor(scale.end / step_s) + 1):
        time = number * step_s
        label = datetime.fromtimestamp(time, timezone.utc).strftime(time_format)
        ticks.append((scale.x(time), label))
    return ticks


def _time_step_s(span_s: float) -> float:
    for step_s in _TIME_STEPS_S:
        if span_s / step_s <= _MAX_TIME_TICKS:
            return step_s
    return span_s


def _time_format(span_s: float, step_s: float) -> str:
    if step_s < _MINUTE:
        return "%H:%M:%S"
    if span_s < DAY_S:
        return "%H:%M"
    if step_s < DAY_S:
        return "%m-%d %H:%M"
    return "%Y-%m-%d"
