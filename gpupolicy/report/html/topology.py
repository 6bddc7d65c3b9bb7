"""A host's NUMA nodes, PCIe ports, switches and devices as a tree, with what the results say of each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.model.host_summary import Inventory, Placed, PortSummary
from gpupolicy.model.report import Result
from gpupolicy.report import summary

_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_PORT = re.compile(r"/sys/bus/pci/devices/([0-9a-f:.]+)/(\w*link)?")


@dataclass
class Box:
    kind: str
    title: str
    note: str = ""
    link: str = ""  # the state of the link above it
    address: str | None = None
    ports: set[str] = field(default_factory=set)
    children: dict[object, Box] = field(default_factory=dict)


def _link(port: PortSummary, above: PortSummary) -> str:
    widths = [width for width in (port["max_width"], above["max_width"]) if width]
    short = f" of x{min(widths)}" if widths and port["width"] and port["width"] < min(widths) else ""
    parts = [
        f"x{port['width']}{short}" * (port["width"] is not None),
        port["speed_gts"] and f"{port['speed_gts']:g} GT/s",
    ]
    return ", ".join(part for part in parts if part)


def _hang(root: Box, device: Placed, leaf: Box) -> None:
    numa, path = device["numa_node"], device["path"] or []
    box = root.children.setdefault(numa, Box("numa", "NUMA ?" if numa is None else f"NUMA {numa}"))
    # From the top: a root port, then each switch by its upstream port, which also owns the downstream port below.
    for index in range(len(path) - 1, 0, -1):
        port = path[index]
        if index == len(path) - 1 or index % 2 == 0:
            link = _link(port, path[index + 1]) if index + 1 < len(path) else ""
            above = Box(
                "port", "Switch" if index + 1 < len(path) else "Root port", port["address"], link, port["address"]
            )
            box = box.children.setdefault(port["address"], above)
        box.ports.add(port["address"])
    leaf.link = _link(*path[:2]) if len(path) > 1 else ""
    box.children[len(box.children), leaf.address] = leaf


def _marks(results: Sequence[Result], inventory: Inventory) -> dict[tuple[str, bool], Result]:
    """The worst finding about each PCI function, and about the link above it. A warning about every GPU marks none."""
    findings = [result for result in results if result.status not in ("pass", "skipped")]
    warned = Counter(
        result.rule for result in findings if result.status == "warn" and not result.rule.startswith("pcie")
    )
    marks: dict[tuple[str, bool], Result] = {}
    for result in sorted(findings, key=summary.rank):
        if result.status != "warn" or warned[result.rule] < max(2, len(inventory["gpus"])):
            ports = [found for item in result.evidence if (found := _PORT.match(item.source))]
            words = re.findall(r"\w+", f"{result.subject} {result.message} {result.observed}")
            nics = [(nic["address"] or "", False) for nic in inventory["nics"] or () if nic["name"] in words]
            for place in [(found[1], bool(found[2])) for found in ports] or [(result.subject or "", False), *nics]:
                marks.setdefault(place, result)
    return marks


def _lost(marks: Mapping[tuple[str, bool], Result], inventory: Inventory) -> Box:
    """Devices that a failure names, and that the bus no longer has."""
    devices: list[Placed] = [*inventory["gpus"], *(inventory["nics"] or ())]
    known = {
        address for one in devices for address in (one["address"], *(port["address"] for port in one["path"] or ()))
    }
    addresses = (
        address for (address, _), result in marks.items() if result.status == "fail" and _ADDRESS.fullmatch(address)
    )
    return Box(
        "numa",
        "Missing",
        children={a: Box("gpu", "Not on the bus", a, "", a, {a}) for a in addresses if a not in known},
    )


def tree(inventory: Inventory, results: Sequence[Result]) -> list[dict[str, Any]]:
    root, marks = Box("host", ""), _marks(results, inventory)
    leaves: list[tuple[Placed, str, str]] = [(gpu, "gpu", gpu["model"] or "Accelerator") for gpu in inventory["gpus"]]
    leaves += [(nic, "nic", f"NIC {nic['name']}") for nic in inventory["nics"] or ()]
    for device, kind, title in sorted(leaves, key=lambda leaf: (str(leaf[0]["numa_node"]), leaf[0]["address"] or "")):
        _hang(
            root, device, Box(kind, title, device["address"] or "", "", device["address"], {device["address"] or "?"})
        )

    def drawn(box: Box) -> dict[str, Any]:
        on_box = min(
            (marks[port, False] for port in sorted(box.ports) if (port, False) in marks), key=summary.rank, default=None
        )
        found = {"mark": on_box, "linkMark": marks.get((box.address or "?", True))}
        return {
            **{name: getattr(box, name) for name in ("kind", "title", "note", "link")},
            **{name: [result.status, result.rule] for name, result in found.items() if result},
            "children": [drawn(child) for child in box.children.values()],
        }

    return [drawn(box) for box in (*root.children.values(), _lost(marks, inventory)) if box.children]
