"""Sums of figures that may be unknown. A sum of nothing is None, and never 0."""

from __future__ import annotations

from collections.abc import Iterable


def sum_of_known(values: Iterable[float | None]) -> float | None:
    """Return the sum of the values that are known."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    return round(sum(known), 3)


def sum_of_all(values: Iterable[float | None]) -> float | None:
    """Return the sum of the values, or None if any of them is unknown."""
    values = list(values)
    if None in values:
        return None
    return sum_of_known(values)
