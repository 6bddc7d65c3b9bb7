"""The blocks of one <gpu> in `nvidia-smi -q -x`, from driver 384 on. The DTD does not predict the tags."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar
from xml.etree import ElementTree

from gpupolicy.facts.values import any_of, choice, malformed, search, total, unsupported
from gpupolicy.facts.vendors.nvidia_fabric import joined
from gpupolicy.model.gpu import (
    Ecc,
    GpuFabric,
    Health,
    Power,
    Repair,
    Sensor,
    Throttle,
)
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, first, lacks, most_telling, need, then
from gpupolicy.model.snapshot import Snapshot

T = TypeVar("T")
QUERY = "nvidia-smi -q -x"
_NO_VALUE = {
    "n/a": Reason.UNSUPPORTED,
    "not supported": Reason.UNSUPPORTED,
    "not found": Reason.UNSUPPORTED,
    "requested functionality has been deprecated": Reason.UNSUPPORTED,
    "insufficient permissions": Reason.DENIED,
    "gpu is lost": Reason.DEVICE_LOST,
    "gpu requires reset": Reason.DEVICE_LOST,
    "err!": Reason.FAILED,
    "unknown error": Reason.FAILED,
}
SWITCH = {"enabled": True, "disabled": False}
_YES = {"yes": True, "no": False}
_HARDWARE_SLOWDOWNS = ("hw_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown")


class Tags:
    def __init__(self, element: ElementTree.Element, snapshot: Snapshot) -> None:
        self.element = element
        self.missing = Reason.NOT_IN_SOURCE if snapshot.is_capture else Reason.ABSENT

    def has(self, path: str) -> bool:
        element = self.element
        for name in path.split("/"):  # `find` is several times slower with a path than with a name
            if (child := element.find(name)) is None:
                return False
            element = child
        return True

    def text(self, *paths: str) -> Reading[str]:
        """The first of these tags that has a value. Where only some exist, the rest belong to other releases."""
        if len(paths) == 1:
            return self._text(paths[0])
        return first(*map(self._text, [path for path in paths if self.has(path)] or paths))

    def _text(self, path: str) -> Reading[str]:
        element = self.element
        for name in path.split("/"):
            child = element.find(name)
            if child is None:
                return Unread(self.missing, QUERY, f"has no <{name}>")
            element = child
            text = (element.text or "").strip()
            # A whole block can be replaced by one of these.
            if text and (reason := _NO_VALUE.get(text.strip("[]").lower())):
                return Unread(reason, QUERY, f"<{name}> is {text}")
        return text or malformed(QUERY, f"an empty <{name}>")

    def number(self, *paths: str) -> Reading[float]:
        return then(search(self.text(*paths), r"\A(-?\d{1,15}(?:\.\d+)?) ?(?:W|C|MiB|x|%)?\Z", QUERY), float)

    def whole(self, *paths: str) -> Reading[int]:
        return then(self.number(*paths), int)

    def choice(self, meanings: Mapping[str, T], *paths: str) -> Reading[T]:
        return choice(self.text(*paths), meanings, QUERY)


def health(tags: Tags) -> Reading[Health]:
    words = {text.strip().strip("[]").lower() for text in {element.text or "" for element in tags.element.iter()}}
    action = tags.text("gpu_recovery_action")
    if "gpu is lost" in words:
        return Health("is lost", QUERY)
    if "gpu requires reset" in words or tags.choice(_YES, "gpu_reset_status/reset_required") is True:
        return Health("requires a reset", QUERY)
    if tags.choice(_YES, "gpu_reset_status/drain_and_reset_recommended") is True:
        return Health("asks to be drained and reset", QUERY)
    if not isinstance(action, Unread) and action.lower() != "none":
        return Health(f"asks for a recovery action: {action}", QUERY)
    vital = (tags.text("temperature/gpu_temp"), tags.text("fb_memory_usage/total"), power(tags).draw_w)
    has_failed = any(lacks(value, Reason.FAILED) for value in vital)
    if has_failed or "err!" in words or lacks(action, Reason.FAILED, Reason.DENIED, Reason.MALFORMED):
        return Unread(Reason.FAILED, QUERY, "shows errors in place of values")
    signs = first(tags.number("temperature/gpu_temp"), tags.number("fb_memory_usage/total"))
    return then(signs, lambda _: Health(None, QUERY))


def power(tags: Tags) -> Power:
    # Never module_power_readings, which covers the whole superchip.
    block = "gpu_power_readings" if tags.has("gpu_power_readings") else "power_readings"

    def watts(*names: str) -> Reading[float]:
        return tags.number(*(f"{block}/{name}" for name in names))

    ceiling = "gpu_ceiling_power_limit/" * tags.has(f"{block}/gpu_ceiling_power_limit")  # from R610
    return Power(
        limit_w=watts(f"{ceiling}current_power_limit", "enforced_power_limit", "power_limit"),
        default_w=watts(f"{ceiling}default_power_limit"),
        min_w=watts("min_power_limit"),
        max_w=watts("max_power_limit"),
        draw_w=watts("power_draw", "average_power_draw", "instant_power_draw"),
        instant_w=watts("instant_power_draw"),
        source=QUERY,
    )


def _offered(readings: Iterable[Reading[T]]) -> list[Reading[T]]:
    """Leaves out what this generation of device lacks, unless that is everything."""
    readings = list(readings)
    return [reading for reading in readings if not lacks(reading, Reason.UNSUPPORTED)] or readings


def ecc(tags: Tags) -> Ecc:
    def uncorrectable(period: str) -> Reading[int]:
        base = f"ecc_errors/{period}"
        if tags.has(f"{base}/double_bit"):
            return tags.whole(f"{base}/double_bit/total")
        split = tags.has(f"{base}/sram_uncorrectable_parity") or tags.has(f"{base}/sram_uncorrectable_secded")
        sram = ("sram_uncorrectable_parity", "sram_uncorrectable_secded") if split else ("sram_uncorrectable",)
        return total(_offered(tags.whole(f"{base}/{name}") for name in (*sram, "dram_uncorrectable")))

    return Ecc(
        enabled=tags.choice(SWITCH, "ecc_mode/current_ecc"),
        enabled_after_reset=tags.choice(SWITCH, "ecc_mode/pending_ecc"),
        uncorrectable=uncorrectable("volatile"),
        uncorrectable_lifetime=uncorrectable("aggregate"),
        source=QUERY,
    )


def repair(tags: Tags) -> Repair:
    def flags(*paths: str) -> list[Reading[bool]]:
        """A tag is left out when this release of the driver lacks its whole block."""
        return [tags.choice(_YES, path) for path in paths if tags.has(path.partition("/")[0])]

    def optional(*paths: str) -> list[Reading[bool]]:
        return [tags.choice(_YES, path) for path in paths if tags.has(path)]

    retirement = tags.choice(_YES, "retired_pages/pending_retirement", "retired_pages/pending_blacklist")
    pending = [retirement, *flags("remapped_rows/remapped_row_pending")]
    pending += optional("ecc_errors/channel_repair_pending", "ecc_errors/tpc_repair_pending")
    failed = flags("remapped_rows/remapped_row_failure") or [then(retirement, lambda _: False)]
    failed += optional("ecc_errors/aggregate/sram_threshold_exceeded", "ecc_errors/unrepairable_memory")
    counters = (
        "remapped_rows/remapped_row_corr",
        "remapped_rows/remapped_row_unc",
        "retired_pages/multiple_single_bit_retirement/retired_count",
        "retired_pages/double_bit_retirement/retired_count",
    )
    completed = total(_offered(tags.whole(path) for path in counters if tags.has(path)) or [tags.whole(counters[0])])
    hidden = hidden_by_mig(tags.text("remapped_rows"), tags.choice(SWITCH, "mig_mode/current_mig"), QUERY)
    return Repair(any_of(hidden + _offered(pending)), any_of(hidden + _offered(failed)), completed, QUERY)


def hidden_by_mig(rows: object, mig: Reading[bool], source: str) -> list[Reading[bool]]:
    """The driver withholds the remapped rows while MIG instances exist. The other flags cannot clear the device."""
    is_hidden = mig is True and lacks(rows, Reason.UNSUPPORTED)
    return [unsupported("its remapped rows under MIG", source)] if is_hidden else []


def sensors(tags: Tags) -> Reading[tuple[Sensor, ...]]:
    def degrees(name: str) -> Reading[float]:
        return tags.number(f"temperature/{name}")

    def under(limit: Reading[float], now: Reading[float]) -> Reading[float]:
        return attempt(lambda: need(limit) - need(now))

    core, memory = degrees("gpu_temp"), degrees("memory_temp")
    # Newer devices report T.Limit, the distance to their limit, and give their thresholds as offsets from it.
    if tags.has("temperature/gpu_temp_slow_tlimit_threshold"):
        margin = degrees("gpu_temp_tlimit")
    else:
        limits = _offered([degrees("gpu_temp_slow_threshold"), degrees("gpu_temp_max_gpu_threshold")])
        margin = under(limits[0], core)
    sensors = [Sensor("GPU", core, margin, QUERY)]
    if tags.has("temperature/gpu_temp_max_mem_threshold"):
        sensors.append(Sensor("memory", memory, under(degrees("gpu_temp_max_mem_threshold"), memory), QUERY))
    offered = tuple(sensor for sensor in sensors if not lacks(sensor.margin_c, Reason.UNSUPPORTED))
    return offered or most_telling(sensor.margin_c for sensor in sensors if isinstance(sensor.margin_c, Unread))


def throttle(tags: Tags) -> Throttle:
    word = "event" if tags.has("clocks_event_reasons") else "throttle"

    def active(name: str) -> Reading[bool]:
        return tags.choice({"active": True, "not active": False}, f"clocks_{word}_reasons/clocks_{word}_reason_{name}")

    states = {name: active(name) for name in (*_HARDWARE_SLOWDOWNS, "sw_thermal_slowdown")}
    hardware = tuple(name for name in _HARDWARE_SLOWDOWNS if states[name] is True)
    if not hardware:
        need(states["hw_slowdown"])  # the other two are its details, which old drivers lack
        need(any_of(state for state in states.values() if not lacks(state, Reason.UNSUPPORTED, tags.missing)))
    return Throttle(hardware, ("sw_thermal_slowdown",) * (states["sw_thermal_slowdown"] is True), QUERY)


def fabric(tags: Tags) -> Reading[GpuFabric]:
    if not tags.has("fabric"):
        return Unread(Reason.UNSUPPORTED, QUERY, "this driver reports no fabric state")
    state = need(tags.text("fabric/state"))
    completed = state.lower() == "completed"
    status = need(tags.text("fabric/status")) if completed else ""

    def says(name: str) -> str:
        text = tags.text(f"fabric/health/{name}")
        return "" if lacks(text, Reason.UNSUPPORTED, tags.missing) else need(text).lower()

    if not completed or status.lower() != "success":
        return GpuFabric(False, False, ", ".join(filter(None, (state, status))), QUERY)
    return joined(
        f"{state}, {status}",
        QUERY,
        unhealthy=says("summary") == "unhealthy" or says("route_unhealthy") == "true",
        reduced=says("bandwidth") == "degraded" or "limited" in says("summary"),
        recovering="true" in (says("route_recovery_in_progress"), says("access_timeout_recovery")),
        misconfigured=says("incorrect_configuration") not in ("", "none") or says("partition_assigned") == "false",
    )
