"""The node condition and the events. As with node-problem-detector, the status True means that there is a problem."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from gpupolicy.model.report import Report
from gpupolicy.model.units import timestamp
from gpupolicy.nodecheck.hold_limit import LimitReached
from gpupolicy.nodecheck.kubernetes import names, taints
from gpupolicy.nodecheck.kubernetes.api import STRATEGIC_PATCH, Api, Json
from gpupolicy.nodecheck.node_audit import summary_line


@dataclass(frozen=True)
class Condition:
    """What we say about a node."""

    status: str  # True, False or Unknown
    reason: str
    message: str

    @property
    def passes(self) -> bool:
        """Say whether the node meets its policy."""
        return self.status == "False"


AGENT_STOPPED = Condition("Unknown", "AgentStopped", "the node is not being audited")
_STATUS_AND_REASON = {
    "compliant": ("False", "Compliant"),
    "noncompliant": ("True", "NonCompliant"),
    "incomplete": ("Unknown", "AuditIncomplete"),
}


def of_report(report: Report, limit_reached: LimitReached | None, stray_taints: Sequence[str] = ()) -> Condition:
    """Return the condition for an audit, with its worst finding as the message."""
    status, reason = _STATUS_AND_REASON[report.verdict]
    message = summary_line(report).removeprefix("gpupolicy: ")
    if stray_taints:
        message += f"; the manifest does not name the taint {stray_taints[0]}, so it stays"
    if limit_reached:
        return Condition(status, "HoldLimitReached", f"{message}; {limit_reached}")
    return Condition(status, reason, message)


def of_node(node: Json) -> Condition | None:
    """Return the condition that a node has now."""
    entry = _entry_of(node)
    if entry is None:
        return None
    return Condition(entry["status"], entry.get("reason", ""), entry.get("message", ""))


def has_verdict(node: Json) -> bool:
    """Say whether a node's last audit passed or failed."""
    current = of_node(node)
    return current is not None and current.status != "Unknown"


def publish(api: Api, node: Json, condition: Condition) -> None:
    """Write the condition, with the present time as its heartbeat. The node's other conditions stay."""
    now = timestamp(time.time())
    entry = {
        "type": names.CONDITION,
        "status": condition.status,
        "reason": condition.reason,
        "message": condition.message,
        "lastHeartbeatTime": now,
    }
    current = of_node(node)
    if current is None or current.status != condition.status:
        entry["lastTransitionTime"] = now
    api.patch(f"{taints.NODES}/{node['metadata']['name']}/status", {"status": {"conditions": [entry]}}, STRATEGIC_PATCH)


def record_event(api: Api, node: Json, reason: str, message: str, is_warning: bool) -> None:
    """Add an event to a node, for `kubectl describe node` and `kubectl events`."""
    name = node["metadata"]["name"]
    now = timestamp(time.time())
    event = {
        "metadata": {"generateName": f"{names.NAME}-"},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["metadata"]["uid"]},
        "type": "Warning" if is_warning else "Normal",
        "reason": reason,
        "message": message,
        "source": {"component": names.NAME, "host": name},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    api.create(f"/api/v1/namespaces/{names.EVENT_NAMESPACE}/events", event)


def _entry_of(node: Json) -> Json | None:
    for entry in node.get("status", {}).get("conditions", ()):
        if entry["type"] == names.CONDITION:
            return dict(entry)
    return None
