"""security.advisories: the installed versions against the vendors' security bulletins."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from gpupolicy.knowledge import bulletins_until
from gpupolicy.model.bulletins import OLD_TABLE_SUBJECT
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context, vendor_of_driver
from gpupolicy.rules.findings import Finding, warn
from gpupolicy.rules.vendors import ADVISORY_CHECKS, each_driver

MAX_AGE_DAYS = 120  # NVIDIA publishes a driver bulletin about once a quarter


@rule(
    "security.advisories",
    title="The driver and the container toolkit have every known fix",
    why="Several of these flaws let a container become root on the host. The rule checks the loaded "
    "module, not the package, and also the container toolkit, CUDA, DCGM and ROCm. A high or critical CVE fails, "
    "and a milder one warns. An ended branch that a bulletin leaves out has no fix, and a branch that has ended "
    "never passes. A bulletin whose fixes or severity are not known gives a warning, and so does a table "
    f"that is over {MAX_AGE_DAYS} days old. A vGPU guest is checked against the bulletins' rows for guests.",
    fix="Upgrade to the version that the finding names. After a driver upgrade, reboot.",
    reads="the loaded module's version, the packages, and the advisory table",
    confirm="cat /proc/driver/nvidia/version; nvidia-ctk --version",
    controls=("RA-5", "SI-2"),
    severity="critical",
    keys=("security.least_failing_severity",),
    vendors=tuple(ADVISORY_CHECKS),
    others_text="the advisory table does not cover {vendor}",
    images=True,
)
def advisories(context: Context) -> Iterator[Finding]:
    """Check each driver against its vendor's bulletins, and warn if the table itself is old."""
    findings = list(each_driver(context, ADVISORY_CHECKS))
    yield from findings
    if any(finding.unread is None for finding in findings):
        yield from _check_age_of_table(context)


def _check_age_of_table(context: Context) -> Iterator[Finding]:
    known_until = min(bulletins_until()[vendor_of_driver(driver).key] for driver in context.drivers)
    age_days = (context.today - date.fromisoformat(known_until)).days
    if age_days <= MAX_AGE_DAYS:
        return
    finding = warn(
        "the advisory table is old, so later bulletins are not known",
        f"at most {MAX_AGE_DAYS} days old",
        f"up to {known_until}, which is {age_days} days ago",
        subject=OLD_TABLE_SUBJECT,
        fix="Upgrade gpupolicy, or give a newer table with --knowledge. `gpupolicy advisories import` makes one.",
    )
    yield replace(finding, severity="medium")
