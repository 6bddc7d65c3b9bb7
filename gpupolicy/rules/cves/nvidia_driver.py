"""What a bulletin means for a version of NVIDIA's driver. Each branch has its own fix, or none."""

from __future__ import annotations

from dataclasses import replace
from datetime import date

from gpupolicy.knowledge import advisories, releases
from gpupolicy.knowledge.bulletins import Bulletin, Flaw, branch_of, newest
from gpupolicy.model.version import version_key
from gpupolicy.rules.cves.standing import Standing, against, in_doubt, lowest_above


def standing(bulletin: Bulletin, cve: str, component: str, version: str) -> Standing:
    """Return what one CVE of a bulletin means for a driver, a vGPU guest's driver or a vGPU manager."""
    found = _by_rows(bulletin, cve, component, version)
    is_affected_manager = component == "vgpu_manager" and found.state == "affected"
    if is_affected_manager and found.fixed and version_key(version)[:2] == version_key(found.fixed)[:2]:
        why = "the bulletin does not list this build of the fixed release"
        return replace(found, state="unknown", note=why)
    return found


def _by_rows(bulletin: Bulletin, cve: str, component: str, version: str) -> Standing:
    branch = branch_of(version)
    flaws = _flaws(bulletin, cve, component)
    fixed = newest(filter(None, [flaw.fix_in(version) for flaw in flaws]))
    if fixed:
        return against(version, fixed)

    came_later = _came_later(branch, bulletin)
    for flaw in flaws:
        is_about_the_branch = branch in flaw.branches if flaw.branches else not came_later
        if flaw.unread and is_about_the_branch:
            return in_doubt(version, _settled_by(bulletin, component, branch, flaw.omitted), flaw.unread)

    if component == "vgpu_manager" and _flaws(bulletin, cve, "driver"):
        return _manager_by_the_drivers_row(bulletin, cve, version)
    if not flaws:
        return Standing("not_applicable", note=f"{bulletin.id} does not list it for this kind of driver")
    if came_later:
        return Standing("fixed", note=f"R{branch} was first released after {bulletin.id}")
    if bulletin.fix_in_branch(component, branch):
        return Standing("not_applicable", note=f"{bulletin.id} does not list it for R{branch}")
    if component == "vgpu_guest" and any(flaw.fix_in(version) for flaw in _flaws(bulletin, cve, "driver")):
        return standing(bulletin, cve, "driver", version)
    return _left_out(bulletin, flaws, component, version)


def _flaws(bulletin: Bulletin, cve: str, component: str) -> list[Flaw]:
    return [flaw for flaw in bulletin.flaws if flaw.cve == cve and flaw.component == component]


def _came_later(branch: int, bulletin: Bulletin) -> bool:
    """Say whether a branch was first released after a bulletin. One that an earlier bulletin names was not."""
    if bulletin.newest_branch is None:
        return False
    for other in advisories.bulletins_up_to(bulletin):
        if other.newest_branch is not None and branch <= other.newest_branch:
            return False
    return True


def _left_out(bulletin: Bulletin, flaws: list[Flaw], component: str, version: str) -> Standing:
    """Return the standing of a branch that existed, and that the bulletin leaves out.

    NVIDIA fixes only the branches that it still supports, and says that earlier ones may be affected too.
    """
    branch = branch_of(version)
    settled_by = _settled_by(bulletin, component, branch, has_no_row=True)
    why = f"{bulletin.id} names no fix for R{branch}"
    is_above_the_rows = bulletin.newest_branch is not None and branch > bulletin.newest_branch
    has_only_unread_rows = not any(flaw.fixed for flaw in flaws)
    if settled_by or is_above_the_rows or has_only_unread_rows or _was_supported(branch, bulletin):
        return in_doubt(version, settled_by, why)
    return Standing("affected", note=why)


def _was_supported(branch: int, bulletin: Bulletin) -> bool:
    """Say whether a branch got fixes on the bulletin's day. If the bulletin leaves it out, it may not have the flaw."""
    if not bulletin.published:
        return False
    return branch in releases.supported_nvidia_branches(date.fromisoformat(bulletin.published))


def _settled_by(bulletin: Bulletin, component: str, branch: int, has_no_row: bool) -> str | None:
    """Return the lowest version of a branch that is sure to be rid of a flaw whose fix is not known, or None.

    A branch's releases keep the fixes of its earlier ones. But a row that cannot be read may name a higher version
    than the bulletin's other rows do, so then only a later bulletin with a new version helps.
    """
    own_fix = _fix_in_branch(bulletin, component, branch)
    if own_fix and has_no_row:
        return own_fix
    later_fixes = [_fix_in_branch(later, component, branch) for later in advisories.bulletins_after(bulletin)]
    fixes_so_far = [_fix_in_branch(other, component, branch) for other in advisories.bulletins_up_to(bulletin)]
    return lowest_above(fixes_so_far, later_fixes)


def _fix_in_branch(bulletin: Bulletin, component: str, branch: int) -> str | None:
    return bulletin.fix_in_branch(component, branch) or bulletin.fix_in_branch("driver", branch)


def _manager_by_the_drivers_row(bulletin: Bulletin, cve: str, version: str) -> Standing:
    """Return the standing of a vGPU manager that has no row of its own for a flaw of the driver.

    A manager contains the driver of its release, and has its own last number.
    """
    as_driver = standing(bulletin, cve, "driver", version)
    managers_fix = bulletin.fix_in_branch("vgpu_manager", branch_of(version))
    if managers_fix and as_driver.state in ("affected", "unknown"):
        return in_doubt(version, managers_fix, f"{bulletin.id} lists it for the driver, but not for the vGPU manager")
    return as_driver
