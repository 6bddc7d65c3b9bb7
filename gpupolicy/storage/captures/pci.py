"""Records what lspci shows as the files of /sys/bus/pci/devices that the probe reads."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gpupolicy.model.evidence import EMULATED_DEVICES, pci_config
from gpupolicy.model.reading import Reading, Reason, Unread
from gpupolicy.probe.pci import DEVICES, may_be_accelerator
from gpupolicy.storage.captures.evidence import ABSENT, Evidence
from gpupolicy.storage.captures.lspci import Function
from gpupolicy.storage.captures.vendor_table import VENDOR_TABLE

# The bits of the ACS control register, from the lowest.
_ACS_FLAGS = ("SrcValid", "TransBlk", "ReqRedir", "CmpltRedir", "UpstreamFwd", "EgressCtrl", "DirectTrans")
# virtio, QEMU, VMware, Hyper-V, Xen and VirtualBox; and the host bridges i440FX, Q35, 440BX and Nitro's on Arm.
_EMULATED_VENDORS = ("1af4", "1b36", "15ad", "1414", "5853", "80ee")
_EMULATED_CHIPSETS = ("8086:1237", "8086:29c0", "8086:7190", "8086:7192", "1d0f:0200")
_MOST_VIRTUAL_FUNCTIONS = 256


@dataclass(frozen=True)
class Bus:
    """The PCI functions that lspci showed, and the bridges between them."""

    functions: list[Function]
    bridges: Mapping[str, str]  # bus: the bridge above it

    def path(self, address: str) -> list[str]:
        """Return the bridges from the root port down, and then the function."""
        path = [address]
        while True:
            bridge = self.bridges.get(_bus_of(path[0]))
            if not bridge or bridge in path:
                return path
            path.insert(0, bridge)

    def accelerators(self) -> list[Function]:
        """Return the functions at which the probe would look closely."""
        return [
            one for one in self.functions if may_be_accelerator(f"0x{one.pci_class}", f"0x{one.vendor}", VENDOR_TABLE)
        ]

    def rdma_nics(self) -> list[Function]:
        """Return the InfiniBand, ConnectX and EFA functions, without the virtual ones."""
        virtual = self.virtual_functions()
        found = []
        for function in self.functions:
            is_connectx = function.vendor == "15b3" and function.pci_class.startswith("02")
            is_rdma = is_connectx or function.pci_class == "0207" or _driver(function) == "efa"
            if is_rdma and function.address not in virtual:
                found.append(function)
        return found

    def virtual_functions(self) -> set[str]:
        """Return the addresses of the SR-IOV functions that this machine's own devices have made."""
        found = set()
        for function in self.functions:
            found.update(_virtual_functions_of(function))
            header = function.config_bytes(0) or ""
            if header.startswith("ffffffff") and not function.is_lost:  # only these have no ids of their own
                found.add(function.address)
        return found


def _bus_of(address: str) -> str:
    """Return the domain and the bus of an address: `0000:18` for `0000:18:00.0`."""
    return address.rpartition(":")[0]


def _virtual_functions_of(function: Function) -> list[str]:
    """Read `... Number of VFs: 2, ...` and `VF offset: 4, stride: 1, ...` of an SR-IOV capability."""
    count = function.find(r"Initial VFs: .*Number of VFs: (\d{1,5})")
    offset = function.find(r"VF offset: (\d{1,5})")
    stride = function.find(r"VF offset: \d+, stride: (\d{1,5})")
    if not count or not offset or not stride:
        return []
    domain, bus, slot, number = re.split("[:.]", function.address)
    first = (int(bus, 16) << 8 | int(slot, 16) << 3 | int(number)) + int(offset)
    addresses = []
    for index in range(min(int(count), _MOST_VIRTUAL_FUNCTIONS)):
        routing_id = first + index * int(stride)
        addresses.append(f"{domain}:{routing_id >> 8:02x}:{routing_id >> 3 & 0x1F:02x}.{routing_id & 7}")
    return addresses


def record(evidence: Evidence, bus: Reading[Bus]) -> None:
    """Record every function's class and vendor, and the whole path of each accelerator and RDMA NIC."""
    if isinstance(bus, Unread):
        evidence.record("dir", DEVICES, bus)
        return
    by_address = {function.address: function for function in bus.functions}
    evidence.record("dir", DEVICES, sorted(by_address))
    for function in bus.functions:
        evidence.file(f"{DEVICES}/{function.address}/class", f"0x{function.pci_class}00")
        evidence.file(f"{DEVICES}/{function.address}/vendor", f"0x{function.vendor}")
    evidence.extract(EMULATED_DEVICES, any(map(_is_emulated, bus.functions)))

    virtual = bus.virtual_functions()
    for function in (*bus.accelerators(), *bus.rdma_nics()):
        path = bus.path(function.address)
        base = f"{DEVICES}/{function.address}"
        evidence.record("link", base, f"/sys/devices/pci{_bus_of(path[0])}/{'/'.join(path)}")
        if function.address in virtual:
            evidence.record("link", f"{base}/physfn", DEVICES)
        else:
            evidence.record("link", f"{base}/physfn", ABSENT)
        _record_device(evidence, function)
        for address in path:
            if address in by_address:
                _record_port(evidence, by_address[address])
    switches = [one.address for one in bus.functions if _driver(one) == "nvidia-nvswitch"]
    evidence.record("dir", "/proc/driver/nvidia-nvswitch/devices", switches)


def _is_emulated(function: Function) -> bool:
    return function.vendor in _EMULATED_VENDORS or f"{function.vendor}:{function.device}" in _EMULATED_CHIPSETS


def _driver(function: Function) -> str | None:
    return function.find(r"Kernel driver in use: (\S+)")


def _is_verbose(function: Function) -> bool:
    """Say whether lspci described the function with -v at least, and so would have named its driver."""
    return function.details.startswith(("\t", " "))


def _record_device(evidence: Evidence, function: Function) -> None:
    base = f"{DEVICES}/{function.address}"
    evidence.file(f"{base}/device", f"0x{function.device}")
    if subsystem := function.find(r"Subsystem: .*\[[0-9a-f]{4}:([0-9a-f]{4})\]"):
        evidence.file(f"{base}/subsystem_device", f"0x{subsystem}")
    if not _is_verbose(function):
        return
    driver = _driver(function)
    if driver:
        evidence.record("link", f"{base}/driver", f"/sys/bus/pci/drivers/{driver}")
    else:
        evidence.record("link", f"{base}/driver", ABSENT)
    evidence.file(f"{base}/numa_node", function.find(r"(?:Flags: .*)?NUMA node:? (\d+)") or "-1")


def _record_port(evidence: Evidence, function: Function) -> None:
    """Record the link and the configuration registers of one function on a device's path."""
    base = f"{DEVICES}/{function.address}"
    shows_registers = function.find(r"(Control): ") is not None  # lspci -vv
    if function.is_lost:
        evidence.extract(pci_config(function.address), {"header": "ff" * 16, "acs": "hidden"})
    elif shows_registers or (function.details and not function.pci_class.startswith("0604")):
        header = function.config_bytes(0) or function.vendor + function.device
        evidence.extract(pci_config(function.address), {"header": header, "acs": _acs_control(function)})
    if not shows_registers and not function.is_lost:
        return
    for register, prefix in (("LnkCap", "max"), ("LnkSta", "current")):
        speed = function.find(rf"{register}:.*?Speed ([^ ,]+)")
        width = function.find(rf"{register}:.*?Width x(\d+)")
        if speed:
            speed = speed.replace("GT/s", " GT/s")  # as sysfs writes it
        evidence.file(f"{base}/{prefix}_link_speed", speed or _no_link(function))
        evidence.file(f"{base}/{prefix}_link_width", width or _no_link(function))


def _no_link(function: Function) -> Unread:
    if function.is_lost:
        return Unread(Reason.DEVICE_LOST, "", "the device reads as all ones")
    if "<access denied>" in function.details:
        return Unread(Reason.DENIED, "", "lspci ran without root")
    return Unread(Reason.ABSENT, "", "lspci shows no link")


def _acs_control(function: Function) -> int | str | None:
    """Read `ACSCtl: SrcValid+ TransBlk- ReqRedir+ ...` as the probe reads the register."""
    if "<access denied>" in function.details:
        return "hidden"
    flags = function.find(r"ACSCtl:(.*)")
    if flags is None:
        return None
    register = 0
    for bit, name in enumerate(_ACS_FLAGS):
        if f"{name}+" in flags:
            register |= 1 << bit
    return register
