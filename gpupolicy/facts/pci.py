"""One PCI function: its ids, its driver, its path to the root complex, its NUMA node and its IOMMU domain."""

from __future__ import annotations

import posixpath
import re

from gpupolicy.facts.values import address_or_none, choice, malformed, search, total
from gpupolicy.model import evidence
from gpupolicy.model.gpu import GroupMember, Placement, Port
from gpupolicy.model.reading import Reading, Reason, Unread, known, lacks, then, unless_absent
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.vfio import is_vfio

DEVICES = "/sys/bus/pci/devices"
_HEX = re.compile("0x[0-9a-f]+")
_MOST_LANES = 32
_BRIDGE_CLASS = "0604"
_BAR_COUNT = 6
_RESOURCE = re.compile(r"0x([0-9a-f]{16}) 0x([0-9a-f]{16}) 0x([0-9a-f]{16})")  # start, end and flags
_RESOURCE_IS_MEMORY = 0x200
_RESOURCE_HAS_NO_ADDRESS = 0x10000000 | 0x20000000  # IORESOURCE_DISABLED and IORESOURCE_UNSET
_IOMMU_MODES = {
    "identity": "passthrough",
    "dma": "translated",
    "dma-fq": "translated",
    "unmanaged": "vfio",
    "blocked": "blocked",
}
# The bits for source validation, request redirect, completion redirect and egress control.
_ACS_ACTIVE = 0x1 | 0x4 | 0x8 | 0x20


def slot_of(address: str) -> str:
    """Return an address without its function number: 0000:05:00 for 0000:05:00.1."""
    return address[:-2]


def hex_id(snapshot: Snapshot, address: str, name: str, digits: int = 4) -> Reading[str]:
    """Return the digits of a file such as `vendor`, which contains `0x10de`."""
    path = f"{DEVICES}/{address}/{name}"
    text = snapshot.text(path)
    if isinstance(text, Unread):
        return text
    if len(text) != 2 + digits or not _HEX.fullmatch(text):
        return malformed(path, text)
    return text[2:]


def bound_driver(snapshot: Snapshot, address: str) -> Reading[str | None]:
    """Return the name of the driver that is bound to a function, or None if no driver is."""
    link = snapshot.link(f"{DEVICES}/{address}/driver")
    if isinstance(link, Unread):
        return unless_absent(link, None)
    return posixpath.basename(link)


def ancestry(snapshot: Snapshot, address: str) -> Reading[list[str]]:
    """Return the address of the function, and then that of each bridge above it.

    They come from the function's link, such as `/sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0`.
    """
    target = snapshot.link(f"{DEVICES}/{address}")
    if isinstance(target, Unread):
        return target
    addresses = []
    for name in reversed(target.split("/")):
        if not address_or_none(name):
            break
        addresses.append(name)
    return addresses or malformed(address, "its sysfs link")


def answers(snapshot: Snapshot, address: str) -> Reading[bool]:
    """Say whether a function is still on the bus. Reads from one that has left give all ones."""
    config = snapshot.extract(evidence.pci_config(address))
    if isinstance(config, Unread):
        return config
    return not re.fullmatch("f+", config["header"])


def placement(snapshot: Snapshot, address: str) -> Placement:
    """Return where a function sits."""
    base = f"{DEVICES}/{address}"
    addresses = ancestry(snapshot, address)
    return Placement(
        path=then(addresses, _ports, snapshot),
        numa_node=_numa_node(snapshot, base),
        slot=_physical_slot(snapshot, known(addresses) or [address]),
        iommu=_iommu_mode(snapshot, base),
        iommu_group=_group_members(snapshot, address),
        windows_mib=_windows_mib(snapshot, f"{base}/resource"),
    )


def _ports(addresses: list[str], snapshot: Snapshot) -> tuple[Port, ...]:
    return tuple(_port(snapshot, address) for address in addresses)


def _physical_slot(snapshot: Snapshot, addresses: list[str]) -> Reading[str | None]:
    """Return the name of the slot that holds a function, or else the nearest bridge above it, as on a riser."""
    names = snapshot.since(2, snapshot.extract(evidence.PCI_SLOTS))
    if isinstance(names, Unread):
        return names
    for port in addresses:
        if slot_of(port) in names:
            return names[slot_of(port)]
    return None


def _numa_node(snapshot: Snapshot, base: str) -> Reading[int | None]:
    """Return the NUMA node, or None for -1, which means that the firmware does not say."""
    node = snapshot.number(f"{base}/numa_node")
    if not isinstance(node, Unread) and node < 0:
        return None
    return node


def _iommu_mode(snapshot: Snapshot, base: str) -> Reading[str]:
    """Return the mode that iommu_group/type stands for. The file contains a word such as `DMA-FQ`."""
    group = snapshot.link(f"{base}/iommu_group")
    if isinstance(group, Unread):
        return unless_absent(group, "off")
    path = f"{base}/iommu_group/type"
    domain_type = snapshot.text(path)
    if lacks(domain_type, Reason.ABSENT):
        return "on"
    return choice(domain_type, _IOMMU_MODES, path)


def _group_members(snapshot: Snapshot, address: str) -> Reading[tuple[GroupMember, ...]]:
    """Return the other functions in the IOMMU group of a function that VFIO holds."""
    if not is_vfio(bound_driver(snapshot, address)):
        return Unread(Reason.NOT_COVERED, "", "it is read only for a device on VFIO")
    addresses = snapshot.since(2, snapshot.names(f"{DEVICES}/{address}/iommu_group/devices"))
    if isinstance(addresses, Unread):
        return addresses
    members = []
    for other in addresses:
        if other == address:
            continue
        pci_class = hex_id(snapshot, other, "class", digits=6)
        is_bridge = then(pci_class, lambda digits: digits.startswith(_BRIDGE_CLASS))
        members.append(GroupMember(other, is_bridge, bound_driver(snapshot, other)))
    return tuple(members)


def _windows_mib(snapshot: Snapshot, path: str) -> Reading[tuple[float, ...]]:
    """Return the size of each BAR, from lines such as `0x00000000e0000000 0x00000000efffffff 0x000000000014220c`."""
    text = snapshot.since(2, snapshot.text(path))
    if isinstance(text, Unread):
        return text
    sizes = []
    for line in text.splitlines()[:_BAR_COUNT]:
        found = _RESOURCE.fullmatch(line)
        if not found:
            return malformed(path, line)
        start, end, flags = int(found[1], 16), int(found[2], 16), int(found[3], 16)
        if start and flags & _RESOURCE_IS_MEMORY and not flags & _RESOURCE_HAS_NO_ADDRESS:
            sizes.append((end - start + 1) / (1 << 20))
        else:
            sizes.append(0.0)
    if len(sizes) < _BAR_COUNT:
        return malformed(path, text)
    return tuple(sizes)


def _port(snapshot: Snapshot, address: str) -> Port:
    base = f"{DEVICES}/{address}"
    max_width = _width(snapshot, f"{base}/max_link_width")
    if max_width == 0:
        max_width = malformed(f"{base}/max_link_width", 0)
    corrected_errors, uncorrected_errors = _aer_errors(snapshot, base)
    return Port(
        address=address,
        vendor_id=hex_id(snapshot, address, "vendor"),
        speed_gts=_current_speed(snapshot, address),
        max_speed_gts=_speed(snapshot.text(f"{base}/max_link_speed"), f"{base}/max_link_speed"),
        width=_width(snapshot, f"{base}/current_link_width"),
        max_width=max_width,
        corrected_errors=corrected_errors,
        uncorrected_errors=uncorrected_errors,
        acs=_acs(snapshot, address),
    )


def _current_speed(snapshot: Snapshot, address: str) -> Reading[float]:
    """Return the higher of the probe's two readings, because a link changes its speed with the load."""
    path = f"{DEVICES}/{address}/current_link_speed"
    before = _speed(snapshot.text(path), path)
    after = _speed(snapshot.extract(evidence.link_speed(address)), path)
    if isinstance(before, Unread):
        return before
    return max(before, known(after) or 0)


def _speed(text: Reading[str], source: str) -> Reading[float]:
    """Return the number in `16.0 GT/s PCIe`."""
    return then(search(text, r"\A(\d+(?:\.\d+)?) GT/s", source), float)


def _width(snapshot: Snapshot, path: str) -> Reading[int]:
    lanes = snapshot.number(path)
    if isinstance(lanes, Unread) or 0 <= lanes <= _MOST_LANES:
        return lanes
    # A device that has left the bus reads as all ones.
    return Unread(Reason.DEVICE_LOST, path, f"reads {lanes}")


def _aer_errors(snapshot: Snapshot, base: str) -> tuple[Reading[int], Reading[int]]:
    """Return the counts of corrected and of uncorrected errors."""
    counter_files = snapshot.names(base)  # the probe lists only aer_dev_*
    if isinstance(counter_files, Unread):
        return counter_files, counter_files
    if not counter_files:
        why = Unread(Reason.UNSUPPORTED, base, "has no AER counters")
        return why, why
    corrected = _aer_count(snapshot, f"{base}/aer_dev_correctable")
    nonfatal = _aer_count(snapshot, f"{base}/aer_dev_nonfatal")
    fatal = _aer_count(snapshot, f"{base}/aer_dev_fatal")
    return corrected, total((nonfatal, fatal))


def _aer_count(snapshot: Snapshot, path: str) -> Reading[int]:
    """Return the count in a file that ends with a line such as `TOTAL_ERR_COR 3`."""
    return then(search(snapshot.text(path), r"^TOTAL_ERR_\w+ (\d+)$", path), int)


def _acs(snapshot: Snapshot, address: str) -> Reading[bool | None]:
    """Say whether ACS is active on a bridge. Return None if the function has no ACS capability."""
    config = snapshot.extract(evidence.pci_config(address))
    if isinstance(config, Unread):
        return config
    control = config["acs"]
    if control is None:
        return None
    if isinstance(control, str):
        reason = Reason.TRUNCATED if snapshot.privileged else Reason.DENIED
        return Unread(reason, f"{DEVICES}/{address}/config", "the extended configuration space is not shown")
    return bool(control & _ACS_ACTIVE)
