"""security.*: device nodes and Secure Boot."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gpupolicy.model.facts import DeviceNode
from gpupolicy.model.policy import DevicePermissions
from gpupolicy.model.reading import Reason, need
from gpupolicy.rules.base import Context, Finding, demanded, each, fail, ok, rule, skip, state, warn

_NODES = {
    "nvidia": r"nvidia.*",
    "amd": r"kfd|dri/.*",
    "intel": r"dri/.*|accel/.*",
    "aws": r"neuron.*",
    "google": r"accel\d+|vfio/.*",
}


@rule(
    "security.device_permissions",
    title="The accelerators' device nodes are as declared",
    why="Whoever can open a node can run code on the device, and reach the driver's flaws. Without a declaration, "
    "it warns when a node is not root's, or when anyone may open /dev/kfd. NVIDIA's default of 0666 is "
    "accepted.",
    fix="Set mode and group in a udev rule, or with NVreg_DeviceFileMode and NVreg_DeviceFileGID for NVIDIA.",
    reads="the mode and owner of the nodes in /dev, which are never opened",
    confirm="ls -l /dev/nvidia* /dev/kfd /dev/dri /dev/neuron* /dev/vfio",
    severity="medium",
    keys=("security.device_permissions",),
)
def device_permissions(context: Context) -> Iterator[Finding]:
    declared = context.policy.security.device_permissions

    def judge(node: DeviceNode) -> Iterator[Finding]:
        found = (f"{node.mode:04o} {node.owner}:{node.group}", "/dev")
        if declared.mode is not None and node.mode & ~declared.mode:
            yield fail("the node's mode is too wide", f"at most {declared.mode:04o}", *found, subject=node.path)
        elif declared.group not in (None, node.group, str(node.gid)):
            yield fail("the node belongs to another group", f"group {declared.group}", *found, subject=node.path)
        elif node.owner != "root" and not node.path.startswith("/dev/vfio/"):  # VFIO groups are handed to their user
            yield warn("the node is not root's", "owner root", *found, subject=node.path)
        elif declared.mode is None and node.path == "/dev/kfd" and node.mode & 0o002:
            yield warn("anyone may open the node", "0660", *found, subject=node.path)
        else:
            yield ok("the device nodes are as they should be", *found)

    def nodes() -> Iterator[Finding]:
        pattern = "|".join({_NODES[gpu.vendor] for gpu in context.gpus})
        ours = [node for node in need(context.facts.device_nodes) if re.fullmatch(f"/dev/(?:{pattern})", node.path)]
        yield from each(ours, judge)
        if not ours:
            yield skip(Reason.NO_DEVICE, "the accelerators have no node in /dev")

    return nodes() if declared == DevicePermissions() else demanded(nodes, "security.device_permissions")


@rule(
    "security.secure_boot",
    title="Secure Boot is as declared",
    why="It keeps unsigned boot loaders, kernels and modules from running.",
    fix="Change it in the firmware's set-up. Before turning it on, make sure that the driver's module is signed.",
    reads="the EFI variable SecureBoot",
    confirm="mokutil --sb-state",
    keys=("security.secure_boot",),
    on_request=True,
)
def secure_boot(context: Context) -> Iterator[Finding]:
    found, wanted = state(need(context.facts.kernel.secure_boot)), state(bool(context.policy.security.secure_boot))
    message, source = f"Secure Boot is {found}", "/sys/firmware/efi/efivars"
    yield ok(message, found, source) if found == wanted else fail(message, wanted, found, source)
