"""driver.lifecycle: whether the vendor still supports the driver's branch."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding
from gpupolicy.rules.vendors import LIFECYCLE_CHECKS, each_driver


@rule(
    "driver.lifecycle",
    title="The driver's branch is still supported",
    why="A branch that has ended gets no more fixes. Its end is compared with today's date, or with "
    "the date of `--as-of`.",
    fix="Move to a supported production or long-term branch.",
    reads="the loaded module's version, and the lifecycle table",
    confirm="cat /proc/driver/nvidia/version",
    controls=("SA-22", "SI-2"),
    severity="medium",
    warning_only=True,
    vendors=tuple(LIFECYCLE_CHECKS),
    others_text="the lifecycle table does not cover {vendor}",
    images=True,
)
def lifecycle(context: Context) -> Iterator[Finding]:
    """Look up each driver's branch in its vendor's lifecycle table."""
    return each_driver(context, LIFECYCLE_CHECKS)
