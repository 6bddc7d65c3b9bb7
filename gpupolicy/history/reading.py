"""Answers a query. The history as it stood on a past day is what the audits up to that day would have made."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Mapping
from functools import cache

from gpupolicy.history import choosing, settings, summaries
from gpupolicy.history.counters import rising_counters_of
from gpupolicy.history.database import reading
from gpupolicy.history.period import Period, period_of
from gpupolicy.history.summaries import VerdictChange
from gpupolicy.knowledge.error_counters import LOOK_BACK_S
from gpupolicy.model.counters import RisingCounter
from gpupolicy.model.history import Event, Finding, FindingState, History, HostState, Selection
from gpupolicy.model.report import FLEET
from gpupolicy.model.rule_patterns import selects
from gpupolicy.model.units import timestamp

# Each finding, with the last audit that reported it and the last reason to doubt its fix.
_FINDINGS = """
    SELECT first_seen, spans.last_at, fixed_at, serial, seen.result_id,
        (SELECT why FROM doubts WHERE finding_id = findings.id AND at > seen.at AND at <= :end ORDER BY at DESC)
    FROM findings
    JOIN sightings AS seen ON seen.finding_id = findings.id AND (seen.at, seen.position) =
        (SELECT at, position FROM sightings WHERE finding_id = findings.id AND at <= :end
        ORDER BY at DESC, position DESC)
    JOIN spans ON spans.host_id = findings.host_id AND spans.first_at = seen.at
    WHERE findings.host_id = :host AND (fixed_at IS NULL OR fixed_at >= :start)
    ORDER BY findings.id
"""


def read(path: str, selection: Selection) -> History:
    """Return the selected part of the history in a file."""
    with reading(path) as database:
        pruned_before = settings.pruned_before(database)
        period = period_of(selection, pruned_before)
        names = choosing.chosen_hosts(database, selection.hosts, "--host")
        rules = choosing.chosen_rules(database, selection.rules)
        last_audits = _last_audits(database, names, period)
        names = {host_id: name for host_id, name in names.items() if host_id in last_audits}
        if not names:
            return History(selection, None, None, pruned_before, (), (), (), (), (), (), ())

        newest = max(last_audits.values())
        oldest = min(_first_audit(database, host_id) for host_id in names)
        findings = _findings(database, names, rules, period, last_audits)
        verdicts = {name: _verdict_changes(database, host_id, period) for host_id, name in names.items()}
        rack_verdicts = verdicts.pop(FLEET, None)
        hosts = []
        for host_id, name in names.items():
            if name in verdicts:
                hosts.append(_host_state(database, host_id, name, verdicts[name][-1], last_audits[host_id]))

        timeline: list[Event] = []
        findings_of_boards = findings
        if selection.hosts:
            from gpupolicy.history.timeline import events  # most queries start sooner without it

            timeline = events(database, names, rules, period)
            findings_of_boards = _findings_of_the_same_boards(database, findings, rules, period)
        return History(
            selection=selection,
            oldest_evidence=timestamp(oldest),
            newest_evidence=timestamp(newest),
            pruned_before=pruned_before,
            hosts=tuple(hosts),
            findings=tuple(findings),
            timeline=tuple(timeline),
            repeat_offenders=summaries.repeat_offenders(findings_of_boards),
            time_to_fix=summaries.time_to_fix(findings),
            rising_counters=_rising_counters(database, names, last_audits, selection),
            trend=summaries.trend(verdicts.values(), findings, Period(max(oldest, period.start), newest)),
            racks=rack_verdicts[-1].verdict if rack_verdicts else None,
        )


def _last_audits(database: sqlite3.Connection, host_ids: Collection[int], period: Period) -> dict[int, int]:
    """Return when each host was last audited. One that was not audited until the period's end is left out."""
    last_audits = {}
    for host_id in host_ids:
        query = "SELECT max(at) FROM observations WHERE host_id = ? AND at <= ?"
        (at,) = database.execute(query, (host_id, period.end)).fetchone()
        if at is not None:
            last_audits[host_id] = at
    return last_audits


def _first_audit(database: sqlite3.Connection, host_id: int) -> int:
    return int(database.execute("SELECT min(at) FROM observations WHERE host_id = ?", [host_id]).fetchone()[0])


def _findings(
    database: sqlite3.Connection,
    names: Mapping[int, str],
    rules: Collection[str],
    period: Period,
    last_audits: Mapping[int, int],
) -> list[Finding]:
    """Return the findings of some hosts that were not fixed before the period, oldest first."""
    newest = max(last_audits.values())
    time_text = cache(timestamp)  # the findings of one audit share their times

    @cache
    def result(result_id: int) -> tuple[str, str | None, str, str, str, str | None]:
        query = "SELECT rule, subject, status, severity, message, observed FROM results WHERE id = ?"
        return tuple(database.execute(query, [result_id]).fetchone())

    findings = []
    for host_id, name in names.items():
        rows = database.execute(_FINDINGS, {"host": host_id, "start": period.start, "end": period.end})
        for first_seen, span_end, fixed_at, serial, result_id, why in rows:
            rule, subject, status, severity, message, observed = result(result_id)
            if rule not in rules:
                continue
            state: FindingState = "unconfirmed" if why else "open"
            fixed_text = None
            age_s = newest - first_seen
            if fixed_at is not None and fixed_at <= period.end:
                state = "fixed"
                fixed_text = time_text(fixed_at)
                age_s = fixed_at - first_seen
            findings.append(
                Finding(
                    host=name,
                    rule=rule,
                    subject=subject,
                    first_seen=time_text(first_seen),
                    last_seen=time_text(min(span_end, last_audits[host_id])),
                    fixed_at=fixed_text,
                    state=state,
                    age_s=age_s,
                    status=status,
                    severity=severity,
                    message=message,
                    observed=observed,
                    why=why if state == "unconfirmed" else None,
                    serial=serial,
                )
            )
    findings.sort(key=lambda finding: finding.first_seen)
    return findings


def _findings_of_the_same_boards(
    database: sqlite3.Connection, findings: Collection[Finding], rules: Collection[str], period: Period
) -> list[Finding]:
    """Return the findings, on any host, of the boards that these findings are about."""
    serials = {finding.serial for finding in findings if finding.serial}
    host_ids = set()
    for host_id, serial in database.execute("SELECT host_id, serial FROM findings WHERE serial IS NOT NULL"):
        if serial in serials:
            host_ids.add(host_id)
    last_audits = _last_audits(database, host_ids, period)
    if not last_audits:
        return []
    all_names = choosing.chosen_hosts(database, (), "--host")
    names = {host_id: name for host_id, name in all_names.items() if host_id in last_audits}
    return [finding for finding in _findings(database, names, rules, period, last_audits) if finding.serial in serials]


def _verdict_changes(database: sqlite3.Connection, host_id: int, period: Period) -> list[VerdictChange]:
    """Return a host's first verdict, and each later one that differs from the one before."""
    changes: list[VerdictChange] = []
    query = "SELECT first_at, verdict FROM spans WHERE host_id = ? AND first_at <= ? ORDER BY first_at"
    for at, verdict in database.execute(query, (host_id, period.end)):
        if not changes or changes[-1].verdict != verdict:
            changes.append(VerdictChange(at, verdict))
    return changes


def _host_state(
    database: sqlite3.Connection, host_id: int, name: str, last_change: VerdictChange, last_audit: int
) -> HostState:
    query = "SELECT error FROM spans WHERE host_id = ? AND first_at <= ? ORDER BY first_at DESC LIMIT 1"
    (error,) = database.execute(query, (host_id, last_audit)).fetchone()
    return HostState(name, last_change.verdict, timestamp(last_change.at), timestamp(last_audit), error)


def _rising_counters(
    database: sqlite3.Connection, names: Mapping[int, str], last_audits: Mapping[int, int], selection: Selection
) -> tuple[RisingCounter, ...]:
    """Return the counters that were rising at each host's last audit, unless that audit is long past."""
    recent = max(last_audits.values()) - LOOK_BACK_S
    rising = []
    for host_id, name in names.items():
        if last_audits[host_id] >= recent:
            rising += rising_counters_of(database, host_id, name, last_audits[host_id])
    if not selection.rules:
        return tuple(rising)
    return tuple(counter for counter in rising if any(selects(pattern, counter.rule) for pattern in selection.rules))
