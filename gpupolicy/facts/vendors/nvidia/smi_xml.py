"""The blocks of one <gpu> in `nvidia-smi -q -x`, from driver 384 on. The DTD does not predict the tags."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar
from xml.etree import ElementTree

from gpupolicy.facts.values import any_of, choice, difference, exact_total, malformed, search, total, unsupported
from gpupolicy.facts.vendors.nvidia.switches import NOT_REGISTERED, domain_of, joined
from gpupolicy.model.gpu import CorrectedErrors, Ecc, FabricDomain, GpuFabric, Health, Power, Repair, Sensor, Wear
from gpupolicy.model.reading import Reading, Reason, Unread, first, lacks, most_telling, need, then
from gpupolicy.model.snapshot import Snapshot

T = TypeVar("T")

QUERY = "nvidia-smi -q -x"
ENABLED = {"enabled": True, "disabled": False}
COMPUTE_MODES = ("default", "exclusive_thread", "prohibited", "exclusive_process")  # in the order of NVML's numbers
_YES = {"yes": True, "no": False}
# What nvidia-smi prints in place of a value, in lower case and without its square brackets.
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
_MOST_DIGITS = 20
_NUMBER_WITH_UNIT = r"\A(-?\d{1,20}(?:\.\d+)?) ?(?:W|C|MiB|MHz|us|bank\(s\)|x|%)?\Z"  # 700.00 W, -2 C or 16x
_PAGES_FOR_CORRECTED_ERRORS = "retired_pages/multiple_single_bit_retirement/retired_count"
_RETIRED_PAGES = (_PAGES_FOR_CORRECTED_ERRORS, "retired_pages/double_bit_retirement/retired_count")
_NO_XGMI = unsupported("xGMI errors", QUERY)
_REPAIR_COUNTERS = ("remapped_rows/remapped_row_corr", "remapped_rows/remapped_row_unc", *_RETIRED_PAGES)


class Tags:
    """Reads the values below one element by paths such as `temperature/gpu_temp`."""

    def __init__(self, element: ElementTree.Element, snapshot: Snapshot) -> None:
        self.element = element
        # The reason for a tag that does not exist.
        self.missing = Reason.NOT_IN_SOURCE if snapshot.is_capture else Reason.ABSENT

    def has(self, path: str) -> bool:
        """Say whether a tag exists."""
        element = self.element
        for name in path.split("/"):  # `find` is several times slower with a path than with a name
            child = element.find(name)
            if child is None:
                return False
            element = child
        return True

    def text(self, path: str, *other_paths: str) -> Reading[str]:
        """Return the first of these tags that has a value. If only some exist, the rest belong to other releases."""
        if other_paths:
            return self._first_text((path, *other_paths))
        element = self.element
        for name in path.split("/"):
            child = element.find(name)
            if child is None:
                return _no_such_tag(name, self.missing)
            element = child
            text = _text_of(name, child.text)
            if isinstance(text, Unread):  # a whole block can be replaced by words such as N/A
                return text
        return text or malformed(QUERY, f"an empty <{name}>")

    def number(self, *paths: str) -> Reading[float]:
        """Return a number without its unit."""
        return _number(self.text(*paths))

    def whole(self, *paths: str) -> Reading[int]:
        """Return a whole number without its unit."""
        return _whole(self.text(*paths))

    def choice(self, meanings: Mapping[str, T], *paths: str) -> Reading[T]:
        """Return the meaning of a word, such as True for Enabled."""
        return choice(self.text(*paths), meanings, QUERY)

    def optional_number(self, path: str) -> Reading[float]:
        """Return a number that only some releases of the driver report."""
        number = self.number(path)
        if lacks(number, Reason.ABSENT):
            return Unread(Reason.UNSUPPORTED, QUERY, f"this driver reports no <{path}>")
        return number

    def _first_text(self, paths: tuple[str, ...]) -> Reading[str]:
        existing = [path for path in paths if self.has(path)]
        readings = [self.text(path) for path in existing or paths]
        return first(*readings)


@lru_cache(maxsize=512)
def _no_such_tag(name: str, reason: Reason) -> Unread:
    return Unread(reason, QUERY, f"has no <{name}>")


@lru_cache(maxsize=1024)  # most tags say the same on every GPU: N/A, 0 or Enabled
def _text_of(name: str, raw_text: str | None) -> Reading[str]:
    """Return a tag's text without the white space around it, unless it says that there is no value."""
    text = (raw_text or "").strip()
    reason = _NO_VALUE.get(text.strip("[]").lower())
    if reason:
        return Unread(reason, QUERY, f"<{name}> is {text}")
    return text


@lru_cache(maxsize=1024)
def _number(text: Reading[str]) -> Reading[float]:
    return then(search(text, _NUMBER_WITH_UNIT, QUERY), float)


@lru_cache(maxsize=1024)
def _whole(text: Reading[str]) -> Reading[int]:
    if isinstance(text, str) and text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS:
        return int(text)  # a float would round a large count
    return then(_number(text), int)


def _offered(readings: list[Reading[T]]) -> list[Reading[T]]:
    """Return the readings without those that this generation of GPU lacks. If it lacks all of them, return all."""
    offered = [reading for reading in readings if not lacks(reading, Reason.UNSUPPORTED)]
    return offered or readings


def health(tags: Tags, draw_w: Reading[float]) -> Reading[Health]:
    """Return whether the GPU answers, and whether it asks for something.

    <gpu_recovery_action>Drain and Reset</gpu_recovery_action>
    <gpu_temp>GPU is lost</gpu_temp>
    """
    texts = {element.text or "" for element in tags.element.iter()}
    words = {text.strip().strip("[]").lower() for text in texts}
    action = tags.text("gpu_recovery_action")
    if "gpu is lost" in words:
        return Health("is lost", QUERY)
    if "gpu requires reset" in words or tags.choice(_YES, "gpu_reset_status/reset_required") is True:
        return Health("requires a reset", QUERY)
    if tags.choice(_YES, "gpu_reset_status/drain_and_reset_recommended") is True:
        return Health("asks to be drained and reset", QUERY)
    if not isinstance(action, Unread) and action.lower() != "none":
        return Health(f"asks for a recovery action: {action}", QUERY)

    temperature = tags.number("temperature/gpu_temp")
    memory = tags.number("fb_memory_usage/total")
    has_failed = any(lacks(value, Reason.FAILED) for value in (temperature, memory, draw_w))
    if has_failed or "err!" in words or lacks(action, Reason.FAILED, Reason.DENIED, Reason.MALFORMED):
        return Unread(Reason.FAILED, QUERY, "shows errors in place of values")
    sign_of_life = first(temperature, memory)
    if isinstance(sign_of_life, Unread):
        return sign_of_life
    return Health(None, QUERY)


def power(tags: Tags) -> Power:
    """Return the power limits and the draw.

        <gpu_power_readings><current_power_limit>700.00 W</current_power_limit></gpu_power_readings>

    <module_power_readings> is never read, because it covers the whole superchip.
    """
    block = "gpu_power_readings"
    if not tags.has(block):
        block = "power_readings"
    limits = block
    if tags.has(f"{block}/gpu_ceiling_power_limit"):  # from R610
        limits = f"{block}/gpu_ceiling_power_limit"
    instant = f"{block}/instant_power_draw"
    return Power(
        limit_w=tags.number(f"{limits}/current_power_limit", f"{block}/enforced_power_limit", f"{block}/power_limit"),
        default_w=tags.number(f"{limits}/default_power_limit"),
        min_w=tags.number(f"{block}/min_power_limit"),
        max_w=tags.number(f"{block}/max_power_limit"),
        draw_w=tags.number(f"{block}/power_draw", f"{block}/average_power_draw", instant),
        instant_w=tags.number(instant),
        source=QUERY,
    )


def ecc(tags: Tags) -> Ecc:
    """Return the ECC mode and the uncorrectable errors.

    <ecc_mode><current_ecc>Enabled</current_ecc></ecc_mode>
    <ecc_errors><volatile><dram_uncorrectable>0</dram_uncorrectable></volatile></ecc_errors>
    """
    return Ecc(
        enabled=tags.choice(ENABLED, "ecc_mode/current_ecc"),
        enabled_after_reset=tags.choice(ENABLED, "ecc_mode/pending_ecc"),
        uncorrectable=_uncorrectable(tags, "ecc_errors/volatile"),
        uncorrectable_lifetime=_uncorrectable(tags, "ecc_errors/aggregate"),
        source=QUERY,
    )


def _uncorrectable(tags: Tags, block: str) -> Reading[int]:
    if tags.has(f"{block}/double_bit"):  # older GPUs
        return tags.whole(f"{block}/double_bit/total")
    sram = [f"{block}/sram_uncorrectable_parity", f"{block}/sram_uncorrectable_secded"]
    if not any(tags.has(path) for path in sram):
        sram = [f"{block}/sram_uncorrectable"]
    counts = [tags.whole(path) for path in sram]
    counts.append(tags.whole(f"{block}/dram_uncorrectable"))
    return total(_offered(counts))


def corrected_errors(tags: Tags) -> CorrectedErrors:
    """Return the corrected ECC errors, the rows or pages that were given up for them, and the PCIe replays.

    <ecc_errors><volatile><dram_correctable>353</dram_correctable></volatile></ecc_errors>
    <pci><replay_counter>150</replay_counter></pci>
    """
    repairs = tags.whole("remapped_rows/remapped_row_corr")
    if lacks(repairs, Reason.UNSUPPORTED, tags.missing):  # older GPUs
        repairs = tags.whole(_PAGES_FOR_CORRECTED_ERRORS)
    return CorrectedErrors(
        ecc=_correctable(tags, "ecc_errors/volatile"),
        ecc_lifetime=_correctable(tags, "ecc_errors/aggregate"),
        repairs=repairs,
        pcie_replays=tags.whole("pci/replay_counter"),
        xgmi=_NO_XGMI,
    )


def _correctable(tags: Tags, block: str) -> Reading[int]:
    if tags.has(f"{block}/single_bit"):  # older GPUs
        return tags.whole(f"{block}/single_bit/total")
    return exact_total(_offered([tags.whole(f"{block}/sram_correctable"), tags.whole(f"{block}/dram_correctable")]))


def repair(tags: Tags) -> Repair:
    """Return the state of page retirement (older GPUs), row remapping, and the newer kinds of repair.

    <retired_pages><pending_retirement>No</pending_retirement></retired_pages>
    <remapped_rows><remapped_row_pending>No</remapped_row_pending></remapped_rows>
    """
    retirement = tags.choice(_YES, "retired_pages/pending_retirement", "retired_pages/pending_blacklist")
    pending = [retirement]
    if tags.has("remapped_rows"):
        pending.append(tags.choice(_YES, "remapped_rows/remapped_row_pending"))
        failed = [tags.choice(_YES, "remapped_rows/remapped_row_failure")]
    else:  # this release of the driver knows only page retirement, which has no flag for a failure
        failed = [then(retirement, lambda _: False)]
    pending += _existing_flags(tags, "ecc_errors/channel_repair_pending", "ecc_errors/tpc_repair_pending")
    failed += _existing_flags(tags, "ecc_errors/aggregate/sram_threshold_exceeded", "ecc_errors/unrepairable_memory")

    counters = [path for path in _REPAIR_COUNTERS if tags.has(path)]
    counts = [tags.whole(path) for path in counters or _REPAIR_COUNTERS[:1]]
    hidden = hidden_by_mig(tags.text("remapped_rows"), tags.choice(ENABLED, "mig_mode/current_mig"), QUERY)
    return Repair(
        pending=any_of(hidden + _offered(pending)),
        failed=any_of(hidden + _offered(failed)),
        completed=total(_offered(counts)),
        source=QUERY,
    )


def wear(tags: Tags) -> Wear:
    """Return how many rows or pages the GPU has given up, and how many banks have no spare row.

    <remapped_rows><remapped_row_unc>3</remapped_row_unc></remapped_rows>
    <row_remapper_histogram><row_remapper_histogram_none>0 bank(s)</row_remapper_histogram_none>
    """
    pages = [then(tags.optional_number(path), int) for path in _RETIRED_PAGES]
    histogram = "remapped_rows/row_remapper_histogram/row_remapper_histogram_none"
    return Wear(
        remapped_rows=then(tags.optional_number("remapped_rows/remapped_row_unc"), int),
        banks_without_spare=then(tags.optional_number(histogram), int),
        retired_pages=total(pages),
        source=QUERY,
    )


def _existing_flags(tags: Tags, *paths: str) -> list[Reading[bool]]:
    return [tags.choice(_YES, path) for path in paths if tags.has(path)]


def hidden_by_mig(rows: object, mig: Reading[bool], source: str) -> list[Reading[bool]]:
    """Return one unread flag if MIG hides the remapped rows, and otherwise no flag.

    The driver withholds the rows while MIG instances exist. The other flags alone cannot show that the GPU is sound.
    """
    if mig is True and lacks(rows, Reason.UNSUPPORTED):
        return [unsupported("its remapped rows under MIG", source)]
    return []


def sensors(tags: Tags) -> Reading[tuple[Sensor, ...]]:
    """Return the temperatures that have a limit.

    <temperature><gpu_temp>41 C</gpu_temp><gpu_temp_slow_threshold>89 C</gpu_temp_slow_threshold></temperature>
    """
    core = tags.number("temperature/gpu_temp")
    found = [Sensor("GPU", core, _core_margin(tags, core), QUERY)]
    if tags.has("temperature/gpu_temp_max_mem_threshold"):
        memory = tags.number("temperature/memory_temp")
        limit = tags.number("temperature/gpu_temp_max_mem_threshold")
        found.append(Sensor("memory", memory, difference(limit, memory), QUERY))

    offered = []
    reasons = []
    for sensor in found:
        if isinstance(sensor.margin_c, Unread) and sensor.margin_c.reason is Reason.UNSUPPORTED:
            reasons.append(sensor.margin_c)
        else:
            offered.append(sensor)
    return tuple(offered) or most_telling(reasons)


def _core_margin(tags: Tags, celsius: Reading[float]) -> Reading[float]:
    # Newer GPUs report T.Limit, which is the distance to their limit, and give their thresholds as offsets from it.
    if tags.has("temperature/gpu_temp_slow_tlimit_threshold"):
        return tags.number("temperature/gpu_temp_tlimit")
    slowdown = tags.number("temperature/gpu_temp_slow_threshold")
    highest = tags.number("temperature/gpu_temp_max_gpu_threshold")
    return difference(_offered([slowdown, highest])[0], celsius)


def fabric(tags: Tags) -> Reading[GpuFabric]:
    """Return whether the GPU has joined its NVLink fabric. Call it through `attempt`.

    <fabric><state>Completed</state><status>Success</status><health><summary>Healthy</summary></health></fabric>
    """
    if not tags.has("fabric"):
        return Unread(Reason.UNSUPPORTED, QUERY, "this driver reports no fabric state")
    state = need(tags.text("fabric/state"))
    if state.lower() != "completed":
        return GpuFabric(ready=False, degraded=False, state=state, source=QUERY)
    status = need(tags.text("fabric/status"))
    if status.lower() != "success":
        return GpuFabric(ready=False, degraded=False, state=f"{state}, {status}", source=QUERY)

    def says(name: str) -> str:
        """Return a value of <health> in lower case. It is empty if this driver or GPU lacks the value."""
        text = tags.text(f"fabric/health/{name}")
        if lacks(text, Reason.UNSUPPORTED, tags.missing):
            return ""
        return need(text).lower()

    return joined(
        f"{state}, {status}",
        QUERY,
        unhealthy=says("summary") == "unhealthy" or says("route_unhealthy") == "true",
        reduced=says("bandwidth") == "degraded" or "limited" in says("summary"),
        recovering="true" in (says("route_recovery_in_progress"), says("access_timeout_recovery")),
        misconfigured=says("incorrect_configuration") not in ("", "none") or says("partition_assigned") == "false",
    )


def domain(tags: Tags) -> Reading[FabricDomain | None]:
    """Return the GPU's multi-node NVLink domain, or None if it has none. Call it through `attempt`.

    <fabric><cliqueId>32766</cliqueId><clusterUuid>5f2c9d0e-...</clusterUuid></fabric>
    """
    state = tags.text("fabric/state")
    if lacks(state, Reason.UNSUPPORTED, Reason.ABSENT):
        return None
    if need(state).lower() != "completed" or need(tags.text("fabric/status")).lower() != "success":
        return NOT_REGISTERED
    cluster = tags.text("fabric/clusterUuid")
    if lacks(cluster, Reason.UNSUPPORTED, Reason.ABSENT):  # drivers before R550 do not report it
        return None
    return domain_of(need(cluster), tags.whole("fabric/cliqueId"))


def compute_mode(tags: Tags) -> Reading[str]:
    """Return exclusive_process for `<compute_mode>Exclusive_Process</compute_mode>`."""
    return tags.choice({mode: mode for mode in COMPUTE_MODES}, "compute_mode")


def license_status(tags: Tags) -> Reading[str]:
    """Return the text in `<license_status>Licensed (Expiry: N/A)</license_status>`. Only a vGPU driver has it."""
    for block in tags.element:
        if block.tag.endswith("_licensed_product"):  # the tag starts with "grid" or "vgpu_software"
            return tags.text(f"{block.tag}/license_status")
    if tags.missing is Reason.NOT_IN_SOURCE and not tags.has("product_name"):
        return Unread(Reason.NOT_IN_SOURCE, QUERY, "has no <license_status>")
    return Unread(Reason.UNSUPPORTED, QUERY, "this driver needs no licence")
