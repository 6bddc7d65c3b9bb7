"""The PCI bus: every function's class and vendor, and the whole path of accelerators and RDMA NICs."""

import os
import re
import struct
from typing import Any, Dict, List, NamedTuple, Optional, Set

from .node import Node, ReadError
from .vendor_table import VendorTable

DEVICES = "/sys/bus/pci/devices"
_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$")
_PORT = ("max_link_speed", "max_link_width", "current_link_speed", "current_link_width")
_ACS_CAPABILITY = 0x000D

Function = NamedTuple("Function", [("address", str), ("vendor", str), ("driver", Optional[str])])


def may_be_accelerator(kind: str, vendor: str, table: VendorTable) -> bool:
    """Whether a function of this class and vendor, such as 0x030200 and 0x10de, is looked at closely."""
    if kind.startswith(("0x03", "0x12")):
        return True
    # Storage, network, audio and ordinary bridges share the vendors' ids.
    if kind.startswith(("0x01", "0x02", "0x04", "0x0604", "0x0c")):
        return False
    entry = table.by_pci_id(vendor)
    return bool(entry and entry["any_pci_class"])


def scan(node: Node, table: VendorTable) -> List[Function]:
    """Gives the functions that may be accelerators."""
    found = []
    for address in node.names(DEVICES):
        base = DEVICES + "/" + address
        kind, vendor = ((node.file(base + "/" + name) or "").strip() for name in ("class", "vendor"))
        if may_be_accelerator(kind, vendor, table):
            node.files(base, ("device", "subsystem_device"))
            node.link(base + "/physfn")
            node.link(base)
            driver = node.link(base + "/driver")
            node.link(base + "/driver/module")
            found.append(Function(address, vendor, driver and os.path.basename(driver)))
    return found


def paths(node: Node, addresses: List[str]) -> None:
    seen: Set[str] = set()
    for address in addresses:
        base = DEVICES + "/" + address
        node.file(base + "/numa_node")
        if node.link(base + "/iommu_group"):
            node.file(base + "/iommu_group/type")
        for port in filter(_ADDRESS.match, (node.link(base) or "").split("/")):
            if port not in seen:
                seen.add(port)
                node.files(DEVICES + "/" + port, _PORT)
                node.folder(DEVICES + "/" + port, "aer_dev_*")
                node.extract("config " + port, _config, port, port != address)


def speeds_again(node: Node, address: str) -> None:
    """A link changes speed with the load, so it is read once more after the vendor tool said what the load is."""
    for port in filter(_ADDRESS.match, node.resolve(DEVICES + "/" + address).split("/")):
        node.extract("speed " + port, Node.read, "{}/{}/current_link_speed".format(DEVICES, port))


def _config(node: Node, address: str, is_bridge: bool) -> Dict[str, Any]:
    """Single registers only: some devices misbehave when all of their configuration space is read."""
    descriptor = os.open("{}{}/{}/config".format(node.root, DEVICES, address), os.O_RDONLY | os.O_NONBLOCK)
    try:
        header = os.pread(descriptor, 16, 0)
        if len(header) < 16:
            raise ReadError("truncated", "the configuration header is cut short")
        return {"header": header.hex(), "acs": _acs_control(descriptor) if is_bridge else None}
    finally:
        os.close(descriptor)


def _acs_control(descriptor: int) -> Any:
    """The ACS control register, None without the capability, or "hidden": an ordinary user sees 64 bytes."""
    offset = 0x100
    for _ in range(480):
        entry = os.pread(descriptor, 8, offset)
        if len(entry) < 8:
            return "hidden"
        header, _capabilities, control = struct.unpack("<IHH", entry)
        if header == 0xFFFFFFFF:
            return "hidden"
        if header & 0xFFFF == _ACS_CAPABILITY:
            return control
        offset = header >> 20 & 0xFFC
        if offset < 0x100:
            return None
    return "hidden"


def rdma(node: Node) -> List[str]:
    """Gives the NICs' addresses."""
    addresses = []
    for name in node.names("/sys/class/infiniband"):
        base = "/sys/class/infiniband/" + name
        node.file(base + "/fw_ver")
        if node.link(base + "/device/physfn"):
            continue
        for port in node.names(base + "/ports"):
            node.files(base + "/ports/" + port, ("state", "phys_state", "rate"))
        address = os.path.basename(node.link(base + "/device") or "")
        if _ADDRESS.match(address):
            addresses.append(address)
    return addresses
