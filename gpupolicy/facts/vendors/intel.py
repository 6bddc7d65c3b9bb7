"""Intel's GPUs, from the sysfs files of i915 and xe. xpu-smi adds the firmware, the memory size and the ECC mode."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import Any

from gpupolicy.facts import hwmon, pci
from gpupolicy.facts.devices import (
    INTEGRATED,
    PciFunction,
    Unlisted,
    enrich_driven,
    has_fault,
    without_telemetry,
)
from gpupolicy.facts.health import from_sysfs
from gpupolicy.facts.values import (
    address_or_none,
    any_of,
    blank,
    choice,
    json_document,
    mebibytes,
    search,
    unsupported,
)
from gpupolicy.facts.vendors import Packages
from gpupolicy.model import evidence
from gpupolicy.model.gpu import Gpu, Power, Throttle
from gpupolicy.model.reading import Reading, Reason, Unread, lacks, need, then
from gpupolicy.model.snapshot import Snapshot

_DISCOVERY = "xpu-smi discovery -j"
_NO_VALUE = ("", "unknown", "unavailable")
_NOT_COVERED = Unread(Reason.NOT_COVERED, "", "gpupolicy has no way to read this from an Intel device")
_INTEGRATED_ADDRESS = "0000:00:02.0"
_HARDWARE_REASONS = ("prochot", "vr_thermalert")
_THERMAL_REASONS = ("thermal", "ratl", "soc_thermal", "soc_avg_thermal", "mem_thermal", "vr_thermal")
# The sustained limit (PL1) is `max`. Cards without one have the burst limit `cap`. Channel 2 is the package.
_POWER_LIMITS = ("power1_max", "power1_cap", "power2_max", "power2_cap")


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    """Return the GPUs with what sysfs and xpu-smi report."""
    return enrich_driven(gpus, partial(_gpu, snapshot))


def _gpu(snapshot: Snapshot, gpu: Gpu) -> Gpu:
    assert gpu.address
    base = f"{pci.DEVICES}/{gpu.address}"
    monitor = hwmon.of_device(snapshot, gpu.address)
    engine_files = snapshot.extract(evidence.engine_files(gpu.address))
    discovery = _discovery(snapshot, gpu.address)

    health = from_sysfs(snapshot, base, _DISCOVERY, then(monitor, hwmon.Hwmon.sign_of_life))
    # xpu-smi leaves out a device whose firmware did not load.
    if isinstance(discovery, Unread) and discovery.reason is Reason.NOT_LISTED and not has_fault(health):
        health = discovery
    memory_bytes = search(_field(discovery, "memory_physical_size_byte"), r"\A(\d+)\Z", "xpu-smi")
    ecc_state = _field(discovery, "memory_ecc_state")

    gpu = without_telemetry(gpu, _NOT_COVERED)
    return replace(
        gpu,
        uuid=_field(discovery, "uuid"),
        firmware=_field(discovery, "gfx_firmware_version"),
        memory_mib=mebibytes(then(memory_bytes, int)),
        health=health,
        power=_power(monitor),
        ecc=replace(
            gpu.ecc,
            enabled=choice(ecc_state, {"enabled": True, "disabled": False}, "xpu-smi"),
            source="xpu-smi",
        ),
        sensors=then(monitor, hwmon.Hwmon.sensors, needs_limits=False),
        throttle=then(engine_files, _throttle, snapshot, base),
        partitioning=replace(gpu.partitioning, mode="disabled"),
        busy=then(engine_files, _is_busy, snapshot),
    )


def _discovery(snapshot: Snapshot, address: str) -> Reading[dict[str, Any]]:
    """Return what xpu-smi says about one device.

    Its list gives the device's number: `{"device_list": [{"device_id": 0, "pci_bdf_address": "0000:29:00.0"}]}`.
    """
    listing = json_document(snapshot.stdout(_DISCOVERY), _DISCOVERY)
    if lacks(listing, Reason.ABSENT):
        return Unread(Reason.NOT_INSTALLED, "xpu-smi", "is not installed")
    if isinstance(listing, Unread):
        return listing
    devices: list[Any] = []
    if isinstance(listing, dict):
        devices = listing.get("device_list") or []
    for device in devices:
        if isinstance(device, dict) and address_or_none(device.get("pci_bdf_address")) == address:
            command = f"xpu-smi discovery -d {device.get('device_id')} -j"
            details = json_document(snapshot.stdout(command), command)
            if not isinstance(details, dict | Unread):
                return Unread(Reason.MALFORMED, command)
            return details
    return Unread(Reason.NOT_LISTED, _DISCOVERY, "leaves the device out")


def _field(discovery: Reading[dict[str, Any]], key: str) -> Reading[str]:
    """Return one value of xpu-smi's details, such as `"memory_ecc_state": "enabled"`."""
    if isinstance(discovery, Unread):
        return discovery
    text = str(discovery.get(key) or "")
    if text in _NO_VALUE:
        return unsupported(key, "xpu-smi")
    return text


def _power(monitor: Reading[hwmon.Hwmon]) -> Power:
    if isinstance(monitor, Unread):
        return blank(Power, monitor)
    limit_file = _limit_file(monitor)
    channel = limit_file.partition("_")[0]
    default = monitor.watts(f"{channel}_rated_max")
    if default == 0:
        default = unsupported("a default limit")
    no_draw = unsupported("its draw, only an energy counter")
    return Power(
        limit_w=monitor.watts(limit_file),
        default_w=default,
        min_w=unsupported("a lowest limit"),
        max_w=unsupported("a highest limit"),
        draw_w=no_draw,
        instant_w=no_draw,
        source=f"{monitor.folder}/{limit_file}",
    )


def _limit_file(monitor: hwmon.Hwmon) -> str:
    """Return the file of the first power limit that is not switched off, or else of the first that exists."""
    offered = [name for name in _POWER_LIMITS if name in monitor.names]
    for name in offered:
        if monitor.watts(name) != 0:
            return name
    if offered:
        return offered[0]
    return _POWER_LIMITS[0]


def _throttle(paths: list[str], snapshot: Snapshot, base: str) -> Reading[Throttle]:
    """Return the slowdowns of any engine. A file such as throttle/reason_prochot contains `1` or `0`."""
    if not any("reason_" in path for path in paths):
        return unsupported("why it throttles")
    return Throttle(
        hardware=_active_reasons(snapshot, paths, _HARDWARE_REASONS),
        thermal=_active_reasons(snapshot, paths, _THERMAL_REASONS),
        source=base,
    )


def _active_reasons(snapshot: Snapshot, paths: list[str], reasons: tuple[str, ...]) -> tuple[str, ...]:
    active = []
    for reason in reasons:
        files = [path for path in paths if path.endswith(f"reason_{reason}")]
        if need(_any_nonzero(snapshot, files)):
            active.append(reason)
    return tuple(active)


def _is_busy(paths: list[str], snapshot: Snapshot) -> Reading[bool]:
    """Say whether any engine runs. A sleeping engine reports a frequency of 0."""
    files = [path for path in paths if "act_freq" in path]
    if not files:
        return unsupported("its load")
    return _any_nonzero(snapshot, files)


def _any_nonzero(snapshot: Snapshot, paths: list[str]) -> Reading[bool]:
    return any_of(then(snapshot.number(path), bool) for path in paths)


def identify(snapshot: Snapshot, function: PciFunction) -> Unlisted | str:
    """Say what an unlisted display or accelerator function of Intel is. It counts unless it is part of the CPU."""
    path = need(pci.ancestry(snapshot, function.address))
    # A card sits behind a bridge. Only in a guest can a card be directly on the root bus.
    is_on_root_bus = len(path) == 1
    if function.address == _INTEGRATED_ADDRESS or (is_on_root_bus and not function.in_guest):
        return INTEGRATED
    return Unlisted.ACCELERATOR


def version_number(text: str) -> str:
    """Return the number in the out-of-tree i915's version: `backported to ... using backports I915_23.10.54_...`."""
    found = re.search(r"I915[_-](\d+(?:\.\d+)+)", text)
    if not found:
        return text
    return found[1]


def image_modules(packages: Packages) -> tuple[str, ...]:
    """Return the modules that may be an image's driver. A stock kernel has both, and xe drives the newer cards."""
    if "intel-i915-dkms" in packages:
        return ("i915",)
    return ("xe", "i915")
