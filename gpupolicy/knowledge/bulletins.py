"""The vendors' security bulletins: which CVEs each has, and in which versions they are fixed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from gpupolicy.model.version import Version, version_key

DRIVER_COMPONENTS = ("driver", "vgpu_guest", "vgpu_manager")
NVIDIA_TOOLS = ("container_toolkit", "cuda", "dcgm")
AMD_COMPONENTS = ("rocm", "amdgpu")


@dataclass(frozen=True)
class Flaw:
    """One CVE of one component, as a bulletin lists it."""

    cve: str  # the bulletin's id, if not even its CVEs could be read
    component: str
    score: float | None
    fixed: tuple[str, ...] = ()  # the first fixed version of each branch
    unread: str | None = None  # why the fix is not known
    branches: tuple[int, ...] = ()  # the driver branches that `unread` is about. Empty: all
    omitted: bool = False  # the bulletin has no row for it. If the flaw is there at all, its other fixes close it
    part: str | None = None  # the part that has the flaw, if that part may not be installed
    models: tuple[str, ...] = ()  # the devices that it concerns. Empty: all
    status: Literal["fail", "warn"] | None = None  # of an entry in the short form, which has no score

    def fix_in(self, version: str, segments: int = 1) -> str | None:
        """Return the fixed version in the same branch as `version`, or None. The first `segments` name a branch."""
        branch = Version.parse(version).segments[:segments]
        return newest(fixed for fixed in self.fixed if Version.parse(fixed).segments[:segments] == branch)


@dataclass(frozen=True)
class Bulletin:
    """A security bulletin."""

    id: str
    flaws: tuple[Flaw, ...]
    published: str | None = None  # an entry in the short form has no date
    revision: str | None = None
    newest_branch: int | None = None  # higher driver branches were first released after the bulletin
    other_cves: tuple[str, ...] = ()  # those of Windows, or of other products

    def flaws_of(self, component: str) -> list[Flaw]:
        """Return the flaws of one component."""
        return [flaw for flaw in self.flaws if flaw.component == component]

    def fixes_of(self, component: str) -> set[str]:
        """Return every fixed version that the bulletin names for a component."""
        fixes: set[str] = set()
        for flaw in self.flaws_of(component):
            fixes.update(flaw.fixed)
        return fixes

    def fix_in_branch(self, component: str, branch: int) -> str | None:
        """Return the version of a driver branch that has all of the bulletin's fixes, or None."""
        return newest(fixed for fixed in self.fixes_of(component) if branch_of(fixed) == branch)

    def follows(self, other: Bulletin) -> bool:
        """Say whether this bulletin is the later one.

        Without dates the driver's versions decide: its fix must be newer in some branch, and older in none.
        """
        if self.published and other.published:
            return self.published > other.published
        has_newer_fix = False
        for branch in {branch_of(fixed) for fixed in self.fixes_of("driver")}:
            own_fix = self.fix_in_branch("driver", branch)
            other_fix = other.fix_in_branch("driver", branch)
            if not own_fix or not other_fix:
                continue
            if version_key(own_fix) < version_key(other_fix):
                return False
            if version_key(own_fix) > version_key(other_fix):
                has_newer_fix = True
        return has_newer_fix


def branch_of(version: str) -> int:
    """Return the branch of a driver version: 580.65.06 gives 580."""
    return Version.parse(version).segments[0]


def newest(versions: Iterable[str]) -> str | None:
    """Return the highest of these versions, or None if there is none."""
    return max(versions, key=version_key, default=None)


def from_entries(entries: Iterable[Mapping[str, Any]]) -> list[Bulletin]:
    """Return the bulletins of a table's `bulletins`, with one for each id."""
    read = [_bulletin(entry) for entry in entries]
    by_id: dict[str, Bulletin] = {}
    for bulletin in sorted(read, key=_order_of_revision):
        if bulletin.id in by_id:
            by_id[bulletin.id] = _revised(by_id[bulletin.id], bulletin)
        else:
            by_id[bulletin.id] = bulletin
    return list(by_id.values())


def _order_of_revision(bulletin: Bulletin) -> tuple[bool, tuple[int, ...]]:
    """Return a key that puts the highest revision last, and after it the entries that have none."""
    return bulletin.revision is None, version_key(bulletin.revision or "0")


def _bulletin(entry: Mapping[str, Any]) -> Bulletin:
    flaws = []
    for row in entry["rows"]:
        scores = row.get("cves") or {entry["id"]: "unknown"}
        for cve, score in scores.items():
            flaw = Flaw(
                cve=cve,
                component=row["component"],
                score=None if score == "unknown" else float(score),
                fixed=tuple(row.get("fixed", ())),
                unread=row.get("unread"),
                branches=tuple(int(branch) for branch in row.get("branches", ())),
                omitted=row.get("omitted") == "yes",
                part=row.get("part"),
                models=tuple(row.get("models", ())),
            )
            flaws.append(flaw)
    return Bulletin(
        id=entry["id"],
        flaws=tuple(flaws),
        published=entry["published"],
        revision=entry.get("revision"),
        newest_branch=int(entry["newest_branch"]) if "newest_branch" in entry else None,
        other_cves=tuple(entry.get("other_cves", ())),
    )


def _revised(earlier: Bulletin, later: Bulletin) -> Bulletin:
    """Return two entries of one bulletin as one.

    They add up, unless the later one has a higher revision. Then it replaces the earlier one, except where it could
    not be read: what was known of a CVE must not be lost.
    """
    adds_up = later.revision is None or _order_of_revision(earlier) == _order_of_revision(later)
    kept = []
    for flaw in earlier.flaws:
        if adds_up or _is_unread_in(later, flaw):
            kept.append(flaw)
    branches = [bulletin.newest_branch for bulletin in (earlier, later) if bulletin.newest_branch]
    return replace(
        later,
        flaws=tuple(dict.fromkeys([*kept, *later.flaws])),
        newest_branch=max(branches, default=None),
        other_cves=tuple(dict.fromkeys([*earlier.other_cves, *later.other_cves])),
    )


def _is_unread_in(bulletin: Bulletin, flaw: Flaw) -> bool:
    for other in bulletin.flaws_of(flaw.component):
        if other.unread and other.cve in (flaw.cve, bulletin.id):
            return True
    return False
