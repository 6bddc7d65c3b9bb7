"""The rows and bulletins of the table that the importer writes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date

from gpupolicy.csaf.names import COMPONENTS
from gpupolicy.model.version import natural_order, version_key


@dataclass(frozen=True)
class Row:
    """The CVEs of one component that have the same fixes, or the same reason why their fix is not known."""

    component: str
    fixed: tuple[str, ...] = ()
    unread: str | None = None
    branches: tuple[int, ...] = ()  # those that `unread` is about. Empty: all
    omitted: bool = False  # the bulletin has no such row, although it seems to need one
    part: str | None = None
    cves: dict[str, float | None] = field(default_factory=dict, compare=False)  # each with its score
    quote: str | None = field(default=None, compare=False)  # what was not understood. It stays out of the table


@dataclass(frozen=True)
class ImportedBulletin:
    """One revision of a bulletin."""

    id: str
    published: date
    revision: str | None
    rows: tuple[Row, ...] = ()
    newest_branch: int | None = None
    other_cves: tuple[str, ...] = ()
    is_covered: bool = True  # it is about a component of the table, if only on Windows
    was_read: bool = True  # if not, its rows only say so


def merged(rows: Iterable[Row]) -> tuple[Row, ...]:
    """Return the rows in a fixed order. Those that differ only in their CVEs become one."""
    joined: dict[tuple[Row, bool], Row] = {}
    for row in rows:
        # A row without CVEs stands for CVEs that have no id, so it must not vanish in one that has some.
        first = joined.setdefault((row, bool(row.cves)), replace(row, cves={}))
        first.cves.update(row.cves)
    in_order = []
    for row in sorted(joined.values(), key=_order):
        cves = {cve: row.cves[cve] for cve in sorted(row.cves, key=natural_order)}
        in_order.append(replace(row, cves=cves))
    return tuple(in_order)


def _order(row: Row) -> tuple[object, ...]:
    fixes = [version_key(version) for version in row.fixed]
    return COMPONENTS.index(row.component), row.unread or "", row.branches, fixes, row.part or "", bool(row.cves)
