"""AMD devices from sysfs. amd-smi only fills what sysfs lacks."""

from __future__ import annotations

import re
from dataclasses import replace

from gpupolicy.facts import hwmon
from gpupolicy.facts.devices import is_driven
from gpupolicy.facts.health import from_sysfs
from gpupolicy.facts.pci import DEVICES
from gpupolicy.facts.values import blank, malformed, search, total, unsupported
from gpupolicy.facts.vendors import amd_tools, kfd
from gpupolicy.knowledge import devices as table
from gpupolicy.model.gpu import Ecc, Gpu, Partitioning, PcieLink, Power, Repair
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, first, known, lacks, need, then
from gpupolicy.model.snapshot import Snapshot


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    told = amd_tools.devices(snapshot)
    if snapshot.is_tool_output:
        return told
    by_address = {gpu.address: gpu for gpu in told}
    return [_gpu(snapshot, gpu, by_address.get(gpu.address)) if is_driven(gpu) else gpu for gpu in gpus]


def _gpu(snapshot: Snapshot, gpu: Gpu, told: Gpu | None) -> Gpu:
    device = table.lookup(gpu.pci_id)
    assert device and gpu.address
    base = f"{DEVICES}/{gpu.address}"
    monitor = hwmon.of_device(snapshot, gpu.address)
    if device.virtual and lacks(monitor, Reason.ABSENT):
        monitor = unsupported("sensors to a guest")
    sensors = then(monitor, lambda found: found.sensors(needs_limits=not device.virtual))
    if device.ecc and lacks(sensors, Reason.UNSUPPORTED):
        sensors = Unread(Reason.ABSENT, f"{base}/hwmon", "has no temperature")
    power = then(monitor, _power)
    counters = snapshot.names(f"{base}/ras")
    if not device.ecc and lacks(counters, Reason.ABSENT):
        counters = unsupported("RAS counters")
    memory = then(snapshot.number(f"{base}/mem_info_vram_total"), lambda size: size >> 20)
    firmware = snapshot.word(f"{base}/vbios_version")
    busy = then(snapshot.number(f"{base}/gpu_busy_percent"), lambda percent: percent > 0)
    if lacks(busy, Reason.DENIED) and hwmon.is_asleep(snapshot, base):
        busy = False
    return replace(
        gpu,
        # The board's own product name can be "MI355 OAM" for an MI355X, so the table comes first.
        model=first(gpu.model, snapshot.word(f"{base}/product_name"), *([told.model] if told else [])),
        listed=_listed(snapshot, gpu.address, told),
        uuid=snapshot.word(f"{base}/unique_id"),
        firmware=first(firmware, told.firmware) if told else firmware,
        memory_mib=first(memory, told.memory_mib) if told else memory,
        health=from_sysfs(snapshot, base, amd_tools.STATIC, then(monitor, hwmon.Hwmon.sign_of_life)),
        power=blank(Power, power) if isinstance(power, Unread) else power,
        ecc=_ecc(snapshot, base, counters, told),
        repair=_repair(snapshot, f"{base}/ras/gpu_vram_bad_pages", counters),
        sensors=sensors,
        throttle=amd_tools.throttle(snapshot, told),
        persistence=unsupported("a persistence mode"),
        partitioning=_partitioning(snapshot, base, gpu.address),
        links=kfd.links(snapshot, gpu.address, device.links),
        fabric=unsupported("a fabric state"),
        pcie=told.pcie if told else blank(PcieLink, unsupported("its own link state")),
        busy=unsupported("its load") if lacks(busy, Reason.ABSENT) else busy,
        details={**(told.details if told else {}), "hive": known(kfd.hive(snapshot, gpu.address))},
    )


def _listed(snapshot: Snapshot, address: str, told: Gpu | None) -> Reading[bool]:
    """By KFD, through which ROCm reaches it. Without that by amd-smi, which shows every device to root."""
    nodes = kfd.logical_devices(snapshot, address)
    if not lacks(nodes, Reason.ABSENT):
        return False if lacks(nodes, Reason.NOT_LISTED) else then(nodes, bool)
    return bool(told) or not (snapshot.privileged and any(gpu.address for gpu in amd_tools.devices(snapshot)))


def _power(monitor: hwmon.Hwmon) -> Power:
    return Power(
        limit_w=monitor.watts("power1_cap"),
        default_w=monitor.watts("power1_cap_default"),
        min_w=monitor.watts("power1_cap_min"),
        max_w=monitor.watts("power1_cap_max"),
        draw_w=monitor.watts("power1_average", "power1_input"),
        instant_w=monitor.watts("power1_input"),
        source=f"{monitor.folder}/power1_cap",
    )


def _ecc(snapshot: Snapshot, base: str, names: Reading[list[str]], told: Gpu | None) -> Ecc:
    def uncorrectable(name: str) -> Reading[int]:
        """A deferred error (de) is an uncorrectable one whose data was poisoned. The driver leaves it out of ue."""
        path = f"{base}/ras/{name}"
        text = need(snapshot.text(path))
        found = re.match(r"ue: (\d+)\nce: \d+(?:\nde: (\d+))?", text)
        return int(found[1]) + int(found[2] or 0) if found else malformed(path, text)

    def all_blocks() -> Reading[int]:
        blocks = {memory, *(name for name in need(names) if name.endswith("_err_count") or name.startswith("aca_"))}
        return total(attempt(uncorrectable, name) for name in sorted(blocks))

    # For MI300 and later, newer drivers name each block's file aca_BLOCK in place of BLOCK_err_count.
    memory = "aca_umc" if "aca_umc" in (known(names) or ()) else "umc_err_count"
    # The driver makes the memory controller's counter only while ECC is on.
    counting = then(names, lambda _: then(uncorrectable(memory), lambda _: True))
    enabled = told.ecc.enabled if told and not isinstance(told.ecc.enabled, Unread) else counting
    errors = attempt(all_blocks)
    if enabled is False and isinstance(errors, Unread):
        errors = unsupported("errors while ECC is off")
    return Ecc(enabled, unsupported("a pending ECC mode"), errors, unsupported("lifetime errors"), f"{base}/ras")


def _repair(snapshot: Snapshot, path: str, names: Reading[list[str]]) -> Repair:
    text = then(names, lambda _: snapshot.text(path))
    if isinstance(text, Unread):
        return blank(Repair, text)
    flags = re.findall(r"(?m)^\s*(?:0x)?[0-9a-f]+ : (?:0x)?[0-9a-f]+ : ([RPF])\s*$", text)
    if len(flags) != len(text.splitlines()) and not {"P", "F"} & set(flags):
        return blank(Repair, malformed(path, text))
    return Repair("P" in flags, "F" in flags, flags.count("R"), path)


def _partitioning(snapshot: Snapshot, base: str, address: str) -> Partitioning:
    def mode(name: str, pattern: str) -> Reading[str]:
        found = search(snapshot.text(f"{base}/{name}"), pattern, f"{base}/{name}")
        return unsupported("partitions", f"{base}/{name}") if lacks(found, Reason.ABSENT) else found

    return Partitioning(
        mode=mode("current_compute_partition", r"\A([A-Z]PX)\Z"),
        mode_after_reset=unsupported("a pending mode"),
        memory_mode=mode("current_memory_partition", r"\A(NPS\d+)\Z"),
        instances=kfd.logical_devices(snapshot, address),
        profiles=(),
        source=f"{base}/current_compute_partition",
    )
