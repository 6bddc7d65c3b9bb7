"""`amd-smi static`, `amd-smi metric` and `rocm-smi` as JSON. Keys and shapes change between releases."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from gpupolicy.facts.devices import off_bus
from gpupolicy.facts.values import address_or_none, choice, every, json_document, malformed, search, unsupported
from gpupolicy.model.gpu import Gpu, PcieLink, Throttle
from gpupolicy.model.reading import Reading, Reason, Unread, first, known, lacks, then
from gpupolicy.model.snapshot import Snapshot

STATIC = "amd-smi static --json"
ROCM_SMI = "rocm-smi --json"
_METRICS = ("amd-smi metric --violation --json", "amd-smi metric --throttle --json")
_GENERATIONS = {"2.5": 1, "5.0": 2, "8.0": 3, "16.0": 4, "32.0": 5, "64.0": 6}
_UNSAID = Unread(Reason.NOT_IN_SOURCE, "", "a vendor tool's saved output does not say")


class _Keys:
    def __init__(self, entry: Any, source: str) -> None:
        self.entry, self.source = entry, source

    def text(self, *paths: str) -> Reading[str]:
        return first(*map(self._text, paths))

    def _text(self, path: str) -> Reading[str]:
        value = self.entry
        for name in path.split("/"):
            if isinstance(value, dict):
                value = next((item for key, item in value.items() if key.lower() == name.lower()), None)
            elif value != "N/A":
                value = None
        if isinstance(value, dict):
            value = value.get("value")
        if value is None or isinstance(value, dict | list):
            return Unread(Reason.NOT_IN_SOURCE, self.source, f"has no {path}")
        text = str(value).strip()
        return Unread(Reason.UNSUPPORTED, self.source, f"{path} is N/A") if text.startswith("N/A") or not text else text

    def number(self, *paths: str) -> Reading[float]:
        return then(search(self.text(*paths), r"\A(\d{1,15}(?:\.\d+)?)(?: ?[A-Za-z]+)?\Z", self.source), float)

    def pci_id(self, *paths: str) -> str | None:
        device = known(search(self.text(*paths), r"\A0x([0-9a-fA-F]{4})\Z", self.source))
        return device and f"1002:{device.lower()}"


def _entries(snapshot: Snapshot, command: str) -> Reading[list[Any]]:
    document = json_document(snapshot.stdout(command), command)
    entries = document.get("gpu_data") if isinstance(document, dict) else document
    return entries if isinstance(entries, list | Unread) else malformed(command, "its top level")


def _cards(snapshot: Snapshot) -> dict[str, Any]:
    document = json_document(snapshot.stdout(ROCM_SMI), ROCM_SMI)
    return document if isinstance(document, dict) else {}


def devices(snapshot: Snapshot) -> list[Gpu]:
    found = [_static(_Keys(entry, STATIC)) for entry in known(_entries(snapshot, STATIC)) or ()]
    found += [
        _card(name, _Keys(card, ROCM_SMI)) for name, card in _cards(snapshot).items() if re.fullmatch(r"card\d+", name)
    ]
    # Each partition is listed as a device, at another function of the same slot.
    slots: dict[str, list[Gpu]] = {}
    for number, gpu in enumerate(sorted(found, key=lambda gpu: gpu.address or "")):
        slots.setdefault(gpu.address[:-2] if gpu.address else str(number), []).append(gpu)
    return [
        replace(gpu, partitioning=replace(gpu.partitioning, instances=1 + len(more))) for gpu, *more in slots.values()
    ]


def driver_version(snapshot: Snapshot) -> Reading[str]:
    """What a saved output gives as the driver's version. With the kernel's own amdgpu that is the kernel release."""
    entries = known(_entries(snapshot, STATIC))
    if entries:
        return _Keys(entries[0], STATIC).text("driver/version", "driver/driver_version")
    return _Keys(_cards(snapshot), ROCM_SMI).text("system/Driver version")


def _static(keys: _Keys) -> Gpu:
    gpu = off_bus(address_or_none(keys.text("bus/bdf")), "amd", keys.pci_id("asic/device_id"), _UNSAID)
    ecc = choice(keys.text("ras/ecc_block_state/UMC"), {"enabled": True, "disabled": False}, STATIC)
    generation = search(keys.text("bus/pcie_interface_version"), r"Gen ?(\d)", STATIC)
    return replace(
        gpu,
        model=keys.text("asic/market_name"),
        uuid=keys.text("asic/asic_serial"),
        firmware=keys.text("vbios/part_number", "ifwi/part_number"),
        memory_mib=then(keys.number("vram/size"), int),  # its "MB" are MiB
        power=replace(
            gpu.power,
            limit_w=keys.number("limit/socket_power", "limit/ppt0/socket_power_limit"),
            min_w=keys.number("limit/min_power", "limit/ppt0/min_power_limit"),
            max_w=keys.number("limit/max_power", "limit/ppt0/max_power_limit"),
            source=STATIC,
        ),
        ecc=replace(gpu.ecc, enabled=ecc, source=STATIC),
        partitioning=replace(
            gpu.partitioning,
            mode=keys.text("partition/accelerator_partition", "partition/compute_partition"),
            memory_mode=keys.text("partition/memory_partition"),
            source=STATIC,
        ),
        pcie=PcieLink(_UNSAID, then(generation, int), _UNSAID, then(keys.number("bus/max_pcie_width"), int), STATIC),
        details={
            "index": known(then(keys.number("gpu"), int)),
            "architecture": known(keys.text("asic/target_graphics_version")),
            "board_part_number": known(keys.text("board/model_number")),
            "vbios_version": known(keys.text("vbios/version", "ifwi/version")),
        },
        source=STATIC,
    )


def _card(name: str, keys: _Keys) -> Gpu:
    gpu = off_bus(address_or_none(keys.text("PCI Bus")), "amd", keys.pci_id("Device ID", "GPU ID"), _UNSAID)
    model = then(keys.text("Card Series", "Device Name"), lambda text: _UNSAID if text.startswith("0x") else text)
    link = keys.text("pcie clock level")
    generation = choice(search(link, r"\(([\d.]+)GT/s", ROCM_SMI), _GENERATIONS, ROCM_SMI)
    draw = keys.number("Average Graphics Package Power (W)", "Current Socket Graphics Package Power (W)")
    return replace(
        gpu,
        model=model,
        uuid=keys.text("Unique ID"),
        firmware=keys.text("VBIOS version"),
        memory_mib=then(keys.number("VRAM Total Memory (B)"), lambda size: int(size) >> 20),
        power=replace(gpu.power, limit_w=keys.number("Max Graphics Package Power (W)"), draw_w=draw, source=ROCM_SMI),
        partitioning=replace(
            gpu.partitioning,
            mode=keys.text("Compute Partition"),
            memory_mode=keys.text("Memory Partition"),
            source=ROCM_SMI,
        ),
        pcie=PcieLink(generation, _UNSAID, then(search(link, r" x(\d+)\)", ROCM_SMI), int), _UNSAID, ROCM_SMI),
        details={"index": int(name[4:]), "card": name, "architecture": known(keys.text("GFX Version"))},
        source=ROCM_SMI,
    )


def throttle(snapshot: Snapshot, told: Gpu | None) -> Reading[Throttle]:
    """MI300 and later name the limit that holds them back. Reaching the power cap (ppt) is no fault."""
    if told is None:
        why = _entries(snapshot, STATIC)
        if lacks(why, Reason.ABSENT):
            return Unread(Reason.NOT_INSTALLED, "amd-smi", "is not installed, and sysfs has no readable throttle state")
        return why if isinstance(why, Unread) else Unread(Reason.NOT_LISTED, STATIC, "leaves the device out")
    command = next((name for name in _METRICS if not isinstance(snapshot.stdout(name), Unread)), _METRICS[0])
    entries = _entries(snapshot, command)
    if isinstance(entries, Unread):
        return entries
    entry = next((e for e in entries if isinstance(e, dict) and e.get("gpu") == told.details["index"]), None)
    if entry is None:
        return Unread(Reason.TRUNCATED, command, "leaves the device out")
    keys = _Keys(entry, command)
    names = ("prochot", "vr_thermal", "socket_thermal", "hbm_thermal")
    meanings = {"active": True, "not active": False, "true": True, "false": False}
    states = [keys.text(*(f"throttle/{name}_violation_{key}" for key in ("status", "active"))) for name in names]
    if all(lacks(state, Reason.UNSUPPORTED) for state in states):
        return unsupported("why it throttles", command)
    states = [
        malformed(command, "its throttle block") if lacks(state, Reason.NOT_IN_SOURCE) else state for state in states
    ]
    flags = every(False if lacks(state, Reason.UNSUPPORTED) else choice(state, meanings, command) for state in states)
    active = then(flags, lambda found: [name for name, on in zip(names, found, strict=True) if on])
    return then(
        active,
        lambda on: Throttle(tuple(n for n in on if n == "prochot"), tuple(n for n in on if n != "prochot"), command),
    )
