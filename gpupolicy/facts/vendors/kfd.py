"""AMD's compute topology: logical devices and xGMI peers."""

from __future__ import annotations

from gpupolicy.facts.values import search, unsupported
from gpupolicy.model.gpu import Links
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, need, then
from gpupolicy.model.snapshot import Snapshot

NODES = "/sys/class/kfd/kfd/topology/nodes"
_XGMI = 11


def _property(snapshot: Snapshot, folder: str, name: str) -> int:
    path = f"{folder}/properties"
    return int(need(search(snapshot.raw(path), rf"^{name} (\d+)\n", path)))


def _slots(snapshot: Snapshot) -> dict[str, str]:
    """Each GPU node's PCI slot. CPUs are nodes too, and each partition is a node with a function number of its own."""
    slots = {}
    for name in need(snapshot.names(NODES)):
        folder = f"{NODES}/{name}"
        if _property(snapshot, folder, "simd_count"):
            domain, location = (_property(snapshot, folder, key) for key in ("domain", "location_id"))
            slots[name] = f"{domain:04x}:{location >> 8:02x}:{location >> 3 & 0x1F:02x}"
    return slots


def _own_nodes(slots: dict[str, str], address: str) -> Reading[list[str]]:
    own = [name for name, slot in slots.items() if slot == address[:-2]]
    return own or Unread(Reason.NOT_LISTED, NODES, "has no node for the device")


def logical_devices(snapshot: Snapshot, address: str) -> Reading[int]:
    return attempt(lambda: len(need(_own_nodes(_slots(snapshot), address))))


def hive(snapshot: Snapshot, address: str) -> Reading[str]:
    nodes = attempt(lambda: _own_nodes(_slots(snapshot), address))
    return then(nodes, lambda own: f"{_property(snapshot, f'{NODES}/{own[0]}', 'hive_id'):x}")


def links(snapshot: Snapshot, address: str, expected: bool) -> Reading[Links]:
    def peers() -> Links:
        slots = _slots(snapshot)
        reached = set()
        for name in need(_own_nodes(slots, address)):
            for link in need(snapshot.names(f"{NODES}/{name}/io_links")):
                folder = f"{NODES}/{name}/io_links/{link}"
                if _property(snapshot, folder, "type") == _XGMI:
                    reached.add(slots.get(str(_property(snapshot, folder, "node_to"))))
        return Links(len(reached - {None, address[:-2]}), 0, NODES)

    found = attempt(peers)
    return unsupported("xGMI links") if lacks(found, Reason.ABSENT) and not expected else found
