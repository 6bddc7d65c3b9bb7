"""boot.driver: whether the driver will still load after the node's next reboot.

The messages of the private checks continue the sentence "the next boot is RELEASE, ...".
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpupolicy.knowledge import devices
from gpupolicy.model import kernel_args
from gpupolicy.model.facts import BootEntry, Driver, InstalledKernel, ModuleFile
from gpupolicy.model.reading import Unread, known, need
from gpupolicy.rules.base import rule
from gpupolicy.rules.boot.entry import (
    LOADER_FILES,
    at_next_boot_of_each_driver,
    installed_kernel,
    module_file,
)
from gpupolicy.rules.context import Context, vendor_of_driver
from gpupolicy.rules.driver.consistency import is_kernels_own_module
from gpupolicy.rules.findings import Finding, fail, guarded, listing, missing, ok, warn
from gpupolicy.rules.vendors import NEXT_MODULE_CHECKS, driver_traits

_REMOVE_THE_ENTRY = "Remove the entry, then rebuild the initramfs or the boot loader's configuration."


@rule(
    "boot.driver",
    title="The kernel that boots next has the driver",
    why="If the module's build failed during a kernel update, nothing changes until the next reboot, "
    "and then every GPU is gone. The rule looks for the module's file, because prebuilt modules have "
    "no DKMS entry.",
    fix="Before any reboot, build or install the module for that kernel (install its headers, then "
    "`dkms autoinstall -k RELEASE`), or make the running kernel the default.",
    reads=f"{LOADER_FILES}; modules.dep and modinfo of that kernel; modprobe.d",
    confirm="modinfo -k RELEASE nvidia",
    controls=("CM-2", "CM-6"),
    consults=("kernel.modules.require",),
    severity="critical",
    images=True,
)
def driver_present(context: Context) -> Iterator[Finding]:
    """Check that the next kernel has each driver's module, and that the module will work."""
    return at_next_boot_of_each_driver(context, _check_driver)


def _check_driver(context: Context, driver: Driver, entry: BootEntry) -> Iterator[Finding]:
    opening = f"the next boot is {entry.release}"
    if entry.missing_files:
        yield fail(
            f"{opening}, whose files are missing or empty",
            "kernel and initramfs",
            f"no {listing(entry.missing_files)}",
            entry.source,
            fix="Reinstall that kernel, or regenerate the boot loader's configuration.",
        )
    file = module_file(context, driver, entry.release)
    module = need(driver.module)
    kernel = installed_kernel(context, entry.release)
    if file is None and module in kernel.builtin:
        yield ok(f"{opening}, which has {module} built in", entry.release, entry.source)
        return
    if file is None:
        folder = f"/lib/modules/{entry.release}"
        message = f"{opening}, which has no {module} module"
        yield fail(message, f"{module} in {folder}", "none", f"{folder}/modules.dep")
        return

    findings = list(_check_loadable(context, driver, file, entry))
    findings += guarded(_check_usable, context, driver, file, kernel)
    for finding in findings:
        if finding.unread is None:
            yield replace(finding, message=f"{opening}, {finding.message}")
        else:
            yield finding
    if not findings:
        message = f"{opening}, which has {module} {file.version or ''}".strip()
        yield ok(message, file.path, entry.source)


def _check_loadable(context: Context, driver: Driver, file: ModuleFile, entry: BootEntry) -> Iterator[Finding]:
    """Check that nothing keeps the module from loading, or from getting its devices."""
    module = need(driver.module)
    if file.built_for is not None and file.built_for != entry.release:
        message = f"whose {module} module was built for another kernel"
        yield fail(message, entry.release, file.built_for, file.path)
    for argument in _blocking_arguments(context, driver, entry):
        message = f"whose arguments keep {module} from the devices"
        yield fail(message, "may load", argument, entry.source, fix=_REMOVE_THE_ENTRY)
    yield from _check_modprobe(context, module, entry)


def _blocking_arguments(context: Context, driver: Driver, entry: BootEntry) -> Iterator[str]:
    """Yield the kernel arguments of the next boot that keep the driver from its devices."""
    module = need(driver.module)
    forbidden = kernel_args.modules_named(entry.args, "module_blacklist")
    for name in (module, f"{module}_uvm"):
        if name in forbidden:
            yield f"module_blacklist={name}"

    # An argument with which the working node already boots evidently does no harm.
    running = _running_arguments(context)
    new_arguments = [argument for argument in entry.args if argument not in running]
    if "nomodeset" in new_arguments and driver_traits(driver).needs_modesetting:
        yield "nomodeset"
    if module != "vfio_pci":
        claimed = {pci_id[:9].lower() for pci_id in kernel_args.values(new_arguments, "vfio-pci.ids")}
        for pci_id in sorted(claimed & _ids_the_driver_needs(context)):
            yield f"vfio-pci.ids={pci_id}"


def _ids_the_driver_needs(context: Context) -> set[str]:
    """Return the PCI ids of the node's devices, or of those that an image is meant to drive."""
    if not context.facts.is_image:
        return {gpu.pci_id or "" for gpu in context.facts.gpus}
    pci_ids = set()
    for model in context.intended_models:
        for pci_id in devices.ids_of(model):
            pci_ids.add(pci_id[:9])
    return pci_ids


def _check_modprobe(context: Context, module: str, entry: BootEntry) -> Iterator[Finding]:
    """Check that neither modprobe.d nor a kernel argument tells modprobe to leave the module out."""
    boot = context.facts.boot
    fix = _REMOVE_THE_ENTRY
    if isinstance(boot.disabled, Unread):
        yield missing(boot.disabled)
        return
    if module in boot.disabled:
        message = f"where modprobe may not load {module}"
        observed = f"install {module} /bin/false"
        yield fail(message, "may load", observed, boot.disabled[module], fix=fix)
        return
    blacklisted = need(boot.blacklisted)
    if module in blacklisted:
        message = f"where {module} does not load by itself"
        yield warn(message, "not blacklisted", f"blacklist {module}", blacklisted[module], fix=fix)
        return

    if module not in kernel_args.modules_named(entry.args, "modprobe.blacklist"):
        return
    if module in kernel_args.modules_named(_running_arguments(context), "modprobe.blacklist"):
        return  # a site that already boots this way loads the module itself, as AMD suggests
    observed = f"modprobe.blacklist={module}"
    if context.facts.is_image:
        message = f"whose arguments blacklist {module}"
        yield warn(message, "not blacklisted", observed, entry.source, fix=fix)
    else:
        message = f"whose arguments newly blacklist {module}"
        yield fail(message, "not blacklisted", observed, entry.source, fix=fix)


def _running_arguments(context: Context) -> tuple[str, ...]:
    """Return the arguments with which the node is known to work. An image has none."""
    if context.facts.is_image:
        return ()
    return known(context.facts.kernel.args) or ()


def _check_usable(context: Context, driver: Driver, file: ModuleFile, kernel: InstalledKernel) -> Iterator[Finding]:
    """Check that the module is the right one, and that the modules needed beside it are there."""
    if _uses_vendors_module(context, driver) and is_kernels_own_module(driver, file):
        message = f"which has only the kernel's own {driver.module}"
        yield fail(message, "the vendor's module", "the in-tree module", file.path)
    for module in context.policy.kernel.modules.require:
        if module in kernel.modules or module in kernel.builtin:
            continue
        if context.facts.is_image or module in _modules_of_running_kernel(context):
            message = f"which lacks the required module {module}"
            yield fail(message, module, "none", file.path, key="kernel.modules.require")
    vendor_check = NEXT_MODULE_CHECKS.get(vendor_of_driver(driver).key)
    if vendor_check:
        yield from vendor_check(context, driver, file, kernel)


def _uses_vendors_module(context: Context, driver: Driver) -> bool:
    """Say whether the loaded or the installed module has a version, as a vendor's own build does."""
    if isinstance(driver.version, str):
        return True
    current = known(driver.on_disk)
    return not context.facts.is_image and current is not None and bool(current.version)


def _modules_of_running_kernel(context: Context) -> frozenset[str]:
    return installed_kernel(context, need(context.facts.kernel.release)).modules
