"""What a bulletin means for a version of a component that has no lasting branches, such as the container toolkit."""

from __future__ import annotations

from gpupolicy.knowledge import advisories
from gpupolicy.knowledge.bulletins import Bulletin, Flaw, newest
from gpupolicy.model.version import Version, version_key
from gpupolicy.rules.cves.standing import Installed, Standing, against, in_doubt, lowest_above

_FIRST_BUILD_NUMBER = 20  # some CUDA releases have a date in place of their update, as in 12.2.20230823


def standing(bulletin: Bulletin, flaw: Flaw, installed: Installed) -> Standing:
    """Return what one flaw means for an installed version."""
    if not concerns_any(flaw, installed.models):
        return Standing("not_applicable", note=f"{bulletin.id} does not list it for these devices")
    version = installed.version
    if flaw.unread:
        return in_doubt(version, _settled_by(bulletin, flaw.component), flaw.unread)
    fixed = flaw.fix_in(version, segments=2) or max(flaw.fixed, key=version_key)
    if flaw.component == "cuda" and _needs_the_update_number(version, fixed):
        return Standing("unknown", fixed, f"the files do not say which update of CUDA {version} this is")
    return against(version, fixed)


def concerns_any(flaw: Flaw, model_names: tuple[str, ...]) -> bool:
    """Say whether a flaw concerns a host with these devices."""
    if not flaw.models:
        return True
    for affected in flaw.models:
        for name in model_names:
            if affected in name:
                return True
    return False


def _settled_by(bulletin: Bulletin, component: str) -> str | None:
    """Return the lowest version that a later bulletin gives as a fix, or None. It has the earlier fixes too."""
    later_fixes = [newest(later.fixes_of(component)) for later in advisories.bulletins_after(bulletin)]
    fixes_so_far = [newest(other.fixes_of(component)) for other in advisories.bulletins_up_to(bulletin)]
    return lowest_above(fixes_so_far, later_fixes)


def _needs_the_update_number(version: str, fixed: str) -> bool:
    """Say whether the fix is an update of this CUDA release, while the installed update is not known."""
    segments = Version.parse(version).segments
    fixed_segments = Version.parse(fixed).segments
    if segments[:2] != fixed_segments[:2] or not any(fixed_segments[2:]):
        return False
    return len(segments) < 3 or segments[2] >= _FIRST_BUILD_NUMBER
