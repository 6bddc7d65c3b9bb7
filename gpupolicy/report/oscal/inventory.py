"""What was assessed, and with what: each host is an inventory item, and gpupolicy is the assessment's tool."""

from __future__ import annotations

from functools import lru_cache

from gpupolicy.model.host_summary import typed_summary
from gpupolicy.model.report import HostReport, Report
from gpupolicy.report import summary
from gpupolicy.report.oscal import values
from gpupolicy.report.oscal.values import Json
from gpupolicy.report.phrases import join_present

_FLEET_UUID = values.identifier("fleet")


@lru_cache(maxsize=1 << 16)  # each of a host's observations asks for it
def _host_uuid(name: str) -> str:
    """Return a host's UUID. It is the same in every report, so that a tool can follow the host."""
    return values.identifier("host", name)


def subject(host: HostReport) -> Json:
    """Return an observation's reference to a host, or to the fleet for a result that spans hosts."""
    if host.kind == "fleet":
        return {"subject-uuid": _FLEET_UUID, "type": "component"}
    return {"subject-uuid": _host_uuid(host.host), "type": "inventory-item"}


def item(host: HostReport, report: Report) -> Json:
    """Return a host as an inventory item."""
    why_unassessed = summary.why_unassessed(host)
    standard: dict[str, str | None] = {"asset-id": host.host, "is-scanned": "no" if why_unassessed else "yes"}
    own = {
        "verdict": summary.host_verdict(host),
        "not-assessed": why_unassessed,
        "policy": host.policy,
        "kind": host.kind,
        "origin": host.origin,
        "collected": host.collected_at,
    }
    inventory = typed_summary(host.inventory)
    if inventory:
        standard["os-name"] = inventory["os"]["id"]
        standard["os-version"] = inventory["os"]["version"]
        own["kernel"] = inventory["kernel"]["release"]
        own["driver"] = inventory["driver"]["version"]
    if host.snapshot:
        own["snapshot"] = host.snapshot.path
        own["snapshot-sha256"] = host.snapshot.sha256

    headline = join_present("; ", summary.host_verdict(host), why_unassessed, summary.condition(host, report))
    return {
        "uuid": _host_uuid(host.host),
        "description": values.paragraphs(f"{host.host}: {headline}", summary.describe(host)),
        "props": values.standard_props(standard) + values.props(own),
    }


def fleet() -> Json:
    """Return the component that stands for several hosts together."""
    return {
        "uuid": _FLEET_UUID,
        "type": "system",
        "title": "The fleet",
        "description": "The subject of the results that span hosts, such as a rack's power budget.",
        "status": {"state": "operational"},
    }


def assessment_assets(report: Report) -> Json:
    """Return gpupolicy as the tool that made the observations."""
    tool = {
        "uuid": values.TOOL_UUID,
        "type": "software",
        "title": "gpupolicy",
        "description": "A policy and compliance engine for GPU nodes.",
        "props": values.standard_props({"software-name": "gpupolicy", "software-version": report.tool_version}),
        "status": {"state": "operational"},
    }
    platform = {
        "uuid": values.identifier("platform"),
        "title": "The machine that ran gpupolicy",
        "uses-components": [{"component-uuid": values.TOOL_UUID}],
    }
    return {"components": [tool], "assessment-platforms": [platform]}
