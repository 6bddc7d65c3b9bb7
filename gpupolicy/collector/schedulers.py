"""Asks Slurm or Kubernetes about all nodes at once, from the controller, and adds each node's part to its snapshot."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from gpupolicy.collector.transports import process
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import answers

_TIMEOUT_S = 60
_OUTPUT_LIMIT = 512 << 20
_SLURM_FIELD = re.compile(r"(?:^| )(NodeName|NodeHostName|Gres)=(\S+)")


@dataclass(frozen=True)
class _Node:
    """A node as the scheduler lists it."""

    name: str
    aliases: list[str]
    resources: dict[str, Any]  # the evidence for the snapshot


def with_aliases(nodes: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return the table for `find`, from each node's name and its other names.

    A name's first part, written as "gpu01.*", leads to a node only if no other node has the same first part.
    """
    names = {}
    for name, aliases in nodes.items():
        for alias in aliases:
            names[alias] = name
    for name in nodes:
        names[name] = name

    by_short_name: dict[str, set[str]] = defaultdict(set)
    for alias, name in names.items():
        by_short_name[alias.partition(".")[0]].add(name)
    for short_name, owners in by_short_name.items():
        if len(owners) == 1:
            names.setdefault(f"{short_name}.*", owners.pop())
    return names


def find(host: str, aliases: Mapping[str, str]) -> str | None:
    """Return the scheduler's name for a host.

    gpu01 and gpu01.site match each other. The same first part in two domains means two hosts.
    """
    if host in aliases:
        return aliases[host]
    if "." in host:
        return aliases.get(host.partition(".")[0])
    return aliases.get(f"{host}.*")


def kubernetes_names(node: Mapping[str, Any]) -> list[str]:
    """Return the other names of a Kubernetes Node object: its hostname label and its addresses."""
    names = [node["metadata"].get("labels", {}).get("kubernetes.io/hostname")]
    for address in node.get("status", {}).get("addresses", ()):
        names.append(address["address"])
    return [name for name in names if name]


def kubernetes_aliases(nodes: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Return the table for `find`, from Kubernetes' Node objects by name."""
    return with_aliases({name: kubernetes_names(node) for name, node in nodes.items()})


def kubernetes_resources(node: Mapping[str, Any]) -> dict[str, Any]:
    """Return the evidence in a Kubernetes Node object: its extended resources, and the labels that explain them."""
    labels = node["metadata"].get("labels", {})
    allocatable = node.get("status", {}).get("allocatable", {})
    return {
        "allocatable": {name: value for name, value in allocatable.items() if "/" in name},
        "replicas": {name: value for name, value in labels.items() if name.endswith(".replicas")},
    }


def failure(cause: str) -> dict[str, Any]:
    """Return the evidence of a scheduler that could not be asked."""
    return {"error": "failed", "detail": cause}


def _slurm_nodes(text: str) -> Iterator[_Node]:
    """Parse lines such as `NodeName=gpu01 Arch=x86_64 Gres=gpu:h100:8 NodeHostName=gpu01.site`."""
    for line in text.splitlines():
        fields: dict[str, str] = {}
        for key, value in _SLURM_FIELD.findall(line):
            fields.setdefault(key, value)  # a later one is in an administrator's reason or comment
        if "NodeName" in fields:
            name = fields["NodeName"]
            yield _Node(name, [fields.get("NodeHostName", name)], {"gres": fields["Gres"]})


def _kubernetes_nodes(text: str) -> Iterator[_Node]:
    """Parse {"items": [{"metadata": {"name": "gpu01"}, "status": {"allocatable": {"nvidia.com/gpu": "8"}}}]}."""
    for node in answers.parse_json(text)["items"]:
        yield _Node(node["metadata"]["name"], kubernetes_names(node), kubernetes_resources(node))


_QUERIES = {
    "slurm": (["scontrol", "--all", "--oneliner", "show", "nodes"], _slurm_nodes),
    "kubernetes": (["kubectl", "get", "nodes", "--output=json"], _kubernetes_nodes),
}


class _Cluster:
    """What one scheduler says about all of its nodes."""

    def __init__(self, scheduler: str) -> None:
        argv, parse = _QUERIES[scheduler]
        answer = process.run(argv, b"", _TIMEOUT_S, Event(), _OUTPUT_LIMIT)
        self._error = process.complaint(argv[0], answer)
        nodes = []
        if not self._error:
            try:
                nodes = list(parse(answer.stdout))
            except (ValueError, LookupError, TypeError, AttributeError):
                self._error = f"{argv[0]}: its output is cut short or damaged"
        self._aliases = with_aliases({node.name: node.aliases for node in nodes})
        self._resources = {node.name: node.resources for node in nodes}

    def evidence_for(self, host: str) -> dict[str, Any]:
        """Return the host's resources, the query's failure, or nothing if the scheduler does not know the host."""
        if self._error:
            return failure(self._error)
        name = find(host, self._aliases)
        if name is None:
            return {}
        return self._resources[name]


def annotate(snapshots: Iterable[Snapshot], schedulers: Sequence[str]) -> Iterator[Snapshot]:
    """Yield each snapshot with what these schedulers say about its host."""
    clusters = {scheduler: _Cluster(scheduler) for scheduler in schedulers}
    for snapshot in snapshots:
        annotated = snapshot
        for scheduler, cluster in clusters.items():
            annotated = with_evidence(annotated, scheduler, cluster.evidence_for(snapshot.host))
        yield annotated


def with_evidence(snapshot: Snapshot, scheduler: str, evidence: Mapping[str, Any]) -> Snapshot:
    """Return the snapshot with what one scheduler says about its host."""
    if snapshot.error:
        return snapshot
    extracts = {**snapshot.evidence.get("extract", {}), f"scheduler {scheduler}": evidence}
    return replace(snapshot, evidence={**snapshot.evidence, "extract": extracts})
