"""What several vendors' checks share: comparing with bulletins and with the compatibility table."""

from __future__ import annotations

from gpupolicy.knowledge import dates
from gpupolicy.knowledge.releases import Bulletin
from gpupolicy.model.version import version_key
from gpupolicy.rules.findings import Finding, as_warning, fail, listing, ok, warn


def major_minor(version: str) -> tuple[int, ...]:
    """Return the first two numbers of a version: 12.8.1 gives (12, 8)."""
    return version_key(version)[:2]


def unknown_pair(what: str, observed: str, source: str) -> Finding:
    """Return the warning for a runtime, or a runtime and driver, that the table does not have."""
    fix = "Check the vendor's matrix, and pin the pair in the policy's matrix."
    message = f"{what} is not in the compatibility table"
    return warn(message, "a known pair", observed, source, fix=fix)


def no_bulletin_applies() -> str:
    """Return the message for a version that has every known fix."""
    return f"no bulletin up to {dates()['advisories']} applies"


def check_bulletins(bulletins: list[Bulletin], name: str, version: str) -> Finding:
    """Return whether a component's version has the fix for each of these bulletins."""
    lacking = {}  # a bulletin: the version that has its fix
    for bulletin in reversed(bulletins):
        fixed = bulletin.fix_in(version, 2) or max(bulletin.fixed, key=version_key)
        if version_key(version) < version_key(fixed):
            lacking[bulletin] = fixed
    if not lacking:
        return ok(no_bulletin_applies(), f"{name} {version}")

    serious = {bulletin: fixed for bulletin, fixed in lacking.items() if bulletin.status == "fail"}
    shown = serious or lacking
    lowest = max(shown.values(), key=version_key)
    titles = [str(bulletin) for bulletin in shown]
    finding = fail(
        f"{name} lacks the fix for {listing(titles, 2)}",
        f">={lowest}",
        version,
        "the installed packages and files",
        subject=name,
        fix=f"Upgrade {name} to {lowest} or later.",
    )
    if serious:
        return finding
    return as_warning(finding)
