"""The entries of the audit page's sections Findings and Changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpupolicy.model.comparison import Change
from gpupolicy.model.cve import Cve
from gpupolicy.model.report import Report
from gpupolicy.report.finding_groups import FindingGroup, group_findings, group_key
from gpupolicy.report.phrases import distinct, join_present

_MAX_ENTRIES_PER_RULE = 5
_CHANGE_ORDER = ("new", "unconfirmed", "fixed", "swapped", "open")


@dataclass
class CveTable:
    """One list of CVEs, and the hosts and the installed versions that have it. The dicts serve as ordered sets."""

    cves: tuple[Cve, ...]
    hosts: dict[str, None] = field(default_factory=dict)
    installed: dict[str, None] = field(default_factory=dict)  # such as "driver 580.95.05"


@dataclass
class FindingEntry(FindingGroup):
    """Groups of findings that differ only in what was observed.

    After the first few entries of a rule, all its other groups share one overflow entry.
    """

    variants: list[FindingGroup] = field(default_factory=list)
    is_overflow: bool = False
    cve_tables: dict[tuple[Cve, ...], CveTable] = field(default_factory=dict)

    def merge(self, group: FindingGroup) -> None:
        """Add a group as one more variant."""
        self.variants.append(group)
        self.hosts |= group.hosts
        self.subjects |= group.subjects
        self.parts |= group.parts
        for first_seen, collected_at in group.first_seen.items():
            self.first_seen.setdefault(first_seen, collected_at)
        self.consequences = group.consequences | self.consequences  # earlier results win
        result = group.result
        if result.cves:
            table = self.cve_tables.setdefault(result.cves, CveTable(result.cves))
            table.hosts |= group.hosts
            table.installed[join_present(" ", result.subject, result.observed)] = None


def findings(report: Report) -> list[FindingEntry]:
    """Return the entries of the section Findings, worst first."""
    entries: dict[object, FindingEntry] = {}
    entry_counts: Counter[object] = Counter()
    for group in group_findings(report):
        result = group.result
        rule_key = (result.rule, result.status, result.severity)
        key: object = (rule_key, result.message, result.expected, result.waiver, result.fix, result.cves)
        if key not in entries:
            entry_counts[rule_key] += 1
            if entry_counts[rule_key] > _MAX_ENTRIES_PER_RULE:
                key = rule_key
        entry = entries.setdefault(key, FindingEntry(result, is_overflow=key == rule_key))
        entry.merge(group)
    return list(entries.values())


def entry_numbers(entries: Sequence[FindingEntry]) -> dict[object, int]:
    """Return the number of the entry that shows each group of findings, by the group's `group_key`."""
    numbers = {}
    for number, entry in enumerate(entries):
        for group in entry.variants:
            numbers[group_key(group.result)] = number
    return numbers


class ChangeRow(NamedTuple):
    """Changes that read alike, with their hosts and subjects."""

    change: Change
    hosts: list[str]
    subjects: list[str]


def changes(report: Report) -> list[ChangeRow]:
    """Return the rows of the section Changes, with new failures first."""
    if not report.previous:
        return []
    groups: dict[Change, list[Change]] = {}
    for change in report.previous.changes:
        groups.setdefault(replace(change, host="", subject=None), []).append(change)

    rows = []
    for common, group in groups.items():
        hosts = [change.host for change in group]
        subjects = distinct(change.subject for change in group)
        rows.append(ChangeRow(common, hosts, subjects))
    return sorted(rows, key=_change_rank)


def _change_rank(row: ChangeRow) -> tuple[int, bool, int]:
    return _CHANGE_ORDER.index(row.change.state), row.change.status != "fail", -len(row.hosts)
