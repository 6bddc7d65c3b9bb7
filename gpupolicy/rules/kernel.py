"""The kernel.* rules: the state that is in force, whatever the configuration says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from gpupolicy.model import kernel_args
from gpupolicy.model.facts import Facts, Kernel
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.module_parameters import full_name, is_same
from gpupolicy.model.policy import Demands
from gpupolicy.model.reading import MissingError, Reason, Unread, lacks, need
from gpupolicy.model.sysctl import swap_separators
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import PCI_DEVICES, Context
from gpupolicy.rules.findings import Finding, about, demanded, each_gpu, fail, guarded, missing, ok, warn

# NVIDIA's modules are not a part of Linux, and distributions build nouveau as a module.
_NEVER_BUILT_IN = ("nvidia", "gdrdrv", "nouveau")
IOMMU_ON_MODES = frozenset(("passthrough", "translated"))


@rule(
    "kernel.iommu",
    title="Each accelerator's IOMMU mode is as declared",
    why="Translation can break peer-to-peer copies, and passthrough gives up isolation, so the right "
    "mode depends on the hardware. A kernel's default can differ from what the command line suggests. "
    "A device that is bound to VFIO meets every mode except off.",
    fix="Set the IOMMU in the BIOS and on the command line (`iommu=pt`, `intel_iommu=on`), then reboot.",
    reads="/sys/bus/pci/devices/<address>/iommu_group/type",
    confirm="cat /sys/kernel/iommu_groups/*/type | sort | uniq -c",
    controls=("CM-6", "SC-4", "SC-39"),
    keys=("kernel.iommu",),
    predicted_from="the kernel's arguments and build options",
    on_request=True,
)
def iommu(context: Context) -> Iterator[Finding]:
    """Compare each device's IOMMU mode with the allowed modes."""
    return each_gpu(context, partial(_check_iommu, context.policy.kernel.iommu))


def _check_iommu(allowed: tuple[str, ...], gpu: Gpu) -> Iterator[Finding]:
    mode = need(gpu.placement.iommu)
    source = f"{PCI_DEVICES}/{gpu.address}/iommu_group/type"
    message = f"the IOMMU mode is {mode}"
    allowed_on_modes = IOMMU_ON_MODES.intersection(allowed)
    is_allowed = mode in allowed
    if mode == "vfio" and allowed_on_modes:
        is_allowed = True
    if mode == "on" and allowed_on_modes == IOMMU_ON_MODES:
        is_allowed = True  # the kernel does not say which of the two it is, and both are allowed

    if is_allowed:
        yield ok(message, mode, source)
    elif mode == "on" and allowed_on_modes:
        detail = "the IOMMU is on, and this kernel does not say in which mode"
        yield missing(Unread(Reason.ABSENT, source, detail))
    else:
        yield fail(message, " or ".join(allowed), mode, source)


@rule(
    "kernel.hugepages",
    title="Huge pages are as declared",
    why="When memory is fragmented, the kernel reserves fewer pages than it was asked for, and gives "
    "no error. More pages than declared give a warning, because other programs cannot use that memory.",
    fix="Reserve the pages on the command line (`hugepagesz=`, `hugepages=`, `transparent_hugepage=`), then reboot.",
    reads="/sys/kernel/mm/hugepages and /sys/kernel/mm/transparent_hugepage/enabled",
    confirm="grep . /sys/kernel/mm/hugepages/*/nr_hugepages /sys/kernel/mm/transparent_hugepage/enabled",
    controls=("CM-6",),
    severity="medium",
    keys=("kernel.hugepages", "kernel.transparent_hugepages"),
    predicted_from="the kernel's arguments and build options, and sysctl.d",
    on_request=True,
)
def hugepages(context: Context) -> Iterator[Finding]:
    """Compare the reserved huge pages and the mode of transparent huge pages with the policy."""
    kernel = context.facts.kernel
    declared = context.policy.kernel
    for size, wanted in declared.hugepages.items():
        yield from guarded(_check_reserved_pages, kernel, size, wanted)
    modes = declared.transparent_hugepages
    if modes:
        yield from demanded("kernel.transparent_hugepages", _check_transparent_pages, kernel, modes)


def _check_reserved_pages(kernel: Kernel, size: str, wanted: int) -> Iterator[Finding]:
    reserved = need(need(kernel.hugepages).get(size, 0))
    yield compare_reserved_pages(size, reserved, wanted, "/sys/kernel/mm/hugepages")


def compare_reserved_pages(size: str, reserved: int, wanted: int, source: str) -> Finding:
    """Return whether the number of huge pages of one size is as declared."""
    message = f"{reserved} huge pages of {size} are reserved"
    key = f"kernel.hugepages.{size}"
    if reserved == wanted:
        return ok(message, str(reserved), source)
    if reserved > wanted > 0:
        return warn(message, str(wanted), str(reserved), source, subject=size, key=key)
    return fail(message, str(wanted), str(reserved), source, subject=size, key=key)


def _check_transparent_pages(kernel: Kernel, allowed: tuple[str, ...]) -> Iterator[Finding]:
    mode = need(kernel.transparent_hugepages)
    message = f"transparent huge pages are set to {mode}"
    source = "/sys/kernel/mm/transparent_hugepage/enabled"
    if mode in allowed:
        yield ok(message, mode, source)
    else:
        yield fail(message, " or ".join(allowed), mode, source)


@rule(
    "kernel.args",
    title="The running kernel has the declared arguments",
    why="Arguments take effect only at boot. A required argument must not be overridden by a later "
    "one. A forbidden argument must not appear at all.",
    fix="Change the boot loader's configuration, regenerate it, and reboot.",
    reads="/proc/cmdline",
    confirm="cat /proc/cmdline",
    controls=("CM-6",),
    keys=("kernel.args",),
    predicted_from="the boot entry",
    on_request=True,
)
def arguments(context: Context) -> Iterator[Finding]:
    """Check the running kernel's command line."""
    running = need(context.facts.kernel.args)
    return check_arguments(context.policy.kernel.args, running, "the running kernel", "/proc/cmdline")


def check_arguments(declared: Demands, given: Sequence[str], boot: str, source: str) -> Iterator[Finding]:
    """Check a command line against the declared arguments. `boot` names its kernel in messages."""
    for argument in declared.require + declared.forbid:
        observed = " ".join(kernel_args.named(given, argument))
        if kernel_args.is_undecided(given, argument):
            yield missing(kernel_args.withheld(source), argument)
        elif argument in declared.require and not kernel_args.in_effect(given, argument):
            message = f"{boot} lacks {argument}"
            key = "kernel.args.require"
            yield fail(message, argument, observed or "not given", source, subject=argument, key=key)
        elif argument in declared.forbid and kernel_args.mentions(given, argument):
            message = f"{boot} has the forbidden {argument}"
            key = "kernel.args.forbid"
            yield fail(message, f"no {argument}", observed, source, subject=argument, key=key)
        else:
            yield ok(f"{boot} has the declared arguments", source=source)


@rule(
    "kernel.sysctl",
    title="The declared sysctl values are in force",
    why="A later file in sysctl.d, or a tuning daemon, can silently override a setting.",
    fix="Set the value in a file that sorts last in /etc/sysctl.d, and run `sysctl --system`.",
    reads="/proc/sys",
    confirm="sysctl NAME",
    controls=("CM-6",),
    severity="medium",
    keys=("kernel.sysctl",),
    predicted_from="sysctl.d, in systemd's order",
    on_request=True,
)
def sysctl(context: Context) -> Iterator[Finding]:
    """Compare each declared sysctl with its value in /proc/sys."""
    for name, wanted in context.policy.kernel.sysctl.items():
        yield from guarded(_check_sysctl, context.facts.kernel, name, wanted)


def _check_sysctl(kernel: Kernel, name: str, wanted: str) -> Iterator[Finding]:
    need(kernel.release)  # if /proc/sys cannot be read, an absent file proves nothing
    reading = kernel.sysctl.get(name, Unread(Reason.NOT_COLLECTED, name, "was not collected"))
    value = "not in this kernel" if lacks(reading, Reason.ABSENT) else need(reading)
    source = "/proc/sys/" + swap_separators(name)
    if value == wanted:
        yield ok("every declared value is in force", f"{name}={value}", source)
    else:
        key = f"kernel.sysctl.{name}"
        yield fail(f"{name} is {value}", wanted, value, source, subject=name, key=key)


@rule(
    "kernel.modules",
    title="The declared modules are loaded, and the forbidden ones are not",
    why="A missing module often gives no error. Without nvidia_peermem, for example, NCCL falls back "
    "to a slower path. The rule shows that a module is loaded, not that it works.",
    fix="Load a required module with `modprobe` and list it in /etc/modules-load.d. "
    "Blacklist a forbidden module and rebuild the initramfs.",
    reads="/proc/modules and modules.builtin",
    confirm="lsmod",
    controls=("CM-6", "CM-7"),
    keys=("kernel.modules",),
    predicted_from="modules-load.d, modprobe.d and the kernel's index of modules",
    on_request=True,
)
def modules(context: Context) -> Iterator[Finding]:
    """Check that each required module is loaded or built in, and that no forbidden one is."""
    declared = context.policy.kernel.modules
    for name in declared.require + declared.forbid:
        yield from guarded(_check_module, context.facts.kernel, name, name in declared.require)


def _check_module(kernel: Kernel, name: str, is_required: bool) -> Iterator[Finding]:
    source = "/proc/modules"
    is_loaded = name in need(kernel.modules) or _is_built_in(kernel, name, is_required)
    if is_loaded == is_required:
        yield ok("the modules are as declared", source=source)
    elif is_required:
        key = "kernel.modules.require"
        yield fail(f"{name} is not loaded", "loaded", "not loaded", source, subject=name, key=key)
    else:
        key = "kernel.modules.forbid"
        yield fail(f"{name} is loaded", "not loaded", "loaded", source, subject=name, key=key)


def _is_built_in(kernel: Kernel, name: str, is_required: bool) -> bool:
    """Say whether a module is built into the kernel. A bug report lists only the loaded modules."""
    if lacks(kernel.builtin_modules, Reason.NOT_IN_SOURCE):
        if name.startswith(_NEVER_BUILT_IN):
            return False
        if is_required:
            detail = f"{name} is not there, and the saved file does not say whether it is built into the kernel"
            raise MissingError(Unread(Reason.UNDETERMINED, "/proc/modules", detail))
    return name in need(kernel.builtin_modules)


@rule(
    "kernel.module_parameters",
    title="The declared module parameters are in effect",
    why="A module reads modprobe.d only when it loads, often from an initramfs with an older copy. `Y` is the same as "
    "1, and 0x12 as 18. A module that is not loaded fails. A parameter that the module does not show is unknown.",
    fix="Write `options MODULE NAME=VALUE` in a file in /etc/modprobe.d, rebuild the initramfs, and reboot.",
    reads="/sys/module/<module>/parameters, and /proc/driver/nvidia/params",
    confirm="grep . /sys/module/MODULE/parameters/*; cat /proc/driver/nvidia/params",
    controls=("CM-6",),
    keys=("kernel.modules.parameters",),
    predicted_from="modprobe.d and the kernel's arguments",
    on_request=True,
)
def module_parameters(context: Context) -> Iterator[Finding]:
    """Compare each declared parameter with the value that its module has now."""
    for module, parameters in context.policy.kernel.module_parameters.items():
        for parameter, wanted in parameters.items():
            name = full_name(module, parameter)
            key = f"kernel.modules.parameters.{module}.{parameter}"
            yield from about(name, demanded(key, _check_parameter, context.facts, name, wanted))


def _check_parameter(facts: Facts, name: str, wanted: str) -> Iterator[Finding]:
    module, _, parameter = name.partition(".")
    source = f"/sys/module/{module}/parameters/{parameter}"
    if module == "nvidia":
        source = "/proc/driver/nvidia/params"
    reading = facts.stack.module_parameters.get(name, facts.stack.why_not_read(name))
    if lacks(reading, Reason.ABSENT):
        if module in need(facts.kernel.modules) or _is_built_in(facts.kernel, module, is_required=True):
            detail = f"{module} hides {parameter}, or has no such parameter; see `modinfo -p {module}`"
            yield missing(Unread(Reason.ABSENT, source, detail))
        else:
            message = f"{module} is not loaded, so {parameter} is not in effect"
            causes = ("kernel.modules", "gpu.bound_driver")
            yield fail(message, wanted or "empty", "not loaded", "/proc/modules", causes=causes)
        return
    value = need(reading)
    if is_same(value, wanted):
        yield ok(f"{name} is {value or 'empty'}", f"{name}={value}", source)
    else:
        yield fail(f"{name} is {value or 'empty'}", wanted or "empty", value or "empty", source)
