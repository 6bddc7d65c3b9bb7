"""Intel devices from i915's and xe's sysfs. xpu-smi adds firmware, memory size and the ECC mode."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from gpupolicy.facts import hwmon
from gpupolicy.facts.devices import is_driven, without_telemetry
from gpupolicy.facts.health import from_sysfs
from gpupolicy.facts.pci import DEVICES
from gpupolicy.facts.values import address_or_none, any_of, blank, choice, json_document, search, unsupported
from gpupolicy.model.gpu import Gpu, Power, Throttle
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, need, then
from gpupolicy.model.snapshot import Snapshot

_DISCOVERY = "xpu-smi discovery -j"
_HARDWARE = ("prochot", "vr_thermalert")
_THERMAL = ("thermal", "ratl", "soc_thermal", "soc_avg_thermal", "mem_thermal", "vr_thermal")
_NO_VALUE = ("", "unknown", "unavailable")


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    return [_gpu(snapshot, gpu) if is_driven(gpu) else gpu for gpu in gpus]


def _gpu(snapshot: Snapshot, gpu: Gpu) -> Gpu:
    assert gpu.address
    gpu = replace(
        gpu,
        **without_telemetry(Unread(Reason.NOT_COVERED, "", "gpupolicy has no way to read this from an Intel device")),
    )
    if gpu.bound_driver == "habanalabs":
        return gpu
    base = f"{DEVICES}/{gpu.address}"
    monitor = hwmon.of_device(snapshot, gpu.subject)
    engines = snapshot.extract(f"engines {gpu.address}")
    told = attempt(_discovery, snapshot, gpu.subject)

    def tell(key: str) -> Reading[str]:
        text = then(told, lambda found: str(found.get(key) or ""))
        return unsupported(key, "xpu-smi") if text in _NO_VALUE else text

    health = from_sysfs(snapshot, base, _DISCOVERY, then(monitor, hwmon.Hwmon.sign_of_life))
    if (
        isinstance(told, Unread)
        and told.reason is Reason.NOT_LISTED
        and (isinstance(health, Unread) or not health.fault)
    ):
        health = told  # as a device whose firmware did not load is
    return replace(
        gpu,
        uuid=tell("uuid"),
        firmware=tell("gfx_firmware_version"),
        memory_mib=then(
            search(tell("memory_physical_size_byte"), r"\A(\d+)\Z", "xpu-smi"), lambda size: int(size) >> 20
        ),
        health=health,
        power=blank(Power, monitor) if isinstance(monitor, Unread) else _power(monitor),
        ecc=replace(
            gpu.ecc,
            enabled=choice(tell("memory_ecc_state"), {"enabled": True, "disabled": False}, "xpu-smi"),
            source="xpu-smi",
        ),
        sensors=then(monitor, lambda found: found.sensors(needs_limits=False)),
        throttle=then(engines, _throttle, snapshot, base),
        partitioning=replace(gpu.partitioning, mode="disabled"),
        busy=then(engines, _busy, snapshot),
    )


def _discovery(snapshot: Snapshot, address: str) -> Reading[dict[str, Any]]:
    listing = json_document(snapshot.stdout(_DISCOVERY), _DISCOVERY)
    if lacks(listing, Reason.ABSENT):
        return Unread(Reason.NOT_INSTALLED, "xpu-smi", "is not installed")
    listing = need(listing)
    for device in (listing.get("device_list") if isinstance(listing, dict) else None) or ():
        if isinstance(device, dict) and address_or_none(device.get("pci_bdf_address")) == address:
            command = f"xpu-smi discovery -d {device.get('device_id')} -j"
            found = need(json_document(snapshot.stdout(command), command))
            return found if isinstance(found, dict) else Unread(Reason.MALFORMED, command)
    return Unread(Reason.NOT_LISTED, _DISCOVERY, "leaves the device out")


def _power(monitor: hwmon.Hwmon) -> Power:
    # The sustained limit (PL1) is `max`. Cards without one have the burst limit `cap`; channel 2 is the package.
    names = [name for name in ("power1_max", "power1_cap", "power2_max", "power2_cap") if name in monitor.names]
    limits = {name: monitor.watts(name) for name in names}
    name = next((name for name, watts in limits.items() if watts != 0), names[0] if names else "power1_max")
    default = monitor.watts(f"{name[:6]}_rated_max")
    no_draw = unsupported("its draw, only an energy counter")
    return Power(
        limit_w=monitor.watts(name),
        default_w=then(default, lambda watts: watts or unsupported("a default limit")),
        min_w=unsupported("a lowest limit"),
        max_w=unsupported("a highest limit"),
        draw_w=no_draw,
        instant_w=no_draw,
        source=f"{monitor.folder}/{name}",
    )


def _throttle(paths: list[str], snapshot: Snapshot, base: str) -> Reading[Throttle]:
    def active(reasons: tuple[str, ...]) -> tuple[str, ...]:
        files = {reason: [path for path in paths if path.endswith(f"reason_{reason}")] for reason in reasons}
        return tuple(r for r in reasons if need(any_of(then(snapshot.number(path), bool) for path in files[r])))

    if not any("reason_" in path for path in paths):
        return unsupported("why it throttles")
    return Throttle(active(_HARDWARE), active(_THERMAL), base)


def _busy(paths: list[str], snapshot: Snapshot) -> Reading[bool]:
    """A sleeping engine reports a frequency of 0."""
    clocks = [snapshot.number(path) for path in paths if "act_freq" in path]
    return any_of(then(clock, bool) for clock in clocks) if clocks else unsupported("its load")
