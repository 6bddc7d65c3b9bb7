"""Compares an installed version with every bulletin, and decides which of its CVEs fail."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.knowledge import advisories, derived
from gpupolicy.knowledge.bulletins import DRIVER_COMPONENTS, Bulletin, Flaw
from gpupolicy.model.cve import STATES_WORST_FIRST, Cve, severity_of_score
from gpupolicy.model.report import SEVERITIES
from gpupolicy.model.version import natural_order, version_key
from gpupolicy.rules.cves import nvidia_driver, tools
from gpupolicy.rules.cves.standing import Installed, Standing

DEFAULT_LEAST_FAILING_SEVERITY = "high"
_LAST_ROCM_WITH_THE_DRIVER = "7.0"  # up to here AMD's driver was numbered, and fixed, as a part of ROCm


@derived
def _earlier_answers() -> dict[tuple[Installed, str | None], tuple[Cve, ...]]:
    """Return the answers given with the tables in use. A fleet has few versions, and a table has hundreds of CVEs."""
    return {}


def cves_of(installed: Installed, least_failing_severity: str | None = None) -> tuple[Cve, ...]:
    """Return each CVE of a component once, with its state in this version, from the worst."""
    answers = _earlier_answers()
    question = (installed, least_failing_severity)
    if question not in answers:
        answers[question] = _look_up(installed, least_failing_severity)
    return answers[question]


def components_with(cve: str) -> list[str]:
    """Return the components that may have a CVE. `driver` stands for each kind of NVIDIA's driver."""
    components = set()
    for flaw in advisories.flaws_with(cve):
        components.add("driver" if flaw.component in DRIVER_COMPONENTS else flaw.component)
        if _is_about(flaw, "amdgpu"):
            components.add("amdgpu")
    return sorted(components)


def _look_up(installed: Installed, least_failing_severity: str | None) -> tuple[Cve, ...]:
    found = []
    for bulletin in advisories.all_bulletins():
        for flaw, standing in _standings(bulletin, installed):
            cve = Cve(
                id=flaw.cve,
                state=standing.state,
                score=flaw.score,
                severity=severity_of_score(flaw.score),
                bulletin=bulletin.id,
                component=installed.component,
                fixed=standing.fixed,
                note=standing.note or _note_on_part(flaw),
                fails=standing.state == "affected" and _fails(flaw, least_failing_severity),
            )
            found.append(cve)

    worst_by_id: dict[str, Cve] = {}  # two bulletins, or two tables, may list one CVE
    for cve in sorted(found, key=_need_for_action):
        worst_by_id[cve.id] = cve
    return tuple(sorted(worst_by_id.values(), key=_danger, reverse=True))


def _standings(bulletin: Bulletin, installed: Installed) -> Iterator[tuple[Flaw, Standing]]:
    """Yield the bulletin's flaws that are about this component, each with what it means for this version."""
    if installed.component not in DRIVER_COMPONENTS:
        for flaw in bulletin.flaws:
            if _is_about(flaw, installed.component):
                yield flaw, tools.standing(bulletin, flaw, installed)
        return

    flaws: dict[str, Flaw] = {}
    for flaw in bulletin.flaws:
        if flaw.component == installed.component or (flaw.component in DRIVER_COMPONENTS and flaw.cve not in flaws):
            flaws[flaw.cve] = flaw
    for cve, flaw in flaws.items():
        yield flaw, nvidia_driver.standing(bulletin, cve, installed.component, installed.version)


def _is_about(flaw: Flaw, component: str) -> bool:
    if component == "amdgpu" and flaw.component == "rocm" and flaw.fixed:
        return version_key(flaw.fixed[0]) <= version_key(_LAST_ROCM_WITH_THE_DRIVER)
    return flaw.component == component


def _note_on_part(flaw: Flaw) -> str | None:
    if flaw.part:
        return f"it is in {flaw.part}, which may not be installed"
    return None


def _fails(flaw: Flaw, least_failing_severity: str | None) -> bool:
    """Say whether a flaw fails a host that has it. One in an optional part fails only if the policy sets a severity."""
    if flaw.status:
        return flaw.status == "fail"
    severity = severity_of_score(flaw.score)
    if severity is None or (flaw.part and not least_failing_severity):
        return False
    least = least_failing_severity or DEFAULT_LEAST_FAILING_SEVERITY
    return SEVERITIES.index(severity) <= SEVERITIES.index(least)


def _need_for_action(cve: Cve) -> tuple[object, ...]:
    """Return a key that is highest for the entry of a CVE that asks most of the host."""
    fixed = version_key(cve.fixed) if cve.fixed else ()
    return (-STATES_WORST_FIRST.index(cve.state), cve.fails, not cve.fixed, fixed, cve.score or 0)


def _danger(cve: Cve) -> tuple[object, ...]:
    """Return a key that is highest for the worst CVE. A failing one without a score is a site's own, and leads."""
    is_sites_own = cve.fails and cve.score is None
    return (-STATES_WORST_FIRST.index(cve.state), cve.fails, is_sites_own, cve.score or 0, natural_order(cve.id))
