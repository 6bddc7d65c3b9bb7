"""Predicts kernel.args, kernel.iommu, kernel.hugepages and kernel.sysctl."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.first_boot import Setting
from gpupolicy.model.reading import Reason, Unread, need
from gpupolicy.model.sysctl import swap_separators
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, about, demanded, fail, missing, ok, warn
from gpupolicy.rules.first_boot.common import (
    entry_of,
    first_boot,
    left_to_the_node,
    need_no_script,
    need_not_masked,
    starts,
)
from gpupolicy.rules.kernel import IOMMU_ON_MODES, check_arguments, compare_reserved_pages

# A mode: the arguments that give it on x86.
_IOMMU_ARGUMENTS = {"passthrough": "intel_iommu=on iommu=pt", "translated": "intel_iommu=on iommu=nopt"}
# A unit: the sysctls that its daemon sets when it starts.
_SET_BY_DAEMONS = {
    "docker.service": ("net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"),
    "kubelet.service": (
        "kernel.keys.root_maxbytes",
        "kernel.keys.root_maxkeys",
        "kernel.panic",
        "kernel.panic_on_oops",
        "vm.overcommit_memory",
        "vm.panic_on_oom",
    ),
}
# How the name of a sysctl starts: the module without which it does not exist.
_FROM_MODULES = {
    "fs.nfs.": "nfs",
    "net.bridge.": "br_netfilter",
    "net.netfilter.": "nf_conntrack",
    "net.nf_conntrack": "nf_conntrack",
    "sunrpc.": "sunrpc",
}


def arguments(context: Context) -> Iterator[Finding]:
    """Check the command line of the first boot."""
    boot = first_boot(context)
    return check_arguments(context.policy.kernel.args, need(boot.arguments), "the kernel", boot.arguments_source)


def iommu(context: Context) -> Iterator[Finding]:
    """Compare the allowed modes with the mode on each maker's CPUs. If only one maker's is wrong, warn."""
    boot = first_boot(context)
    declared = context.policy.kernel.iommu
    allowed = set(declared)
    if context.job.kind == "passthrough" and allowed & IOMMU_ON_MODES:
        allowed |= IOMMU_ON_MODES  # VFIO will hold the devices
    modes_by_maker = {}
    for maker, modes in need(boot.iommu).items():
        if modes:
            modes_by_maker[maker] = modes
        elif "off" not in allowed:
            why = f"the kernel has no driver for the IOMMU of {maker} CPUs, so the prediction is for other CPUs"
            yield missing(Unread(Reason.NEEDS_NODE, "", why), f"{maker} CPUs")
    possible = frozenset().union(*modes_by_maker.values())
    observed = " or ".join(sorted(possible))
    if possible <= allowed:
        message = f"the IOMMU mode is {observed}"
        if "off" not in possible:
            message += ", if the firmware enables the IOMMU"
        yield ok(message, observed, boot.arguments_source)
        return
    if "off" in allowed:
        raise left_to_the_node("the arguments do not turn the IOMMU off, but the firmware may")

    expected = " or ".join(declared)
    fix = f"Add `{_IOMMU_ARGUMENTS[declared[0]]}` to the kernel's arguments."
    if "Arm" in modes_by_maker:
        fix = "Set `iommu.passthrough=` in the kernel's arguments: 1 for passthrough, 0 for translated."
    wrong_makers = [maker for maker, modes in modes_by_maker.items() if not modes & allowed]
    if not wrong_makers:
        raise left_to_the_node("the mode depends on the kernel's build options, which the image lacks")
    if len(wrong_makers) == len(modes_by_maker):
        yield fail(f"the IOMMU mode is {observed}", expected, observed, boot.arguments_source, fix=fix)
    else:
        observed = " or ".join(sorted(modes_by_maker[wrong_makers[0]]))
        message = f"with {wrong_makers[0]} CPUs, the IOMMU mode is {observed}"
        yield warn(message, expected, observed, boot.arguments_source, fix=fix)


def hugepages(context: Context) -> Iterator[Finding]:
    """Compare the huge pages that the boot asks for, and the mode of transparent huge pages, with the policy."""
    declared = context.policy.kernel
    for size, wanted in declared.hugepages.items():
        yield from about(size, demanded(f"kernel.hugepages.{size}", _check_reserved_pages, context, size, wanted))
    if declared.transparent_hugepages:
        findings = demanded("kernel.transparent_hugepages", _check_transparent_pages, context)
        yield from about("transparent huge pages", findings)


def _check_reserved_pages(context: Context, size: str, wanted: int) -> Iterator[Finding]:
    boot = first_boot(context)
    need_no_script(context, "hugepages", "the number of huge pages")
    pages = need(boot.hugepages).get(size, Setting("0", boot.arguments_source))
    yield compare_reserved_pages(size, int(pages.value), wanted, pages.source)


def _check_transparent_pages(context: Context) -> Iterator[Finding]:
    allowed = context.policy.kernel.transparent_hugepages
    mode = need(first_boot(context).transparent_hugepages)
    need_no_script(context, "transparent_hugepages", "the mode of transparent huge pages")
    if mode.is_default:
        _need_no_tuned(context, "the mode of transparent huge pages")
    message = f"transparent huge pages are set to {mode.value}"
    if mode.value in allowed:
        yield ok(message, mode.value, mode.source)
    else:
        yield fail(message, " or ".join(allowed), mode.value, mode.source)


def _need_no_tuned(context: Context, label: str) -> None:
    """Skip the prediction of a default that tuned may change. It leaves what sysctl.d or an argument sets."""
    if starts(context, "tuned.service"):
        raise left_to_the_node(f"no file sets {label}, but a profile of tuned may")


def sysctl(context: Context) -> Iterator[Finding]:
    """Compare each declared sysctl with the value that the boot gives it."""
    for name, wanted in context.policy.kernel.sysctl.items():
        yield from about(name, demanded(f"kernel.sysctl.{name}", _check_sysctl, context, name, wanted))


def _need_only_files_to_decide(context: Context, name: str) -> None:
    """Skip the prediction of a sysctl that a daemon sets, or that exists only once a module is loaded."""
    need_not_masked(context, "systemd-sysctl.service")
    for unit, names in _SET_BY_DAEMONS.items():
        if name in names and starts(context, unit):
            raise left_to_the_node(f"{unit} may change {name} when it starts")
    for prefix, module in _FROM_MODULES.items():
        if name.startswith(prefix) and module not in need(first_boot(context).listed_modules):
            raise left_to_the_node(f"{name} exists only once {module} is loaded, and modules-load.d does not list it")


def _check_sysctl(context: Context, name: str, wanted: str) -> Iterator[Finding]:
    setting = entry_of(context, first_boot(context).sysctl, name)
    need_no_script(context, f"sysctl {swap_separators(name)}", name)
    _need_only_files_to_decide(context, name)
    if setting is None or setting.is_default:
        _need_no_tuned(context, name)
    if setting is None:
        yield warn(f"no file sets {name}, so it keeps the kernel's default", wanted, "not set", "/etc/sysctl.d")
    elif setting.value == wanted:
        yield ok(f"{name} is {wanted}", f"{name}={wanted}", setting.source)
    else:
        yield fail(f"{name} is {setting.value}", wanted, setting.value, setting.source)
