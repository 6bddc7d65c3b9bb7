"""Forgets the old part of a history, or whole hosts, and gives the room back."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence

from gpupolicy.history import choosing, settings
from gpupolicy.history.database import shrink, writing
from gpupolicy.model.units import seconds_since_1970


def prune(path: str, day: str) -> int:
    """Forget what was over before a day, and return how many findings that were.

    From that day on, the history stays as it is. A finding that was not fixed by then keeps its first date, and the
    last audit that reported it.
    """
    values = {"cut": seconds_since_1970(day)}
    with writing(path) as database:
        settings.set_pruned_before(database, max(day, settings.pruned_before(database) or day))
        findings = database.execute("DELETE FROM findings WHERE fixed_at < :cut", values).rowcount
        for table, owner in (("sightings", "finding_id"), ("doubts", "finding_id"), ("observations", "host_id")):
            last_before_cut = f"SELECT max(at) FROM {table} AS own WHERE own.{owner} = {table}.{owner} AND at < :cut"
            database.execute(f"DELETE FROM {table} WHERE at < ({last_before_cut})", values)
        for (host_id,) in database.execute("SELECT id FROM hosts").fetchall():
            _prune_spans(database, host_id, values["cut"])
        _delete_what_nothing_uses(database)
    shrink(path)
    return findings


def forget(path: str, host_lists: Sequence[str]) -> tuple[list[str], int]:
    """Delete hosts that have left the fleet. Return their names, and how many findings went with them."""
    with writing(path) as database:
        names = choosing.chosen_hosts(database, host_lists, "--forget")
        findings = 0
        for host_id in names:
            findings += database.execute("DELETE FROM findings WHERE host_id = ?", [host_id]).rowcount
            database.execute("DELETE FROM spans WHERE host_id = ?", [host_id])
            database.execute("DELETE FROM observations WHERE host_id = ?", [host_id])
            database.execute("DELETE FROM hosts WHERE id = ?", [host_id])
        _delete_what_nothing_uses(database)
    shrink(path)
    return list(names.values()), findings


def _prune_spans(database: sqlite3.Connection, host_id: int, cut: int) -> None:
    """Delete a host's spans before the cut, except the last, those of sightings, and those that date its verdict."""
    spans = database.execute(
        "SELECT first_at, verdict FROM spans WHERE host_id = ? AND first_at < ? ORDER BY first_at DESC", (host_id, cut)
    ).fetchall()
    if not spans:
        return
    last_at, last_verdict = spans[0]
    verdict_since = last_at
    kept = {last_at}
    for first_at, verdict in spans:
        if verdict != last_verdict:
            kept.add(first_at)
            break
        verdict_since = first_at
    kept.add(verdict_since)
    query = "SELECT at FROM sightings JOIN findings ON findings.id = finding_id WHERE host_id = ?"
    kept.update(at for (at,) in database.execute(query, [host_id]))
    deleted = [(host_id, first_at) for first_at, _ in spans if first_at not in kept]
    database.executemany("DELETE FROM spans WHERE host_id = ? AND first_at = ?", deleted)


def _delete_what_nothing_uses(database: sqlite3.Connection) -> None:
    database.execute("DELETE FROM states WHERE id NOT IN (SELECT value FROM spans, json_each(state_ids))")
    database.execute("DELETE FROM results WHERE id NOT IN (SELECT value FROM states, json_each(result_ids))")
    database.execute(
        """DELETE FROM documents WHERE id NOT IN (
            SELECT id FROM results UNION SELECT counters_id FROM observations
            UNION SELECT audit_id FROM states UNION SELECT software_id FROM states
            UNION SELECT devices_id FROM states UNION SELECT checks_id FROM states)"""
    )
