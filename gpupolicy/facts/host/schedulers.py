"""The accelerators that Slurm or Kubernetes offers on the node."""

from __future__ import annotations

import re

from gpupolicy.facts.values import malformed
from gpupolicy.knowledge import vendors
from gpupolicy.model import evidence
from gpupolicy.model.facts import Offer
from gpupolicy.model.reading import Reading, Reason, Unread, then
from gpupolicy.model.snapshot import Snapshot

_SCONTROL = "scontrol show nodes"
_KUBECTL = "kubectl get nodes"
_GRES = re.compile(r"(.*?)(?::(\d{1,6})([KMGTP]?))?")  # gpu:h100:8, or a name without a count
_GRES_MULTIPLIERS = {"K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4, "P": 1024**5}
_QUANTITY = re.compile(r"([0-9]{1,6})(k?)")  # the API writes 1000 as 1k


def parse(snapshot: Snapshot) -> dict[str, Reading[Offer | None]]:
    """Return each scheduler's offer. It is None where the scheduler does not know the node."""
    return {
        "slurm": then(snapshot.extract(evidence.SLURM), _slurm_offer),
        "kubernetes": then(snapshot.extract(evidence.KUBERNETES), _kubernetes_offer),
    }


def _slurm_offer(node: evidence.SlurmNode) -> Offer | None:
    """Return the accelerators in a node's generic resources, such as `gpu:h100:8(S:0-1),shard:64`.

    Each is name[:type][:no_consume]:count(socket affinity). Shards and MPS only divide a GPU, and are not counted.
    """
    if not node:
        return None
    accelerators = {entry.slurm_gres for entry in vendors.entries()}
    without_affinity = re.sub(r"\([^)]*\)", "", node["gres"])
    resources: dict[str, int] = {}
    for gres in without_affinity.split(","):
        if gres.partition(":")[0] not in accelerators:
            continue
        found = _GRES.fullmatch(gres)
        assert found
        name, digits, suffix = found.groups()
        count = int(digits or 1) * _GRES_MULTIPLIERS.get(suffix, 1)
        resources[name] = resources.get(name, 0) + count
    return Offer(resources, _SCONTROL)


def _kubernetes_offer(node: evidence.KubernetesNode) -> Reading[Offer | None]:
    """Return the accelerators in a node's allocatable resources, such as `{"nvidia.com/gpu": "8"}`."""
    if not node:
        return None
    resources = {}
    for name in node["allocatable"]:
        if not _counts_devices(name):
            continue
        count = _device_count(node, name)
        if isinstance(count, Unread):
            return count
        resources[name] = count
    return Offer(resources, _KUBECTL)


def _counts_devices(resource: str) -> bool:
    return any(re.fullmatch(entry.kubernetes.devices, resource) for entry in vendors.entries())


def _device_count(node: evidence.KubernetesNode, resource: str) -> Reading[int]:
    """Return how many devices are behind a resource.

    With time-slicing or MPS, a plugin offers each device several times, and says so in a label such as
    `nvidia.com/gpu.replicas: "4"`.
    """
    text = node["allocatable"][resource]
    quantity = _QUANTITY.fullmatch(text)
    label = f"{resource.removesuffix('.shared')}.replicas"
    replicas_text = node["replicas"].get(label, "1")
    if not quantity or not re.fullmatch(r"[0-9]{1,6}", replicas_text):
        return malformed(_KUBECTL, {resource: text})

    offered = int(quantity[1])
    if quantity[2]:
        offered *= 1000
    replicas = max(int(replicas_text), 1)
    is_shared_without_label = offered > 0 and resource.endswith(".shared") and replicas == 1
    if offered % replicas or is_shared_without_label:
        return Unread(Reason.UNDETERMINED, _KUBECTL, f"the label {label} does not explain {offered} of {resource}")
    return offered // replicas
