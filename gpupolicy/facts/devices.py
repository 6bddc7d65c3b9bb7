"""What the scan of the PCI bus and the vendors' parsers share about devices."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from gpupolicy.facts import pci
from gpupolicy.facts.values import blank
from gpupolicy.knowledge import devices as device_table
from gpupolicy.knowledge import vendors
from gpupolicy.model.gpu import (
    CorrectedErrors,
    Ecc,
    Gpu,
    Health,
    OtherDevice,
    Partitioning,
    PcieLink,
    Placement,
    Power,
    Repair,
    Wear,
)
from gpupolicy.model.reading import Reading, Reason, Unread, known
from gpupolicy.model.records import replace
from gpupolicy.model.snapshot import Snapshot

# How a PCI class starts.
DISPLAY_CLASS = "03"
CONTROLLER_3D_CLASS = "0302"
ACCELERATOR_CLASS = "12"

INTEGRATED = "integrated in the CPU"
_NOT_FOR_THIS_VENDOR = Unread(Reason.NOT_COVERED, "", "it is not read for this vendor")


@dataclass(frozen=True)
class Bus:
    """The accelerators and similar functions on the PCI bus, before any vendor's driver is asked."""

    gpus: tuple[Gpu, ...]
    others: tuple[OtherDevice, ...]
    switches: dict[str, Reading[str | None]]  # address: bound driver
    scanned: Reading[bool]  # True, or why some functions may be missing

    def of(self, key: str) -> list[Gpu]:
        """Return the devices of one entry of the vendor table, such as gaudi."""
        return [gpu for gpu in self.gpus if vendors.of_device(gpu.vendor, gpu.pci_id).key == key]


@dataclass(frozen=True)
class PciFunction:
    """A function whose id is not in the device table."""

    address: str
    pci_class: str  # six hexadecimal digits, such as 030200
    in_guest: bool  # the host is known to be a virtual machine

    @property
    def can_compute(self) -> bool:
        """Say whether its class is that of a display controller or of a processing accelerator."""
        return self.pci_class.startswith((DISPLAY_CLASS, ACCELERATOR_CLASS))


class Unlisted(Enum):
    """How a function is treated when its id is not in the device table.

    A function that is surely no accelerator gets a text instead, which says what the function is.
    """

    ACCELERATOR = auto()  # it is counted, and its model is unknown
    SUSPECT = auto()  # it is not counted, and is reported because it may be an accelerator
    UNRELATED = auto()  # it is not mentioned


def identify_by_class(function: PciFunction) -> Unlisted | str:
    """Say what an unlisted function is, by its PCI class alone."""
    if function.pci_class.startswith((ACCELERATOR_CLASS, CONTROLLER_3D_CLASS)):
        return Unlisted.SUSPECT
    if function.pci_class.startswith(DISPLAY_CLASS):
        return "display controller"
    return Unlisted.UNRELATED


def unread_gpu(address: str | None, vendor: str, pci_id: str | None, why: Unread) -> Gpu:
    """Return a device of which only the identity is known. Every other field is unread."""
    return Gpu(
        address=address,
        vendor=vendor,
        pci_id=pci_id,
        bound_driver=why,
        placement=blank(Placement, why),
        model=why,
        uuid=why,
        serial=why,
        firmware=why,
        memory_mib=why,
        listed=why,
        health=why,
        power=blank(Power, why),
        ecc=blank(Ecc, why),
        repair=blank(Repair, why),
        sensors=why,
        throttle=why,
        persistence=why,
        partitioning=blank(Partitioning, why),
        links=why,
        fabric=why,
        pcie=blank(PcieLink, why),
        busy=why,
        c2c=why,
        compute_mode=why,
        license_status=why,
        clocks=why,
        slowdown_s=why,
        wear=blank(Wear, why),
        corrected=blank(CorrectedErrors, why),
        link_errors=why,
        domain=why,
    )


def enrich_driven(gpus: list[Gpu], enrich: Callable[[Gpu], Gpu]) -> list[Gpu]:
    """Return the devices, with `enrich` applied to those that their vendor's driver holds."""
    enriched = []
    for gpu in gpus:
        if is_driven(gpu):
            enriched.append(enrich(gpu))
        else:
            enriched.append(gpu)
    return enriched


def without_rare_values(gpu: Gpu) -> Gpu:
    """Return the device with the values marked as not covered that few vendors report. A parser may fill them in."""
    why = _NOT_FOR_THIS_VENDOR
    return replace(
        gpu,
        serial=why,
        compute_mode=why,
        license_status=why,
        clocks=why,
        slowdown_s=why,
        wear=blank(Wear, why),
        corrected=blank(CorrectedErrors, why),
        link_errors=why,
        domain=why,
    )


def off_bus(address: str | None, vendor: str, pci_id: str | None, why: Unread) -> Gpu:
    """Return a device that a vendor's tool lists. Nothing else is known about it yet."""
    return replace(unread_gpu(address, vendor, pci_id, why), listed=True)


def without_telemetry(gpu: Gpu, why: Unread) -> Gpu:
    """Return the device with every field unread that comes from the vendor's driver."""
    return replace(
        unread_gpu(gpu.address, gpu.vendor, gpu.pci_id, why),
        bound_driver=gpu.bound_driver,
        placement=gpu.placement,
        model=gpu.model,
        listed=gpu.listed,
        c2c=gpu.c2c,
        table_model=gpu.table_model,
        details=gpu.details,
        source=gpu.source,
    )


def is_driven(gpu: Gpu) -> bool:
    """Say whether the vendor's own driver is bound to the device."""
    device = device_table.lookup(gpu.pci_id)
    driver = known(gpu.bound_driver)
    if not device or not driver:
        return False
    return driver in device.drivers or not device.drivers


def has_fault(health: Reading[Health]) -> bool:
    """Say whether a device's health was read, and shows a fault."""
    return isinstance(health, Health) and bool(health.fault)


def note_loss(snapshot: Snapshot, gpu: Gpu) -> Gpu:
    """Return the device, with a fault if it has left the bus.

    A driver can go on answering from its cache for a device that is gone.
    """
    if snapshot.is_tool_output:
        return gpu
    answers = pci.answers(snapshot, gpu.subject)
    if answers is False:
        fault = "has fallen off the bus: its configuration space reads as all ones"
        return replace(gpu, health=Health(fault, f"{pci.DEVICES}/{gpu.address}/config"))
    if isinstance(answers, Unread) and not has_fault(gpu.health):
        return replace(gpu, health=answers)
    return gpu
