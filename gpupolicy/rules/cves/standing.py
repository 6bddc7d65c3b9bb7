"""An installed version, and how it stands towards one flaw."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from gpupolicy.knowledge.bulletins import newest
from gpupolicy.model.cve import CveState
from gpupolicy.model.version import version_key


@dataclass(frozen=True)
class Installed:
    """One version of a component on a host."""

    component: str  # as the table names it, such as vgpu_guest
    version: str
    source: str = "the installed packages and files"
    models: tuple[str, ...] = ()  # the names of the host's devices, where a flaw depends on them


@dataclass(frozen=True)
class Standing:
    """What one flaw means for one version."""

    state: CveState
    fixed: str | None = None
    note: str | None = None


def against(version: str, fixed: str) -> Standing:
    """Return whether a version has a fix that came with the version `fixed`."""
    if version_key(version) < version_key(fixed):
        return Standing("affected", fixed)
    return Standing("fixed", fixed)


def in_doubt(version: str, settled_by: str | None, why: str) -> Standing:
    """Return unknown, unless the version is at least `settled_by`, which has every fix up to that bulletin."""
    if settled_by and version_key(version) >= version_key(settled_by):
        return Standing("fixed", settled_by)
    return Standing("unknown", settled_by, why)


def lowest_above(floors: Iterable[str | None], versions: Iterable[str | None]) -> str | None:
    """Return the lowest of `versions` that is higher than all `floors`, or None."""
    floor = newest(filter(None, floors))
    higher = []
    for version in versions:
        if version and (floor is None or version_key(version) > version_key(floor)):
            higher.append(version)
    return min(higher, key=version_key, default=None)
