"""NVIDIA's driver: its libraries, the module that boots next, and the lifecycle of its branch."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.knowledge import releases
from gpupolicy.knowledge.bulletins import branch_of
from gpupolicy.model.facts import Driver, InstalledKernel, ModuleFile
from gpupolicy.model.reading import MissingError, Reason, Unread, known, lacks, need
from gpupolicy.rules.context import Context, vendor_of_driver
from gpupolicy.rules.device_support import (
    check_image_module,
    devices_of,
    intended_devices,
    same_version,
)
from gpupolicy.rules.findings import Finding, fail, listing, missing, ok, unique
from gpupolicy.rules.vendors.nvidia.upgrade import branch_move


def check_libcuda(context: Context, driver: Driver) -> Iterator[Finding]:
    """Check that a compute node has libcuda.so.1, on the host or in an operator's root."""
    if not _needs_libraries(context, driver):
        return
    libraries = need(driver.libraries)
    if not context.job.computes or any("/libcuda." in path for path in libraries):
        return
    yield fail(
        "the driver's libcuda.so.1 is missing",
        f"libcuda.so.{driver.version}",
        "none",
        "the library folders",
        fix="Install the driver's compute libraries again.",
    )


def _needs_libraries(context: Context, driver: Driver) -> bool:
    """Say whether the driver's libraries must be found. If they are there, their versions count in any case."""
    if not lacks(driver.libraries, Reason.ABSENT):
        return True
    return context.job.computes and not context.job.declares_operator


def check_next_module(context: Context, driver: Driver, file: ModuleFile, kernel: InstalledKernel) -> Iterator[Finding]:
    """Check that the module which boots next suits the devices and the libraries.

    Each message continues the sentence "the next boot is RELEASE, ...".
    """
    for module in vendor_of_driver(driver).vgpu_host_modules:
        if module in (known(context.facts.kernel.modules) or ()) and module not in kernel.modules:
            yield fail(f"which lacks {module}, without which no guest gets a vGPU", module, "none", file.path)
    if context.job.computes and "nvidia_uvm" not in kernel.modules:
        message = "which lacks nvidia_uvm, without which CUDA cannot start"
        yield fail(message, "nvidia_uvm", "none", file.path)
    yield from _check_flavour(context, driver, file)
    if not file.version:
        raise MissingError(Unread(Reason.MALFORMED, file.path, "has no version"))
    yield from check_image_module(context, driver, file)
    if not _needs_libraries(context, driver):
        return

    other_versions = set()
    for version in need(driver.libraries).values():
        if not same_version(version, file.version):
            other_versions.add(version)
    if other_versions:
        yield fail(
            "whose module is not the libraries' version",
            listing(sorted(other_versions)),
            file.version,
            file.path,
            causes=("driver.consistent",),
        )


def _check_flavour(context: Context, driver: Driver, file: ModuleFile) -> Iterator[Finding]:
    """Check a flavour that the next boot brings. driver.supports_hardware checks the current one."""
    if file.flavour is None:
        return
    current = known(driver.on_disk)
    if not context.facts.is_image and current and current.flavour == file.flavour:
        return
    for device in unique(devices_of(context.facts.gpus) + intended_devices(context)):
        if device.flavour and device.flavour != file.flavour:
            message = f"whose {file.flavour} module cannot drive the {device.model}"
            yield fail(message, device.flavour, file.flavour, file.path)


def check_lifecycle(context: Context, driver: Driver) -> Iterator[Finding]:
    """Check that NVIDIA still supports the driver's branch."""
    version = need(driver.version)
    branch = releases.nvidia_branch(branch_of(version))
    name = f"branch R{branch.number}"
    if branch.has_ended(context.today):
        message = f"{name} is no longer supported"
        if branch.ends:
            message = f"{name} ended in {branch.ends}"
        move = branch_move(context)
        yield fail(message, move.expected, version, driver.source, fix=move.fix)
    elif branch.kind is None:
        yield missing(Unread(Reason.UNDETERMINED, "", f"{name} is newer than the lifecycle table"))
    elif branch.ends:
        yield ok(f"{branch.kind} {name} is supported through {branch.ends}", version, driver.source)
    else:
        yield ok(f"{branch.kind} {name} has no announced end", version, driver.source)
