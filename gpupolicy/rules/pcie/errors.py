"""pcie.errors: the AER counters of each port on a device's path."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.gpu import Gpu, Placement, Port
from gpupolicy.model.reading import Reason, lacks, need
from gpupolicy.model.units import count_of
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import PCI_DEVICES, Context
from gpupolicy.rules.findings import Finding, each, fail, ok, warn
from gpupolicy.rules.pcie.paths import each_endpoint

MANY_CORRECTED_ERRORS = 100


@rule(
    "pcie.errors",
    title="No uncorrected PCIe error has been counted on a device's path",
    why="An uncorrected error means that data was lost on the link. Corrected errors often come "
    f"first, so {MANY_CORRECTED_ERRORS} or more of them on a port give a warning. Firmware that "
    "handles errors itself leaves these counters at 0.",
    fix="Reseat the board, riser or cable at the port named. The counters clear at a reboot.",
    reads="aer_dev_fatal, aer_dev_nonfatal and aer_dev_correctable in sysfs",
    confirm="grep TOTAL /sys/bus/pci/devices/ADDRESS/aer_dev_*",
    controls=("CA-7", "SI-13"),
)
def errors(context: Context) -> Iterator[Finding]:
    """Check the error counters on the path of each accelerator and RDMA NIC."""
    return each_endpoint(context, _check_path)


def _check_path(placement: Placement, _gpu: Gpu | None) -> Iterator[Finding]:
    ports = need(placement.path)
    counting = [port for port in ports if not lacks(port.uncorrected_errors, Reason.UNSUPPORTED)]
    # If no port has counters, the first port gives the reason.
    return each(counting or ports[:1], _check_port)


def _check_port(port: Port) -> Iterator[Finding]:
    source = f"{PCI_DEVICES}/{port.address}/aer_dev_*"
    uncorrected = need(port.uncorrected_errors)
    if uncorrected:
        message = f"{port.address} counted {count_of(uncorrected, 'uncorrected error')}"
        yield fail(message, "0", str(uncorrected), source)
        return
    corrected = need(port.corrected_errors)
    if corrected >= MANY_CORRECTED_ERRORS:
        message = f"{port.address} counted many corrected errors"
        yield warn(message, f"under {MANY_CORRECTED_ERRORS}", str(corrected), source)
    else:
        yield ok("no uncorrected error is counted", source=PCI_DEVICES)
