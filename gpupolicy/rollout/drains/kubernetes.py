"""Drains through Kubernetes. Pods leave only through the Eviction API, which respects disruption budgets."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gpupolicy.collector.schedulers import find, kubernetes_aliases
from gpupolicy.knowledge import vendors
from gpupolicy.rollout.drains.tool import run_tool
from gpupolicy.rollout.ports import Claim, DrainProgress, DrainState, SchedulerError

Json = dict[str, Any]
_PLAN_ANNOTATION = "gpupolicy/rollout"
_REASON_ANNOTATION = "gpupolicy/reason"
_FIELD_MANAGER = "gpupolicy"
# Their controllers start a replacement elsewhere. Any other pod is taken for a job, which an eviction would end.
_SERVICE_OWNERS = ("ReplicaSet", "ReplicationController", "StatefulSet")
_MOST_PODS_NAMED = 3


class Kubernetes:
    """The `Drain` that cordons a node and evicts its pods."""

    def __init__(self, plan_id: str, evicts_all: bool) -> None:
        self._plan_id = plan_id
        self._evicts_all = evicts_all
        self._node_names: dict[str, str] = {}  # by host

    def states(self, hosts: Mapping[str, Claim]) -> Mapping[str, DrainState]:
        """Return who has cordoned each host, and whether it is ready."""
        return {host: self._state_of(node) for host, node in self._nodes(list(hosts)).items()}

    def hold(self, host: str, reason: str, is_last: bool = False) -> None:
        """Cordon a host, and note this rollout and the reason on it."""
        node = self._nodes([host])[host]
        if node and self._state_of(node).holder != "other":
            _patch(node, True, {_PLAN_ANNOTATION: self._plan_id, _REASON_ANNOTATION: reason[:1000]})

    def release(self, host: str) -> None:
        """Uncordon a host that this rollout has cordoned."""
        node = self._nodes([host])[host]
        if node and self._state_of(node).holder == "us":
            _patch(node, None, {_PLAN_ANNOTATION: None, _REASON_ANNOTATION: None})

    def empty(self, hosts: Sequence[str]) -> Mapping[str, DrainProgress]:
        """Evict the pods that may be evicted, and return those that remain."""
        return {host: self._empty_node(self._node_names[host]) for host in hosts}

    def _nodes(self, hosts: Sequence[str]) -> dict[str, Json | None]:
        """Return each host's node. All nodes are listed only to learn a name, or for several hosts."""
        if len(hosts) == 1 and hosts[0] in self._node_names:
            listing = _get("nodes", f"--field-selector=metadata.name={self._node_names[hosts[0]]}")
        else:
            listing = _get("nodes")
        by_name = {node["metadata"]["name"]: node for node in listing["items"]}
        aliases = kubernetes_aliases(by_name)
        nodes = {}
        for host in hosts:
            name = self._node_names.get(host) or find(host, aliases)
            if name:
                self._node_names[host] = name
            nodes[host] = by_name.get(name or "")
        return nodes

    def _state_of(self, node: Json | None) -> DrainState:
        if node is None:
            return DrainState("other", "Kubernetes does not know it")
        unready = None
        for condition in node.get("status", {}).get("conditions", ()):
            if condition["type"] == "Ready" and condition["status"] != "True":
                unready = "Kubernetes has it as NotReady"
        if not node.get("spec", {}).get("unschedulable"):
            return DrainState("nobody", unready=unready)
        # Our annotation outlives an uncordon by hand, so the cordon itself must be ours too.
        has_our_annotation = node["metadata"].get("annotations", {}).get(_PLAN_ANNOTATION) == self._plan_id
        if has_our_annotation and _cordon_managers(node) <= {_FIELD_MANAGER}:
            return DrainState("us", unready=unready)
        return DrainState("other", "somebody else has cordoned it", unready)

    def _empty_node(self, name: str) -> DrainProgress:
        reasons = []
        for pod in _get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={name}")["items"]:
            reason = self._move_pod(pod)
            if reason:
                reasons.append(reason)
        if not reasons:
            return DrainProgress()
        remaining = "; ".join(reasons[:_MOST_PODS_NAMED])
        if len(reasons) > _MOST_PODS_NAMED:
            remaining += f"; and {len(reasons) - _MOST_PODS_NAMED} more pods"
        return DrainProgress(remaining)

    def _move_pod(self, pod: Json) -> str | None:
        """Evict a pod if that is allowed. Return why the pod keeps its node from being empty, or None."""
        metadata = pod["metadata"]
        name = f"pod {metadata['namespace']}/{metadata['name']}"
        owner = _owner_kind(pod)
        if pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
            return None
        if owner == "DaemonSet" or "kubernetes.io/config.mirror" in metadata.get("annotations", {}):
            if uses_an_accelerator(pod):
                return f"{name} belongs to the node, and holds an accelerator"
            return None
        if metadata.get("deletionTimestamp"):
            return f"{name} is ending"
        if owner not in _SERVICE_OWNERS and not self._evicts_all:
            return f"{name} is a job, which is left to finish"
        try:
            _evict(metadata)
        except SchedulerError as error:  # mostly a disruption budget. It is tried again until the drain times out
            return f"{name}: {str(error).rpartition('): ')[2]}"
        return f"{name} is ending"


def uses_an_accelerator(pod: Json) -> bool:
    """Say whether a pod has a limit for any vendor's extended resource, such as nvidia.com/gpu."""
    prefixes: tuple[str, ...] = ()
    for vendor in vendors.entries():
        prefixes += vendor.kubernetes.prefixes
    for container in pod["spec"]["containers"]:
        limits = container.get("resources", {}).get("limits", ())
        if any(resource.startswith(prefixes) for resource in limits):
            return True
    return False


def _owner_kind(pod: Json) -> str | None:
    for owner in pod["metadata"].get("ownerReferences", ()):
        if owner.get("controller"):
            return str(owner["kind"])
    return None


def _cordon_managers(node: Json) -> set[str]:
    """Return the clients that have set the node's `spec.unschedulable`."""
    managers = set()
    for entry in node["metadata"].get("managedFields", ()):
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {}):
            managers.add(entry["manager"])
    return managers


def _get(*words: str) -> Json:
    output = run_tool(["kubectl", "get", *words, "--output=json", "--show-managed-fields"])
    try:
        return dict(json.loads(output))
    except (ValueError, TypeError):
        raise SchedulerError("kubectl: its output is cut short or damaged") from None


def _patch(node: Json, unschedulable: bool | None, annotations: Mapping[str, str | None]) -> None:
    """Change a node, where None removes a field. The server refuses this if the node has changed since it was read."""
    metadata = {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": annotations}
    patch = json.dumps({"metadata": metadata, "spec": {"unschedulable": unschedulable}})
    name = node["metadata"]["name"]
    run_tool(["kubectl", "patch", "node", name, "--type=merge", f"--field-manager={_FIELD_MANAGER}", f"-p={patch}"])


def _evict(metadata: Json) -> None:
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        "deleteOptions": {"preconditions": {"uid": metadata["uid"]}},
    }
    address = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/eviction"
    run_tool(["kubectl", "create", f"--raw={address}", "--filename=-"], stdin=json.dumps(eviction))
