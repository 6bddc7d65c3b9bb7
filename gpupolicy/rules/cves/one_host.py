"""Answers whether one host has one CVE."""

from __future__ import annotations

from gpupolicy.knowledge import advisories
from gpupolicy.knowledge.bulletins import NVIDIA_TOOLS
from gpupolicy.model.affected import HostAnswer
from gpupolicy.model.cve import STATES_WORST_FIRST, CveState
from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import MissingError, Reason, Unread, lacks
from gpupolicy.rules.context import Context, vendor_of_driver
from gpupolicy.rules.cves.lookup import components_with, cves_of
from gpupolicy.rules.cves.standing import Installed
from gpupolicy.rules.vendors import amd
from gpupolicy.rules.vendors.nvidia import advisories as nvidia

# A component that was not seen for any other reason may still be there.
_NOT_THERE = (Reason.NO_DEVICE, Reason.NOT_INSTALLED, Reason.PASSTHROUGH)


def answer(cve: str, host: str, context: Context) -> HostAnswer:
    """Return what a CVE of the table means for a host."""
    answers = []
    for component in components_with(cve):
        try:
            versions = _installed(context, component)
        except MissingError as error:
            status: CveState = "not_applicable" if error.unread.reason in _NOT_THERE else "unknown"
            answers.append(HostAnswer(host, status, component, note=str(error.unread)))
            continue
        if not versions:
            answers.append(HostAnswer(host, "not_applicable", component, note=f"{component} is not installed"))
        for installed in versions:
            answers.append(_answer_for(cve, host, installed))
    if not answers:
        bulletin = advisories.bulletins_with(cve)[0]
        note = f"{bulletin.id} lists it only for Windows, or for products that gpupolicy does not check"
        return HostAnswer(host, "not_applicable", note=note)
    return min(answers, key=lambda found: STATES_WORST_FIRST.index(found.status))


def _answer_for(cve: str, host: str, installed: Installed) -> HostAnswer:
    (found,) = [entry for entry in cves_of(installed) if entry.id == cve]
    return HostAnswer(host, found.state, installed.component, installed.version, found.fixed, found.note)


def _installed(context: Context, component: str) -> list[Installed]:
    """Return the versions of a component on a host. Raises MissingError."""
    if component == "driver":
        return [nvidia.installed_driver(context, _driver(context, "nvidia"))]
    if component in NVIDIA_TOOLS:
        return nvidia.installed_tools(context, component)

    driver = _driver(context, "amd")
    if not amd.is_covered_by_bulletins(context, driver):
        raise MissingError(Unread(Reason.NOT_COVERED, "", amd.NOT_COVERED_BY_BULLETINS))
    if component == "rocm":
        return amd.installed_rocm(context, driver)
    if lacks(driver.release, Reason.NOT_INSTALLED):
        raise MissingError(Unread(Reason.UNDETERMINED, "", amd.IN_TREE_DRIVER))
    return [amd.installed_driver(context, driver)]


def _driver(context: Context, vendor: str) -> Driver:
    """Return the host's driver of a vendor. Raises MissingError."""
    for driver in context.facts.drivers:
        if vendor_of_driver(driver).key != vendor:
            continue
        if isinstance(driver.version, Unread) and not context.job.drives_devices:
            raise MissingError(context.job.not_here)
        return driver
    scanned = context.facts.bus_scanned
    if isinstance(scanned, Unread) and scanned.reason not in (Reason.NOT_IN_SOURCE, Reason.NEEDS_NODE):
        raise MissingError(scanned)
    raise MissingError(Unread(Reason.NO_DEVICE, "", f"it has no {vendor.upper()} accelerator or driver"))
