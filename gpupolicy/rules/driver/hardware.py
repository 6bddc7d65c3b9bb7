"""driver.supports_hardware: whether the driver's version and flavour suit the devices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from gpupolicy.knowledge import devices
from gpupolicy.knowledge.devices import Device
from gpupolicy.model.facts import Driver, ModuleFile
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, Unread, known, lacks, need
from gpupolicy.rules.base import rule
from gpupolicy.rules.context import Context, vendor_of_driver, vendor_of_gpu
from gpupolicy.rules.device_support import has_dropped, is_too_old_for
from gpupolicy.rules.findings import Finding, each_gpu, fail, guarded, missing, ok, skip, warn

# A complaint of the driver in the kernel log: what it asks for.
_REFUSALS = {"needs-open": "the open module", "not-supported": "a driver that knows the device"}


@rule(
    "driver.supports_hardware",
    title="The driver's version and flavour suit each accelerator",
    why="Blackwell needs NVIDIA's open module, and Volta needs the proprietary module. A driver that "
    "is older than a device does not know the device. A PCI id that is not in the device table gives "
    "a warning, and its needs are never guessed.",
    fix="Install a driver of the version and flavour that the finding names.",
    reads="the device table, the loaded module, and the driver's complaints in the kernel log",
    confirm="lspci -Dnn; cat /proc/driver/nvidia/version",
    controls=("CM-2", "CM-6"),
    severity="critical",
)
def supports_hardware(context: Context) -> Iterator[Finding]:
    """Check each device against its driver, and report devices that the table does not know."""
    for device in context.facts.other_devices:
        if not device.recognised:
            message = f"PCI id {device.pci_id} may be an accelerator, and is not audited"
            fix = "Report the id, so that it can be added to the device table."
            yield warn(message, "a known device", device.why, subject=device.address, fix=fix)
    drivers = context.drivers
    yield from _check_refusals(context)
    yield from each_gpu(context, partial(_check_gpu, drivers))


def _check_refusals(context: Context) -> Iterator[Finding]:
    if all(gpu.listed is True for gpu in context.facts.gpus):
        return  # a driver that was corrected and reloaded leaves its old complaint in the log
    log = context.facts.log
    for event in log.events:
        if event.kind in _REFUSALS:
            message = "the driver refused a device"
            yield fail(message, _REFUSALS[event.kind], event.line, log.source, subject=event.address)


def _driver_of(gpu: Gpu, drivers: Sequence[Driver]) -> Driver:
    """Return the driver of a device's product line, or else that of its vendor."""
    of_vendor = [driver for driver in drivers if driver.vendor == gpu.vendor]
    for driver in of_vendor:
        if vendor_of_driver(driver) is vendor_of_gpu(gpu):
            return driver
    return of_vendor[0]


def _check_gpu(drivers: Sequence[Driver], gpu: Gpu) -> Iterator[Finding]:
    if not gpu.pci_id:
        yield skip(Reason.NOT_IN_SOURCE, "the saved output gives no PCI id")
        return
    device = devices.lookup(gpu.pci_id)
    if not device or not device.model:
        yield warn(
            f"PCI id {gpu.pci_id} is not in the device table, so what driver it needs is not known",
            "a known device",
            gpu.pci_id,
            gpu.source,
            fix="Pin a driver that suits the device in the policy's matrix.",
        )
        return

    driver = _driver_of(gpu, drivers)
    findings: list[Finding] = []
    if device.min_driver or device.max_branch:
        findings += guarded(_check_version, device, driver)
    if device.flavour:
        findings += guarded(_check_flavour, gpu, device, driver)
    if device.out_of_tree:
        findings += guarded(_check_out_of_tree, gpu, device, driver)

    if findings:
        yield from findings
    elif not need(gpu.listed) and isinstance(gpu.health, Unread):
        yield missing(gpu.health)
    else:
        yield ok("the driver suits every device", known(driver.version), driver.source)


def _file_if_not_loaded(driver: Driver) -> ModuleFile | None:
    """Return the module's file if it is not loaded. A wrong driver often fails to load at all."""
    if driver.loaded is False:
        return known(driver.on_disk)
    return None


def _check_version(device: Device, driver: Driver) -> Iterator[Finding]:
    file = _file_if_not_loaded(driver)
    version = file.version if file and file.version else need(driver.version)
    if is_too_old_for(device, version):
        message = f"the driver is too old for the {device.model}"
        yield fail(message, f">={device.min_driver}", version, driver.source)
    elif has_dropped(device, version):
        message = f"the driver no longer supports the {device.model}"
        yield fail(message, f"{device.max_branch}.* or older", version, driver.source)


def _check_flavour(gpu: Gpu, device: Device, driver: Driver) -> Iterator[Finding]:
    if lacks(driver.flavour, Reason.NOT_IN_SOURCE) and gpu.listed is True:
        return  # the saved file does not name the flavour, but the wrong one would not list the device
    file = _file_if_not_loaded(driver)
    flavour = file.flavour if file and file.flavour else need(driver.flavour)
    if flavour != device.flavour:
        message = f"the {device.model} needs the {device.flavour} module"
        yield fail(message, str(device.flavour), flavour, driver.source)


def _check_out_of_tree(gpu: Gpu, device: Device, driver: Driver) -> Iterator[Finding]:
    file = need(driver.on_disk)
    if file and file.in_tree and gpu.listed is not True:
        message = f"the {device.model} needs the vendor's out-of-tree {device.module}"
        packages = " or ".join(vendor_of_gpu(gpu).packages.driver) or "the vendor's module"
        yield fail(message, packages, "the kernel's own", file.path)
