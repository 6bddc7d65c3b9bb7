"""The kernel drivers behind a running host's accelerators."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from gpupolicy.facts import vendors
from gpupolicy.facts.devices import Bus, is_driven
from gpupolicy.facts.pci import DEVICES
from gpupolicy.facts.values import any_of, version
from gpupolicy.facts.vendors import Packages, Parser
from gpupolicy.knowledge import devices as device_table
from gpupolicy.knowledge import vendors as vendor_table
from gpupolicy.model.facts import Boot, Driver, Kernel, ModuleFile
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, need, then
from gpupolicy.model.snapshot import Snapshot


def parse(
    snapshot: Snapshot,
    bus: Bus,
    gpus: Sequence[Gpu],
    kernel: Kernel,
    boot: Boot,
    packages: Reading[Packages],
) -> tuple[Driver, ...]:
    """Return a driver for each entry of the vendor table that has devices. The one with the most devices is first."""
    by_entry: dict[str, list[Gpu]] = {}
    for gpu in gpus:
        entry = vendor_table.of_device(gpu.vendor, gpu.pci_id)
        by_entry.setdefault(entry.key, []).append(gpu)

    drivers = []
    for group in sorted(by_entry.values(), key=len, reverse=True):
        parser = vendors.parser_of(vendor_table.of_device(group[0].vendor, group[0].pci_id))
        driver = _driver(snapshot, parser, group, kernel, boot, packages)
        if parser.enrich_driver:
            driver = parser.enrich_driver(snapshot, driver, bus, packages)
        drivers.append(driver)
    return tuple(drivers)


def main_driver(drivers: Sequence[Driver], why_none: Unread) -> Driver:
    """Return the first driver. If there is none, return one whose fields all say why."""
    if drivers:
        return drivers[0]
    return Driver(
        vendor="",
        module=why_none,
        loaded=why_none,
        version=why_none,
        flavour=why_none,
        release=why_none,
        on_disk=why_none,
        libraries=why_none,
    )


def not_applicable(vendor: str) -> Unread:
    """Return the value of a driver's field that this vendor does not have."""
    return Unread(Reason.UNSUPPORTED, "", f"does not apply to {vendor}")


def unversioned(source: str) -> Unread:
    """Return the version of a module that came with the kernel."""
    return Unread(Reason.UNSUPPORTED, source, "the kernel's own module has no version")


def module_version(parser: Parser, text: str, source: str) -> Reading[str]:
    """Return the version in a module's version text, such as `580.178.04`."""
    if parser.version_number:
        text = parser.version_number(text)
    return version(text, source)


def on_disk(module: Reading[str], kernel: Kernel, boot: Boot) -> Reading[ModuleFile | None]:
    """Return a module's file for this kernel, or None if there is none. Call it through `attempt`."""
    installed = need(boot.kernels).get(need(kernel.release))
    if installed is None:
        return None
    return need(installed).files.get(need(module))


def _driver(
    snapshot: Snapshot,
    parser: Parser,
    gpus: list[Gpu],
    kernel: Kernel,
    boot: Boot,
    packages: Reading[Packages],
) -> Driver:
    """Return what can be said about a driver in the same way for every vendor."""
    vendor = gpus[0].vendor
    module = _module(snapshot, gpus)
    loaded = _is_loaded(module, gpus, kernel)
    source = f"/sys/module/{module}/version"
    not_reported = not_applicable(vendor)
    number: Reading[str]
    if snapshot.is_tool_output:
        # The tool answered, so its driver was loaded. Only the vendor's parser can find the version in its output.
        loaded = True
        source = gpus[0].source
        number = Unread(Reason.NOT_IN_SOURCE, "", "the saved file does not say")
        if isinstance(packages, Unread):
            not_reported = packages
    elif loaded is False:
        number = Unread(Reason.NO_DRIVER, "/proc/modules", f"{module} is not loaded")
    elif isinstance(module, Unread):
        number = _loaded_version(parser, module, source)
    else:
        number = _loaded_version(parser, snapshot.word(source), source)
    return Driver(
        vendor=vendor,
        module=module,
        loaded=loaded,
        version=number,
        flavour=not_reported,
        release=not_applicable(vendor),
        on_disk=attempt(on_disk, module, kernel, boot),
        libraries=not_reported,
        source=source,
    )


def _loaded_version(parser: Parser, text: Reading[str], source: str) -> Reading[str]:
    """Return the version in the text of /sys/module/NAME/version."""
    if lacks(text, Reason.ABSENT):
        return unversioned(source)
    if isinstance(text, Unread):
        return text
    return module_version(parser, text, source)


def _is_loaded(module: Reading[str], gpus: list[Gpu], kernel: Kernel) -> Reading[bool]:
    if any(is_driven(gpu) for gpu in gpus):
        return True
    if isinstance(module, Unread):
        return module
    is_loaded = then(kernel.modules, lambda names: module in names)
    is_built_in = then(kernel.builtin_modules, lambda names: module in names)
    return any_of([is_loaded, is_built_in])


def _module(snapshot: Snapshot, gpus: list[Gpu]) -> Reading[str]:
    """Return the devices' kernel module. Where several drivers suit a device, it is the one that is bound."""
    device = device_table.lookup(gpus[0].pci_id)
    if device and len(device.drivers) != 1:
        for gpu in gpus:
            if is_driven(gpu):
                return _module_of_bound_driver(snapshot, gpu)
    if device and device.module:
        return device.module
    if snapshot.is_capture:
        return Unread(Reason.NOT_IN_SOURCE, "", "the module is not known")
    return Unread(Reason.NO_DRIVER, "", "the module is not known")


def _module_of_bound_driver(snapshot: Snapshot, gpu: Gpu) -> Reading[str]:
    link = snapshot.link(f"{DEVICES}/{gpu.address}/driver/module")
    if isinstance(link, str):
        return posixpath.basename(link)
    if link.reason is Reason.ABSENT and isinstance(gpu.bound_driver, str):
        return gpu.bound_driver  # a driver that is built into the kernel has no such link
    return link
