"""fabric.links: whether the NVLink or xGMI links between the devices are up."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gpupolicy.model.gpu import Gpu, Links
from gpupolicy.model.reading import MissingError, Reason, Unread, known, lacks, need
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.device_support import is_always_linked
from gpupolicy.rules.findings import Finding, demanded, each_gpu, fail, ok, skip, warn
from gpupolicy.rules.vendors import gpu_traits


@rule(
    "fabric.links",
    title="NVLink or xGMI links are up",
    why="With one link down, a job still runs, but more slowly. If the policy has no `gpus.links`, "
    "every NVLink of a node with switches must be active. On other nodes, a device with fewer links "
    "than its peers gives a warning.",
    fix="Drain the node and reset the GPUs. If the link stays down, open a hardware ticket.",
    reads="nvidia-smi nvlink -s; KFD's topology, where it counts the peers that xGMI reaches",
    confirm="nvidia-smi nvlink -s; amd-smi topology",
    controls=("CA-7", "CM-6"),
    keys=("gpus.links",),
    reported_by=("nvidia", "amd"),
)
def links(context: Context) -> Iterator[Finding]:
    """Compare each device's active links with the policy, or else with the device's peers."""
    wanted = context.policy.gpus.links
    if wanted is None:
        return each_gpu(context, partial(_compare_with_peers, context))
    return demanded("gpus.links", each_gpu, context, partial(_compare_with_policy, wanted))


def _compare_with_policy(wanted: int, gpu: Gpu) -> Iterator[Finding]:
    if lacks(gpu.links, Reason.UNSUPPORTED) and gpu_traits(gpu).always_reports_links:
        found = Links(active=0, inactive=0, source=gpu.source)
    else:
        found = need(gpu.links)
    if found.active < wanted:
        message = f"{found.active} of {wanted} links are active"
        yield fail(message, str(wanted), str(found.active), found.source)
    else:
        yield ok(f"every device has {wanted} active links or more", str(found.active), found.source)


def _compare_with_peers(context: Context, gpu: Gpu) -> Iterator[Finding]:
    if lacks(gpu.links, Reason.UNSUPPORTED) and _is_behind_switches(context, gpu) and is_always_linked(gpu):
        detail = "shows no NVLink on a device that has them"
        raise MissingError(Unread(Reason.ABSENT, gpu.source, detail))
    found = need(gpu.links)
    active = str(found.active)
    most = _most_links_of_model(context, gpu)
    if gpu.partitioning.mode == "mig" and not found.active:
        yield skip(Reason.UNSUPPORTED, "MIG turns NVLink off")
    elif (found.inactive or not found.active) and _is_behind_switches(context, gpu):
        total = found.active + found.inactive or most or "all"
        yield fail(f"{active} of {total} links are active", str(total), active, found.source)
    elif found.active < most:
        yield warn("the device has fewer active links than its peers", str(most), active, found.source)
    elif found.active:
        yield ok("every device has as many active links as its peers", active, found.source)
    else:
        yield skip(Reason.UNSUPPORTED, "the devices are not linked to each other")


def _most_links_of_model(context: Context, gpu: Gpu) -> int:
    """Return the highest number of active links among the node's devices of the same model."""
    most = 0
    for peer in context.gpus:
        if peer.pci_id == gpu.pci_id and not isinstance(peer.links, Unread):
            most = max(most, peer.links.active)
    return most


def _is_behind_switches(context: Context, gpu: Gpu) -> bool:
    """Say whether a device's links go to the node's own switches, or to those of its rack.

    A guest with a part of a board sees no switch, and has its other links turned off on purpose.
    """
    if not gpu_traits(gpu).links_go_to_switches:
        return False
    if need(context.facts.fabric.needs_manager):
        return True
    return gpu.c2c is True and known(gpu.fabric) is not None
