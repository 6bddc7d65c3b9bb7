"""What several vendors' checks share: comparing with the compatibility table."""

from __future__ import annotations

from gpupolicy.model.version import version_key
from gpupolicy.rules.findings import Finding, warn


def major_minor(version: str) -> tuple[int, ...]:
    """Return the first two numbers of a version: 12.8.1 gives (12, 8)."""
    return version_key(version)[:2]


def unknown_pair(what: str, observed: str, source: str) -> Finding:
    """Return the warning for a runtime, or a runtime and driver, that the table does not have."""
    fix = "Check the vendor's matrix, and pin the pair in the policy's matrix."
    message = f"{what} is not in the compatibility table"
    return warn(message, "a known pair", observed, source, fix=fix)
