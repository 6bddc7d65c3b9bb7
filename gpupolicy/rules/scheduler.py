"""scheduler.gpus: whether the scheduler offers as many devices as the node really has."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, lacks, need
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, each, fail, ok


@rule(
    "scheduler.gpus",
    title="Slurm's GRES or Kubernetes' allocatable count equals the healthy devices",
    why="A scheduler that offers too many devices sends jobs to a dead device. A scheduler that offers "
    "too few leaves devices idle. Each MIG instance or AMD partition counts as a device.",
    fix="Repair the device, or correct gres.conf and slurm.conf, or restart the device plugin.",
    reads="`scontrol show nodes` or `kubectl get nodes`, run once on the machine that runs gpupolicy",
    confirm="scontrol show node NAME | grep Gres; kubectl describe node NAME",
    controls=("CM-8",),
    keys=("scheduler",),
    on_request=True,
)
def gpus(context: Context) -> Iterator[Finding]:
    """Compare what each declared scheduler offers with the node's healthy devices."""
    return each(context.policy.scheduler, partial(_check_scheduler, context.facts))


def _check_scheduler(facts: Facts, name: str) -> Iterator[Finding]:
    offer = need(facts.schedulers[name])
    need(facts.bus_scanned)
    healthy = sum(_usable_devices(gpu) for gpu in facts.gpus)
    if offer is None:
        fix = "Join the node to the cluster, under the name that the inventory gives it."
        yield fail(f"{name} does not know this node", str(healthy), "no such node", fix=fix)
        return
    offered = sum(offer.resources.values())
    if offered == healthy:
        yield ok(f"{name} offers the {healthy} healthy devices", str(offered), offer.source)
        return
    message = f"{name} offers {offered} devices, and {healthy} are healthy"
    causes = ("gpu.bound_driver", "gpu.responsive", "gpu.count")
    yield fail(message, str(healthy), str(offered), offer.source, causes=causes)


def _usable_devices(gpu: Gpu) -> int:
    """Return how many devices a scheduler should offer for one physical device."""
    if not need(gpu.listed):
        return 0
    if _is_reported(gpu.health) and need(gpu.health).fault:
        return 0
    mode = gpu.partitioning.mode
    if _is_reported(mode) and need(mode) not in ("disabled", "SPX"):
        return need(gpu.partitioning.instances)
    return 1


def _is_reported(reading: object) -> bool:
    """Say whether this kind of device has such a value at all, even if it could not be read."""
    return not lacks(reading, Reason.UNSUPPORTED, Reason.NOT_COVERED)
