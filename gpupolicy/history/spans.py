"""Keeps a host's spans in step with its observations.

A span is a stretch of time in which every audit of a host gave the same state. Findings change only where a span
starts, so an unchanged audit only moves the end of a span. An audit that is added between two others takes the host
back to that time, and all that came later is worked out again. That is why the order of adding does not matter.
"""

from __future__ import annotations

import sqlite3
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from gpupolicy.history.following import Follower
from gpupolicy.history.tracking import start_span
from gpupolicy.model.to_json import compact

_OF_HOST = "finding_id IN (SELECT id FROM findings WHERE host_id = :host)"


class _Span(NamedTuple):
    first_at: int
    last_at: int
    state_ids: str  # a JSON list. It has several ids if the same evidence was judged in several ways


def update(database: sqlite3.Connection, follower: Follower, host_id: int, times: list[int]) -> None:
    """Bring a host's spans and findings up to date, after observations were added at these times."""
    if len(times) == 1 and _join_a_span(database, host_id, times[0]):
        return
    start = min(times)
    _go_back_to(database, host_id, start)
    rows = database.execute(
        "SELECT DISTINCT at, state_id FROM observations WHERE host_id = ? AND at >= ? ORDER BY at, state_id",
        (host_id, start),
    )
    moments = []
    for at, group in groupby(rows, key=itemgetter(0)):
        moments.append((at, [state_id for _, state_id in group]))

    before = _span_at_or_before(database, host_id, start)
    for ids, alike in groupby(moments, key=itemgetter(1)):
        state_ids = compact(ids)
        ats = [at for at, _ in alike]
        if before and before.state_ids == state_ids:
            _move_end(database, host_id, before, ats[-1])
        else:
            start_span(database, follower, host_id, ats[0], ats[-1], state_ids)
        before = None


def _join_a_span(database: sqlite3.Connection, host_id: int, at: int) -> bool:
    """Add an observation to the span around it or beside it, and say whether one has the same state."""
    rows = database.execute(
        "SELECT DISTINCT state_id FROM observations WHERE host_id = ? AND at = ? ORDER BY state_id", (host_id, at)
    )
    state_ids = compact([state_id for (state_id,) in rows])
    before = _span_at_or_before(database, host_id, at)
    if before and at <= before.last_at:
        return before.state_ids == state_ids
    if before and before.state_ids == state_ids:
        _move_end(database, host_id, before, at)
        return True
    after = _span_after(database, host_id, at)
    if after and after.state_ids == state_ids:
        _move_start(database, host_id, after, at)
        return True
    return False


def _span_at_or_before(database: sqlite3.Connection, host_id: int, at: int) -> _Span | None:
    row = database.execute(
        "SELECT first_at, last_at, state_ids FROM spans WHERE host_id = ? AND first_at <= ? ORDER BY first_at DESC",
        (host_id, at),
    ).fetchone()
    return _Span(*row) if row else None


def _span_after(database: sqlite3.Connection, host_id: int, at: int) -> _Span | None:
    row = database.execute(
        "SELECT first_at, last_at, state_ids FROM spans WHERE host_id = ? AND first_at > ? ORDER BY first_at",
        (host_id, at),
    ).fetchone()
    return _Span(*row) if row else None


def _move_end(database: sqlite3.Connection, host_id: int, span: _Span, at: int) -> None:
    database.execute("UPDATE spans SET last_at = ? WHERE host_id = ? AND first_at = ?", (at, host_id, span.first_at))


def _move_start(database: sqlite3.Connection, host_id: int, span: _Span, at: int) -> None:
    """Let a span start earlier, and with it all that happened at its start."""
    values = {"host": host_id, "old": span.first_at, "new": at}
    database.execute("UPDATE spans SET first_at = :new WHERE host_id = :host AND first_at = :old", values)
    database.execute("UPDATE findings SET first_seen = :new WHERE host_id = :host AND first_seen = :old", values)
    database.execute("UPDATE findings SET fixed_at = :new WHERE host_id = :host AND fixed_at = :old", values)
    database.execute(f"UPDATE sightings SET at = :new WHERE {_OF_HOST} AND at = :old", values)
    database.execute(f"UPDATE doubts SET at = :new WHERE {_OF_HOST} AND at = :old", values)


def _go_back_to(database: sqlite3.Connection, host_id: int, at: int) -> None:
    """Undo all that followed from a host's observations at this time and later."""
    values = {"host": host_id, "at": at}
    if database.execute("DELETE FROM spans WHERE host_id = :host AND first_at >= :at", values).rowcount:
        database.execute("DELETE FROM findings WHERE host_id = :host AND first_seen >= :at", values)
        database.execute("UPDATE findings SET fixed_at = NULL WHERE host_id = :host AND fixed_at >= :at", values)
        database.execute(f"DELETE FROM sightings WHERE {_OF_HOST} AND at >= :at", values)
        database.execute(f"DELETE FROM doubts WHERE {_OF_HOST} AND at >= :at", values)
    database.execute(
        """UPDATE spans SET last_at = (SELECT max(at) FROM observations WHERE host_id = :host AND at < :at)
        WHERE host_id = :host AND last_at >= :at""",
        values,
    )
