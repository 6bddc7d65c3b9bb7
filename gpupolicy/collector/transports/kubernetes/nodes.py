"""Lists the cluster's Nodes, and finds the Node of each host."""

from __future__ import annotations

from collections.abc import Sequence
from threading import Event

from gpupolicy.collector import schedulers
from gpupolicy.collector.inventory import Host
from gpupolicy.collector.transports.kubernetes import kubectl
from gpupolicy.collector.transports.kubernetes.kubectl import Json, KubectlError
from gpupolicy.model.errors import InputError


def list_nodes(stop: Event, selector: str | None = None) -> dict[str, Json]:
    """Return the Nodes by name: all of them, or those that a label selector selects."""
    arguments = ["nodes"]
    if selector:
        arguments.append(f"--selector={selector}")
    try:
        return {node["metadata"]["name"]: node for node in kubectl.items(arguments, stop)}
    except KubectlError as error:
        raise InputError(
            f"--transport kubernetes: cannot list the Nodes: {error}",
            "Check that kubectl uses the right cluster, and that `kubectl get nodes` works.",
        ) from None


def all_hosts(selector: str | None, stop: Event) -> list[Host]:
    """Return a host for each Node that the selector selects. Without a selector, that is every Node."""
    names = sorted(list_nodes(stop, selector))
    if names:
        return [Host(name) for name in names]
    if selector:
        raise InputError(f"--node-selector: no Node matches {selector}")
    raise InputError("--transport kubernetes: the cluster has no Node")


def selected_hosts(hosts: Sequence[Host], selector: str, stop: Event) -> list[Host]:
    """Return the hosts whose Node the selector selects. A host without a Node stays, so that it is reported."""
    aliases = schedulers.kubernetes_aliases(list_nodes(stop))
    selected = list_nodes(stop, selector)
    node_names = {host.name: schedulers.find(host.name, aliases) for host in hosts}
    if not any(name in selected for name in node_names.values()):
        raise InputError(f"--node-selector: none of the hosts is a Node that matches {selector}")
    return [host for host in hosts if node_names[host.name] is None or node_names[host.name] in selected]


def assign(hosts: Sequence[Host], nodes: dict[str, Json]) -> tuple[dict[str, str], dict[str, str]]:
    """Return two tables by host: the name of each Node that can run the probe, and why each other host cannot."""
    aliases = schedulers.kubernetes_aliases(nodes)
    hosts_by_node: dict[str, str] = {}
    obstacles = {}
    for host in hosts:
        name = schedulers.find(host.name, aliases)
        if name is None:
            obstacles[host.name] = "the cluster has no such Node"
        elif name in hosts_by_node:
            obstacles[host.name] = f"it is the same Node as {hosts_by_node[name]}"
        elif obstacle := why_unreachable(nodes[name]):
            obstacles[host.name] = obstacle
        else:
            hosts_by_node[name] = host.name
    return {host: name for name, host in hosts_by_node.items()}, obstacles


def why_unreachable(node: Json) -> str | None:
    """Say why a Node cannot run the probe. A cordon or a taint is no obstacle."""
    status = node.get("status", {})
    label = node["metadata"].get("labels", {}).get("kubernetes.io/os")
    system = status.get("nodeInfo", {}).get("operatingSystem") or label or "linux"
    if system != "linux":
        return f"its Node runs {kubectl.one_line(system)}, and only Linux is audited"
    for condition in status.get("conditions", ()):
        if condition["type"] == "Ready":
            if condition["status"] == "True":
                return None
            cause = condition.get("message") or condition.get("reason") or "no cause is given"
            return f"its Node is NotReady: {kubectl.one_line(cause)}"
    return "its Node is NotReady: its kubelet has never reported"
