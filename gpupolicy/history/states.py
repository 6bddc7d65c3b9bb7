"""Stores what audits said of hosts, each distinct value once, and reads it back.

A state is all that lasts of one host's part of a report. It has neither the host's name nor a time.
"""

from __future__ import annotations

import hashlib
import json
import sqlite3
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from gpupolicy.compare.advisories import Audited
from gpupolicy.history import lasting
from gpupolicy.history.database import as_text
from gpupolicy.history.documents import load_document
from gpupolicy.model.report import FINDING_STATUSES, HostReport, Report, Result
from gpupolicy.model.to_json import compact

T = TypeVar("T")


@dataclass(frozen=True)
class State:
    """A stored state, in the form that `compare` takes."""

    id: int
    audited: Audited
    findings: dict[int, Result]  # by their ids in the table `results`
    devices_id: int
    without_devices: tuple[int, int, int, str]  # the ids of its other parts, which many hosts share

    @property
    def host(self) -> HostReport:
        """Return the host's results and its summary."""
        return self.audited.host

    @property
    def is_partial(self) -> bool:
        """Say whether the audit ran only some of the rules, or judged only some of the racks."""
        scope = self.audited.report.scope
        return scope.only is not None or scope.limit is not None


class StateWriter:
    """Stores the states of one report's hosts."""

    def __init__(self, database: sqlite3.Connection, report: Report) -> None:
        self._database = database
        self._report = report
        # Most hosts share these.
        self._audit_ids: dict[object, int] = {}
        self._checks_ids: dict[tuple[lasting.Check, ...], int] = {}
        self._result_ids: dict[Result, int] = {}
        self._result_ids_by_object: dict[int, int] = {}  # a result with 100 CVEs is slow to hash

    def state_id(self, host: HostReport) -> int:
        """Store a host's state unless it is there, and return its id."""
        software, devices = lasting.software_and_devices(host.inventory)
        result_ids = [self.result_id(result) for result in host.results if result.status in FINDING_STATUSES]
        row = (
            self._audit_id(host),
            self.document_id(software),
            self.document_id(devices),
            self._checks_id(host),
            compact(list(dict.fromkeys(result_ids))),
        )
        columns = "audit_id, software_id, devices_id, checks_id, result_ids"
        self._database.execute(f"INSERT OR IGNORE INTO states ({columns}) VALUES (?, ?, ?, ?, ?)", row)
        found = self._database.execute(f"SELECT id FROM states WHERE ({columns}) = (?, ?, ?, ?, ?)", row)
        return int(found.fetchone()[0])

    def result_id(self, result: Result) -> int:
        """Store what lasts of one of the report's findings unless it is there, and return its id."""
        if id(result) in self._result_ids_by_object:
            return self._result_ids_by_object[id(result)]
        result_id = self._result_ids.get(result)
        if result_id is None:
            finding = lasting.finding_of(result)
            result_id = self.document_id(finding)
            texts = [finding.rule, finding.subject, finding.status, finding.severity, finding.message, finding.observed]
            row = [result_id, *map(as_text, texts)]
            self._database.execute("INSERT OR IGNORE INTO results VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self._result_ids[result] = result_id
        self._result_ids_by_object[id(result)] = result_id
        return result_id

    def document_id(self, value: object) -> int:
        """Store a value as JSON unless it is there, and return its id."""
        text = compact(value)
        sha256 = hashlib.sha256(text.encode()).digest()
        self._database.execute("INSERT OR IGNORE INTO documents (sha256, json) VALUES (?, ?)", (sha256, text))
        return int(self._database.execute("SELECT id FROM documents WHERE sha256 = ?", [sha256]).fetchone()[0])

    def _audit_id(self, host: HostReport) -> int:
        key = (host.policy, host.error, host.kind, host.origin)
        if key not in self._audit_ids:
            self._audit_ids[key] = self.document_id(lasting.audit_of(self._report, host))
        return self._audit_ids[key]

    def _checks_id(self, host: HostReport) -> int:
        checks = lasting.checks_of(host)
        if checks not in self._checks_ids:
            self._checks_ids[checks] = self.document_id(checks)
        return self._checks_ids[checks]


class StateReader:
    """Reads states. What they share is read once, and is then one object."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._documents: dict[int, Any] = {}
        self._checks: dict[int, tuple[Result, ...]] = {}

    def state(self, state_id: int) -> State:
        """Return a stored state."""
        audit_id, software_id, devices_id, checks_id, result_ids = self._database.execute(
            "SELECT audit_id, software_id, devices_id, checks_id, result_ids FROM states WHERE id = ?", [state_id]
        ).fetchone()
        report = self._document(audit_id, Report)
        inventory = self._document(software_id, dict) | self._document(devices_id, dict)
        findings = {result_id: self._document(result_id, Result) for result_id in json.loads(result_ids)}
        results = (*findings.values(), *self._checks_as_results(checks_id))
        host = replace(report.hosts[0], inventory=inventory or None, results=results)
        without_devices = (audit_id, software_id, checks_id, result_ids)
        return State(state_id, Audited(report, host), findings, devices_id, without_devices)

    def states(self, state_ids: str) -> list[State]:
        """Return the states of a span, the worst last. Their order depends on their content alone."""
        states = [self.state(state_id) for state_id in json.loads(state_ids)]
        if len(states) > 1:
            states.sort(key=_how_bad)
        return states

    def _document(self, document_id: int, kind: type[T]) -> T:
        if document_id not in self._documents:
            self._documents[document_id] = load_document(self._database, document_id, kind)
        document: T = self._documents[document_id]
        return document

    def _checks_as_results(self, checks_id: int) -> tuple[Result, ...]:
        if checks_id not in self._checks:
            results = []
            for rule, subject, status, warning_only in load_document(self._database, checks_id, list):
                results.append(Result(rule, status, "low", "", subject, warning_only=warning_only))
            self._checks[checks_id] = tuple(results)
        return self._checks[checks_id]


def _how_bad(state: State) -> tuple[int, int, str]:
    failures = [result for result in state.findings.values() if result.status == "fail"]
    return len(failures), len(state.findings), compact([state.host, state.audited.report])
