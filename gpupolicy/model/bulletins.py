"""What a report says about the vendors' security bulletins, whichever release wrote it."""

from __future__ import annotations

from collections.abc import Iterable

from gpupolicy.model.cve import subject_of_component
from gpupolicy.model.report import HostReport, Report, Result

ADVISORIES_RULE = "security.advisories"
OLD_TABLE_SUBJECT = "advisory table"  # of the warning that later bulletins are not known
DRIVER_SUBJECTS = ("driver", "driver_release")
_VENDORS_OF_OLDER_REPORTS = ("nvidia", "amd")


def covered_until(report: Report) -> dict[str, str]:
    """Return the day up to which each vendor's bulletins are covered, or nothing if the audit did not check them.

    The report of an earlier release has one day for all vendors.
    """
    if ADVISORIES_RULE not in report.rules:
        return {}
    if report.bulletins_until:
        return dict(report.bulletins_until)
    day = report.knowledge.get("advisories")
    if not day:
        return {}
    return dict.fromkeys(_VENDORS_OF_OLDER_REPORTS, day)


def covered_until_for(hosts: Iterable[HostReport], report: Report) -> dict[str, str]:
    """Return the days of those vendors whose devices these hosts have, or of all vendors if they show none."""
    days = covered_until(report)
    vendors: set[str] = set()
    for host in hosts:
        if host.inventory:
            vendors.update(gpu["vendor"] for gpu in host.inventory["gpus"])
    return {vendor: day for vendor, day in days.items() if vendor in vendors} or days


def subject_without_waiver(result: Result) -> str | None:
    """Return a result's subject. For the CVEs that a waiver took out of a component's result, return the component."""
    if result.cves and (result.subject or "").startswith("CVE-"):
        return subject_of_component(result.cves[0].component)
    return result.subject


def is_unread_bulletin(result: Result) -> bool:
    """Say whether a result only says that the fixes of a bulletin could not be read."""
    return bool(result.cves) and result.subject == result.cves[0].bulletin
