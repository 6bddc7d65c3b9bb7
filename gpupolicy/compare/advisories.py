"""Compares one host's findings of security.advisories in two reports.

A finding is known by its CVEs. Its subject changes when a waiver names a CVE, and its message names only the worst.
The report of an earlier release lists no CVEs, so a finding is compared with such a report by its component.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gpupolicy.model import bulletins
from gpupolicy.model.cve import Cve, subject_of_component
from gpupolicy.model.report import FINDING_STATUSES, HostReport, Report, Result
from gpupolicy.model.version import is_version, version_key

_CVES_NAMED = 3
_Flaw = tuple[str, str]  # a component's subject, and the id of a CVE


class Outcome(NamedTuple):
    """The state of a finding of the new report, and the reason where its message may not show it."""

    state: Literal["new", "open"]
    why: str | None = None


@dataclass(frozen=True)
class Audited:
    """One host in one report."""

    report: Report
    host: HostReport

    @cached_property
    def findings(self) -> list[Result]:
        """Return the host's findings of security.advisories."""
        found = []
        for result in self.host.results:
            if result.rule == bulletins.ADVISORIES_RULE and result.status in FINDING_STATUSES:
                found.append(result)
        return found

    @property
    def lists_cves(self) -> bool:
        """Say whether the release that wrote the report lists each finding's CVEs."""
        return bool(self.report.bulletins_until) or any(finding.cves for finding in self.findings)

    @cached_property
    def states(self) -> dict[_Flaw, set[str]]:
        """Return the states of each CVE. It has several if several versions are installed."""
        states: dict[_Flaw, set[str]] = {}
        for finding in self.findings:
            for cve in finding.cves:
                states.setdefault(_flaw(cve), set()).add(cve.state)
        return states

    @cached_property
    def failing(self) -> set[_Flaw]:
        """Return the CVEs for which the host fails."""
        found: set[_Flaw] = set()
        for finding in self.findings:
            found.update(_flaw(cve) for cve in _failing_cves(finding))
        return found

    def has_cves_under(self, subject: str | None) -> bool:
        """Say whether a finding with this subject lists CVEs."""
        return any(finding.cves and finding.subject == subject for finding in self.findings)

    def versions(self, subject: str | None) -> list[str]:
        """Return the installed versions of a component, or nothing if the report does not have them."""
        inventory = self.host.inventory
        if not inventory:
            return []
        if subject == "driver":
            found = [inventory["driver"]["version"]]
        elif subject == "driver_release":
            found = [inventory["driver"]["release"]]
        else:
            found = inventory["runtime"].get(subject, [])
        return [version for version in found if version and is_version(version)]


def _flaw(cve: Cve) -> _Flaw:
    return subject_of_component(cve.component), cve.id


def _failing_cves(finding: Result) -> list[Cve]:
    """Return the CVEs that make a finding a failure. If none does by itself, the policy makes every warning fail."""
    if finding.status != "fail":
        return []
    return [cve for cve in finding.cves if cve.fails] or list(finding.cves)


def _own_cves(finding: Result) -> list[Cve]:
    """Return a finding's CVEs, without those of unread bulletins that it lists beside them."""
    return [cve for cve in finding.cves if cve.state == "affected" or cve.fixed] or list(finding.cves)


def compares(finding: Result, old: Audited, new: Audited) -> bool:
    """Say whether a finding is compared here. The others are known by their messages, as in every other rule."""
    if finding.cves or old.lists_cves != new.lists_cves:
        return True
    # The warning about a branch's end shows only while the driver has no CVEs, or while all of them are waived.
    return finding.subject == "driver" and (old.has_cves_under("driver") or new.has_cves_under("driver"))


def outcome(finding: Result, old: Audited, new: Audited) -> Outcome:
    """Return whether a finding of the new report is new or still open."""
    if finding.cves and old.lists_cves:
        return _outcome_by_cves(finding, old)
    return _outcome_by_component(finding, old, new)


def _outcome_by_cves(finding: Result, old: Audited) -> Outcome:
    further = []
    for cve in finding.cves:
        states = old.states.get(_flaw(cve), set())
        if "affected" not in states and cve.state not in states:
            further.append(cve)
    if len(further) == len(finding.cves):
        return Outcome("new")
    if further:
        return Outcome("new", f"new: {_names(further)}")
    newly_failing = [cve for cve in _failing_cves(finding) if _flaw(cve) not in old.failing]
    if newly_failing:
        return Outcome("new", f"did not fail before: {_names(newly_failing)}")
    return Outcome("open")


def _outcome_by_component(finding: Result, old: Audited, new: Audited) -> Outcome:
    subject = bulletins.subject_without_waiver(finding)
    old_versions = old.versions(subject)
    new_versions = new.versions(subject)
    if old_versions and new_versions and min(map(version_key, new_versions)) < min(map(version_key, old_versions)):
        return Outcome("new", "the version is older than it was")

    statuses = {earlier.status for earlier in old.findings if _is_same_component(earlier, finding)}
    if "fail" in statuses or (statuses and finding.status != "fail"):
        return Outcome("open")
    if not old.lists_cves and "waived" not in statuses and old_versions and old_versions == new_versions:
        return Outcome("new", "the version is the same, and the earlier release knew fewer CVEs")
    return Outcome("new")


def _is_same_component(one: Result, other: Result) -> bool:
    """Say whether two findings, of which at most one lists its CVEs, are about the same component's flaws."""
    if one.subject == other.subject:
        return True
    listed, unlisted = (one, other) if one.cves else (other, one)
    for cve in listed.cves:
        is_known = cve.state == "affected" or cve.id in unlisted.message
        if is_known and subject_of_component(cve.component) == unlisted.subject:
            return True
    return False


def successor(finding: Result, old: Audited, new: Audited) -> Result | None:
    """Return the finding of the new report that continues a finding of the old report, or None.

    One does if some of its CVEs are still open, unless an older table may hide the others.
    """
    same_subject_first = sorted(new.findings, key=lambda later: later.subject != finding.subject)
    if not (finding.cves and new.lists_cves):
        for later in same_subject_first:
            if _is_same_component(finding, later):
                return later
        return None
    if bulletins.is_unread_bulletin(finding) and _is_in_a_components_finding(finding, new):
        return None

    own = _own_cves(finding)
    still_open = [cve for cve in own if cve.state in new.states.get(_flaw(cve), ())]
    if len(still_open) < len(own) and _why_it_knows_less(old, new):
        return None
    flaws = {_flaw(cve) for cve in still_open}
    for later in same_subject_first:
        if any(_flaw(cve) in flaws for cve in later.cves):
            return later
    return None


def _is_in_a_components_finding(warning: Result, new: Audited) -> bool:
    """Say whether the CVEs of an unread bulletin have moved into the finding of their component."""
    subject = subject_of_component(warning.cves[0].component)
    for later in new.findings:
        if later.subject == subject and any(cve.bulletin == warning.subject for cve in later.cves):
            return not new.has_cves_under(warning.subject)
    return False


def why_not_fixed(finding: Result, old: Audited, new: Audited) -> str | None:
    """Return why a finding that is no longer reported may not be fixed, or None if this rule has no doubt."""
    why = _why_it_knows_less(old, new)
    if why:
        return why
    moved = _still_reported(finding, new)
    if moved:
        return f"still reported: {_names(moved)}"

    if finding.cves and all(cve.state == "unknown" for cve in finding.cves):
        return None  # a later table can settle it, while the host stays as it is
    subject = bulletins.subject_without_waiver(finding)
    old_versions = old.versions(subject)
    new_versions = new.versions(subject)
    if old_versions and old_versions == new_versions:
        return "the version is the same"
    if old_versions and not new_versions and not _was_removed(subject, new):
        return "its version is not known now"
    return None


def _was_removed(subject: str | None, new: Audited) -> bool:
    """Say whether a component of which the new report has no version is known to be gone."""
    if subject in bulletins.DRIVER_SUBJECTS:
        return False  # it may only be unloaded
    results = [result for result in new.host.results if result.rule == bulletins.ADVISORIES_RULE]
    return not any(result.status in ("skipped", "unknown") for result in results)


def _still_reported(finding: Result, new: Audited) -> list[Cve]:
    """Return the new report's CVEs that are the finding's own, or those of the bulletin that it could not read."""
    flaws = {_flaw(cve) for cve in _own_cves(finding)}
    found = []
    for later in new.findings:
        found += [cve for cve in later.cves if _flaw(cve) in flaws or cve.bulletin == finding.subject]
    return found


def _why_it_knows_less(old: Audited, new: Audited) -> str | None:
    """Return why the new audit may lack a bulletin that the old audit had, or None."""
    old_days = bulletins.covered_until(old.report)
    for vendor, day in bulletins.covered_until_for([old.host], new.report).items():
        if day < old_days.get(vendor, ""):
            return f"the new audit covers bulletins only up to {day}"
    if _lacks_a_site_table(old.report, new.report):
        return "the new audit lacks a site's table of bulletins"
    if old.lists_cves and not new.lists_cves:
        return "the new report is of an earlier release, which knew fewer CVEs"
    return None


def _lacks_a_site_table(old: Report, new: Report) -> bool:
    """Say whether a site's table of the old audit was left out, and not replaced by one that is at least as recent."""
    old_tables = _site_tables(old)
    new_tables = _site_tables(new)
    gone = sorted((day for digest, day in old_tables.items() if digest not in new_tables), reverse=True)
    added = sorted((day for digest, day in new_tables.items() if digest not in old_tables), reverse=True)
    if len(added) < len(gone):
        return True
    return any(new_day < old_day for old_day, new_day in zip(gone, added, strict=False))


def _site_tables(report: Report) -> dict[str, str]:
    """Return the date of each of a site's tables of bulletins, by its hash."""
    return {table.sha256: table.as_of for table in report.site_tables if table.table == "advisories"}


def _names(cves: Iterable[Cve]) -> str:
    ids = list(dict.fromkeys(cve.id for cve in cves))
    text = ", ".join(ids[:_CVES_NAMED])
    if len(ids) > _CVES_NAMED:
        text += f" and {len(ids) - _CVES_NAMED} more"
    return text
