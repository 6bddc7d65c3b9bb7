"""Tells a gap in a device's readings from their usual pace."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median_low

NEIGHBOURS = 8  # so many intervals on each side of an interval give its pace
FEWEST_FOR_A_PACE = 3  # intervals
_LONGEST_INTERVAL_S = 7200
_LONGEST_INTERVAL_WITHOUT_PACE_S = 600


def longest_interval(usual_s: float, count: int) -> float:
    """Return the longest interval that is no gap, among `count` intervals of about `usual_s`.

    Two missed readings are bridged. However slow the pace is, two readings do not vouch for more
    than two hours, or for more than ten minutes if there are too few readings to show a pace.
    """
    bridged_s = max(3.5 * usual_s, usual_s + 2)
    if count < FEWEST_FOR_A_PACE:
        return min(bridged_s, _LONGEST_INTERVAL_WITHOUT_PACE_S)
    return min(bridged_s, _LONGEST_INTERVAL_S)


def neighbours(values: Sequence[float], index: int) -> list[Sequence[float]]:
    """Return the values before an index and the values after it. A side with too few is left out."""
    before = values[max(0, index - NEIGHBOURS) : index]
    after = values[index + 1 : index + 1 + NEIGHBOURS]
    return [side for side in (before, after) if len(side) >= FEWEST_FOR_A_PACE]


def is_gap(lengths_s: Sequence[float], index: int) -> bool:
    """Say whether one of these intervals is a gap.

    It is compared with the slower of the paces before and after it. So a change of pace is not a
    gap, and does not hide one.
    """
    sides = neighbours(lengths_s, index) or [lengths_s]
    usual_s = max(median_low(side) for side in sides)
    return lengths_s[index] > longest_interval(usual_s, len(lengths_s))
