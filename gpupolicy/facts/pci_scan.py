"""Finds the accelerators among the PCI functions. The vendors' parsers then add what their drivers report."""

from __future__ import annotations

from functools import lru_cache

from gpupolicy.facts import pci, vendors
from gpupolicy.facts.devices import (
    Bus,
    PciFunction,
    Unlisted,
    identify_by_class,
    is_driven,
    unread_gpu,
    without_rare_values,
)
from gpupolicy.knowledge import devices as device_table
from gpupolicy.knowledge import vendors as vendor_table
from gpupolicy.model.gpu import Gpu, OtherDevice
from gpupolicy.model.reading import MissingError, Reading, Reason, Unread, need, unless_absent
from gpupolicy.model.records import replace
from gpupolicy.model.snapshot import Snapshot

# Storage, network, multimedia, PCI bridges and serial buses. Such functions share the vendors' ids.
_ORDINARY_CLASSES = ("01", "02", "04", "0604", "0c")


def scan(snapshot: Snapshot, guest: Reading[bool]) -> Bus:
    """Return the accelerators on the bus, their switches, and the functions that only look like accelerators."""
    addresses = snapshot.names(pci.DEVICES)
    if isinstance(addresses, Unread):
        return Bus(gpus=(), others=(), switches={}, scanned=addresses)

    switch_names = {parser.switch_name for parser in vendors.parsers() if parser.switch_name}
    gpus: list[Gpu] = []
    others: list[OtherDevice] = []
    switches: dict[str, Reading[str | None]] = {}
    scanned: Reading[bool] = True
    for address in _worth_a_look(snapshot, addresses):
        try:
            found = _identify(snapshot, address, in_guest=guest is True)
        except MissingError as missing:
            scanned = missing.unread
            continue
        if isinstance(found, Gpu):
            gpus.append(found)
        elif found and found.why in switch_names:
            switches[address] = pci.bound_driver(snapshot, address)
        elif found:
            others.append(found)
    return Bus(_one_per_chip(gpus), tuple(others), switches, scanned)


def _worth_a_look(snapshot: Snapshot, addresses: list[str]) -> list[str]:
    """Return the addresses without those of the functions that surely have nothing to do with accelerators.

    A server has hundreds of functions, and only a few pairs of class and vendor. So each pair is decided once.
    """
    files = snapshot.evidence.get("file", {})
    is_unrelated: dict[tuple[str, str], bool] = {}
    kept = []
    for address in addresses:
        class_text = files.get(f"{pci.DEVICES}/{address}/class")
        vendor_text = files.get(f"{pci.DEVICES}/{address}/vendor")
        if isinstance(class_text, str) and isinstance(vendor_text, str):
            pair = (class_text, vendor_text)
            if pair not in is_unrelated:
                is_unrelated[pair] = _is_unrelated(snapshot, address)
            if is_unrelated[pair]:
                continue
        kept.append(address)
    return kept


def _is_unrelated(snapshot: Snapshot, address: str) -> bool:
    """Say whether a function's class and vendor were both read, and rule out an accelerator."""
    pci_class = pci.hex_id(snapshot, address, "class", digits=6)
    vendor_id = pci.hex_id(snapshot, address, "vendor")
    if isinstance(pci_class, Unread) or isinstance(vendor_id, Unread):
        return False
    return not _may_be_accelerator(PciFunction(address, pci_class, in_guest=False), vendor_id)


def _identify(snapshot: Snapshot, address: str, in_guest: bool) -> Gpu | OtherDevice | None:
    """Return what a function that is worth a look is, or None if it has nothing to do with accelerators."""
    pci_class = need(pci.hex_id(snapshot, address, "class", digits=6))
    vendor_id = need(pci.hex_id(snapshot, address, "vendor"))
    function = PciFunction(address, pci_class, in_guest)
    pci_id = _pci_id(snapshot, address, vendor_id)
    if need(unless_absent(snapshot.link(f"{pci.DEVICES}/{address}/physfn"), None)):
        return OtherDevice(address, pci_id, "virtual function of another device", recognised=True)
    description = device_table.not_an_accelerator(pci_id)
    if description:
        return OtherDevice(address, pci_id, description, recognised=True)
    device = device_table.lookup(pci_id)
    if device and device.model:
        return _gpu(snapshot, address, pci_id, device)

    identity = _identify_unlisted(snapshot, function, vendor_id)
    if isinstance(identity, str):
        return OtherDevice(address, pci_id, identity, recognised=True)
    if device and identity is Unlisted.ACCELERATOR:
        return _gpu(snapshot, address, pci_id, device)
    if identity is Unlisted.SUSPECT:
        why = f"class {pci_class[:4]}, and its id is not in the table"
        return OtherDevice(address, pci_id, why, recognised=False)
    return None


def _may_be_accelerator(function: PciFunction, vendor_id: str) -> bool:
    """Say whether a function deserves a closer look. The probe reads the device id only of those that do."""
    if function.can_compute:
        return True
    if function.pci_class.startswith(_ORDINARY_CLASSES):
        return False
    entry = vendor_table.by_pci_id(vendor_id)
    return entry is not None and entry.any_pci_class


def _pci_id(snapshot: Snapshot, address: str, vendor_id: str) -> str:
    """Return vendor:device, or vendor:device:subsystem where several models share the device id."""
    device_id = need(pci.hex_id(snapshot, address, "device"))
    pci_id = f"{vendor_id}:{device_id}"
    if not device_table.needs_subsystem(pci_id):
        return pci_id
    subsystem_id = need(pci.hex_id(snapshot, address, "subsystem_device"))
    return f"{pci_id}:{subsystem_id}"


def _identify_unlisted(snapshot: Snapshot, function: PciFunction, vendor_id: str) -> Unlisted | str:
    entry = vendor_table.by_pci_id(vendor_id)
    if entry:
        identify = vendors.parser_of(entry).identify
        if identify:
            return identify(snapshot, function)
    return identify_by_class(function)


def _gpu(snapshot: Snapshot, address: str, pci_id: str, device: device_table.Device) -> Gpu:
    """Return an accelerator as the bus and the device table describe it."""
    gpu = _gpu_of_model(pci_id, device, pci.bound_driver(snapshot, address))
    gpu = replace(gpu, address=address, placement=pci.placement(snapshot, address), source=f"{pci.DEVICES}/{address}")
    if isinstance(gpu.bound_driver, Unread):
        return gpu
    if is_driven(gpu):
        return replace(without_rare_values(gpu), listed=True)
    return replace(gpu, listed=False)


@lru_cache(maxsize=64)
def _gpu_of_model(pci_id: str, device: device_table.Device, driver: Reading[str | None]) -> Gpu:
    """Return what all accelerators have in common that are of one model and have one driver."""
    if isinstance(driver, Unread):
        why = driver
    elif driver:
        why = Unread(Reason.NO_DRIVER, "", f"{driver} holds the device", other_driver=driver)
    else:
        why = Unread(Reason.NO_DRIVER, "", "no driver holds the device")

    not_in_table = Unread(Reason.UNDETERMINED, "", f"PCI id {pci_id} is not in the device table")
    return replace(
        unread_gpu(None, device.vendor, pci_id, why),
        bound_driver=driver,
        model=device.model or not_in_table,
        c2c=device.c2c,
        table_model=device.model,
    )


def _one_per_chip(gpus: list[Gpu]) -> tuple[Gpu, ...]:
    """Return one device for each chip.

    Some TPUs show one function for each core. A chip is only as healthy as its worst function.
    """
    chips: dict[str, Gpu] = {}
    for gpu in gpus:
        device = device_table.lookup(gpu.pci_id)
        chip = gpu.subject
        if device and device.per_chip > 1:
            chip = pci.slot_of(gpu.subject)
        if chip not in chips or (is_driven(chips[chip]) and not is_driven(gpu)):
            chips[chip] = gpu
    return tuple(chips.values())
