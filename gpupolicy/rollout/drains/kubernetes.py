"""Kubernetes. Pods leave only through the Eviction API, which respects disruption budgets."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gpupolicy.collector.schedulers import find, kubernetes_names, with_aliases
from gpupolicy.rollout.drains.tool import ask
from gpupolicy.rollout.ports import Claim, Emptiness, SchedulerError, Standing

PLAN, REASON, MANAGER = "gpupolicy/rollout", "gpupolicy/reason", "gpupolicy"
# Their controllers start a replacement elsewhere. Any other pod is taken for a job, which an eviction would end.
_SERVICES = ("ReplicaSet", "ReplicationController", "StatefulSet")
_ACCELERATORS = ("nvidia.com/", "amd.com/", "gpu.intel.com/", "aws.amazon.com/neuron", "google.com/tpu")
Json = dict[str, Any]


def _kubectl(*words: str, stdin: str = "") -> str:
    return ask(["kubectl", *words], stdin)


def _get(*words: str) -> Json:
    try:
        return dict(json.loads(_kubectl("get", *words, "--output=json", "--show-managed-fields")))
    except (ValueError, TypeError):
        raise SchedulerError("kubectl: its output is cut short or damaged") from None


class Kubernetes:
    def __init__(self, plan_id: str, evicts_all: bool) -> None:
        self._plan_id, self._evicts_all = plan_id, evicts_all
        self._names: dict[str, str] = {}

    def _nodes(self, hosts: Sequence[str]) -> dict[str, Json | None]:
        """All nodes are listed only to learn a name, or for many hosts."""
        names = [self._names.get(host, "") for host in hosts]
        if all(names) and len(names) == 1:
            items = _get("nodes", f"--field-selector=metadata.name={names[0]}")["items"]
        else:
            items = _get("nodes")["items"]
        known = {node["metadata"]["name"]: node for node in items}
        aliases = with_aliases({name: kubernetes_names(node) for name, node in known.items()})
        self._names |= {host: name for host in hosts if host not in self._names and (name := find(host, aliases))}
        return {host: known.get(self._names.get(host, "")) for host in hosts}

    def _judge(self, node: Json | None) -> Standing:
        if node is None:
            return Standing("other", "Kubernetes does not know it")
        about, conditions = node["metadata"], node.get("status", {}).get("conditions", ())
        is_unready = any(one["type"] == "Ready" and one["status"] != "True" for one in conditions)
        unready = "Kubernetes has it as NotReady" if is_unready else None
        if not node.get("spec", {}).get("unschedulable"):
            return Standing("nobody", "", unready)
        # Our note outlives an uncordon by hand, so the cordon itself must be ours too.
        managers = {
            one["manager"]
            for one in about.get("managedFields", ())
            if "f:unschedulable" in one.get("fieldsV1", {}).get("f:spec", {})
        }
        if about.get("annotations", {}).get(PLAN) == self._plan_id and managers <= {MANAGER}:
            return Standing("us", "", unready)
        return Standing("other", "somebody else has cordoned it", unready)

    def standing(self, hosts: Mapping[str, Claim]) -> Mapping[str, Standing]:
        return {host: self._judge(node) for host, node in self._nodes(list(hosts)).items()}

    def _patch(self, host: str, holders: Sequence[str], reason: str | None) -> None:
        """The server refuses it if the node has changed since it was read."""
        node = self._nodes([host])[host]
        if node and self._judge(node).holder in holders:
            notes = {PLAN: reason and self._plan_id, REASON: reason}
            about = {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": notes}
            patch = json.dumps({"metadata": about, "spec": {"unschedulable": reason and True}})
            _kubectl("patch", "node", self._names[host], "--type=merge", f"--field-manager={MANAGER}", f"-p={patch}")

    def hold(self, host: str, reason: str) -> None:
        self._patch(host, ("nobody", "us"), reason[:1000])

    def release(self, host: str) -> None:
        self._patch(host, ("us",), None)

    def empty(self, hosts: Sequence[str]) -> Mapping[str, Emptiness]:
        found = {}
        for host in hosts:
            pods = _get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={self._names[host]}")["items"]
            staying = list(filter(None, map(self._move, pods)))
            more = f"; and {len(staying) - 3} more pods" * (len(staying) > 3)
            found[host] = Emptiness("; ".join(staying[:3]) + more or None)
        return found

    def _move(self, pod: Json) -> str | None:
        """Why the pod still keeps the node from being empty."""
        about = pod["metadata"]
        name = f"pod {about['namespace']}/{about['name']}"
        owner = next((one["kind"] for one in about.get("ownerReferences", ()) if one.get("controller")), None)
        if pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
            return None
        if owner == "DaemonSet" or "kubernetes.io/config.mirror" in about.get("annotations", {}):
            limits = (key for one in pod["spec"]["containers"] for key in one.get("resources", {}).get("limits", ()))
            holds = any(key.startswith(_ACCELERATORS) for key in limits)
            return f"{name} belongs to the node, and holds an accelerator" if holds else None
        if about.get("deletionTimestamp"):
            return f"{name} is ending"
        if owner not in _SERVICES and not self._evicts_all:
            return f"{name} is a job, which is left to finish"
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": about["name"], "namespace": about["namespace"]},
            "deleteOptions": {"preconditions": {"uid": about["uid"]}},
        }
        address = f"/api/v1/namespaces/{about['namespace']}/pods/{about['name']}/eviction"
        try:
            _kubectl("create", f"--raw={address}", "--filename=-", stdin=json.dumps(eviction))
        except SchedulerError as error:  # a budget, mostly. It is asked again until the drain times out
            return f"{name}: {str(error).rpartition('): ')[2]}"
        return f"{name} is ending"
