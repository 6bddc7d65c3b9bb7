"""Reads the short form of a site's bulletins, under `nvidia_driver` and `components`. It has no scores or dates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpupolicy.knowledge.bulletins import Bulletin, Flaw, branch_of
from gpupolicy.model.cve import CVE_ID, spelt_as_usual


def from_table(table: Mapping[str, Any], dated: Sequence[Bulletin]) -> list[Bulletin]:
    """Return the table's bulletins in the short form. `dated` are its other bulletins."""
    bulletins = _driver_bulletins(table.get("nvidia_driver", {}), dated)
    for component, entries in table.get("components", {}).items():
        for entry in entries:
            bulletins.append(Bulletin(entry["id"], _flaws(entry, component)))
    return bulletins


def _flaws(entry: Mapping[str, Any], component: str) -> tuple[Flaw, ...]:
    """Return an entry's flaws. Its `cves` is free text, which stands for itself if it names no CVE."""
    flaws = []
    for cve in CVE_ID.findall(spelt_as_usual(entry["cves"])) or [entry["cves"]]:
        flaw = Flaw(
            cve=cve,
            component=component,
            score=None,
            fixed=tuple(entry["fixed"]),
            models=tuple(entry.get("models", ())),
            status=entry.get("status", "fail"),
        )
        flaws.append(flaw)
    return tuple(flaws)


def _driver_bulletins(section: Mapping[str, Any], dated: Sequence[Bulletin]) -> list[Bulletin]:
    guest_rows = section.get("vgpu_guest_rows", ())
    bulletins = []
    for entry in section.get("bulletins", ()):
        flaws = _flaws(entry, "driver")
        own_guest_rows = [row for row in guest_rows if row["id"] == entry["id"]]
        for row in own_guest_rows:
            flaws += _flaws(_with_other_branches(row, entry), "vgpu_guest")
        if not own_guest_rows and entry["id"] not in section.get("vgpu_guest_unaffected", ()):
            flaws += _flaws(entry, "vgpu_guest")
        bulletins.append(Bulletin(entry["id"], flaws))

    everything = [*dated, *bulletins]
    finished = []
    for bulletin in bulletins:
        if any(other.follows(bulletin) for other in everything):
            newest_branch = max(branch_of(fixed) for fixed in bulletin.fixes_of("driver"))
        else:
            newest_branch = int(section["first_later_branch"]) - 1
        finished.append(replace(bulletin, newest_branch=newest_branch))

    # A row for guests may also add to a bulletin that is shipped. It says nothing about other branches.
    own_ids = {bulletin.id for bulletin in bulletins}
    for row in guest_rows:
        if row["id"] not in own_ids:
            newest_branch = max(branch_of(fixed) for fixed in row["fixed"])
            finished.append(Bulletin(row["id"], _flaws(row, "vgpu_guest"), newest_branch=newest_branch))
    return finished


def _with_other_branches(guest_row: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row for guests, with the data-centre fixes of the branches that it leaves out."""
    own_branches = {branch_of(fixed) for fixed in guest_row["fixed"]}
    others = [fixed for fixed in entry["fixed"] if branch_of(fixed) not in own_branches]
    return {**guest_row, "fixed": [*guest_row["fixed"], *others]}
