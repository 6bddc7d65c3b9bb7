"""Chooses the distance between the ticks of a chart's axis."""

from __future__ import annotations


def round_step(highest: float, max_ticks: int) -> int:
    """Return the smallest of 1, 2, 5, 10, 20, 50 and so on that reaches `highest` in at most `max_ticks` steps."""
    magnitude = 1
    while True:
        for step in (magnitude, 2 * magnitude, 5 * magnitude):
            if highest / step <= max_ticks:
                return step
        magnitude *= 10
