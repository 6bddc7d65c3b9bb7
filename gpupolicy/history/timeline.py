"""Tells what happened to hosts: their findings, their versions and their swapped parts."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from gpupolicy.history.known_host import KnownHost
from gpupolicy.history.period import Period
from gpupolicy.history.states import StateReader
from gpupolicy.model.history import Event
from gpupolicy.model.units import timestamp

# The events of one audit are in this order, so that a cause comes before what it changed.
_KIND_ORDER = (
    "first_audit",
    "not_assessed",
    "assessed",
    "swapped",
    "version",
    "fixed",
    "unconfirmed",
    "changed",
    "found",
)

# All that was recorded of a host's findings: each sighting, each doubt and the fix.
_RECORDS = """
    SELECT findings.id, at, 'seen', rule, subject, status, message, position
    FROM findings JOIN sightings ON finding_id = findings.id JOIN results ON results.id = result_id
    WHERE host_id = :host
    UNION ALL
    SELECT findings.id, at, 'unconfirmed', NULL, NULL, NULL, why, 0
    FROM findings JOIN doubts ON finding_id = findings.id
    WHERE host_id = :host
    UNION ALL
    SELECT id, fixed_at, 'fixed', NULL, NULL, NULL, NULL, 0 FROM findings WHERE host_id = :host AND fixed_at IS NOT NULL
    ORDER BY 1, 2, 8
"""


def events(
    database: sqlite3.Connection, names: Mapping[int, str], rules: Collection[str], period: Period
) -> list[Event]:
    """Return the events of a period, by host and then by time. Only those of findings are chosen by rule."""
    reader = StateReader(database)
    found = []
    for host_id, name in names.items():
        of_host = list(_events_of_host(database, reader, host_id, name, period))
        of_host += [event for event in _events_of_findings(database, host_id, name, period) if event.rule in rules]
        of_host.sort(key=lambda event: (event.at, _KIND_ORDER.index(event.kind)))
        found += of_host
    return found


def _events_of_host(
    database: sqlite3.Connection, reader: StateReader, host_id: int, name: str, period: Period
) -> Iterator[Event]:
    """Yield the events that are about no finding."""
    query = "SELECT first_at, state_ids, error FROM spans WHERE host_id = ? AND first_at <= ? ORDER BY first_at"
    known = KnownHost(name)
    for at, state_ids, error in database.execute(query, (host_id, period.end)).fetchall():
        changes = known.update([state.host for state in reader.states(state_ids)], error, timestamp(at))
        if at >= period.start:
            yield from changes


def _events_of_findings(database: sqlite3.Connection, host_id: int, name: str, period: Period) -> Iterator[Event]:
    """Yield when each finding was found, changed its status, became unconfirmed and was fixed."""
    rows = database.execute(_RECORDS, {"host": host_id})
    for _, records in groupby(rows, key=itemgetter(0)):
        last_at_each_time = {record[1]: record for record in records}
        seen: Event | None = None  # as it was last reported
        is_unconfirmed = False
        for _, at, record, rule, subject, status, text, _ in last_at_each_time.values():
            event = None
            if record == "seen":
                earlier = seen
                seen = Event(name, timestamp(at), "found", text, rule, subject, status)
                if earlier is None:
                    event = seen
                elif is_unconfirmed or earlier.status != status:
                    event = replace(seen, kind="changed")
            elif seen and record == "unconfirmed":
                event = replace(seen, at=timestamp(at), kind="unconfirmed", text=f"{seen.text} ({text})")
            elif seen:
                event = replace(seen, at=timestamp(at), kind="fixed")
            is_unconfirmed = record == "unconfirmed"
            if event and period.start <= at <= period.end:
                yield event
