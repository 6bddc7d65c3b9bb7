"""NVIDIA's security bulletins for the driver, the container toolkit, CUDA and DCGM."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge import advisories, releases
from gpupolicy.knowledge.bulletins import NVIDIA_TOOLS, branch_of
from gpupolicy.model.cve import name_of_component
from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import need
from gpupolicy.rules.context import Context
from gpupolicy.rules.cves.findings import check_version, findings_of, no_bulletin_applies, open_cves
from gpupolicy.rules.cves.standing import Installed
from gpupolicy.rules.findings import Finding, guarded, ok, warn
from gpupolicy.rules.vendors.nvidia.upgrade import GUEST_ADVICE, branch_move


def check_advisories(context: Context, driver: Driver) -> Iterator[Finding]:
    """Check the driver and NVIDIA's tools against the bulletins."""
    yield from guarded(_check_driver, context, driver)
    for component in NVIDIA_TOOLS:
        yield from guarded(_check_tool, context, component)


def installed_driver(context: Context, driver: Driver) -> Installed:
    """Return the driver as the component whose rows apply to this node. Raises MissingError."""
    component = "driver"
    if context.job.is_vgpu_guest:
        component = "vgpu_guest"
    elif context.job.kind == "vgpu-host":
        component = "vgpu_manager"
    return Installed(component, need(driver.version), driver.source)


def installed_tools(context: Context, component: str) -> list[Installed]:
    """Return each installed version of one of NVIDIA's tools. Raises MissingError."""
    return [Installed(component, version) for version in need(context.facts.runtime[component])]


def _check_tool(context: Context, component: str) -> Iterator[Finding]:
    for installed in installed_tools(context, component):
        yield from check_version(context, installed, "nvidia")


def _check_driver(context: Context, driver: Driver) -> Iterator[Finding]:
    installed = installed_driver(context, driver)
    branch = branch_of(installed.version)
    has_ended = releases.nvidia_branch(branch).has_ended(context.today)
    move = branch_move(context)
    fix_ending = ", and reboot."
    if context.job.is_vgpu_guest:
        fix_ending = f" in its branch. {GUEST_ADVICE}"
    cves = open_cves(context, installed)

    findings = list(findings_of(context, installed, cves, move, fix_ending))
    for finding in findings:
        if has_ended and finding.cves[0].fixed:
            yield replace(finding, fix=move.fix)
        else:
            yield finding

    if has_ended and not any(finding.subject == "driver" for finding in findings):
        message = f"{name_of_component(installed.component)} branch R{branch} has ended, so later flaws stay open"
        if advisories.dispute(branch):
            message += f"; {advisories.dispute(branch)}"
        yield warn(message, move.expected, installed.version, driver.source, subject="driver", fix=move.fix)
    elif not cves:
        yield ok(no_bulletin_applies("nvidia"), f"driver {installed.version}", driver.source)
