"""What a report knows of each host's software, and what it lacks."""

from __future__ import annotations

from gpupolicy.model.bill import Bill, Gap, KernelModule, RuntimeVersion
from gpupolicy.model.host_summary import typed_summary
from gpupolicy.model.report import HostReport, Report
from gpupolicy.model.units import count_of
from gpupolicy.report.screen import fold_names

_NOT_ASKED = "the report has only a summary of it, without packages; audit it again with `--save cyclonedx`"


def bill_of(host: HostReport) -> Bill:
    """Return a host's bill. If the report has none, return the little that the host's summary says."""
    if host.bill:
        return host.bill
    gap = Gap("host", _NOT_ASKED)
    if host.error:
        gap = Gap("host", f"it was not assessed: {host.error}")
    inventory = typed_summary(host.inventory)
    if not inventory:
        return Bill(gaps=(gap,))

    release = inventory["kernel"]["release"]
    kernels = {kernel for kernel in (release, inventory["kernel"]["next"]) if kernel}
    driver = inventory["driver"]
    modules = []
    if driver["name"] and driver["version"]:
        modules.append(KernelModule(driver["name"], driver["version"], release, loaded=host.kind != "image"))
    runtimes = []
    for name, versions in inventory["runtime"].items():
        runtimes += [RuntimeVersion(name, version) for version in versions]
    return Bill(
        os_id=inventory["os"]["id"],
        os_version=inventory["os"]["version"],
        kernel=release,
        kernels=tuple(sorted(kernels)),
        modules=tuple(modules),
        runtimes=tuple(runtimes),
        gaps=(gap,),
    )


def texts(bill: Bill) -> list[str]:
    """Return each gap as a text such as `packages: permission denied`."""
    return [f"{gap.part}: {gap.why}" for gap in bill.gaps]


def why_incomplete(report: Report) -> str | None:
    """Return one sentence on what the report's bill of materials lacks, or None if it is whole."""
    partial = [host for host in report.hosts if not host.bill or host.bill.gaps]
    reasons = []
    if partial:
        first, *others = texts(bill_of(partial[0]))
        if others:
            first += f" (and {count_of(len(others), 'more gap')})"
        if len(partial) > 1:
            first = f"on {partial[0].host}, {first}"
        reasons.append(f"{fold_names(host.host for host in partial)}: {first}")
    if report.not_read:
        reasons.append(f"{count_of(len(report.not_read), 'file')} among the saved evidence could not be used")
    if not report.hosts:
        reasons.append("the report has no host")
    return "; ".join(reasons) or None
