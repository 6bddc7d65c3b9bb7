"""Puts the document together.

One host is the document's subject, and depends on each component. In a fleet, a host depends on its devices' firmware
and on a *software set*, which hosts with the same software share. So each component is listed once.
"""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from gpupolicy.model.bill import Bill
from gpupolicy.model.bulletins import covered_until
from gpupolicy.model.host_summary import typed_summary
from gpupolicy.model.report import HostReport, Report
from gpupolicy.model.units import count_of
from gpupolicy.report.cyclonedx import components, gaps
from gpupolicy.report.cyclonedx.components import Component

_FLEET = "fleet"
_SCOPE = (
    "The packages of dpkg or rpm, the kernels, their added modules, the GPU and container runtimes, and firmware. "
    "What pip, conda or a container engine installed is not looked for."
)


class _Graph:
    """The components, what each depends on, and which of them may lack a part."""

    def __init__(self) -> None:
        self.components: dict[str, Component] = {}
        self.dependencies: dict[str, list[str]] = {}
        self.assemblies: dict[str, list[str]] = {"complete": [], "incomplete": []}

    def add(self, component: Component) -> str:
        """List a component unless it is listed already, and return its reference."""
        return str(self.components.setdefault(component["bom-ref"], component)["bom-ref"])

    def assemble(self, component: Component, parts: Iterable[str], is_whole: bool) -> None:
        """Record what a host, a software set or the fleet consists of."""
        reference = component["bom-ref"]
        self.dependencies[reference] = list(dict.fromkeys(parts))
        self.assemblies["complete" if is_whole else "incomplete"].append(reference)


def render(report: Report) -> Iterator[str]:
    """Yield the bill of materials as pieces of one JSON document. The same report always gives the same text."""
    graph = _Graph()
    why_incomplete = gaps.why_incomplete(report)
    if len(report.hosts) == 1:
        subject = _add_lone_host(graph, report.hosts[0], is_whole=not why_incomplete)
    else:
        subject = _add_fleet(graph, report, is_whole=not why_incomplete)
    subject["description"] = _SCOPE
    if why_incomplete:
        subject["description"] = f"INCOMPLETE: {why_incomplete}"

    properties = [{"name": "gpupolicy:scope", "value": _SCOPE}]
    for vendor, day in covered_until(report).items():
        properties.append({"name": f"gpupolicy:bulletins_until:{vendor}", "value": day})
    for file in report.not_read:
        properties.append({"name": "gpupolicy:not_read", "value": f"{file.path}: {file.reason}"})
    header = {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": _serial_number(report, subject, graph),
        "version": 1,
        "metadata": {
            "timestamp": report.started_at,
            "tools": {"components": [{"type": "application", "name": "gpupolicy", "version": report.tool_version}]},
            "component": subject,
            "properties": properties,
        },
        "compositions": [
            {"aggregate": aggregate, "assemblies": references}
            for aggregate, references in graph.assemblies.items()
            if references
        ],
    }
    yield json.dumps(header, indent=2).removesuffix("\n}")
    yield from _list("components", graph.components.values())
    yield from _list("dependencies", ({"ref": ref, "dependsOn": parts} for ref, parts in graph.dependencies.items()))
    yield "\n}\n"


def _add_lone_host(graph: _Graph, host: HostReport, is_whole: bool) -> Component:
    bill = gaps.bill_of(host)
    software = [graph.add(component) for component in components.of_software(bill)]
    subject, firmware = _host(graph, host, bill)
    graph.assemble(subject, software + firmware, is_whole)
    return subject


def _add_fleet(graph: _Graph, report: Report, is_whole: bool) -> Component:
    software_sets: dict[Bill, str] = {}
    hosts = []
    for host in report.hosts:
        bill = gaps.bill_of(host)
        software_set = software_sets.get(bill)
        if software_set is None:
            software_set = software_sets[bill] = _add_software_set(graph, bill, len(software_sets) + 1)
        component, firmware = _host(graph, host, bill)
        graph.assemble(component, [software_set, *firmware], is_whole=not bill.gaps)
        hosts.append(graph.add(component))
    fleet = components.component("platform", _FLEET, report.scope.target or count_of(len(hosts), "host"))
    graph.assemble(fleet, hosts, is_whole)
    return fleet


def _add_software_set(graph: _Graph, bill: Bill, number: int) -> str:
    software_set = components.component("platform", f"software:{number}", f"software set {number}")
    parts = [graph.add(component) for component in components.of_software(bill)]
    graph.assemble(software_set, parts, is_whole=not bill.gaps)
    return graph.add(software_set)


def _host(graph: _Graph, host: HostReport, bill: Bill) -> tuple[Component, list[str]]:
    """Return a host's component, and the references of its devices' firmware, which is added to the graph."""
    properties = [("gpupolicy:collected_at", host.collected_at), ("gpupolicy:kernel", bill.kernel)]
    properties += [("gpupolicy:incomplete", text) for text in gaps.texts(bill)]
    firmware = []
    inventory = typed_summary(host.inventory)
    if inventory:
        for place, component in components.of_devices(inventory):
            firmware.append(graph.add(component))
            properties.append((f"gpupolicy:firmware:{place}", component["version"]))
    kind = "container" if host.kind == "image" else "device"
    return components.component(kind, f"host:{host.host}", host.host, properties=properties), firmware


def _serial_number(report: Report, subject: Component, graph: _Graph) -> str:
    """Return a serial number that follows from the time and the content."""
    content = json.dumps([report.started_at, subject, list(graph.components)])
    return uuid.uuid5(uuid.NAMESPACE_URL, content).urn


def _list(name: str, items: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yield a further field of the document: a list with one item on each line."""
    yield f',\n  "{name}": ['
    separator = ""
    for item in items:
        yield f"{separator}\n    {json.dumps(item)}"
        separator = ","
    yield "\n  ]"
