"""RDMA NICs, and the daemons whose jobs must lock memory for them."""

from __future__ import annotations

import posixpath

from gpupolicy.facts import pci
from gpupolicy.facts.values import address_or_none, blank, search
from gpupolicy.model.facts import Daemon, Nic, RdmaPort
from gpupolicy.model.gpu import Placement
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, known, need, then, unless_absent
from gpupolicy.model.snapshot import Snapshot

CLASS = "/sys/class/infiniband"


def nics(snapshot: Snapshot) -> Reading[tuple[Nic, ...]]:
    names = unless_absent(snapshot.names(CLASS), [])
    # The functions that manage NVLink 5 switches look like NICs, and carry no job's traffic.
    managing = {path.split("/")[4] for path in known(snapshot.extract("nvlink management ports")) or ()}

    def is_physical(name: str) -> bool:
        """A virtual function shares its port with the physical one."""
        return name not in managing and not need(unless_absent(snapshot.link(f"{CLASS}/{name}/device/physfn"), None))

    return then(names, lambda found: tuple(_nic(snapshot, name) for name in found if is_physical(name)))


def _nic(snapshot: Snapshot, name: str) -> Nic:
    base = f"{CLASS}/{name}"
    device = unless_absent(snapshot.link(f"{base}/device"), "")
    address = address_or_none(posixpath.basename(known(device) or ""))
    why = device if isinstance(device, Unread) else Unread(Reason.UNSUPPORTED, base, "is not a PCI device")
    return Nic(
        name=name,
        address=address,
        firmware=snapshot.word(f"{base}/fw_ver"),
        ports=then(snapshot.names(f"{base}/ports"), lambda ports: tuple(_port(snapshot, name, port) for port in ports)),
        placement=pci.placement(snapshot, address) if address else blank(Placement, why),
    )


def _port(snapshot: Snapshot, nic: str, number: str) -> RdmaPort:
    base = f"{CLASS}/{nic}/ports/{number}"
    state = search(
        snapshot.text(f"{base}/state"), r"\A\d: (NOP|DOWN|INIT|ARMED|ACTIVE|ACTIVE_DEFER)\Z", f"{base}/state"
    )
    rate = search(snapshot.text(f"{base}/rate"), r"\A(\d+(?:\.\d+)?) Gb/sec", f"{base}/rate")
    return RdmaPort(f"{nic}/{number}", then(state, lambda found: found == "ACTIVE"), state, then(rate, float), base)


def daemons(snapshot: Snapshot) -> Reading[tuple[Daemon, ...]]:
    def limit(line: str, pid: int) -> Reading[int | None]:
        soft = search(line, r"Max locked memory\s+(\d+|unlimited)\s", f"/proc/{pid}/limits")
        return then(soft, lambda text: None if text == "unlimited" else int(text))

    found = snapshot.extract("daemons")
    return attempt(lambda: tuple(Daemon(d["name"], d["pid"], limit(d["memlock"], d["pid"])) for d in need(found)))
