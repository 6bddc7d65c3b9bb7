"""Turns the time series of one device into its readings."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median_low

from gpupolicy.energy import pace
from gpupolicy.energy.meter import Reading

Points = list[tuple[float, float]]  # moments with their values, in order of time

_POINTS_FOR_A_PACE = 200
_ASSUMED_PACE_S = 60


def pace_of(points: Points) -> float:
    """Return the usual seconds between the points of a series."""
    if len(points) < 2:
        return _ASSUMED_PACE_S
    moments = [moment for moment, _ in points[:_POINTS_FOR_A_PACE]]
    return median_low(after - before for before, after in pairwise(moments))


def join(all_series: Sequence[Points]) -> Points:
    """Join several series of one metric and one device into one.

    A pod's labels split a series, and a second scraper repeats it. So one series is followed for
    as long as it goes on, and the others count only where it has ended or has a hole.
    """
    if len(all_series) == 1:
        return all_series[0]
    paces_s = [pace_of(points) for points in all_series]
    all_points = []
    for number, points in enumerate(all_series):
        for moment, value in points:
            all_points.append((moment, number, value))

    joined: Points = []
    followed = None
    last = -math.inf
    for moment, number, value in sorted(all_points):
        if moment <= last:
            continue
        if followed is not None and number != followed:
            followed_end, _ = all_series[followed][-1]
            has_ended = last >= followed_end
            has_hole = moment - last > 1.2 * paces_s[followed]
            if not has_ended and not has_hole:
                continue
        joined.append((moment, value))
        followed = number
        last = moment
    return joined


def highest_of(all_series: Sequence[Points]) -> Points:
    """Return the highest value that any of the series has at each moment."""
    highest: dict[float, float] = {}
    for points in all_series:
        for moment, value in points:
            highest[moment] = max(value, highest.get(moment, value))
    return sorted(highest.items())


def readings(points_by_role: Mapping[str, Points]) -> Iterator[Reading]:
    """Yield a reading at each moment of the counter, and of the power where there is no counter."""
    energy = _Lookup(points_by_role.get("energy", []))
    power = _Lookup(points_by_role.get("power", []))
    limit = _Lookup(points_by_role.get("limit", []))
    load = _Lookup(points_by_role.get("load", []))

    moments = set(energy.by_moment)
    for moment in power.by_moment:
        if energy.at(moment) is None:
            moments.add(moment)
    for moment in sorted(moments):
        joules = energy.by_moment.get(moment)
        yield Reading(moment, power.at(moment), joules, limit.at(moment), load.at(moment))


def steps_lacking_samples(total_counts: Points, fullest_counts: Points) -> set[float]:
    """Return the steps that lack over a tenth of the samples that the steps on both sides have.

    For each step, `total_counts` has the number of samples in all series of a device, and
    `fullest_counts` the number in the series that has the most. The former covers a change of
    series within a step. The latter is not doubled by a second scraper.
    """
    totals = dict(total_counts)
    counts = [count for _, count in fullest_counts]
    lacking = set()
    for index, (moment, count) in enumerate(fullest_counts):
        nearby = counts[max(0, index - pace.NEIGHBOURS) : index + pace.NEIGHBOURS + 1]
        if not _is_short(count, max(nearby)):
            continue
        sides = pace.neighbours(counts, index) or [counts]
        expected = min(max(side) for side in sides)
        if _is_short(totals.get(moment, count), expected):
            lacking.add(moment)
    return lacking


def _is_short(count: float, expected: float) -> bool:
    """Say whether over a tenth of the samples are missing. Two more may be, as in any interval."""
    return count < 0.9 * expected - 2


class _Lookup:
    """Gives the value of a series at any moment."""

    def __init__(self, points: Points) -> None:
        self.points = points
        self.by_moment = dict(points)
        self.stale_after_s = 1.5 * pace_of(points)

    def at(self, moment: float) -> float | None:
        """Return the latest value at a moment, unless that value has gone stale."""
        if not self.points or moment in self.by_moment:
            return self.by_moment.get(moment)
        index = bisect_right(self.points, (moment, math.inf)) - 1
        if index < 0:
            return None
        latest_moment, value = self.points[index]
        if moment - latest_moment > self.stale_after_s:
            return None
        return value
