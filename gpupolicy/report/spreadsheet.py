"""The audit as CSV: a row for each result, each host not assessed and each file not read."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from gpupolicy.model.host_summary import chassis_serial
from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.report import parts, results, summary
from gpupolicy.report.phrases import bulletin_days
from gpupolicy.report.screen import escape_controls

Row = Mapping[str, object]
_COLUMNS = (
    "host",
    "policy",
    "verdict",
    "rule",
    "status",
    "severity",
    "subject",
    "message",
    "expected",
    "observed",
    "reason",
    "cause",
    "source",
    "fix",
    "controls",
    "waiver_owner",
    "waiver_expires",
    "waiver_reason",
    "started_at",
    "scope",
    "condition",
    "origin",
    "collected_at",
    "serial",
    "uuid",
    "slot",
    "chassis_serial",
    "cves",
    "bulletins_until",
)
# The place before a formula such as "=1+1" or "@SUM(1)", also with full-width signs. A formula can
# start a cell or follow a semicolon, which is the separator where the comma is the decimal mark.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def render(report: Report) -> Iterator[str]:
    """Return the lines of the report as CSV."""
    columns: tuple[str, ...] = _COLUMNS
    if _has_since(report):
        columns += ("since",)
    return table(columns, _rows(report))


def _has_since(report: Report) -> bool:
    return any(result.since for host in report.parts for result in host.results)


def table(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    """Yield a header and a line for each row. A value that is missing or None is an empty cell."""
    yield _line(columns)
    for row in rows:
        yield _line([row.get(column) for column in columns])


def _line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([_as_text(value) if isinstance(value, str) else value for value in values])
    return line.getvalue()


@lru_cache(maxsize=10_000)  # most texts are in many rows
def _as_text(text: str) -> str:
    """Return the text of a cell. What a spreadsheet would take for a formula gets an apostrophe."""
    return _FORMULA_START.sub(r"\1'", escape_controls(text))


def _rows(report: Report) -> Iterator[Row]:
    audit_cells = {
        "started_at": report.started_at,
        "scope": summary.scope(report),
        "bulletins_until": bulletin_days(report),
    }
    for host in report.parts:
        host_cells = {**audit_cells, **_host_cells(host, report)}
        reason = summary.why_unassessed(host)
        if reason:
            yield {**host_cells, "status": "unknown", "reason": "not_assessed", "message": reason}
        for result in host.results:
            yield {**host_cells, **_result_cells(result, report), **_device_cells(host, result)}
    for entry in report.not_read:
        yield {
            **audit_cells,
            "status": "skipped",
            "reason": "not_read",
            "subject": entry.path,
            "message": entry.reason,
        }


def _host_cells(host: HostReport, report: Report) -> Row:
    cells = {
        "host": host.host,
        "policy": host.policy,
        "verdict": host.verdict,
        "origin": host.origin,
        "collected_at": host.collected_at,
    }
    if host.inventory:
        cells["condition"] = summary.condition(host, report)
        cells["chassis_serial"] = chassis_serial(host.inventory)
    return cells


def _device_cells(host: HostReport, result: Result) -> Row:
    device = parts.device_at(host, result.subject)
    return {name: device.get(name) for name in ("serial", "uuid", "slot")}


def _result_cells(result: Result, report: Report) -> Row:
    details = results.details(result, report)
    cells = {
        "rule": result.rule,
        "status": result.status,
        "severity": result.severity,
        "subject": result.subject,
        "message": result.message,
        "expected": result.expected,
        "observed": result.observed,
        "reason": details.get("reason"),
        "cause": result.cause,
        "source": details.get("read from"),
        "fix": details.get("fix"),
        "controls": " ".join(report.rules[result.rule].controls),
        "cves": " ".join(results.cve_ids(result)),
        "since": result.since,
    }
    if result.waiver:
        cells["waiver_owner"] = result.waiver.owner
        cells["waiver_expires"] = result.waiver.expires
        cells["waiver_reason"] = result.waiver.reason
    return cells
