"""Groups a history's findings that read alike, so that one fault on many hosts is shown once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpupolicy.model.history import Finding, History, RepeatOffender
from gpupolicy.model.report import FINDING_STATUSES
from gpupolicy.model.units import count_of
from gpupolicy.report.phrases import distinct, first_few

_RULES_NAMED = 4


@dataclass(frozen=True)
class Group:
    """Findings that have the same rule, status and message. The unconfirmed ones also have the same reason."""

    findings: list[Finding]

    @property
    def first(self) -> Finding:
        """Return the finding that stands for the group. In a group of open findings, it is the oldest."""
        return self.findings[0]

    @cached_property
    def hosts(self) -> list[str]:
        """Return each host once, in the order of the findings."""
        return distinct(finding.host for finding in self.findings)


@dataclass(frozen=True)
class Excerpt:
    """The groups that a view has room for, and the others."""

    shown: list[Group]
    left_out: list[Group]

    @property
    def left_out_text(self) -> str:
        """Return text such as "31 more findings, of gpu.ecc and pcie.link"."""
        count = sum(len(group.findings) for group in self.left_out)
        rules = distinct(group.first.rule for group in self.left_out)
        return f"{count_of(count, 'more finding')}, of {first_few(rules, _RULES_NAMED)}"


def grouped(findings: Iterable[Finding]) -> list[Group]:
    """Return the findings in groups, in the order of each group's first finding."""
    alike: dict[object, list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.rule, finding.status, finding.message, finding.why), []).append(finding)
    return [Group(members) for members in alike.values()]


def by_status(history: History, state: str) -> dict[str, list[Group]]:
    """Return the groups of the failures, the warnings and the waived findings that are in a state, oldest first."""
    found: dict[str, list[Group]] = {status: [] for status in FINDING_STATUSES}
    for group in grouped(finding for finding in history.findings if finding.state == state):
        found[group.first.status].append(group)
    return {status: groups for status, groups in found.items() if groups}


def excerpt(groups: Sequence[Group], limit: int | None) -> Excerpt:
    """Choose `limit` groups, and keep their order. With a limit of None, all are chosen.

    Each rule gets one group before any gets a second, so that a rule with many messages cannot hide the others.
    No rule that fails is left out, even if that takes more than `limit` groups.
    """
    if limit is None or len(groups) <= limit:
        return Excerpt(list(groups), [])
    first_of_rule: dict[str, int] = {}
    for index, group in enumerate(groups):
        first_of_rule.setdefault(group.first.rule, index)

    chosen = set()
    for index in first_of_rule.values():
        finding = groups[index].first
        if finding.status == "fail" and finding.state != "fixed":
            chosen.add(index)
    for index in (*first_of_rule.values(), *range(len(groups))):
        if len(chosen) >= limit:
            break
        chosen.add(index)
    return Excerpt(
        shown=[group for index, group in enumerate(groups) if index in chosen],
        left_out=[group for index, group in enumerate(groups) if index not in chosen],
    )


def fixes(history: History) -> list[Finding]:
    """Return the fixed findings, the latest fix first."""
    fixed = [finding for finding in history.findings if finding.state == "fixed"]
    return sorted(fixed, key=lambda finding: finding.fixed_at or "", reverse=True)


def offenders(history: History) -> list[RepeatOffender]:
    """Return the repeat offenders that have an open finding, and then the others."""
    return sorted(history.repeat_offenders, key=lambda offender: not offender.is_open)


def found_in_period(history: History) -> list[Finding]:
    """Return the findings that began on or after the selection's `since`, the newest first. Some may be fixed."""
    since = history.selection.since or ""
    return [finding for finding in reversed(history.findings) if finding.first_seen >= since]
