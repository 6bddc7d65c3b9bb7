"""Asks Slurm or Kubernetes about all nodes at once, from the controller, and files each node's part in its snapshot."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from threading import Event
from typing import Any

from gpupolicy.collector.transports import process
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import answers

_SECONDS, _LIMIT = 60, 512 << 20


def with_aliases(nodes: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """A node's name by each that it goes by: its own, those given, and any first part that is its alone."""
    names = {alias: name for name, aliases in nodes.items() for alias in aliases} | {name: name for name in nodes}
    short: dict[str, set[str]] = defaultdict(set)
    for alias, name in names.items():
        short[alias.partition(".")[0]].add(name)
    return {f"{alias}.*": min(owners) for alias, owners in short.items() if len(owners) == 1} | names


def find(host: str, aliases: Mapping[str, str]) -> str | None:
    """A full name stands for a short one, and a short one for a full one. Two domains are two hosts."""
    return aliases.get(host) or aliases.get(host.partition(".")[0] if "." in host else f"{host}.*")


def kubernetes_names(node: Mapping[str, Any]) -> list[str]:
    addresses = (one["address"] for one in node.get("status", {}).get("addresses", ()))
    return list(filter(None, (node["metadata"].get("labels", {}).get("kubernetes.io/hostname"), *addresses)))


def _slurm(text: str) -> Iterator[tuple[str, list[str], Any]]:
    for line in text.splitlines():
        # An administrator's reason or comment comes later in the line, so the first of each key counts.
        keys = dict(reversed(re.findall(r"(?:^| )(NodeName|NodeHostName|Gres)=(\S+)", line)))
        if "NodeName" in keys:
            yield keys["NodeName"], [keys.get("NodeHostName", keys["NodeName"])], {"gres": keys["Gres"]}


def _kubernetes(text: str) -> Iterator[tuple[str, list[str], Any]]:
    for node in answers.parse_json(text)["items"]:
        labels, status = node["metadata"].get("labels", {}), node.get("status", {})
        found = {
            "allocatable": {name: value for name, value in status.get("allocatable", {}).items() if "/" in name},
            "replicas": {name: value for name, value in labels.items() if name.endswith(".replicas")},
        }
        yield node["metadata"]["name"], kubernetes_names(node), found


_QUERIES = {
    "slurm": (["scontrol", "--all", "--oneliner", "show", "nodes"], _slurm),
    "kubernetes": (["kubectl", "get", "nodes", "--output=json", "--request-timeout=30s"], _kubernetes),
}


def _ask(scheduler: str) -> Callable[[str], Any]:
    """What the scheduler says of a host, by the host's name."""
    argv, parse = _QUERIES[scheduler]
    answer = process.run(argv, b"", _SECONDS, Event(), _LIMIT)
    trouble = process.complaint(argv[0], answer)
    try:
        nodes = [] if trouble else list(parse(answer.stdout))
    except (ValueError, LookupError, TypeError, AttributeError):
        trouble = f"{argv[0]}: its output is cut short or damaged"
    if trouble:
        return lambda _: {"error": "failed", "detail": trouble}
    aliases, offers = with_aliases({name: others for name, others, _ in nodes}), {name: one for name, _, one in nodes}
    return lambda host: offers.get(find(host, aliases) or "", {})


def annotate(snapshots: Iterable[Snapshot], schedulers: Sequence[str]) -> Iterator[Snapshot]:
    clusters = {scheduler: _ask(scheduler) for scheduler in schedulers}
    for snapshot in snapshots:
        extracts = {f"scheduler {scheduler}": about(snapshot.host) for scheduler, about in clusters.items()}
        evidence = {**snapshot.evidence, "extract": {**snapshot.evidence.get("extract", {}), **extracts}}
        yield replace(snapshot, evidence=evidence) if extracts and not snapshot.error else snapshot
