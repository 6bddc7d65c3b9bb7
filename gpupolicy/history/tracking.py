"""Records what the start of a span does to a host's findings and to its verdict."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpupolicy.compare.fates import Fate
from gpupolicy.compare.fixed import POLICY_CHANGED, policy_changed
from gpupolicy.history.database import as_text
from gpupolicy.history.following import Follower
from gpupolicy.history.states import State, StateReader
from gpupolicy.model.report import Result, Verdict
from gpupolicy.report import hardware, parts

_TAKEN_OVER = "it is now part of another finding"


@dataclass
class _Unfixed:
    """A finding that is not fixed, with the last audit that reported it."""

    id: int
    seen_at: int
    state_id: int
    result_id: int
    status: str
    why: str | None  # why it is unconfirmed. None: it is open


def start_span(
    database: sqlite3.Connection, follower: Follower, host_id: int, first_at: int, last_at: int, state_ids: str
) -> None:
    """Add a span after all the others of its host.

    If the same evidence was judged in several ways, a finding is open if any of them reports it.
    """
    states = follower.reader.states(state_ids)
    vanished: dict[int, list[Fate]] = {}  # by the finding's id
    for position, state in enumerate(states):
        finding_ids = _follow(_unfixed(database, host_id), state, follower, vanished)
        for result_id, result in state.findings.items():
            if result_id not in finding_ids:
                serial = _serial(database, follower.reader, host_id, state, result)
                finding_ids[result_id] = _add_finding(database, host_id, first_at, serial)
            row = (finding_ids[result_id], first_at, position, state.id, result_id)
            database.execute("INSERT INTO sightings VALUES (?, ?, ?, ?, ?)", row)

    has_open_failure = any(state.host.verdict == "noncompliant" for state in states)
    for finding in _unfixed(database, host_id):
        if finding.seen_at < first_at and finding.id in vanished:
            _record_vanishing(database, finding, vanished[finding.id], first_at)
        elif finding.status == "fail" and finding.why is None:
            has_open_failure = True

    has_gap = _has_gap(database, host_id, states)
    verdict: Verdict = "compliant"
    if has_open_failure:
        verdict = "noncompliant"
    elif has_gap:
        verdict = "incomplete"
    error = None
    if all(state.host.error for state in states):
        error = as_text(states[-1].host.error)
    span = (host_id, first_at, last_at, state_ids, verdict, has_gap, error)
    database.execute("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)", span)


def _unfixed(database: sqlite3.Connection, host_id: int) -> list[_Unfixed]:
    """Return a host's findings that are not fixed: those that were seen last come first, and of those the oldest."""
    rows = database.execute(
        """SELECT findings.id, seen.at, seen.state_id, seen.result_id, results.status,
            (SELECT why FROM doubts WHERE finding_id = findings.id AND at > seen.at ORDER BY at DESC LIMIT 1)
        FROM findings
        JOIN sightings AS seen ON seen.finding_id = findings.id AND (seen.at, seen.position) =
            (SELECT at, position FROM sightings WHERE finding_id = findings.id ORDER BY at DESC, position DESC LIMIT 1)
        JOIN results ON results.id = seen.result_id
        WHERE host_id = ? AND fixed_at IS NULL
        ORDER BY seen.at DESC, findings.id""",
        [host_id],
    )
    return [_Unfixed(*row) for row in rows]


def _follow(
    unfixed: Sequence[_Unfixed], state: State, follower: Follower, vanished: dict[int, list[Fate]]
) -> dict[int, int]:
    """Return the finding that each result of a state continues, and add the fates of the others to `vanished`."""
    result_ids = {id(result): result_id for result_id, result in state.findings.items()}
    fates_since: dict[int, Mapping[int, Fate]] = {}  # by the earlier state's id
    finding_ids = {}
    for finding in unfixed:
        if finding.state_id not in fates_since:
            fates_since[finding.state_id] = follower.fates(finding.state_id, state)
        fate = fates_since[finding.state_id].get(finding.result_id)
        if fate is None:  # the audit did not look at it
            continue
        if not fate.continues:
            vanished.setdefault(finding.id, []).append(fate)
            continue
        if _ended_with_its_policy(finding, fate.result.rule, state, follower.reader):
            continue
        result_id = result_ids[id(fate.result)]
        if result_id in finding_ids:  # a result continues only one finding
            vanished.setdefault(finding.id, []).append(Fate("unconfirmed", fate.result, _TAKEN_OVER))
        else:
            finding_ids[result_id] = finding.id
    return finding_ids


def _ended_with_its_policy(finding: _Unfixed, rule: str, state: State, reader: StateReader) -> bool:
    """Say whether a finding went away under another policy, and its own policy is not back.

    The host may have passed for months since, so a like fault is a new finding.
    """
    if finding.why != POLICY_CHANGED:
        return False
    return policy_changed(reader.state(finding.state_id).audited, state.audited, rule)


def _add_finding(database: sqlite3.Connection, host_id: int, at: int, serial: str | None) -> int:
    row = (host_id, at, as_text(serial))
    finding_id = database.execute("INSERT INTO findings (host_id, first_seen, serial) VALUES (?, ?, ?)", row).lastrowid
    assert finding_id is not None
    return finding_id


def _record_vanishing(database: sqlite3.Connection, finding: _Unfixed, fates: Sequence[Fate], at: int) -> None:
    """Record that a finding is fixed, or why that is not known."""
    if any(fate.state == "fixed" for fate in fates):
        database.execute("UPDATE findings SET fixed_at = ? WHERE id = ?", (at, finding.id))
        return
    why = as_text(fates[-1].why)
    if why != finding.why:
        database.execute("INSERT INTO doubts VALUES (?, ?, ?)", (finding.id, at, why))


def _has_gap(database: sqlite3.Connection, host_id: int, states: Sequence[State]) -> bool:
    """Say whether something is not known of a host. Only an audit with all its rules can close a gap."""
    for state in states:
        if state.host.verdict == "incomplete" or any(result.leaves_gap for result in state.host.results):
            return True
    if not all(state.is_partial for state in states):
        return False
    query = "SELECT has_gap FROM spans WHERE host_id = ? ORDER BY first_at DESC LIMIT 1"
    earlier = database.execute(query, [host_id]).fetchone()
    return earlier is None or bool(earlier[0])


def _serial(
    database: sqlite3.Connection, reader: StateReader, host_id: int, state: State, result: Result
) -> str | None:
    """Return the serial number of the board that a hardware finding is about.

    A board that fell off the bus no longer gives it, so then it is that of the last board known at the address.
    """
    if not result.subject or not hardware.points_at_hardware(result):
        return None
    serial = parts.device_at(state.host, result.subject).get("serial")
    if serial:
        return str(serial)
    rows = database.execute("SELECT state_ids FROM spans WHERE host_id = ? ORDER BY first_at DESC", [host_id])
    for (state_ids,) in rows.fetchall():
        for earlier in reader.states(state_ids):
            serial = parts.device_at(earlier.host, result.subject).get("serial")
            if serial:
                return str(serial)
    return None
