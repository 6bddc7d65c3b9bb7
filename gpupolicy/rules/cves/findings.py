"""Turns the CVEs of an installed version into findings: one upgrade, and whatever must stand apart from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpupolicy.knowledge import bulletins_until
from gpupolicy.knowledge.bulletins import DRIVER_COMPONENTS, branch_of, newest
from gpupolicy.model.cve import Cve, name_of_component, subject_of_component
from gpupolicy.model.waiver import subject_fits
from gpupolicy.rules.context import Context
from gpupolicy.rules.cves.lookup import cves_of
from gpupolicy.rules.cves.standing import Installed
from gpupolicy.rules.findings import Finding, listing, ok


@dataclass(frozen=True)
class Remedy:
    """The `expected` and the `fix` of a finding."""

    expected: str
    fix: str


def open_cves(context: Context, installed: Installed) -> list[Cve]:
    """Return the CVEs that a version has or may have, from the worst."""
    cves = cves_of(installed, context.policy.security.least_failing_severity)
    return [cve for cve in cves if cve.state in ("affected", "unknown")]


def no_bulletin_applies(vendor: str) -> str:
    """Return the message for a version that has every known fix."""
    return f"no bulletin up to {bulletins_until()[vendor]} applies"


def check_version(context: Context, installed: Installed, vendor: str) -> Iterator[Finding]:
    """Yield the findings for a version of a component that has no branches, or a pass."""
    cves = open_cves(context, installed)
    yield from findings_of(context, installed, cves)
    if not cves:
        yield ok(no_bulletin_applies(vendor), f"{name_of_component(installed.component)} {installed.version}")


def findings_of(
    context: Context,
    installed: Installed,
    cves: Sequence[Cve],
    other_branch: Remedy | None = None,
    fix_ending: str = ".",
) -> Iterator[Finding]:
    """Yield the findings for a version's open CVEs.

    They are one finding, except for those that a waiver names and those for which no version is known to be safe.
    `other_branch` is the remedy where a driver's own branch will not do, and `fix_ending` ends the sentence
    that names an upgrade.
    """
    subject = subject_of_component(installed.component)
    # A branch that gets no more fixes must be left in any case, so its doubts need no findings of their own.
    must_leave_branch = any(cve.state == "affected" and not cve.fixed for cve in cves)
    by_subject: dict[str, list[Cve]] = {subject: []}
    for cve in cves:
        waived_as = [pattern for pattern in context.cve_waivers if subject_fits(cve.id, pattern)]
        if waived_as:
            by_subject.setdefault(waived_as[0], []).append(cve)
        elif cve.state == "unknown" and not cve.fixed and not must_leave_branch:
            by_subject.setdefault(cve.bulletin, []).append(cve)
        else:
            by_subject[subject].append(cve)

    for own_subject, own_cves in by_subject.items():
        if own_cves:
            finding = _finding(installed, own_cves, other_branch, fix_ending)
            yield replace(finding, subject=own_subject)


def _finding(installed: Installed, cves: list[Cve], other_branch: Remedy | None, fix_ending: str) -> Finding:
    """Return one finding for some CVEs. The worst of them decide its status, its words and its remedy."""
    worst = cves[0]
    deciding = [cve for cve in cves if (cve.state, cve.fails) == (worst.state, worst.fails)]
    without_fix = [cve for cve in deciding if not cve.fixed]
    name = name_of_component(installed.component)
    the_name = f"the {name}" if installed.component in DRIVER_COMPONENTS else name

    if without_fix and worst.state == "affected" and other_branch:
        message = f"{name} branch R{branch_of(installed.version)} has no fix for {_listing(without_fix, cves)}"
        remedy = other_branch
    elif without_fix:
        message = f"{the_name} may have {_listing(without_fix, cves)}: {without_fix[0].note}"
        remedy = Remedy("a version with the fix", _how_to_find_out(without_fix[0]))
    else:
        lowest = newest(cve.fixed for cve in deciding if cve.fixed)
        complete = newest(cve.fixed for cve in cves if cve.fixed)
        remedy = Remedy(f">={lowest}", f"Upgrade {the_name} to {complete} or later{fix_ending}")
        verb = "lacks" if worst.state == "affected" else "may lack"
        message = f"{the_name} {verb} the fix for {_listing(deciding, cves)}"
        if worst.note and not worst.fails:
            if len(cves) > 1:
                message += f". About {worst.id}"
            message += f": {worst.note}"

    return Finding(
        status="fail" if worst.fails else "warn",
        message=message,
        expected=remedy.expected,
        observed=installed.version,
        fix=remedy.fix,
        source=installed.source,
        severity=_severity(worst),
        cves=tuple(cves),
    )


def _listing(named: list[Cve], cves: list[Cve]) -> str:
    """Return the first two of `named` with their bulletins, and how many of `cves` that leaves."""
    shown = named[:2]
    titles = []
    for cve in shown + [cve for cve in cves if cve not in shown]:
        titles.append(f"a flaw of {cve.id}" if cve.id == cve.bulletin else f"{cve.id} ({cve.bulletin})")
    return listing(titles, len(shown))


def _how_to_find_out(cve: Cve) -> str:
    return (
        f"Read {cve.bulletin}. To have gpupolicy check it, import it with `gpupolicy advisories import`, "
        "or add its fixed versions to a site table."
    )


def _severity(worst: Cve) -> str | None:
    """Return a finding's severity, or None for the rule's own: a high flaw that fails can give root on the host."""
    if worst.fails and worst.severity == "high":
        return None
    if worst.state == "unknown":
        return worst.severity or "high"
    return worst.severity
