"""What Slurm or Kubernetes offers on the node."""

from __future__ import annotations

import re
from typing import Any

from gpupolicy.facts.values import malformed
from gpupolicy.model.facts import Offer
from gpupolicy.model.reading import Reading, Reason, Unread, then
from gpupolicy.model.snapshot import Snapshot

_SCONTROL, _KUBECTL = "scontrol show nodes", "kubectl get nodes"
_DEVICES = re.compile(
    r"nvidia\.com/(?:gpu(?:\.shared)?|mig-.+)|amd\.com/(?:gpu|[a-z]px_nps\d)|gpu\.intel\.com/(?:i915|xe)|habana\.ai/gaudi"
    r"|aws\.amazon\.com/neuron|google\.com/tpu"
)


def parse(snapshot: Snapshot) -> dict[str, Reading[Offer | None]]:
    return {
        "slurm": then(snapshot.extract("scheduler slurm"), lambda found: _gres(found["gres"]) if found else None),
        "kubernetes": then(
            snapshot.extract("scheduler kubernetes"), lambda found: _allocatable(found) if found else None
        ),
    }


def _gres(text: str) -> Offer:
    """From name[:type][:no_consume]:count(socket affinity), comma-separated. Shards and MPS only divide a GPU."""
    resources: dict[str, int] = {}
    for entry in re.sub(r"\([^)]*\)", "", text).split(","):
        if entry.partition(":")[0] in ("gpu", "neuron", "tpu"):
            found = re.fullmatch(r"(.*?)(?::(\d{1,6})([KMGTP]?))?", entry)
            assert found
            count = int(found[2] or 1) * 1024 ** " KMGTP".index(found[3] or " ")
            resources[found[1]] = resources.get(found[1], 0) + count
    return Offer(resources, _SCONTROL)


def _allocatable(node: dict[str, Any]) -> Reading[Offer]:
    """With time-slicing or MPS, NVIDIA's plugin offers each device several times and says so in a label."""
    resources = {}
    for name in filter(_DEVICES.fullmatch, node["allocatable"]):
        text, label = node["allocatable"][name], f"{name.removesuffix('.shared')}.replicas"
        quantity = re.fullmatch(r"([0-9]{1,6})(k?)", text)  # the API writes 1000 as 1k
        if not quantity or not re.fullmatch(r"[0-9]{1,6}", node["replicas"].get(label, "1")):
            return malformed(_KUBECTL, {name: text})
        count, replicas = int(quantity[1]) * (1000 if quantity[2] else 1), max(int(node["replicas"].get(label, 1)), 1)
        if count % replicas or (count and name.endswith(".shared") and replicas == 1):
            return Unread(Reason.UNDETERMINED, _KUBECTL, f"the label {label} does not explain {count} of {name}")
        resources[name] = count // replicas
    return Offer(resources, _KUBECTL)
