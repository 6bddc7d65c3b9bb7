"""Looks things up in the table of security bulletins."""

from __future__ import annotations

from gpupolicy.knowledge import derived, short_bulletins, table
from gpupolicy.knowledge.bulletins import Bulletin, Flaw, branch_of, from_entries


@derived
def all_bulletins() -> list[Bulletin]:
    """Return the shipped bulletins and the site's."""
    dated = from_entries(table("advisories")["bulletins"])
    return dated + short_bulletins.from_table(table("advisories"), dated)


def bulletins_with(cve: str) -> list[Bulletin]:
    """Return the bulletins that name a CVE, for any product."""
    found = []
    for bulletin in all_bulletins():
        if cve in bulletin.other_cves or any(flaw.cve == cve for flaw in bulletin.flaws):
            found.append(bulletin)
    return found


def bulletins_after(bulletin: Bulletin) -> list[Bulletin]:
    """Return the later bulletins, and what a site has added to this one in the short form."""
    found = []
    for other in all_bulletins():
        if other is not bulletin and (other.id == bulletin.id or other.follows(bulletin)):
            found.append(other)
    return found


def bulletins_up_to(bulletin: Bulletin) -> list[Bulletin]:
    """Return this bulletin, and those that have an earlier date."""
    found = [bulletin]
    for other in all_bulletins():
        if other.published and bulletin.published and other.published < bulletin.published:
            found.append(other)
    return found


def flaws_with(cve: str) -> list[Flaw]:
    """Return every entry of a CVE. There is none if it is only for other products."""
    flaws = []
    for bulletin in all_bulletins():
        flaws += [flaw for flaw in bulletin.flaws if flaw.cve == cve]
    return flaws


def score_of(cve: str) -> float | None:
    """Return the highest score that a bulletin gives a CVE, or None."""
    return max((flaw.score for flaw in flaws_with(cve) if flaw.score is not None), default=None)


@derived
def vgpu_guest_branches() -> set[int]:
    """Return the branches for which some bulletin names a guest driver."""
    branches: set[int] = set()
    for bulletin in all_bulletins():
        for flaw in bulletin.flaws_of("vgpu_guest"):
            branches.update(flaw.branches)
            # In the short form, a guest also gets the fixes of the data-centre branches.
            if bulletin.published:
                branches.update(branch_of(fixed) for fixed in flaw.fixed)
    for row in table("advisories")["nvidia_driver"].get("vgpu_guest_rows", ()):
        branches.update(branch_of(fixed) for fixed in row["fixed"])
    return branches


def dispute(branch: int) -> str | None:
    """Return the table's note on a branch whose fixed version is disputed, or None."""
    text: str | None = table("advisories")["nvidia_driver"]["disputed"].get(str(branch))
    return text
