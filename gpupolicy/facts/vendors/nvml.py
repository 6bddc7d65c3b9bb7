"""NVML's answers, for nodes without nvidia-smi."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gpupolicy.facts.devices import off_bus
from gpupolicy.facts.values import address_or_none, any_of, every, unsupported
from gpupolicy.facts.vendors.nvidia_fabric import joined
from gpupolicy.facts.vendors.nvidia_smi import is_awake
from gpupolicy.facts.vendors.nvidia_xml import hidden_by_mig
from gpupolicy.model.gpu import (
    Ecc,
    Gpu,
    GpuFabric,
    Health,
    Links,
    Partitioning,
    PcieLink,
    Power,
    Repair,
    Sensor,
    Throttle,
)
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, first, known, lacks, need, then
from gpupolicy.model.snapshot import Snapshot

SOURCE = "NVML"
_ERRORS = {
    2: (Reason.UNSUPPORTED, "invalid argument"),
    3: (Reason.UNSUPPORTED, "not supported"),
    4: (Reason.DENIED, "no permission"),
    6: (Reason.UNSUPPORTED, "not found"),
    9: (Reason.NO_DRIVER, "the driver is not loaded"),
    10: (Reason.TIMEOUT, "timed out"),
    12: (Reason.ABSENT, "libnvidia-ml.so.1 is missing, and so is nvidia-smi"),
    13: (Reason.ABSENT, "this driver's library lacks the function"),
    15: (Reason.DEVICE_LOST, "the GPU is lost"),
    16: (Reason.DEVICE_LOST, "the GPU requires a reset"),
    18: (Reason.DRIVER_MISMATCH, "Driver/library version mismatch"),
    26: (Reason.UNSUPPORTED, "deprecated"),
}
_SLOWDOWNS = {0x8: "hw_slowdown", 0x40: "hw_thermal_slowdown", 0x80: "hw_power_brake_slowdown"}
_ACTIONS = ("none", "reset", "reboot", "drain P2P", "drain and reset", "recover IMEX domain", "bus reset", "reboot")
_FABRIC_STATES = {1: "Not Started", 2: "In Progress", 3: "Completed"}
_UNHEALTHY, _LIMITED_CAPACITY = 2, 3


def _value(answer: Any, name: str = "") -> Any:
    if isinstance(answer, dict) and "nvml" in answer:
        reason, words = _ERRORS.get(answer["nvml"], (Reason.FAILED, f"error {answer['nvml']}"))
        return Unread(reason, f"{SOURCE} {name}".strip(), words)
    return answer


def _answers(snapshot: Snapshot) -> Any:
    return then(snapshot.extract("nvml"), lambda found: _value(found["devices"]))


def refusal(snapshot: Snapshot) -> str | None:
    answers = _answers(snapshot)
    return str(answers) if lacks(answers, Reason.DRIVER_MISMATCH) else None


def denial(snapshot: Snapshot) -> Unread | None:
    """NVML counts the devices that the caller may not use, but does not say which they are."""
    return next((why for why in map(_value, known(_answers(snapshot)) or ()) if lacks(why, Reason.DENIED)), None)


def devices(snapshot: Snapshot) -> Reading[list[Gpu]]:
    """A device for which NVML gives no handle is left out, as nvidia-smi leaves it out."""
    return then(_answers(snapshot), lambda found: [_gpu(*item) for item in enumerate(found) if "nvml" not in item[1]])


def _gpu(index: int, answers: dict[str, Any]) -> Gpu:
    def get(name: str, item: int | None = None) -> Any:
        if name not in answers:
            return Unread(Reason.NOT_COLLECTED, f"{SOURCE} {name}", "was not collected")
        return then(_value(answers[name], name), lambda value: value if item is None else value[item])

    def watts(name: str, item: int | None = None) -> Reading[float]:
        return then(get(name, item), lambda milliwatts: milliwatts / 1000)

    def mig_mode(item: int) -> Reading[str]:
        mode = get("MigMode", item)
        return "disabled" if lacks(mode, Reason.UNSUPPORTED) else then(mode, lambda on: "mig" if on else "disabled")

    def margin() -> Reading[float]:
        below_limit = attempt(lambda: float(need(get("TemperatureLimit")) - need(get("Temperature"))))
        return first(then(get("MarginTemperature"), float), below_limit)

    profiles = () if mig_mode(0) == "disabled" else then(get("MigNames"), _profiles)
    return replace(
        off_bus(address_or_none(get("Address")), "nvidia", None, Unread(Reason.NOT_COLLECTED, SOURCE)),
        model=get("Name"),
        uuid=get("UUID"),
        firmware=get("VbiosVersion"),
        memory_mib=then(get("Memory"), lambda size: size >> 20),
        health=_health([get(name) for name in answers], get("RecoveryAction"), first(get("PowerUsage"), get("Memory"))),
        power=Power(
            limit_w=watts("EnforcedPowerLimit"),
            default_w=watts("PowerManagementDefaultLimit"),
            min_w=watts("PowerManagementLimitConstraints", 0),
            max_w=watts("PowerManagementLimitConstraints", 1),
            draw_w=watts("PowerUsage"),
            instant_w=unsupported("its instantaneous draw", SOURCE),
            source=SOURCE,
        ),
        ecc=Ecc(
            then(get("EccMode", 0), bool),
            then(get("EccMode", 1), bool),
            get("VolatileUncorrected"),
            get("AggregateUncorrected"),
            SOURCE,
        ),
        repair=_repair(get),
        sensors=(Sensor("GPU", then(get("Temperature"), float), margin(), SOURCE),),
        throttle=then(get("ClockEvents"), _throttle),
        persistence=then(get("PersistenceMode"), bool),
        partitioning=Partitioning(
            mig_mode(0), mig_mode(1), unsupported("memory partitions"), then(profiles, len), profiles, SOURCE
        ),
        links=_links(answers["NvLinks"]),
        fabric=then(get("Fabric"), _fabric, get("FabricHealth")),
        pcie=PcieLink(
            get("CurrPcieLinkGeneration"),
            get("MaxPcieLinkGeneration"),
            get("CurrPcieLinkWidth"),
            get("MaxPcieLinkWidth"),
            SOURCE,
        ),
        busy=then(get("PerformanceState"), is_awake),
        details={"index": index, "minor_number": known(get("MinorNumber"))},
        source=SOURCE,
    )


def _health(values: list[Any], action: Reading[int], sign_of_life: Reading[int]) -> Reading[Health]:
    for value in values:
        if lacks(value, Reason.DEVICE_LOST, Reason.TIMEOUT):
            return Health(f"does not answer: {value.detail}", SOURCE)
    if not isinstance(action, Unread) and action:
        return Health(f"asks for a recovery action: {_ACTIONS[action] if action < len(_ACTIONS) else action}", SOURCE)
    if isinstance(action, Unread) and action.reason in (Reason.FAILED, Reason.DENIED):
        return action
    return then(sign_of_life, lambda _: Health(None, SOURCE))


def _repair(get: Callable[..., Any]) -> Repair:
    def flag(name: str, item: int | None = None) -> Reading[bool]:
        return then(get(name, item), bool)

    def any_set(main: Reading[bool], *newer: Reading[bool]) -> Reading[bool]:
        offered = [one for one in newer if not lacks(one, Reason.UNSUPPORTED, Reason.ABSENT)]
        return any_of([*hidden_by_mig(rows, flag("MigMode", 0), SOURCE), main, *offered])

    rows = get("RemappedRows")
    pending = flag("RetiredPagesPendingStatus") if lacks(rows, Reason.UNSUPPORTED) else flag("RemappedRows", 2)
    return Repair(
        any_set(pending, flag("RepairStatus", 0), flag("RepairStatus", 1)),
        any_set(flag("RemappedRows", 3), flag("SramThresholdExceeded"), flag("UnrepairableMemory")),
        then(rows, lambda counts: sum(counts[:2])),
        SOURCE,
    )


def _throttle(bits: int) -> Throttle:
    hardware = tuple(name for bit, name in _SLOWDOWNS.items() if bits & bit)
    return Throttle(hardware, ("sw_thermal_slowdown",) * bool(bits & 0x20), SOURCE)


def _profiles(answers: list[Any]) -> Reading[tuple[str, ...]]:
    names = every(name for name in map(_value, answers) if not lacks(name, Reason.UNSUPPORTED))
    return then(names, lambda found: tuple(sorted(re.sub(r".* MIG ", "", name) for name in found)))


def _links(answers: list[Any]) -> Reading[Links]:
    states = [_value(answer, "NvLinkState") for answer in answers]
    existing = every([state for state in states if not lacks(state, Reason.UNSUPPORTED)] or states[:1])
    return then(existing, lambda found: Links(len(found) - found.count(0), found.count(0), SOURCE))


def _fabric(answer: list[int], health: Reading[list[int]]) -> Reading[GpuFabric]:
    state, status = answer
    if state == 0:
        return unsupported("a fabric state", SOURCE)
    words = _FABRIC_STATES.get(state, f"state {state}") + (f", error {status}" if status else "")
    if (state, status) != (3, 0):
        return GpuFabric(False, False, words, SOURCE)
    mask, summary = (0, 0) if lacks(health, Reason.UNSUPPORTED, Reason.ABSENT) else need(health)
    # Two bits each, where 1 is true and 2 is false. Then four for the configuration, where 1 is correct,
    # and two for whether a partition is assigned.
    bandwidth, route_recovery, route_unhealthy, timeout_recovery = (mask >> shift & 3 == 1 for shift in (0, 2, 4, 6))
    return joined(
        words,
        SOURCE,
        unhealthy=summary == _UNHEALTHY or route_unhealthy,
        reduced=summary == _LIMITED_CAPACITY or bandwidth,
        recovering=route_recovery or timeout_recovery,
        misconfigured=mask >> 8 & 0xF > 1 or mask >> 12 & 3 == 2,
    )
