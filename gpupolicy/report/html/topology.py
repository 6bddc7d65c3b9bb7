"""A host's NUMA nodes, PCIe ports, switches and devices as trees, marked with their findings.

templates/scripts/audit/topology.js draws the trees.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.model.host_summary import Inventory, Placed, PortSummary
from gpupolicy.model.report import Result
from gpupolicy.report.results import rank

# 0000:23:00.0
_PCI_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
# /sys/bus/pci/devices/0000:21:00.0/current_link_width
_PCI_FILE = re.compile(r"/sys/bus/pci/devices/(?P<address>[0-9a-f:.]+)/(?P<link>\w*link)?")


@dataclass
class _Box:
    """A node of a tree."""

    kind: str  # host, numa, port, gpu or nic
    title: str
    note: str = ""
    link: str = ""  # the state of the link above the box
    address: str | None = None
    ports: set[str] = field(default_factory=set)  # the addresses whose findings mark the box
    children: dict[object, _Box] = field(default_factory=dict)


@dataclass
class _Marks:
    """The worst finding about each PCI address, and about the link above each address."""

    devices: dict[str, Result] = field(default_factory=dict)
    links: dict[str, Result] = field(default_factory=dict)


def trees(inventory: Inventory, results: Sequence[Result]) -> list[dict[str, Any]]:
    """Return a tree of JSON values for each NUMA node, and one for devices that are missing."""
    leaves: list[tuple[Placed, _Box]] = []
    for gpu in inventory["gpus"]:
        leaves.append((gpu, _leaf("gpu", gpu["model"] or "Accelerator", gpu["address"])))
    for nic in inventory["nics"] or ():
        leaves.append((nic, _leaf("nic", f"NIC {nic['name']}", nic["address"])))

    host = _Box("host", "")
    for device, leaf in sorted(leaves, key=_leaf_order):
        _attach(host, device, leaf)

    marks = _marks(results, inventory)
    roots = list(host.children.values())
    missing = _missing_devices(marks, [device for device, _ in leaves])
    if missing.children:
        roots.append(missing)
    return [_as_json(root, marks) for root in roots]


def _leaf(kind: str, title: str, address: str | None) -> _Box:
    return _Box(kind, title, note=address or "", address=address, ports={address or "?"})


def _leaf_order(leaf: tuple[Placed, _Box]) -> tuple[str, str]:
    device, _ = leaf
    return str(device["numa_node"]), device["address"] or ""


def _attach(host: _Box, device: Placed, leaf: _Box) -> None:
    """Add a device to the host's tree, with the boxes above the device that are not there yet."""
    numa_node = device["numa_node"]
    if numa_node is None:
        parent = host.children.setdefault(None, _Box("numa", "NUMA ?"))
    else:
        parent = host.children.setdefault(numa_node, _Box("numa", f"NUMA {numa_node}"))

    # The path leads from the device up to the root port. Each switch on it has two ports: its
    # upstream port at an even index, which names the switch, and a downstream port just below.
    path = device["path"] or []
    root_index = len(path) - 1
    for index in range(root_index, 0, -1):
        address = path[index]["address"]
        if index == root_index:
            root_port = _Box("port", "Root port", note=address, address=address)
            parent = parent.children.setdefault(address, root_port)
        elif index % 2 == 0:
            link = _link_state(path[index], path[index + 1])
            switch = _Box("port", "Switch", note=address, link=link, address=address)
            parent = parent.children.setdefault(address, switch)
        parent.ports.add(address)

    if len(path) > 1:
        leaf.link = _link_state(path[0], path[1])
    parent.children[len(parent.children), leaf.address] = leaf  # an address may be None or repeated


def _link_state(port: PortSummary, port_above: PortSummary) -> str:
    """Return text such as "x8 of x16, 32 GT/s"."""
    parts = []
    width = port["width"]
    if width is not None:
        max_widths = [end["max_width"] for end in (port, port_above) if end["max_width"]]
        if width and max_widths and width < min(max_widths):
            parts.append(f"x{width} of x{min(max_widths)}")
        else:
            parts.append(f"x{width}")
    if port["speed_gts"]:
        parts.append(f"{port['speed_gts']:g} GT/s")
    return ", ".join(parts)


def _marks(results: Sequence[Result], inventory: Inventory) -> _Marks:
    """Return the findings to mark. A warning about every GPU marks none, unless it is on PCIe."""
    findings = [result for result in results if result.status not in ("pass", "skipped")]
    warnings: Counter[str] = Counter()
    for result in findings:
        if result.status == "warn" and not result.rule.startswith("pcie"):
            warnings[result.rule] += 1
    every_gpu = max(2, len(inventory["gpus"]))

    marks = _Marks()
    for result in sorted(findings, key=rank):
        if result.status != "warn" or warnings[result.rule] < every_gpu:
            _mark(marks, result, inventory)
    return marks


def _mark(marks: _Marks, result: Result, inventory: Inventory) -> None:
    """Mark the ports that a finding was read from, or else its subject and the NICs it names."""
    was_read_from_a_port = False
    for item in result.evidence:
        match = _PCI_FILE.match(item.source)
        if not match:
            continue
        was_read_from_a_port = True
        if match["link"]:
            marks.links.setdefault(match["address"], result)
        else:
            marks.devices.setdefault(match["address"], result)
    if was_read_from_a_port:
        return

    marks.devices.setdefault(result.subject or "", result)
    words = re.findall(r"\w+", f"{result.subject} {result.message} {result.observed}")
    for nic in inventory["nics"] or ():
        if nic["name"] in words:
            marks.devices.setdefault(nic["address"] or "", result)


def _missing_devices(marks: _Marks, devices: list[Placed]) -> _Box:
    """Return a box for the devices that a failure names and that are no longer on the bus."""
    present = set()
    for device in devices:
        present.add(device["address"])
        for port in device["path"] or ():
            present.add(port["address"])

    missing = _Box("numa", "Missing")
    for address, result in (*marks.devices.items(), *marks.links.items()):
        if result.status == "fail" and address not in present and _PCI_ADDRESS.fullmatch(address):
            missing.children[address] = _leaf("gpu", "Not on the bus", address)
    return missing


def _as_json(box: _Box, marks: _Marks) -> dict[str, Any]:
    node: dict[str, Any] = {
        "kind": box.kind,
        "title": box.title,
        "note": box.note,
        "link": box.link,
    }
    if box.kind == "port":
        node["ports"] = sorted(box.ports)  # for the search
    findings = [marks.devices[port] for port in sorted(box.ports) if port in marks.devices]
    if findings:
        worst = min(findings, key=rank)
        node["mark"] = [worst.status, worst.rule]
    link_finding = marks.links.get(box.address or "?")
    if link_finding:
        node["linkMark"] = [link_finding.status, link_finding.rule]
    node["children"] = [_as_json(child, marks) for child in box.children.values()]
    return node
