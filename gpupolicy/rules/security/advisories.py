"""security.advisories: the installed versions against the vendors' security bulletins."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from gpupolicy.knowledge import dates
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, warn
from gpupolicy.rules.vendors import ADVISORY_CHECKS, each_driver

MAX_AGE_DAYS = 120  # NVIDIA publishes a driver bulletin about once a quarter


@rule(
    "security.advisories",
    title="The driver and the container toolkit have every known fix",
    why="Several of these flaws let a container become root on the host. The rule checks the loaded "
    "module, not the package. A branch that the latest bulletin leaves out has no fix, and a branch "
    "that has ended never passes. A bulletin of unknown severity gives a warning, and so does a table "
    f"that is over {MAX_AGE_DAYS} days old. A vGPU guest is checked against the bulletins' rows for guests.",
    fix="Upgrade to the version that the finding names. After a driver upgrade, reboot.",
    reads="the loaded module's version, the packages, and the advisory table",
    confirm="cat /proc/driver/nvidia/version; nvidia-ctk --version",
    controls=("RA-5", "SI-2"),
    severity="critical",
    vendors=tuple(ADVISORY_CHECKS),
    others_text="the advisory table does not cover {vendor}",
    images=True,
)
def advisories(context: Context) -> Iterator[Finding]:
    """Check each driver against its vendor's bulletins, and warn if the table itself is old."""
    findings = list(each_driver(context, ADVISORY_CHECKS))
    yield from findings
    if any(finding.unread is None for finding in findings):
        yield from _check_age_of_table(context.today)


def _check_age_of_table(today: date) -> Iterator[Finding]:
    known_until = dates()["advisories"]
    age_days = (today - date.fromisoformat(known_until)).days
    if age_days <= MAX_AGE_DAYS:
        return
    finding = warn(
        "the advisory table is old, so later bulletins are not known",
        f"at most {MAX_AGE_DAYS} days old",
        f"up to {known_until}, which is {age_days} days ago",
        subject="advisory table",
        fix="Upgrade gpupolicy, or give a newer advisories.yaml with --knowledge.",
    )
    yield replace(finding, severity="medium")
