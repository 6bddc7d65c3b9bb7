"""AMD's GPUs, from sysfs. amd-smi only fills in what sysfs lacks."""

from __future__ import annotations

from dataclasses import replace

from gpupolicy.facts import hwmon, pci
from gpupolicy.facts.devices import DISPLAY_CLASS, INTEGRATED, PciFunction, Unlisted, enrich_driven
from gpupolicy.facts.health import from_sysfs
from gpupolicy.facts.host import kernel_log
from gpupolicy.facts.values import blank, mebibytes, search, unsupported
from gpupolicy.facts.vendors.amd import kfd, ras, speed, tools
from gpupolicy.knowledge import devices as device_table
from gpupolicy.knowledge.kernel_errors import classify
from gpupolicy.model.gpu import CorrectedErrors, Gpu, Health, Partitioning, PcieLink, Power, Sensor
from gpupolicy.model.reading import Reading, Reason, Unread, first, known, lacks, need, then
from gpupolicy.model.snapshot import Snapshot

_BRIDGE_INSIDE_THE_CPU = "0000:00:08.1"
_COMPUTE_MODE = r"\A([A-Z]PX)\Z"  # SPX
_MEMORY_MODE = r"\A(NPS\d+)\Z"  # NPS1
_FAILED_RECOVERIES = ("resume-failed", "reset-failed")  # patterns of knowledge/kernel_errors.yaml


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    """Return the GPUs with what sysfs and amd-smi report. For a tool's saved output, return the GPUs in it."""
    from_tool = tools.devices(snapshot)
    if snapshot.is_tool_output:
        return from_tool
    by_address = {gpu.address: gpu for gpu in from_tool}
    return enrich_driven(gpus, lambda gpu: _gpu(snapshot, gpu, by_address.get(gpu.address)))


def _gpu(snapshot: Snapshot, gpu: Gpu, from_tool: Gpu | None) -> Gpu:
    """Return one GPU. `from_tool` is the same GPU as amd-smi describes it, if it does."""
    device = device_table.lookup(gpu.pci_id)
    assert device
    assert gpu.address
    base = f"{pci.DEVICES}/{gpu.address}"
    monitor = hwmon.of_device(snapshot, gpu.address)
    if device.virtual and lacks(monitor, Reason.ABSENT):
        monitor = unsupported("sensors to a guest")
    ras_files = snapshot.names(f"{base}/ras")
    if not device.ecc and lacks(ras_files, Reason.ABSENT):
        ras_files = unsupported("RAS counters")

    from_sysfs_alone = replace(
        gpu,
        # The board's own product name can be "MI355 OAM" for an MI355X, so the table comes first.
        model=first(gpu.model, snapshot.word(f"{base}/product_name")),
        listed=_is_listed(snapshot, gpu.address, from_tool),
        uuid=snapshot.word(f"{base}/unique_id"),
        serial=_serial(snapshot, f"{base}/serial_number"),
        firmware=snapshot.word(f"{base}/vbios_version"),
        memory_mib=mebibytes(snapshot.number(f"{base}/mem_info_vram_total")),
        health=_health(snapshot, base, gpu.address, monitor),
        power=_power(monitor),
        ecc=ras.ecc(snapshot, f"{base}/ras", ras_files, from_tool),
        repair=ras.repair(snapshot, f"{base}/ras", ras_files),
        sensors=_sensors(monitor, device, base),
        throttle=tools.throttle(snapshot, from_tool),
        persistence=unsupported("a persistence mode"),
        partitioning=_partitioning(snapshot, base, gpu.address),
        links=kfd.links(snapshot, gpu.address, expected=device.links),
        fabric=unsupported("a fabric state"),
        pcie=blank(PcieLink, unsupported("its own link state")),
        busy=_is_busy(snapshot, base),
        clocks=speed.clocks(snapshot, gpu.address),
        corrected=_corrected_errors(snapshot, base, gpu, ras_files),
        link_errors=speed.link_errors(snapshot, gpu.address),
        details={"hive": known(kfd.hive(snapshot, gpu.address))},
    )
    if from_tool is None:
        return from_sysfs_alone
    return _fill_in(from_sysfs_alone, from_tool)


def _corrected_errors(snapshot: Snapshot, base: str, gpu: Gpu, ras_files: Reading[list[str]]) -> CorrectedErrors:
    ecc, xgmi = ras.corrected_errors(snapshot, f"{base}/ras", ras_files)
    replays = snapshot.number(f"{base}/pcie_replay_count")
    return replace(gpu.corrected, ecc=ecc, pcie_replays=replays, xgmi=xgmi)


def _fill_in(gpu: Gpu, from_tool: Gpu) -> Gpu:
    """Return the GPU with what only amd-smi could tell."""
    return replace(
        gpu,
        model=first(gpu.model, from_tool.model),
        serial=first(gpu.serial, from_tool.serial),
        firmware=first(gpu.firmware, from_tool.firmware),
        memory_mib=first(gpu.memory_mib, from_tool.memory_mib),
        pcie=from_tool.pcie,
        details={**from_tool.details, **gpu.details},
    )


def _health(snapshot: Snapshot, base: str, address: str, monitor: Reading[hwmon.Hwmon]) -> Reading[Health]:
    """Return whether the GPU answers. If its sensors refuse, the kernel log may show that it never came back."""
    sign_of_life = then(monitor, hwmon.Hwmon.sign_of_life)
    health = from_sysfs(snapshot, base, tools.STATIC, sign_of_life)
    if not isinstance(health, Unread) or not lacks(sign_of_life, Reason.FAILED, Reason.DENIED, Reason.UNDETERMINED):
        return health
    log = kernel_log.parse(snapshot)
    for event in log.events:
        if event.address != address or event.kind not in _FAILED_RECOVERIES:
            continue
        meaning = classify(event.kind, None)
        if meaning and not event.is_followed_by(*meaning.cured_by_line):
            return Health(f"does not answer: {meaning.meaning}", log.source)
    return health


def _serial(snapshot: Snapshot, path: str) -> Reading[str]:
    """Return the board's serial number. Only a board with an FRU EEPROM has one."""
    serial = snapshot.since(2, snapshot.text(path))
    if lacks(serial, Reason.ABSENT):
        return unsupported("a serial number", path)
    return tools.serial_number(serial, path)


def _is_listed(snapshot: Snapshot, address: str, from_tool: Gpu | None) -> Reading[bool]:
    """Say whether KFD lists the GPU, because ROCm reaches it through KFD.

    Without KFD's topology, amd-smi decides. Only to root does it show every device.
    """
    count = kfd.logical_devices(snapshot, address)
    if lacks(count, Reason.NOT_LISTED):
        return False
    if not lacks(count, Reason.ABSENT):
        return then(count, bool)
    if from_tool or not snapshot.privileged:
        return True
    tool_lists_others = any(gpu.address for gpu in tools.devices(snapshot))
    return not tool_lists_others


def _power(monitor: Reading[hwmon.Hwmon]) -> Power:
    if isinstance(monitor, Unread):
        return blank(Power, monitor)
    return Power(
        limit_w=monitor.watts("power1_cap"),
        default_w=monitor.watts("power1_cap_default"),
        min_w=monitor.watts("power1_cap_min"),
        max_w=monitor.watts("power1_cap_max"),
        draw_w=monitor.watts("power1_average", "power1_input"),
        instant_w=monitor.watts("power1_input"),
        source=f"{monitor.folder}/power1_cap",
    )


def _sensors(monitor: Reading[hwmon.Hwmon], device: device_table.Device, base: str) -> Reading[tuple[Sensor, ...]]:
    """Return the temperature sensors. A data-centre GPU always has some, so there their absence is a gap."""
    sensors = then(monitor, hwmon.Hwmon.sensors, needs_limits=not device.virtual)
    if device.ecc and lacks(sensors, Reason.UNSUPPORTED):
        return Unread(Reason.ABSENT, f"{base}/hwmon", "has no temperature")
    return sensors


def _is_busy(snapshot: Snapshot, base: str) -> Reading[bool]:
    percent = snapshot.number(f"{base}/gpu_busy_percent")
    if not isinstance(percent, Unread):
        return percent > 0
    if percent.reason is Reason.DENIED and hwmon.is_asleep(snapshot, base):
        return False
    if percent.reason is Reason.ABSENT:
        return unsupported("its load")
    return percent


def _partitioning(snapshot: Snapshot, base: str, address: str) -> Partitioning:
    compute_file = f"{base}/current_compute_partition"
    return Partitioning(
        mode=_mode(snapshot, compute_file, _COMPUTE_MODE),
        mode_after_reset=unsupported("a pending mode"),
        memory_mode=_mode(snapshot, f"{base}/current_memory_partition", _MEMORY_MODE),
        instances=kfd.logical_devices(snapshot, address),
        profiles=(),
        source=compute_file,
    )


def _mode(snapshot: Snapshot, path: str, pattern: str) -> Reading[str]:
    mode = search(snapshot.text(path), pattern, path)
    if lacks(mode, Reason.ABSENT):
        return unsupported("partitions", path)
    return mode


def identify(snapshot: Snapshot, function: PciFunction) -> Unlisted | str:
    """Say what an unlisted function of AMD is. A GPU counts unless it is part of the CPU."""
    bridges = need(pci.ancestry(snapshot, function.address))[1:]
    if function.pci_class.startswith(DISPLAY_CLASS) and bridges == [_BRIDGE_INSIDE_THE_CPU]:
        return INTEGRATED
    if function.can_compute:
        return Unlisted.ACCELERATOR
    return Unlisted.UNRELATED
