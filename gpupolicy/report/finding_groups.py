"""Groups results across devices and hosts, so that one fault is reported once."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from gpupolicy.model import faults
from gpupolicy.model.bulletins import is_unread_bulletin
from gpupolicy.model.report import SEVERITIES, HostReport, Report, Result
from gpupolicy.report import hardware, parts
from gpupolicy.report.phrases import first_few, join_present

_STATUS_ORDER = ("fail", "unknown", "warn", "waived")
_VERSIONS_SHOWN = 8
# The end of "the version could not be read (the driver column)".
_MATRIX_COLUMN_NOTE = re.compile(r" \(the \w+ column\)$")
# A part of a path that has a digit, such as "/0000:23:00.0" or "/mlx5_0".
_NUMBERED_PATH_PART = re.compile(r"/[^/\s]*\d[^/\s]*")


@dataclass
class FindingGroup:
    """Results that read alike, and the results of other rules that follow from them.

    `hosts` and `subjects` are dicts that serve as ordered sets.
    """

    result: Result  # the first of the results that read alike
    hosts: dict[str, None] = field(default_factory=dict)
    subjects: dict[str, None] = field(default_factory=dict)
    # By rule, status and the name of the event, so that two Xids with one cause are both shown.
    consequences: dict[tuple[str, str, str | None], Result] = field(default_factory=dict)
    parts: dict[tuple[str, str], str] = field(default_factory=dict)  # host and subject: serial number and slot
    versions: dict[str, None] = field(default_factory=dict)  # that an unread bulletin may concern
    # Each `since` of its results, and when the evidence of that result was collected. Empty without a history.
    first_seen: dict[str, str | None] = field(default_factory=dict)
    result_count: int = 0  # of the results that have a subject
    device_count: int = 0  # of the accelerators on all its hosts

    def add(self, host: HostReport, result: Result) -> None:
        """Add one result of a host to the group."""
        if host.host not in self.hosts:
            self.hosts[host.host] = None
            if host.inventory:
                self.device_count += len(host.inventory["gpus"])
        if is_unread_bulletin(result) and result.observed and result.observed not in self.versions:
            self.versions[result.observed] = None
            self.result = replace(self.result, observed=first_few(list(self.versions), _VERSIONS_SHOWN))
        if result.since and result.rule == self.result.rule:
            self.first_seen.setdefault(result.since, host.collected_at)
        if result.rule != self.result.rule:
            self.consequences.setdefault((result.rule, result.status, faults.event_name(result)), result)
        elif result.subject:
            self.subjects[result.subject] = None
            self.result_count += 1
            part = parts.label(host, result)
            if part:
                self.parts[host.host, result.subject] = part

    def part_lines(self, limit: int | None) -> list[str]:
        """Return the serial number and slot of the first faulty devices, and a line that counts the others."""
        lines = []
        for (host, subject), part in list(self.parts.items())[:limit]:
            where = []
            if len(self.hosts) > 1:
                where.append(host)
            if len(self.subjects) > 1:
                where.append(subject)
            lines.append(join_present(": ", " ".join(where), part))
        if len(lines) < len(self.parts):
            lines.append(f"and {len(self.parts) - len(lines)} more")
        return lines

    @property
    def on_every_device(self) -> bool:
        """Say whether the group has a result for each accelerator of each of its hosts."""
        if self.result_count != self.device_count:
            return False
        return all(":" in subject for subject in self.subjects)  # PCI addresses

    @property
    def unknown_rules(self) -> list[str]:
        """Return the other rules that are unknown for the same cause."""
        return [rule for rule, status, _ in self.consequences if status == "unknown"]


def group_findings(report: Report) -> list[FindingGroup]:
    """Return the results that are neither passed nor skipped, in groups, worst first."""
    groups: dict[object, FindingGroup] = {}
    for host in report.parts:
        for result in host.results:
            if result.status not in _STATUS_ORDER:
                continue
            cause = root_cause(result, host)
            key = group_key(cause)
            if key not in groups:
                groups[key] = FindingGroup(cause)
            groups[key].add(host, result)

    has_fault = any(hardware.is_fault(group.result) for group in groups.values())
    return sorted(groups.values(), key=lambda group: _rank(group, has_fault))


def root_cause(result: Result, host: HostReport) -> Result:
    """Return the failure that a result follows from, or the result itself."""
    seen = {result.rule}
    while result.cause and result.cause not in seen:
        seen.add(result.cause)
        result = _failure_of(host, result.cause, result.subject) or result
    return result


def _failure_of(host: HostReport, rule: str, subject: str | None) -> Result | None:
    """Return the rule's failure for this subject, or else its first failure on the host."""
    first_failure = None
    for result in host.results:
        if result.rule != rule or result.status != "fail":
            continue
        if result.subject == subject:
            return result
        if first_failure is None:
            first_failure = result
    return first_failure


def group_key(result: Result) -> object:
    """Return what the results of one group have in common.

    All rules that lack the same piece of evidence form one group.
    """
    if result.status == "unknown":
        message = _MATRIX_COLUMN_NOTE.sub("", result.message)
        return result.reason, result.warning_only, _NUMBERED_PATH_PART.sub("/*", message)
    observed = result.observed
    if is_unread_bulletin(result):
        observed = None  # it says the same of every version
    return (
        result.rule,
        result.status,
        result.message,
        result.expected,
        observed,
        result.waiver,
        result.cves,  # the message names only the worst
    )


def _rank(group: FindingGroup, has_fault: bool) -> tuple[int, bool, bool, int, int]:
    """Return a sort key that puts the worst group first."""
    result = group.result
    position = _STATUS_ORDER.index(result.status)
    if result.status == "unknown" and result.warning_only:
        position = len(_STATUS_ORDER)
    # A fleet's old drivers must not hide one broken GPU.
    can_wait = has_fault and hardware.is_old_driver(result)
    # Every host of a vendor has the warning for a bulletin that cannot be read, so the other warnings say more.
    return position, is_unread_bulletin(result), can_wait, SEVERITIES.index(result.severity), -len(group.hosts)
