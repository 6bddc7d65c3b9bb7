"""Tells what happened to hosts: their findings, their versions and their swapped parts."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from gpupolicy.history.known_host import KnownHost
from gpupolicy.history.period import Period
from gpupolicy.history.states import StateReader
from gpupolicy.model.history import Event, EventKind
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
    SELECT findings.id, at, 'seen', position, rule, subject, status, message
    FROM findings JOIN sightings ON finding_id = findings.id JOIN results ON results.id = result_id
    WHERE host_id = :host
    UNION ALL
    SELECT findings.id, at, 'unconfirmed', 0, NULL, NULL, NULL, why
    FROM findings JOIN doubts ON finding_id = findings.id
    WHERE host_id = :host
    UNION ALL
    SELECT id, fixed_at, 'fixed', 0, NULL, NULL, NULL, NULL FROM findings WHERE host_id = :host AND fixed_at IS NOT NULL
    ORDER BY 1, 2, 4
"""


class _Record(NamedTuple):
    """A row of `_RECORDS`. Only a sighting has a rule, a subject and a status."""

    finding_id: int
    at: int
    kind: Literal["seen", "unconfirmed", "fixed"]
    position: int
    rule: str | None
    subject: str | None
    status: str | None
    text: str  # a sighting's message, or the reason for a doubt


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
    rows = map(_Record._make, database.execute(_RECORDS, {"host": host_id}))
    for _, own in groupby(rows, key=attrgetter("finding_id")):
        records = list({record.at: record for record in own}.values())  # of one time's sightings, the worst is last
        seen = records[0]
        previous = None
        for record in records:
            if record.kind == "seen":
                seen = record
            kind = _event_kind(previous, record)
            previous = record
            if kind is None or not period.start <= record.at <= period.end:
                continue
            text = seen.text
            if kind == "unconfirmed":
                text += f" ({record.text})"
            yield Event(name, timestamp(record.at), kind, text, seen.rule, seen.subject, seen.status)


def _event_kind(previous: _Record | None, record: _Record) -> EventKind | None:
    """Return what a record adds to the one before it, or None for a finding that goes on as it was."""
    if record.kind != "seen":
        return record.kind
    if previous is None:
        return "found"
    if previous.status != record.status:
        return "changed"
    return None
