"""security.device_permissions and security.secure_boot: the host's own protections."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.knowledge.vendors import matches_any
from gpupolicy.model.facts import DeviceNode
from gpupolicy.model.policy import DevicePermissions
from gpupolicy.model.reading import Reason, need
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context, vendor_of_gpu
from gpupolicy.rules.findings import Finding, demanded, fail, ok, show_enabled, skip, warn

_WRITABLE_BY_OTHERS = 0o002


@rule(
    "security.device_permissions",
    title="The accelerators' device nodes are as declared",
    why="Whoever can open a device node can run code on the device, and can exploit the driver's "
    "flaws. If the policy declares nothing, the rule warns when root does not own a device node, or "
    "when anyone may open /dev/kfd. NVIDIA's default of 0666 is accepted.",
    fix="Set mode and group in a udev rule, or with NVreg_DeviceFileMode and NVreg_DeviceFileGID for NVIDIA.",
    reads="the mode and owner of the device nodes in /dev, which are never opened",
    confirm="ls -l /dev/nvidia* /dev/kfd /dev/dri /dev/neuron* /dev/vfio",
    controls=("AC-3", "AC-6"),
    severity="medium",
    keys=("security.device_permissions",),
)
def device_permissions(context: Context) -> Iterator[Finding]:
    """Check the mode, the owner and the group of the accelerators' nodes in /dev."""
    if context.policy.security.device_permissions == DevicePermissions():
        return _check_device_nodes(context)
    return demanded("security.device_permissions", _check_device_nodes, context)


def _check_device_nodes(context: Context) -> Iterator[Finding]:
    patterns = set()
    for gpu in context.gpus:
        for pattern in vendor_of_gpu(gpu).device_nodes:
            patterns.add(f"/dev/{pattern}")
    nodes = [node for node in need(context.facts.device_nodes) if matches_any(node.path, patterns)]
    if not nodes:
        yield skip(Reason.NO_DEVICE, "the accelerators have no node in /dev")
    for node in nodes:
        yield _check_device_node(node, context.policy.security.device_permissions)


def _check_device_node(node: DeviceNode, declared: DevicePermissions) -> Finding:
    observed = f"{node.mode:04o} {node.owner}:{node.group}"
    if declared.mode is not None and node.mode & ~declared.mode:
        message = "the device node's mode is too wide"
        return fail(message, f"at most {declared.mode:04o}", observed, "/dev", subject=node.path)
    if declared.group not in (None, node.group, str(node.gid)):
        message = "the device node belongs to another group"
        return fail(message, f"group {declared.group}", observed, "/dev", subject=node.path)
    # A VFIO group is normally handed to the user who needs it.
    if node.owner != "root" and not node.path.startswith("/dev/vfio/"):
        message = "the device node is not root's"
        return warn(message, "owner root", observed, "/dev", subject=node.path)
    if declared.mode is None and node.path == "/dev/kfd" and node.mode & _WRITABLE_BY_OTHERS:
        return warn("anyone may open the device node", "0660", observed, "/dev", subject=node.path)
    return ok("the device nodes are as they should be", observed, "/dev")


@rule(
    "security.secure_boot",
    title="Secure Boot is as declared",
    why="Secure Boot keeps unsigned boot loaders, kernels and modules from running.",
    fix="Change Secure Boot in the firmware's set-up. Before turning it on, make sure that the "
    "driver's module is signed.",
    reads="the EFI variable SecureBoot",
    confirm="mokutil --sb-state",
    controls=("SI-7", "SI-7(1)", "SI-7(9)"),
    keys=("security.secure_boot",),
    on_request=True,
)
def secure_boot(context: Context) -> Iterator[Finding]:
    """Compare the state of Secure Boot with the policy."""
    observed = show_enabled(need(context.facts.kernel.secure_boot))
    expected = show_enabled(bool(context.policy.security.secure_boot))
    message = f"Secure Boot is {observed}"
    source = "/sys/firmware/efi/efivars"
    if observed == expected:
        yield ok(message, observed, source)
    else:
        yield fail(message, expected, observed, source)
