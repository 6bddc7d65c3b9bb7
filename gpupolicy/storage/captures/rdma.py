"""Records RDMA NICs from `ibstat` and lspci.

Nothing in a bundle says which PCI function an `mlx5_0` is. So each NIC is recorded twice: under its name with its
ports and firmware, and under its address with its PCIe path.
"""

from __future__ import annotations

import re

from gpupolicy.model.evidence import NVLINK_MANAGEMENT_PORTS
from gpupolicy.model.reading import Reading, Reason, Unread
from gpupolicy.probe.pci import DEVICES
from gpupolicy.storage.captures.evidence import ABSENT, Evidence
from gpupolicy.storage.captures.pci import Bus

CLASS = "/sys/class/infiniband"
_STATES = {"Down": "1: DOWN", "Initializing": "2: INIT", "Armed": "3: ARMED", "Active": "4: ACTIVE"}


def record(evidence: Evidence, bus: Reading[Bus], ibstat: Reading[str]) -> None:
    """Record the RDMA NICs and their ports, from the output of ibstat and the PCI bus."""
    names = []
    if not isinstance(ibstat, Unread):
        names = _record_adapters(evidence, ibstat)
    more_ports = _ports_left_out(ibstat)
    if isinstance(bus, Unread):
        if isinstance(more_ports, Unread):
            evidence.record("dir", CLASS, bus)
        else:
            evidence.record("dir", CLASS, names)
        return
    nics = bus.rdma_nics()
    for function in nics:
        base = f"{CLASS}/{function.address}"
        evidence.record("link", f"{base}/device", f"{DEVICES}/{function.address}")
        evidence.record("link", f"{base}/device/physfn", ABSENT)
        if function.vendor != "1d0f":  # ibstat does not list Amazon's EFA
            evidence.record("dir", f"{base}/ports", more_ports)
    evidence.record("dir", CLASS, names + [function.address for function in nics])
    # NVLink 5 switches are reached through a ConnectX function whose product data says SW_MNG.
    managing = [f"{CLASS}/{function.address}/device/vpd" for function in nics if "SW_MNG" in function.details]
    evidence.extract(NVLINK_MANAGEMENT_PORTS, managing)


def _ports_left_out(ibstat: Reading[str]) -> Reading[list[str]]:
    """Return no ports if ibstat listed them all, and otherwise the reason why there may be more."""
    if isinstance(ibstat, Unread):
        return ibstat
    if "ibpanic" in ibstat:
        return Unread(Reason.FAILED, "", "ibstat stopped before its last adapter")
    return []


def _record_adapters(evidence: Evidence, ibstat: str) -> list[str]:
    """Record each adapter that ibstat lists, and return their names.

    CA 'mlx5_0'
            Firmware version: 28.39.1002
            Port 1:
                    State: Active
                    Rate: 400
    """
    parts = re.split(r"(?m)^CA '([\w.-]+)'", ibstat)
    for name, text in zip(parts[1::2], parts[2::2], strict=True):
        base = f"{CLASS}/{name}"
        evidence.record("link", f"{base}/device", ABSENT)
        evidence.record("link", f"{base}/device/physfn", ABSENT)
        evidence.file(f"{base}/fw_ver", _value(text, "Firmware version"))
        ports = re.split(r"(?m)^\s+Port (\d+):", text)
        evidence.record("dir", f"{base}/ports", ports[1::2])
        for number, port in zip(ports[1::2], ports[2::2], strict=True):
            evidence.file(f"{base}/ports/{number}/state", _STATES.get(_value(port, "State"), ""))
            evidence.file(f"{base}/ports/{number}/rate", f"{_value(port, 'Rate')} Gb/sec")
    return parts[1::2]


def _value(text: str, label: str) -> str:
    found = re.search(rf"(?m)^[ \t]+{label}: (\S+).*\n", text)
    if found:
        return found[1]
    return ""
