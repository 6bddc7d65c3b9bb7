"""Adds a report to a history."""

from __future__ import annotations

import sqlite3
from dataclasses import replace
from typing import NamedTuple

from gpupolicy.history import settings, spans
from gpupolicy.history.counters import rising_counters_of
from gpupolicy.history.database import as_text, writing
from gpupolicy.history.dating import Dated, LeftOut, dated_parts
from gpupolicy.history.following import Follower
from gpupolicy.history.states import StateReader, StateWriter
from gpupolicy.model.counters import Counters, RisingCounter
from gpupolicy.model.report import FINDING_STATUSES, FLEET, HostReport, Report
from gpupolicy.model.units import timestamp


class Added(NamedTuple):
    """What came of adding a report."""

    report: Report  # with `since` in each finding, and with the rising counters
    left_out: list[LeftOut]


class _Observed(NamedTuple):
    part: Dated
    host_id: int
    state_id: int


def add(path: str, report: Report) -> Added:
    """Add a report to the history in a file, which is made if it is missing. Adding it again changes nothing."""
    with writing(path, create=True) as database:
        dated, left_out = dated_parts(report, settings.pruned_before(database))
        writer = StateWriter(database, report)
        observed = []
        new_times: dict[int, list[int]] = {}
        for part in dated:
            host_id = _host_id(database, part.name)
            state_id = writer.state_id(part.host)
            observed.append(_Observed(part, host_id, state_id))
            row = (host_id, part.at, state_id, writer.document_id(part.host.counters or Counters()))
            if database.execute("INSERT OR IGNORE INTO observations VALUES (?, ?, ?, ?)", row).rowcount:
                new_times.setdefault(host_id, []).append(part.at)

        follower = Follower(StateReader(database))
        for host_id, times in new_times.items():
            spans.update(database, follower, host_id, times)
        return Added(_with_history(database, writer, report, observed), left_out)


def _host_id(database: sqlite3.Connection, name: str) -> int:
    database.execute("INSERT OR IGNORE INTO hosts (name) VALUES (?)", [as_text(name)])
    return int(database.execute("SELECT id FROM hosts WHERE name = ?", [as_text(name)]).fetchone()[0])


def _with_history(
    database: sqlite3.Connection, writer: StateWriter, report: Report, observed: list[_Observed]
) -> Report:
    """Return the report with what the history knew when its evidence was collected."""
    parts = {host.host: host for host in report.parts}
    rising: list[RisingCounter] = []
    for observation in observed:
        name = observation.part.host.host
        parts[name] = _with_since(database, writer, observation)
        rising += rising_counters_of(database, observation.host_id, name, observation.part.at)
    fleet_results = parts.pop(FLEET).results if report.results else ()
    return replace(report, hosts=tuple(parts.values()), results=fleet_results, rising_counters=tuple(rising))


def _with_since(database: sqlite3.Connection, writer: StateWriter, observation: _Observed) -> HostReport:
    """Return a host with the time at which each of its findings was first seen."""
    rows = database.execute(
        """SELECT result_id, first_seen FROM findings JOIN sightings ON finding_id = findings.id
        WHERE host_id = :host AND (fixed_at IS NULL OR fixed_at > :at) AND state_id = :state
        AND at = (SELECT max(first_at) FROM spans WHERE host_id = :host AND first_at <= :at)""",
        {"host": observation.host_id, "at": observation.part.at, "state": observation.state_id},
    )
    first_seen = dict(rows)
    results = []
    for result in observation.part.host.results:
        if result.status in FINDING_STATUSES:
            results.append(replace(result, since=timestamp(first_seen[writer.result_id(result)])))
        else:
            results.append(result)
    return replace(observation.part.host, results=tuple(results))
