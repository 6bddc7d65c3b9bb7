"""The compact summary of a host that a report carries."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, TypedDict

from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Placement
from gpupolicy.model.reading import known, then
from gpupolicy.model.to_json import compact


class PortSummary(TypedDict):
    address: str
    speed_gts: float | None
    max_speed_gts: float | None
    width: int | None
    max_width: int | None


class Placed(TypedDict):
    address: str | None
    firmware: str | None
    numa_node: int | None
    iommu: str | None
    path: list[PortSummary] | None  # from the device up, so that each pair is the two ends of one link


class PowerSummary(TypedDict):
    limit_w: float | None
    default_w: float | None


class GpuSummary(Placed):
    vendor: str
    pci_id: str | None
    model: str | None
    memory_mib: int | None
    power: PowerSummary
    partitioning: str | None
    instances: int | None


class NicSummary(Placed):
    name: str


class OsSummary(TypedDict):
    id: str | None
    version: str | None


class KernelSummary(TypedDict):
    release: str | None
    next: str | None


class DriverSummary(TypedDict):
    name: str | None
    version: str | None
    flavour: str | None
    release: str | None


class Inventory(TypedDict):
    os: OsSummary
    kernel: KernelSummary
    bios: str | None
    guest: bool | None
    driver: DriverSummary
    runtime: dict[str, list[str]]
    gpus: list[GpuSummary]
    nics: list[NicSummary] | None
    other_devices: list[dict[str, Any]]


def checked(summary: Mapping[str, Any] | None) -> Inventory | None:
    """None unless it has the right form: its values come from a node, or from a stored file."""
    import msgspec

    try:
        if isinstance(summary, Packed) and "\\ud" not in summary.text:  # msgspec refuses half a surrogate pair
            return msgspec.json.decode(summary.text, type=Inventory)
        return msgspec.convert(summary and dict(summary), Inventory)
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


def _place(placement: Placement) -> dict[str, Any]:
    keys = ("address", "speed_gts", "max_speed_gts", "width", "max_width")
    path = then(placement.path, lambda ports: [{key: getattr(port, key) for key in keys} for port in ports])
    return {"numa_node": placement.numa_node, "iommu": placement.iommu, "path": path}


def inventory(facts: Facts) -> Packed:
    driver = facts.driver
    summary = {
        "os": facts.os,
        "kernel": {"release": facts.kernel.release, "next": then(facts.boot.entry, lambda entry: entry.release)},
        "bios": facts.bios,
        "guest": facts.guest,
        "driver": {
            "name": driver.module,
            "version": driver.version,
            "flavour": driver.flavour,
            "release": driver.release,
        },
        "runtime": {name: versions for name, versions in facts.runtime.items() if known(versions)},
        "gpus": [
            {
                **{
                    key: getattr(gpu, key) for key in ("address", "vendor", "pci_id", "model", "firmware", "memory_mib")
                },
                "power": {"limit_w": gpu.power.limit_w, "default_w": gpu.power.default_w},
                "partitioning": gpu.partitioning.mode,
                "instances": gpu.partitioning.instances,
                **_place(gpu.placement),
            }
            for gpu in facts.gpus
        ],
        "nics": then(
            facts.nics,
            lambda nics: [
                {"name": n.name, "address": n.address, "firmware": n.firmware, **_place(n.placement)} for n in nics
            ],
        ),
        "other_devices": facts.other_devices,
    }
    return Packed(compact(summary))
