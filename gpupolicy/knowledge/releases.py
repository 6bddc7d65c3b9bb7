"""Driver lifecycles and security bulletins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from gpupolicy.knowledge import derived, table
from gpupolicy.model.version import Version, version_key


@dataclass(frozen=True)
class Branch:
    """A branch of NVIDIA's driver, such as 570."""

    number: int
    kind: str | None  # None: it is not in the table
    ends: str | None  # the last month of support, as YYYY-MM

    def has_ended(self, today: date) -> bool:
        """Say whether support has ended. An unlisted branch has ended if it is older than the newest listed one."""
        if self.kind is None:
            return self.number < max(_listed_nvidia_branches())
        if self.ends is None:
            return False
        this_month = today.isoformat()[:7]
        return this_month > self.ends


@dataclass(frozen=True)
class Bulletin:
    """A security bulletin, with the first fixed version in each branch."""

    id: str
    cves: str
    fixed: tuple[str, ...]
    models: tuple[str, ...]
    status: str

    def __str__(self) -> str:
        return f"{self.cves} ({self.id})"

    def fix_in(self, version: str, segments: int = 1) -> str | None:
        """Return the fixed version in the same branch as `version`, or None. The first `segments` name a branch."""
        branch = Version.parse(version).segments[:segments]
        for fixed in self.fixed:
            if Version.parse(fixed).segments[:segments] == branch:
                return fixed
        return None

    def follows(self, other: Bulletin) -> bool:
        """Say whether this bulletin is the later one: its fix is newer in some branch, and older in none."""
        has_newer_fix = False
        for own_fix in self.fixed:
            other_fix = other.fix_in(own_fix)
            if not other_fix:
                continue
            if version_key(own_fix) < version_key(other_fix):
                return False
            if version_key(own_fix) > version_key(other_fix):
                has_newer_fix = True
        return has_newer_fix


def _listed_nvidia_branches() -> list[int]:
    return sorted(int(number) for number in table("lifecycles")["nvidia"])


def nvidia_branch(number: int) -> Branch:
    """Return what the table says about a branch of NVIDIA's driver."""
    entry = table("lifecycles")["nvidia"].get(str(number), {})
    return Branch(number, entry.get("kind"), entry.get("ends"))


def supported_nvidia_branches(today: date) -> list[int]:
    """Return the branches that NVIDIA supports. New-feature branches are not for production, and are left out."""
    supported = []
    for number in _listed_nvidia_branches():
        branch = nvidia_branch(number)
        if branch.kind != "new-feature" and not branch.has_ended(today):
            supported.append(number)
    return supported


def _bulletins(entries: list[dict[str, Any]]) -> list[Bulletin]:
    bulletins = []
    for entry in entries:
        bulletin = Bulletin(
            id=entry["id"],
            cves=entry["cves"],
            fixed=tuple(entry["fixed"]),
            models=tuple(entry.get("models", ())),
            status=entry.get("status", "fail"),
        )
        bulletins.append(bulletin)
    return bulletins


@derived
def driver_bulletins() -> list[Bulletin]:
    """Return the bulletins for NVIDIA's driver."""
    return _bulletins(table("advisories")["nvidia_driver"]["bulletins"])


@derived
def latest_driver_bulletins() -> list[Bulletin]:
    """Return the bulletins that no other follows.

    Their versions decide, and not their order in the table, since a site may add an earlier bulletin.
    """
    bulletins = driver_bulletins()
    latest = []
    for bulletin in bulletins:
        if not any(other.follows(bulletin) for other in bulletins):
            latest.append(bulletin)
    return latest


@derived
def _vgpu_guest_rows() -> list[Bulletin]:
    return _bulletins(table("advisories")["nvidia_driver"]["vgpu_guest_rows"])


def for_vgpu_guest(bulletins: list[Bulletin]) -> list[Bulletin]:
    """Return the bulletins as they apply to a vGPU guest. Where a guest has no row, the data-centre row applies."""
    unaffected = table("advisories")["nvidia_driver"]["vgpu_guest_unaffected"]
    applying = []
    for bulletin in bulletins:
        rows = [row for row in _vgpu_guest_rows() if row.id == bulletin.id]
        for row in rows:
            other_branches = tuple(fixed for fixed in bulletin.fixed if not row.fix_in(fixed))
            applying.append(replace(row, fixed=row.fixed + other_branches))
        # Where a site has revised the bulletin, the rows for guests may be out of date.
        is_revised = any(other.id == bulletin.id and other != bulletin for other in driver_bulletins())
        if is_revised or (not rows and bulletin.id not in unaffected):
            applying.append(bulletin)
    return applying


def vgpu_guest_branches() -> set[int]:
    """Return the branches for which some bulletin names a guest driver."""
    branches = set()
    for row in _vgpu_guest_rows():
        for fixed in row.fixed:
            branches.add(Version.parse(fixed).segments[0])
    return branches


def component_bulletins(component: str) -> list[Bulletin]:
    """Return the bulletins for one of the table's `components`."""
    return _bulletins(table("advisories")["components"][component])


def postdates_bulletins(branch: int) -> bool:
    """Say whether a driver branch was first released after the last bulletin in the table."""
    return branch >= int(table("advisories")["nvidia_driver"]["first_later_branch"])


def dispute(branch: int) -> str | None:
    """Return the table's note on a branch whose fixed version is disputed, or None."""
    text: str | None = table("advisories")["nvidia_driver"]["disputed"].get(str(branch))
    return text
