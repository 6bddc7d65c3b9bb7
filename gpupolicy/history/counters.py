"""Reads a host's error counters from a history, and finds those that are rising."""

from __future__ import annotations

import sqlite3
from itertools import groupby
from operator import itemgetter

from gpupolicy.history import rates
from gpupolicy.history.documents import load_document
from gpupolicy.knowledge.error_counters import LOOK_BACK_S, STOPPED_AFTER_S
from gpupolicy.model.counters import Counters, RisingCounter


def rising_counters_of(database: sqlite3.Connection, host_id: int, name: str, at: int) -> list[RisingCounter]:
    """Return the counters of a host that were rising at a time."""
    lately = _observations(database, host_id, at, STOPPED_AFTER_S)
    if len({counters_id for _, counters_id in lately}) < 2:  # nothing has moved, as on most hosts
        return []

    rows = _observations(database, host_id, at, LOOK_BACK_S)
    counters_ids = {counters_id for _, counters_id in rows}
    counters = {counters_id: load_document(database, counters_id, Counters) for counters_id in counters_ids}
    readings = []
    for moment, group in groupby(rows, key=itemgetter(0)):
        found = [counters[counters_id] for _, counters_id in group]
        if len(found) > 1:  # two releases have judged the same evidence
            found.sort(key=_how_complete)
        readings.append((moment, found[-1]))
    return rates.rising_counters(name, _without_repeats(readings))


def _observations(database: sqlite3.Connection, host_id: int, end: int, length_s: float) -> list[tuple[int, int]]:
    """Return the time and the counters' id of a host's audits in a period, and of the one before it, oldest first."""
    return database.execute(
        """SELECT at, counters_id FROM observations
        WHERE host_id = :host AND at <= :end
        AND at >= coalesce((SELECT max(at) FROM observations WHERE host_id = :host AND at < :start), :start)
        ORDER BY at""",
        {"host": host_id, "end": end, "start": end - length_s},
    ).fetchall()


def _how_complete(counters: Counters) -> tuple[int, str]:
    return len(counters.groups) + len(counters.all_zero.split()), repr(counters)


def _without_repeats(readings: list[tuple[int, Counters]]) -> list[tuple[int, Counters]]:
    """Return only the first and the last reading of each stretch of equal counters."""
    kept = []
    for _, group in groupby(readings, key=itemgetter(1)):
        stretch = list(group)
        kept.append(stretch[0])
        if len(stretch) > 1:
            kept.append(stretch[-1])
    return kept
