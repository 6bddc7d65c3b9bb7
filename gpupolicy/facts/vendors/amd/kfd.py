"""AMD's compute topology (KFD): the logical devices of each GPU, and its xGMI peers."""

from __future__ import annotations

from gpupolicy.facts.pci import slot_of
from gpupolicy.facts.values import search, unsupported
from gpupolicy.model.gpu import Links
from gpupolicy.model.reading import MissingError, Reading, Reason, Unread, attempt, lacks, need, then
from gpupolicy.model.snapshot import Snapshot

NODES = "/sys/class/kfd/kfd/topology/nodes"
_XGMI_LINK_TYPE = 11


def logical_devices(snapshot: Snapshot, address: str) -> Reading[int]:
    """Return how many nodes KFD has for a GPU. There is one for each partition."""
    return then(attempt(_nodes_of, snapshot, address), len)


def hive(snapshot: Snapshot, address: str) -> Reading[str]:
    """Return the id of the xGMI hive that a GPU belongs to, in hexadecimal."""
    return attempt(_hive, snapshot, address)


def links(snapshot: Snapshot, address: str, expected: bool) -> Reading[Links]:
    """Return how many other GPUs a GPU reaches through xGMI. `expected` says that this model always has links."""
    found = attempt(_links, snapshot, address)
    if lacks(found, Reason.ABSENT) and not expected:
        return unsupported("xGMI links")
    return found


def _hive(snapshot: Snapshot, address: str) -> str:
    node = _nodes_of(snapshot, address)[0]
    hive_id = _property(snapshot, f"{NODES}/{node}", "hive_id")
    return f"{hive_id:x}"


def _links(snapshot: Snapshot, address: str) -> Links:
    slots = _slots(snapshot)
    peers = set()
    for node in _nodes_in_slot(slots, address):
        for link in need(snapshot.names(f"{NODES}/{node}/io_links")):
            folder = f"{NODES}/{node}/io_links/{link}"
            if _property(snapshot, folder, "type") != _XGMI_LINK_TYPE:
                continue
            other_end = str(_property(snapshot, folder, "node_to"))
            if other_end in slots and slots[other_end] != slot_of(address):
                peers.add(slots[other_end])
    return Links(active=len(peers), inactive=0, source=NODES)


def _nodes_of(snapshot: Snapshot, address: str) -> list[str]:
    return _nodes_in_slot(_slots(snapshot), address)


def _nodes_in_slot(slots: dict[str, str], address: str) -> list[str]:
    nodes = [node for node, slot in slots.items() if slot == slot_of(address)]
    if not nodes:
        raise MissingError(Unread(Reason.NOT_LISTED, NODES, "has no node for the device"))
    return nodes


def _slots(snapshot: Snapshot) -> dict[str, str]:
    """Return the PCI slot of each node that is a GPU.

    CPUs are nodes too. Each partition of a GPU is a node with a function number of its own.
    """
    slots = {}
    for node in need(snapshot.names(NODES)):
        folder = f"{NODES}/{node}"
        if not _property(snapshot, folder, "simd_count"):
            continue
        domain = _property(snapshot, folder, "domain")
        location = _property(snapshot, folder, "location_id")
        bus = location >> 8
        device = (location >> 3) & 0x1F
        slots[node] = f"{domain:04x}:{bus:02x}:{device:02x}"
    return slots


def _property(snapshot: Snapshot, folder: str, name: str) -> int:
    """Return a number from the folder's `properties`, which has lines such as `location_id 1280`."""
    path = f"{folder}/properties"
    return int(need(search(snapshot.raw(path), rf"^{name} (\d+)\n", path)))
