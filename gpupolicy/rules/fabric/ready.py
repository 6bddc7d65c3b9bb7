"""fabric.ready: whether the fabric between the devices has come up."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.reading import Reason
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, skip
from gpupolicy.rules.vendors import FABRIC_CHECKS, each_driver
from gpupolicy.rules.vendors.nvidia.fabric import check_shared_switches


@rule(
    "fabric.ready",
    title="The fabric is up, where the hardware has one",
    why="On an NVSwitch node, CUDA fails with error 802 until a fabric manager of exactly the "
    "driver's version has run, although nvidia-smi works. On a node without switches of its own, the "
    "rule checks the state that the GPUs report. AMD's OAM devices must share one xGMI hive. "
    "A passthrough host that keeps the NVSwitches must run the fabric manager for its guests.",
    fix="Install the fabric manager of exactly the driver's version, then enable and start nvidia-fabricmanager.",
    reads="the PCI bus, packages, systemctl, the fabric state in nvidia-smi -q -x, and KFD's topology",
    confirm="systemctl status nvidia-fabricmanager; nvidia-smi -q | grep -A2 Fabric",
    controls=("CM-2", "CM-6"),
    severity="critical",
    vendors=tuple(FABRIC_CHECKS),
    others_reason=Reason.UNSUPPORTED,
    others_text="this hardware has no fabric to start",
    images=True,
    predicted_from="the packages, the enabled units, and the policy's GPU model and count",
)
def ready(context: Context) -> Iterator[Finding]:
    """Run the fabric check of each driver's vendor."""
    if context.job.kind == "passthrough" and context.facts.gpus:
        yield from check_shared_switches(context)
        return
    yield from each_driver(context, FABRIC_CHECKS)
    if context.facts.is_image:
        # An image can show that the fabric will not come up, but not that it will.
        yield skip(Reason.NEEDS_NODE, "it needs a running node")
