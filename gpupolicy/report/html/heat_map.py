"""The audit page's table of hosts, with the worst result in each family of rules."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from gpupolicy.model.bulletins import is_unread_bulletin
from gpupolicy.model.report import WORST_FIRST, HostReport, Report, Result
from gpupolicy.report import results, summary

_VERDICT_ORDER = ("non-compliant", "not assessed", "incomplete", "compliant")
_PASS_RANK = (WORST_FIRST.index("pass"), 0)


@dataclass
class Row:
    """One host of the table."""

    host: HostReport
    cells: dict[str, Result]  # family: its worst result


def rows(report: Report) -> list[Row]:
    """Return a row for each host, worst first."""
    unsorted = [Row(host, _worst_by_family(host)) for host in report.parts]
    return sorted(unsorted, key=_rank)


def totals(host_rows: list[Row], families: list[str]) -> dict[str, Counter[str]]:
    """Return for each family how many hosts have each status."""
    counts: dict[str, Counter[str]] = {}
    for family in families:
        cells = [row.cells[family] for row in host_rows if family in row.cells]
        counts[family] = Counter(cell.status for cell in cells)
    return counts


def _worst_by_family(host: HostReport) -> dict[str, Result]:
    worst = {}
    for result in sorted(host.results, key=results.rank, reverse=True):
        worst[results.family_of(result.rule)] = result  # a worse result replaces a better one
    return worst


def _rank(row: Row) -> tuple[int, tuple[int, int]]:
    """Return a sort key: the verdict, then the worst result. Hosts without a finding are equal.

    The warning for an unread bulletin does not count, since every host of its vendor has it.
    """
    position = _VERDICT_ORDER.index(summary.host_verdict(row.host))
    if not row.host.results:
        return position, (0, 0)
    ranks = [results.rank(result) for result in row.host.results if not is_unread_bulletin(result)]
    return position, min([*ranks, _PASS_RANK])
