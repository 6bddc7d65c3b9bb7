"""What a report says about the vendors' security bulletins, whichever release wrote it."""

from __future__ import annotations

from gpupolicy.model.report import Report

ADVISORIES_RULE = "security.advisories"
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
