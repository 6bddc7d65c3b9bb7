"""Which NVIDIA driver a node can move to.

The branch must support every device of the node, and a vGPU guest also depends on its host.
"""

from __future__ import annotations

from gpupolicy.knowledge import advisories, releases
from gpupolicy.knowledge.bulletins import branch_of
from gpupolicy.knowledge.devices import Device
from gpupolicy.rules.context import Context
from gpupolicy.rules.cves.findings import Remedy
from gpupolicy.rules.device_support import devices_of, intended_devices

GUEST_ADVICE = (
    "Take the guest driver from whoever runs the hypervisor: it must suit the host's vGPU Manager, "
    "which may have to be upgraded first."
)


def branch_move(context: Context) -> Remedy:
    """Return the supported branches that drive every device of the node, and how to get to one."""
    branches = releases.supported_nvidia_branches(context.today)
    for device in devices_of(context.facts.gpus) + intended_devices(context):
        if device.vendor != "nvidia":
            continue
        if device.min_driver:
            first = branch_of(device.min_driver)
            branches = [number for number in branches if number >= first]
        if device.max_branch:
            last = branch_of(device.max_branch)
            if branches and min(branches) > last:
                return _no_upgrade_helps(device, last)
            branches = [number for number in branches if number <= last]

    if context.job.is_vgpu_guest:
        names = _show([number for number in branches if number in advisories.vgpu_guest_branches()])
        expected = f"a vGPU guest driver of {names}"
        return Remedy(expected, f"Move to {expected}. {GUEST_ADVICE}")
    names = _show(branches)
    return Remedy(names, f"Move to the newest driver of {names}, and reboot.")


def _no_upgrade_helps(device: Device, last_branch: int) -> Remedy:
    fix = (
        f"No upgrade helps: R{last_branch} is the last branch for the {device.model}. "
        "Replace the device, or keep untrusted users off the node and waive this finding."
    )
    return Remedy("a device that a supported branch drives", fix)


def _show(branches: list[int]) -> str:
    return " or ".join(f"R{number}" for number in branches) or "a supported branch"
