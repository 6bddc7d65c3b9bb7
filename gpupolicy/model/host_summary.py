"""The summary of a host's hardware and versions that a report carries.

The report's field is called `inventory`, and has nothing to do with Ansible's inventory. The classes' names are
definition names in the report's JSON Schema, so they stay as they are. An unread value is None.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypedDict

from gpupolicy.model import packages
from gpupolicy.model.facts import Facts
from gpupolicy.model.from_json import decoded
from gpupolicy.model.gpu import Gpu, Placement
from gpupolicy.model.rdma import Nic
from gpupolicy.model.reading import Reading, Unread, attempt, known
from gpupolicy.model.to_json import compact

_GPU_DETAILS = ("board_part_number", "module_id", "chassis_serial", "tray_index", "slot_number", "index")
_PLACEHOLDER = re.compile(r"(?:0x|GPU-)?[0-]*|\[?N/A\]?", re.IGNORECASE)


class PortSummary(TypedDict):
    """One PCIe port, with its current and its highest speed and width."""

    address: str
    speed_gts: float | None
    max_speed_gts: float | None
    width: int | None
    max_width: int | None


_PORT_FIELDS = tuple(PortSummary.__annotations__)


class Placed(TypedDict):
    """What accelerators and NICs have in common: firmware, and a place in the machine."""

    address: str | None
    firmware: str | None
    numa_node: int | None
    iommu: str | None
    path: list[PortSummary] | None  # from the device up, so that each pair is the two ends of one link


class PowerSummary(TypedDict):
    """A device's power limit and its default limit."""

    limit_w: float | None
    default_w: float | None


class _AnyGpu(Placed):
    vendor: str
    pci_id: str | None
    model: str | None
    memory_mib: int | None
    power: PowerSummary
    partitioning: str | None
    instances: int | None


class GpuSummary(_AnyGpu, total=False):
    """One accelerator. The reports of earlier releases lack these fields."""

    serial: str | None  # of the board
    uuid: str | None
    slot: str | None  # the firmware's name for the physical slot
    # The rest are there only if the vendor's tool gives them.
    index: str  # the driver's number for the device, which can change at a reboot
    active_links: int  # NVLinks, or xGMI peers
    board_part_number: str
    module_id: str  # the place on an SXM or OAM baseboard
    chassis_serial: str  # of a rack-scale system, such as an NVL72
    tray_index: str
    slot_number: str  # of the tray, in that system


class _AnyNic(Placed):
    name: str


class NicSummary(_AnyNic, total=False):
    """One RDMA NIC."""

    slot: str | None


class ChassisSummary(TypedDict):
    """The server's maker, model and serial number."""

    vendor: str | None
    model: str | None
    serial: str | None


class OsSummary(TypedDict):
    """`ID` and `VERSION_ID` from os-release."""

    id: str | None
    version: str | None


class KernelSummary(TypedDict):
    """The running kernel, and the kernel that boots next."""

    release: str | None
    next: str | None


class DriverSummary(TypedDict):
    """The accelerators' kernel module."""

    name: str | None
    version: str | None
    flavour: str | None
    release: str | None


class _AnyInventory(TypedDict):
    os: OsSummary
    kernel: KernelSummary
    bios: str | None
    guest: bool | None
    driver: DriverSummary
    runtime: dict[str, list[str]]
    gpus: list[GpuSummary]
    nics: list[NicSummary] | None
    other_devices: list[dict[str, Any]]


class Inventory(_AnyInventory, total=False):
    """The whole summary of a host."""

    packages: dict[str, list[str]]  # the versions of those of `golden.packages`, by the policy's names
    chassis: ChassisSummary
    bmc: str | None  # the version of its firmware


def chassis_serial(inventory: Mapping[str, Any] | None) -> str | None:
    """Return the server's serial number, if the summary has it."""
    if not inventory or "chassis" not in inventory:
        return None
    serial: str | None = inventory["chassis"]["serial"]
    return serial


def typed_summary(summary: Mapping[str, Any] | None) -> Inventory | None:
    """Return the summary with its types checked, or None if it does not have the right form.

    Its values come from a node or from a stored file, so they cannot be trusted.
    """
    import msgspec  # deferred, so that the command line starts quickly

    if not summary:
        return None
    try:
        if isinstance(summary, Packed):
            return decoded(summary.text, Inventory)
        return msgspec.convert(dict(summary), Inventory)
    except (msgspec.MsgspecError, ValueError):
        return None


class Packed(Mapping[str, Any]):
    """A mapping that is kept as JSON text, so that ten thousand of them fit in memory."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __getitem__(self, key: str) -> Any:
        return _unpacked(self.text)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(_unpacked(self.text))

    def __len__(self) -> int:
        return len(_unpacked(self.text))

    def __bool__(self) -> bool:
        return True


@lru_cache(maxsize=8)
def _unpacked(text: str) -> dict[str, Any]:
    return dict(json.loads(text))


def summarize(facts: Facts, package_names: Collection[str] = ()) -> Packed:
    """Return the summary of a host's facts, with the versions of the packages that a policy names."""
    next_release = None
    if not isinstance(facts.boot.entry, Unread):
        next_release = facts.boot.entry.release
    nics = None
    if not isinstance(facts.nics, Unread):
        nics = [_nic(nic) for nic in facts.nics]
    summary = {
        "os": facts.os,
        "kernel": {"release": facts.kernel.release, "next": next_release},
        "bios": facts.bios,
        "bmc": facts.bmc,
        "chassis": facts.chassis,
        "guest": facts.guest,
        "driver": {
            "name": facts.driver.module,
            "version": facts.driver.version,
            "flavour": facts.driver.flavour,
            "release": facts.driver.release,
        },
        "runtime": {name: versions for name, versions in facts.runtime.items() if known(versions)},
        "gpus": [_gpu(gpu) for gpu in facts.gpus],
        "nics": nics,
        "other_devices": facts.other_devices,
    }
    if package_names:
        summary["packages"] = {name: _package_versions(facts, name) for name in package_names}
    return Packed(compact(summary))


def _package_versions(facts: Facts, name: str) -> tuple[str, ...]:
    package = known(attempt(packages.find, facts, name))
    if package is None:
        return ()
    return package.versions


def _gpu(gpu: Gpu) -> dict[str, Any]:
    details: dict[str, str | int] = {}
    for name in _GPU_DETAILS:
        if gpu.details.get(name) is not None:
            details[name] = str(gpu.details[name])
    if not isinstance(gpu.links, Unread):
        details["active_links"] = gpu.links.active
    return {
        "address": gpu.address,
        "vendor": gpu.vendor,
        "pci_id": gpu.pci_id,
        "model": gpu.model,
        "serial": identifier(gpu.serial),
        "uuid": identifier(gpu.uuid),
        "firmware": gpu.firmware,
        "memory_mib": gpu.memory_mib,
        "power": {"limit_w": gpu.power.limit_w, "default_w": gpu.power.default_w},
        "partitioning": gpu.partitioning.mode,
        "instances": gpu.partitioning.instances,
        **_placement(gpu.placement),
        **details,
    }


def identifier(reading: Reading[str]) -> str | None:
    """Return a serial number or a UUID, unless it is a placeholder, which would make all such boards one."""
    text = known(reading)
    if text is None or _PLACEHOLDER.fullmatch(text):
        return None
    return text


def _nic(nic: Nic) -> dict[str, Any]:
    return {"name": nic.name, "address": nic.address, "firmware": nic.firmware, **_placement(nic.placement)}


def _placement(placement: Placement) -> dict[str, Any]:
    path = None
    if not isinstance(placement.path, Unread):
        path = []
        for port in placement.path:
            path.append({name: getattr(port, name) for name in _PORT_FIELDS})
    return {"numa_node": placement.numa_node, "slot": placement.slot, "iommu": placement.iommu, "path": path}
