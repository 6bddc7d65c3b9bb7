"""CSV: a row for each result, for each host that was not assessed, and for each file that was not read."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from gpupolicy.model.report import Report
from gpupolicy.report import summary
from gpupolicy.report.screen import escape_controls

_COLUMNS = (
    "host policy verdict rule status severity subject message expected observed reason cause source fix controls "
    "waiver_owner waiver_expires waiver_reason started_at scope condition origin collected_at"
)
# At the start of a cell, and after a semicolon, which is the separator where the comma is the decimal mark.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def _cell(value: object) -> object:
    return _FORMULA.sub(r"\1'", escape_controls(value)) if isinstance(value, str) else value


def table(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Text that a spreadsheet would take for a formula gets an apostrophe. None is an empty cell."""
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(map(_cell, row))
        yield line.getvalue()


def _rows(report: Report) -> Iterator[Sequence[object]]:
    columns = _COLUMNS.split()
    yield columns
    common = {"started_at": report.started_at, "scope": summary.scope(report)}
    for host in report.parts:
        about = {**common, "host": host.host, "policy": host.policy, "verdict": host.verdict}
        about |= {"origin": host.origin, "collected_at": host.collected_at}
        if host.inventory:
            about["condition"] = summary.condition(host, report)
        if why := summary.why_unassessed(host):
            yield [*map({**about, "status": "unknown", "reason": "not_assessed", "message": why}.get, columns)]
        for result in host.results:
            details = summary.details(result, report)
            row = {**vars(result), **about, "reason": details.get("reason"), "fix": details.get("fix")}
            row |= {"source": details.get("read from"), "controls": " ".join(report.rules[result.rule].controls)}
            row |= {f"waiver_{name}": value for name, value in vars(result.waiver).items()} if result.waiver else {}
            yield [*map(row.get, columns)]
    for entry in report.not_read:
        row = {**common, "status": "skipped", "reason": "not_read", "subject": entry.path, "message": entry.reason}
        yield [*map(row.get, columns)]


def render(report: Report) -> Iterator[str]:
    return table(_rows(report))
