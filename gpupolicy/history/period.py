"""The stretch of time that a query is about."""

from __future__ import annotations

from typing import NamedTuple

from gpupolicy.model.errors import InputError
from gpupolicy.model.history import Selection
from gpupolicy.model.units import DAY_S, seconds_since_1970

_NEVER = 2**62


class Period(NamedTuple):
    """The first and the last second of a query, counted from 1970."""

    start: int
    end: int


def period_of(selection: Selection, pruned_before: str | None) -> Period:
    """Return the seconds from the start of `since` to the end of `until`, without what was pruned."""
    if selection.since and selection.until and selection.since > selection.until:
        raise InputError(f"--since {selection.since} is after --until {selection.until}")
    if selection.until and pruned_before and selection.until < pruned_before:
        raise InputError(f"--until {selection.until}: the history was pruned, and starts on {pruned_before}")
    starts = [seconds_since_1970(day) for day in (selection.since, pruned_before) if day]
    end = _NEVER
    if selection.until:
        end = seconds_since_1970(selection.until) + DAY_S - 1
    return Period(max(starts, default=-_NEVER), end)
