"""The audit as CSV: a row for each result, each host not assessed and each file not read."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.host_summary import chassis_serial
from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.report import parts, results, summary
from gpupolicy.report.csv_table import Row, table
from gpupolicy.report.phrases import bulletin_days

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


def render(report: Report) -> Iterator[str]:
    """Return the lines of the report as CSV."""
    columns: tuple[str, ...] = _COLUMNS
    if _has_since(report):
        columns += ("since",)
    return table(columns, _rows(report))


def _has_since(report: Report) -> bool:
    return any(result.since for host in report.parts for result in host.results)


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
