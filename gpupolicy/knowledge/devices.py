"""Accelerators by PCI id. devices.yaml explains the fields."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gpupolicy.knowledge import derived, table, vendors

_FLAGS = ("ecc", "links", "c2c", "virtual", "out_of_tree")


@dataclass(frozen=True)
class Device:
    vendor: str
    model: str | None  # None: the vendor is known and the device id is not
    drivers: tuple[str, ...]
    module: str
    ecc: bool = False
    links: bool = False
    c2c: bool = False
    virtual: bool = False
    out_of_tree: bool = False
    min_driver: str | None = None
    max_branch: str | None = None
    min_rocm: str | None = None
    flavour: str | None = None
    per_chip: int = 1
    per_board: int = 1


def _device(pci_id: str, model: str | None, family: dict[str, Any]) -> Device:
    vendor = vendors.by_pci_id(pci_id)
    assert vendor, f"{pci_id} is of no vendor in vendors.yaml"
    traits: dict[str, Any] = {"name": vendor.name, "drivers": vendor.pci_drivers, "module": vendor.modules[0]}
    traits |= table("devices").get("vendors", {}).get(vendor.pci_id, {})  # only a site's table has these
    traits |= family
    traits.pop("models", None)
    traits |= {flag: traits[flag] == "yes" for flag in _FLAGS if flag in traits}
    traits |= {"drivers": tuple(traits["drivers"]), "per_chip": int(traits.get("per_chip", 1))}
    traits["per_board"] = int(traits.get("per_board", 1))
    return Device(vendor=traits.pop("name"), model=model, **traits)


@derived
def _by_id() -> dict[str, Device]:
    families = table("devices")["families"]
    return {pci_id: _device(pci_id, model, family) for family in families for pci_id, model in family["models"].items()}


def lookup(pci_id: str | None) -> Device | None:
    """`pci_id` is vendor:device, or vendor:device:subsystem. Gives None for a vendor that is not covered."""
    if not pci_id or not vendors.by_pci_id(pci_id):
        return None
    return _by_id().get(pci_id) or _by_id().get(pci_id[:9]) or _device(pci_id, None, {})


def ids_of(model: str) -> list[str]:
    """This PCI id, or those of the devices with these whole words in their names."""
    words = f" {model.lower()} "
    return [key for key, device in _by_id().items() if key == model.lower() or words in f" {device.model} ".lower()]


def named(model: str) -> Device | None:
    return next((_by_id()[key] for key in ids_of(model)), None)


def needs_subsystem(pci_id: str) -> bool:
    return pci_id not in _by_id() and any(known.startswith(f"{pci_id}:") for known in _by_id())


def not_an_accelerator(pci_id: str) -> str | None:
    """What the device is instead."""
    what: str | None = table("devices")["not_accelerators"].get(pci_id)
    return what
