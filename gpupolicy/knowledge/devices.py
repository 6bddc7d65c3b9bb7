"""Accelerators by PCI id. devices.yaml explains the fields."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpupolicy.knowledge import derived, shipped, table, vendors
from gpupolicy.model.facts import Driver
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, lacks

NVSWITCH = "NVSwitch"  # its description under `not_accelerators`


@dataclass(frozen=True)
class Device:
    """What the table says about one model."""

    vendor: str
    model: str | None  # None: the vendor is known and the device id is not
    drivers: tuple[str, ...]
    module: str
    ecc: bool = False
    links: bool = False
    c2c: bool = False
    virtual: bool = False
    out_of_tree: bool = False
    two_dies: bool = False
    min_driver: str | None = None
    max_branch: str | None = None
    min_rocm: str | None = None
    flavour: str | None = None
    per_chip: int = 1
    per_board: int = 1


def _device(pci_id: str, model: str | None, family: dict[str, Any]) -> Device:
    """Return a model with its family's traits. The vendor's traits apply where the family has none."""
    entry = vendors.by_pci_id(pci_id)
    assert entry, f"{pci_id} is of no vendor in vendors.yaml"
    site_traits = table("devices").get("vendors", {}).get(entry.pci_id, {})  # only a site's table has these
    traits = site_traits | family
    return Device(
        vendor=traits.get("name", entry.name),
        model=model,
        drivers=tuple(traits.get("drivers", entry.pci_drivers)),
        module=traits.get("module", entry.modules[0]),
        ecc=traits.get("ecc") == "yes",
        links=traits.get("links") == "yes",
        c2c=traits.get("c2c") == "yes",
        virtual=traits.get("virtual") == "yes",
        out_of_tree=traits.get("out_of_tree") == "yes",
        two_dies=traits.get("two_dies") == "yes",
        min_driver=traits.get("min_driver"),
        max_branch=traits.get("max_branch"),
        min_rocm=traits.get("min_rocm"),
        flavour=traits.get("flavour"),
        per_chip=int(traits.get("per_chip", 1)),
        per_board=int(traits.get("per_board", 1)),
    )


@derived
def _by_id() -> dict[str, Device]:
    devices = {}
    for family in table("devices")["families"]:
        for pci_id, model in family["models"].items():
            devices[pci_id] = _device(pci_id, model, family)
    return devices


def lookup(pci_id: str | None) -> Device | None:
    """Return the device for vendor:device or vendor:device:subsystem, or None if its vendor is not covered.

    An id that the table lacks gives a device without a model.
    """
    if not pci_id or not vendors.by_pci_id(pci_id):
        return None
    devices = _by_id()
    return devices.get(pci_id) or devices.get(pci_id[:9]) or _device(pci_id, None, {})


def ids_of(model: str) -> list[str]:
    """Return the PCI ids that a policy's `model` means: that id, or the devices with those whole words in the name."""
    wanted = model.lower()
    ids = []
    for pci_id, device in _by_id().items():
        if pci_id == wanted or f" {wanted} " in f" {device.model} ".lower():
            ids.append(pci_id)
    return ids


def as_in_table(model: str) -> str:
    """Return a name that nvidia-smi prints, such as `NVIDIA A100-SXM4-80GB`, as the table writes it.

    A name that the table knows, or that it has no other spelling for, stays as it is.
    """
    spelling = re.sub(r"(?i)^NVIDIA\s+", "", model).replace("-", " ")
    spelling = re.sub(r"(?i)^H100 80GB HBM3$", "H100 SXM5 80GB", spelling)
    if not ids_of(model) and ids_of(spelling):
        return spelling
    return model


def ids_named(model: str) -> list[str]:
    """Return the PCI ids that have exactly this name in the table."""
    return [pci_id for pci_id, device in _by_id().items() if device.model == model]


def named(model: str) -> Device | None:
    """Return the first device that a policy's `model` means, or None if it means none."""
    ids = ids_of(model)
    if not ids:
        return None
    return _by_id()[ids[0]]


def needs_subsystem(pci_id: str) -> bool:
    """Say whether several models share this vendor:device, so that only the subsystem id tells them apart."""
    return pci_id not in _by_id() and pci_id in _ids_with_subsystems()


@derived
def _ids_with_subsystems() -> set[str]:
    """Return vendor:device of each entry whose id goes on with a subsystem."""
    return {":".join(listed.split(":")[:2]) for listed in _by_id() if listed.count(":") > 1}


def not_an_accelerator(pci_id: str) -> str | None:
    """Return what a function is, if the table says that it is no accelerator."""
    description: str | None = table("devices")["not_accelerators"].get(pci_id)
    return description


def nvswitch_ids() -> list[str]:
    """Return the PCI ids of NVSwitches, for the roles. The roles do not get a site's additions."""
    return [pci_id for pci_id, what in shipped("devices")["not_accelerators"].items() if what == NVSWITCH]


def imex_ids() -> list[str]:
    """Return the PCI ids of the GPUs that use IMEX, for the roles. The roles do not get a site's additions."""
    pci_ids: list[str] = []
    for family in shipped("devices")["families"]:
        if family.get("imex") == "yes":
            pci_ids += family["models"]
    return pci_ids


def driven_by(driver: Driver, gpus: Sequence[Gpu]) -> list[Gpu]:
    """Return the devices that a driver is for. One vendor can have several drivers, as Intel has for Gaudi."""
    of_vendor = [gpu for gpu in gpus if gpu.vendor == driver.vendor]
    of_module = [gpu for gpu in of_vendor if driver.module in vendors.of_device(gpu.vendor, gpu.pci_id).modules]
    return of_module or of_vendor


def can_be_capped(gpu: Gpu) -> bool:
    """Say whether the roles can set this device's power limit. A vGPU's limit is set on its hypervisor."""
    return vendors.of_device(gpu.vendor, gpu.pci_id).power_cap and not gpu.is_vgpu_guest


def is_second_die(gpu: Gpu, gpus: Sequence[Gpu]) -> bool:
    """Say whether a device is the second die of a module whose first die reports the power of both, as an MI250's.

    Such a die reports no power limit. If more than half of the dies report none, something else is wrong.
    """
    if not _has_two_dies(gpu) or not _has_no_limit(gpu):
        return False
    dies = [other for other in gpus if _has_two_dies(other)]
    without_limit = [die for die in dies if _has_no_limit(die)]
    return gpu in dies and 2 * len(without_limit) <= len(dies)


def _has_two_dies(gpu: Gpu) -> bool:
    device = lookup(gpu.pci_id)
    return device is not None and device.two_dies


def _has_no_limit(gpu: Gpu) -> bool:
    return gpu.power.limit_w == 0 or lacks(gpu.power.limit_w, Reason.UNSUPPORTED)
