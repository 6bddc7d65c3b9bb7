"""The GPUs that NVML describes, for nodes without nvidia-smi."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from gpupolicy.facts.devices import off_bus
from gpupolicy.facts.values import address_or_none, any_of, difference, every, malformed, mebibytes, unsupported
from gpupolicy.facts.vendors.nvidia import nvml_fabric
from gpupolicy.facts.vendors.nvidia.nvml_answers import SOURCE, error_of, value_of
from gpupolicy.facts.vendors.nvidia.smi import is_awake
from gpupolicy.facts.vendors.nvidia.smi_clocks import ClockPairs, from_application_clocks
from gpupolicy.facts.vendors.nvidia.smi_xml import COMPUTE_MODES, hidden_by_mig
from gpupolicy.model import evidence
from gpupolicy.model.evidence import NvmlDevice, NvmlError
from gpupolicy.model.gpu import (
    Clocks,
    CorrectedErrors,
    Ecc,
    Gpu,
    Health,
    Partitioning,
    PcieLink,
    Power,
    Repair,
    Sensor,
    Throttle,
    Wear,
)
from gpupolicy.model.reading import Reading, Reason, Unread, first, known, lacks, then
from gpupolicy.model.snapshot import Snapshot

_HARDWARE_SLOWDOWNS = {0x8: "hw_slowdown", 0x40: "hw_thermal_slowdown", 0x80: "hw_power_brake_slowdown"}
_THERMAL_SLOWDOWNS = {0x20: "sw_thermal_slowdown"}
_RECOVERY_ACTIONS = (
    "none",
    "reset",
    "reboot",
    "drain P2P",
    "drain and reset",
    "recover IMEX domain",
    "bus reset",
    "reboot",
)

_VIRTUALIZATION_MODES = ("None", "Pass-Through", "VGPU", "Host VGPU", "Host VSGA")


def refusal(snapshot: Snapshot) -> str | None:
    """Return NVML's error if it refused to start because the driver and the library differ."""
    answers = _answers(snapshot)
    if lacks(answers, Reason.DRIVER_MISMATCH):
        return str(answers)
    return None


def denial(snapshot: Snapshot) -> Unread | None:
    """Return NVML's error if the caller may not use some device. NVML counts such devices, but does not name them."""
    for device in known(_answers(snapshot)) or ():
        why = error_of(device)
        if lacks(why, Reason.DENIED):
            return why
    return None


def devices(snapshot: Snapshot) -> Reading[list[Gpu]]:
    """Return the GPUs that NVML describes. One for which it gives no handle is left out, as nvidia-smi does."""
    answers = _answers(snapshot)
    if isinstance(answers, Unread):
        return answers
    return [_gpu(snapshot, index, device) for index, device in enumerate(answers) if "nvml" not in device]


def _answers(snapshot: Snapshot) -> Reading[list[NvmlDevice]]:
    found = snapshot.extract(evidence.NVML)
    if isinstance(found, Unread):
        return found
    return value_of(found["devices"])


def _item(values: Reading[list[int]], position: int) -> Reading[int]:
    if isinstance(values, Unread):
        return values
    return values[position]


def _flag(values: Reading[list[int]], position: int) -> Reading[bool]:
    return then(_item(values, position), bool)


def _gpu(snapshot: Snapshot, index: int, device: NvmlDevice) -> Gpu:
    """Return the GPU of answers such as `{"Name": "NVIDIA H100", "EccMode": [1, 1], "MigMode": {"nvml": 3}}`."""
    address = address_or_none(device.get("Address"))
    return replace(
        off_bus(address, "nvidia", None, Unread(Reason.NOT_COLLECTED, SOURCE)),
        model=value_of(device.get("Name"), "Name"),
        uuid=value_of(device.get("UUID"), "UUID"),
        firmware=value_of(device.get("VbiosVersion"), "VbiosVersion"),
        memory_mib=mebibytes(value_of(device.get("Memory"), "Memory")),
        health=_health(device),
        power=_power(device),
        ecc=_ecc(device),
        repair=_repair(device),
        sensors=(_sensor(device),),
        throttle=then(value_of(device.get("ClockEvents"), "ClockEvents"), _throttle),
        persistence=then(value_of(device.get("PersistenceMode"), "PersistenceMode"), bool),
        partitioning=_partitioning(device),
        links=nvml_fabric.links(device["NvLinks"]),
        fabric=nvml_fabric.fabric(device),
        pcie=_pcie_link(device),
        busy=then(value_of(device.get("PerformanceState"), "PerformanceState"), is_awake),
        serial=snapshot.since(2, value_of(device.get("Serial"), "Serial")),
        compute_mode=_word(value_of(device.get("ComputeMode"), "ComputeMode"), COMPUTE_MODES),
        license_status=_license_status(device),
        clocks=then(value_of(device.get("ApplicationClocks"), "ApplicationClocks"), _clocks),
        slowdown_s=Unread(Reason.NOT_COVERED, SOURCE, "releases of the driver number these counters differently"),
        wear=_wear(snapshot, device),
        corrected=_corrected_errors(device),
        link_errors=nvml_fabric.link_errors(device),
        domain=nvml_fabric.domain(device),
        details={
            "index": index,
            "minor_number": known(value_of(device.get("MinorNumber"), "MinorNumber")),
            "virtualization_mode": known(_virtualization_mode(device)),
        },
        source=SOURCE,
    )


def _word(number: Reading[int], words: Sequence[str]) -> Reading[str]:
    """Return the word that nvidia-smi has for one of NVML's numbers."""
    if isinstance(number, Unread):
        return number
    if not 0 <= number < len(words):
        return malformed(SOURCE, number)
    return words[number]


def _virtualization_mode(device: NvmlDevice) -> Reading[str]:
    return _word(value_of(device.get("VirtualizationMode"), "VirtualizationMode"), _VIRTUALIZATION_MODES)


def _license_status(device: NvmlDevice) -> Reading[str]:
    """Return a vGPU's licence. A whole GPU needs none, although NVML calls its features unlicensed."""
    mode = _virtualization_mode(device)
    if isinstance(mode, Unread) and mode.reason is not Reason.ABSENT:
        return mode
    if mode != "VGPU":
        return Unread(Reason.UNSUPPORTED, SOURCE, "this device needs no licence")
    is_licensed: Reading[bool] = value_of(device.get("Licensed"), "Licensed")
    if isinstance(is_licensed, Unread):
        return is_licensed
    return "Licensed" if is_licensed else "Unlicensed"


def _clocks(values: list[int]) -> Reading[Clocks]:
    graphics, default_graphics, memory, default_memory = values
    pairs: ClockPairs = {"graphics": (graphics, default_graphics), "memory": (memory, default_memory)}
    return from_application_clocks(pairs, SOURCE)


def _wear(snapshot: Snapshot, device: NvmlDevice) -> Wear:
    banks: Reading[int] = snapshot.since(2, value_of(device.get("BanksWithoutSpare"), "BanksWithoutSpare"))
    if lacks(banks, Reason.ABSENT):
        banks = unsupported("its spare rows", SOURCE)
    return Wear(
        remapped_rows=_item(value_of(device.get("RemappedRows"), "RemappedRows"), 1),
        banks_without_spare=banks,
        retired_pages=Unread(Reason.NOT_COVERED, SOURCE, "retired pages are not counted"),
        source=SOURCE,
    )


def _health(device: NvmlDevice) -> Reading[Health]:
    for answer in device.values():
        why = error_of(answer)
        if why is not None and why.reason in (Reason.DEVICE_LOST, Reason.TIMEOUT):
            return Health(f"does not answer: {why.detail}", SOURCE)

    action: Reading[int] = value_of(device.get("RecoveryAction"), "RecoveryAction")
    if isinstance(action, Unread):
        if action.reason in (Reason.FAILED, Reason.DENIED):
            return action
    elif action >= len(_RECOVERY_ACTIONS):
        return Health(f"asks for a recovery action: {action}", SOURCE)
    elif action:
        return Health(f"asks for a recovery action: {_RECOVERY_ACTIONS[action]}", SOURCE)

    draw: Reading[int] = value_of(device.get("PowerUsage"), "PowerUsage")
    memory: Reading[int] = value_of(device.get("Memory"), "Memory")
    return then(first(draw, memory), lambda _: Health(None, SOURCE))


def _power(device: NvmlDevice) -> Power:
    limits: Reading[list[int]]
    limits = value_of(device.get("PowerManagementLimitConstraints"), "PowerManagementLimitConstraints")
    return Power(
        limit_w=_watts(value_of(device.get("EnforcedPowerLimit"), "EnforcedPowerLimit")),
        default_w=_watts(value_of(device.get("PowerManagementDefaultLimit"), "PowerManagementDefaultLimit")),
        min_w=_watts(_item(limits, 0)),
        max_w=_watts(_item(limits, 1)),
        draw_w=_watts(value_of(device.get("PowerUsage"), "PowerUsage")),
        instant_w=unsupported("its instantaneous draw", SOURCE),
        source=SOURCE,
    )


def _watts(milliwatts: Reading[int]) -> Reading[float]:
    if isinstance(milliwatts, Unread):
        return milliwatts
    return milliwatts / 1000


def _ecc(device: NvmlDevice) -> Ecc:
    modes: Reading[list[int]] = value_of(device.get("EccMode"), "EccMode")
    return Ecc(
        enabled=_flag(modes, 0),
        enabled_after_reset=_flag(modes, 1),
        uncorrectable=value_of(device.get("VolatileUncorrected"), "VolatileUncorrected"),
        uncorrectable_lifetime=value_of(device.get("AggregateUncorrected"), "AggregateUncorrected"),
        source=SOURCE,
    )


def _corrected_errors(device: NvmlDevice) -> CorrectedErrors:
    return CorrectedErrors(
        ecc=value_of(device.get("VolatileCorrected"), "VolatileCorrected"),
        ecc_lifetime=value_of(device.get("AggregateCorrected"), "AggregateCorrected"),
        repairs=_item(value_of(device.get("RemappedRows"), "RemappedRows"), 0),
        pcie_replays=value_of(device.get("PcieReplayCounter"), "PcieReplayCounter"),
        xgmi=unsupported("xGMI errors", SOURCE),
    )


def _repair(device: NvmlDevice) -> Repair:
    rows: Reading[list[int]] = value_of(device.get("RemappedRows"), "RemappedRows")
    repairs: Reading[list[int]] = value_of(device.get("RepairStatus"), "RepairStatus")
    mig_enabled = _flag(value_of(device.get("MigMode"), "MigMode"), 0)
    hidden = hidden_by_mig(rows, mig_enabled, SOURCE)

    if lacks(rows, Reason.UNSUPPORTED):  # an older GPU, which retires pages
        pending = [then(value_of(device.get("RetiredPagesPendingStatus"), "RetiredPagesPendingStatus"), bool)]
    else:
        pending = [_flag(rows, 2)]
    pending += _offered(_flag(repairs, 0), _flag(repairs, 1))
    failed = [_flag(rows, 3)]
    failed += _offered(
        then(value_of(device.get("SramThresholdExceeded"), "SramThresholdExceeded"), bool),
        then(value_of(device.get("UnrepairableMemory"), "UnrepairableMemory"), bool),
    )
    return Repair(
        pending=any_of(hidden + pending),
        failed=any_of(hidden + failed),
        completed=then(rows, lambda counts: sum(counts[:2])),
        source=SOURCE,
    )


def _offered(*flags: Reading[bool]) -> list[Reading[bool]]:
    """Return the flags without those that this GPU or this driver's library lacks."""
    return [flag for flag in flags if not lacks(flag, Reason.UNSUPPORTED, Reason.ABSENT)]


def _sensor(device: NvmlDevice) -> Sensor:
    celsius: Reading[int] = value_of(device.get("Temperature"), "Temperature")
    limit: Reading[int] = value_of(device.get("TemperatureLimit"), "TemperatureLimit")
    margin: Reading[int] = value_of(device.get("MarginTemperature"), "MarginTemperature")
    margin_c = first(margin, difference(limit, celsius))
    return Sensor("GPU", then(celsius, float), then(margin_c, float), SOURCE)


def _throttle(bits: int) -> Throttle:
    hardware = tuple(name for bit, name in _HARDWARE_SLOWDOWNS.items() if bits & bit)
    thermal = tuple(name for bit, name in _THERMAL_SLOWDOWNS.items() if bits & bit)
    return Throttle(hardware, thermal, SOURCE)


def _partitioning(device: NvmlDevice) -> Partitioning:
    modes: Reading[list[int]] = value_of(device.get("MigMode"), "MigMode")
    mode = _mig_mode(_item(modes, 0))
    profiles: Reading[tuple[str, ...]] = ()
    if mode != "disabled":
        profiles = then(value_of(device.get("MigNames"), "MigNames"), _mig_profiles)
    return Partitioning(
        mode=mode,
        mode_after_reset=_mig_mode(_item(modes, 1)),
        memory_mode=unsupported("memory partitions"),
        instances=then(profiles, len),
        profiles=profiles,
        source=SOURCE,
    )


def _mig_mode(enabled: Reading[int]) -> Reading[str]:
    if lacks(enabled, Reason.UNSUPPORTED):
        return "disabled"
    if isinstance(enabled, Unread):
        return enabled
    return "mig" if enabled else "disabled"


def _mig_profiles(answers: Sequence[str | NvmlError]) -> Reading[tuple[str, ...]]:
    """Return the profiles in names such as `NVIDIA H100 80GB HBM3 MIG 3g.40gb`. An unused slot is "not found"."""
    readings: list[Reading[str]] = [value_of(answer) for answer in answers]
    names = every(name for name in readings if not lacks(name, Reason.UNSUPPORTED))
    if isinstance(names, Unread):
        return names
    return tuple(sorted(re.sub(r".* MIG ", "", name) for name in names))


def _pcie_link(device: NvmlDevice) -> PcieLink:
    return PcieLink(
        generation=value_of(device.get("CurrPcieLinkGeneration"), "CurrPcieLinkGeneration"),
        max_generation=value_of(device.get("MaxPcieLinkGeneration"), "MaxPcieLinkGeneration"),
        width=value_of(device.get("CurrPcieLinkWidth"), "CurrPcieLinkWidth"),
        max_width=value_of(device.get("MaxPcieLinkWidth"), "MaxPcieLinkWidth"),
        source=SOURCE,
    )
