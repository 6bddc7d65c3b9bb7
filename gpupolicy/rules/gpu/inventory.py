"""gpu.* and firmware.*: the right devices, in the right modes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from gpupolicy.knowledge import devices
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, Unread, known, lacks, need
from gpupolicy.model.units import count_of
from gpupolicy.policy.matching import is_model
from gpupolicy.rules.base import (
    Context,
    Finding,
    demanded,
    each_gpu,
    fail,
    listing,
    missing,
    ok,
    rule,
    skip,
    state,
    warn,
)

_BUS = "/sys/bus/pci/devices"


@rule(
    "gpu.count",
    title="Policy, PCI bus and driver agree on the number of accelerators",
    why="A device that has left the bus, or that the driver could not start, is invisible to every other check. "
    "Finding no accelerator fails unless the policy says `count: 0`. Partitions, NVSwitches, integrated graphics "
    "and management controllers are not counted.",
    fix="Power-cycle the node. If the device stays away, open a hardware ticket with its address.",
    reads="/sys/bus/pci/devices, and the driver's own list",
    confirm="lspci -Dnn | grep -E '3D|Display|accelerator'",
    severity="critical",
    keys=("gpus.count",),
)
def count(context: Context) -> Iterator[Finding]:
    facts, wanted = context.facts, context.policy.gpus.count
    found, source = len(facts.gpus), _BUS
    if lacks(facts.bus_scanned, Reason.NOT_IN_SOURCE):
        claimed = facts.driver.claimed_devices or 0
        found, source = max(found, claimed), facts.driver.source
        if claimed > len(facts.gpus):
            yield missing(Unread(Reason.TRUNCATED, source, f"counts {claimed} devices and describes {len(facts.gpus)}"))
    elif not (wanted is not None and found > wanted):
        need(facts.bus_scanned)
    gone = sorted(context.lost)
    orphans = [a for driver in facts.drivers for a in known(driver.missing_devices) or () if a in gone]
    message = f"{count_of(found, 'accelerator')} found"
    if found == 0 and wanted != 0:
        others = [f"{device.pci_id} at {device.address} ({device.why})" for device in facts.other_devices]
        observed = "none" + (f"; not counted: {listing(others)}" if others else "")
        fix = "Check that the devices are seated or attached. If the node should have none, set `gpus.count` to 0."
        yield fail("no accelerator was found on this machine", str(wanted or "at least one"), observed, source, fix=fix)
    elif wanted not in (None, found) or orphans:
        message += f", and the policy says {wanted}" * (wanted not in (None, found))
        message += f"; {listing(gone)} left the bus" * bool(gone)
        expected = found + len(orphans) if wanted is None else wanted
        yield fail(message, str(expected), str(found), source, subject=gone[0] if len(gone) == 1 else None)
    else:
        yield ok(message, str(found), source)
    if facts.gpus:
        yield from each_gpu(context, lambda gpu: _listed(context, gpu))
    for driver in facts.drivers:
        need(driver.missing_devices)


def _listed(context: Context, gpu: Gpu) -> Iterator[Finding]:
    declared = context.policy.gpus.bound_driver
    if not need(gpu.listed) and not (declared == gpu.bound_driver == "vfio-pci" and gpu.vendor != "google"):
        causes = ("gpu.bound_driver", "driver.supports_hardware", "gpu.responsive")
        yield fail(
            "the device is on the bus, but its driver does not offer it",
            "listed",
            "not listed",
            gpu.source,
            causes=causes,
        )


@rule(
    "gpu.model",
    title="Each accelerator is the declared vendor and model",
    why="A swapped board or a mislabelled node gets jobs that were sized for other hardware.",
    fix="Move the node to its own class, or replace the board. List a display card under `gpus.ignore`.",
    reads="the PCI id, and the name that the driver or the device table gives",
    confirm="lspci -Dnn",
    keys=("gpus.model", "gpus.vendor"),
    on_request=True,
)
def model(context: Context) -> Iterator[Finding]:
    declared = context.policy.gpus
    expected = " ".join(filter(None, (declared.vendor, " or ".join(declared.model))))

    def judge(gpu: Gpu) -> Iterator[Finding]:
        observed = " ".join(filter(None, (known(gpu.model) or gpu.vendor, gpu.pci_id and f"({gpu.pci_id})")))
        fits = [is_model(gpu, name) for name in declared.model]
        if declared.vendor not in (None, gpu.vendor) or (fits and True not in fits and not any(map(need, fits))):
            yield fail("the device is not the declared model", expected, observed, gpu.source)
        else:
            yield ok(f"every device is {expected}", observed, gpu.source)

    return each_gpu(context, judge)


@rule(
    "gpu.bound_driver",
    title="The vendor's driver holds each accelerator",
    why="A device that nouveau claimed first, or that nothing claimed, is useless however the blacklist reads. "
    "`gpus.bound_driver: vfio-pci` declares a passthrough host.",
    fix="Install the driver for this kernel, keep the other driver out, rebuild the initramfs and reboot.",
    reads="/sys/bus/pci/devices/<address>/driver",
    confirm="lspci -Dk",
    severity="critical",
    keys=("gpus.bound_driver",),
)
def bound_driver(context: Context) -> Iterator[Finding]:
    declared = context.policy.gpus.bound_driver

    def judge(gpu: Gpu) -> Iterator[Finding]:
        driver, device = need(gpu.bound_driver), devices.lookup(gpu.pci_id)
        allowed = (declared,) if declared else device.drivers if device else ()
        source = f"{_BUS}/{gpu.address}/driver"
        if driver and (driver in allowed or not allowed):
            yield ok(f"{driver} holds the devices", driver, source)
        else:
            message = f"{driver or 'no driver'} holds the device"
            yield fail(
                message,
                " or ".join(allowed) or "any driver",
                driver or "none",
                source,
                causes=("driver.supports_hardware",),
            )

    return each_gpu(context, judge)


def _layout(profiles: Sequence[str]) -> str:
    return " + ".join(f"{number} x {profile}" for profile, number in sorted(Counter(profiles).items())) or "no instance"


@rule(
    "gpu.partitioning",
    title="Each accelerator is partitioned as declared",
    why="MIG layouts and AMD's partition modes decide what the scheduler can hand out, and a reset or reboot can "
    "undo them.",
    fix="Drain the node, then set the mode with `nvidia-smi -mig` and `nvidia-smi mig -cgi`, or with `amd-smi set`.",
    reads="nvidia-smi -q -x and -L; current_compute_partition and current_memory_partition in sysfs",
    confirm="nvidia-smi -L",
    keys=("gpus.partitioning", "gpus.memory_partitioning"),
    on_request=True,
    vendors=("nvidia", "amd"),
)
def partitioning(context: Context) -> Iterator[Finding]:
    layout, memory = context.policy.gpus.partitioning, context.policy.gpus.memory_partitioning

    def compute(gpu: Gpu) -> Iterator[Finding]:
        assert layout
        found = gpu.partitioning
        mode = "disabled" if lacks(found.mode, Reason.UNSUPPORTED) and layout.mode == "disabled" else need(found.mode)
        if mode != layout.mode and (mode, layout.mode) != ("SPX", "disabled"):
            yield fail(
                f"partitioning is {mode}",
                _layout(layout.profiles) if layout.profiles else layout.mode,
                mode,
                found.source,
            )
        elif layout.profiles and (
            need(found.instances) != len(layout.profiles) or need(found.profiles) != layout.profiles
        ):
            observed = (
                count_of(need(found.instances), "instance")
                if isinstance(found.profiles, Unread)
                else _layout(found.profiles)
            )
            yield fail("the MIG layout differs", _layout(layout.profiles), observed, found.source)
        elif (
            not lacks(found.mode_after_reset, Reason.UNSUPPORTED, Reason.NOT_COVERED, Reason.NOT_IN_SOURCE)
            and need(found.mode_after_reset) != mode
        ):
            yield warn("the mode changes at the next reset", mode, f"{found.mode_after_reset} is pending", found.source)
        else:
            yield ok(f"partitioning is {_layout(layout.profiles) if layout.profiles else mode}", mode, found.source)

    def memory_mode(gpu: Gpu) -> Iterator[Finding]:
        mode, source = need(gpu.partitioning.memory_mode), gpu.partitioning.source.replace("compute", "memory")
        message = f"the memory mode is {mode}"
        yield ok(message, mode, source) if mode == memory else fail(message, str(memory), mode, source)

    if layout:
        yield from demanded(lambda: each_gpu(context, compute), "gpus.partitioning")
    if memory:
        yield from demanded(lambda: each_gpu(context, memory_mode), "gpus.memory_partitioning")


@rule(
    "gpu.persistence",
    title="Persistence mode is as declared",
    why="Without it the driver lets go of an idle GPU, which slows every job's start and drops power caps.",
    fix="Enable and start nvidia-persistenced, with persistence mode on.",
    reads="nvidia-smi -q -x",
    confirm="nvidia-smi --query-gpu=pci.bus_id,persistence_mode --format=csv",
    severity="medium",
    keys=("gpus.persistence",),
    on_request=True,
    vendors=("nvidia",),
)
def persistence(context: Context) -> Iterator[Finding]:
    wanted = bool(context.policy.gpus.persistence)

    def judge(gpu: Gpu) -> Iterator[Finding]:
        found = state(need(gpu.persistence))
        message = f"persistence mode is {found}"
        fix = None if wanted else "Stop nvidia-persistenced, or run `nvidia-smi -pm 0`."
        yield (
            ok(message, found, gpu.source)
            if gpu.persistence == wanted
            else fail(message, state(wanted), found, gpu.source, fix=fix)
        )

    return each_gpu(context, judge)


@rule(
    "firmware.uniform",
    title="Identical boards run the same firmware",
    why="A replaced board often arrives with other firmware, and then behaves a little differently from its peers. "
    "The GPUs of one board, such as a K80 or an M60, each have their own image, so such boards are compared whole.",
    fix="Ask the server's vendor for one firmware bundle for all boards. gpupolicy never flashes anything.",
    reads="the VBIOS or firmware version of each device",
    confirm="grep BIOS /proc/driver/nvidia/gpus/*/information; cat /sys/class/drm/card*/device/vbios_version",
    severity="low",
    warning_only=True,
    vendors=("nvidia", "amd", "intel", "aws"),
)
def firmware_uniform(context: Context) -> Iterator[Finding]:
    def model_of(gpu: Gpu) -> object:
        return gpu.pci_id or known(gpu.model)

    by_model: dict[object, list[Gpu]] = defaultdict(list)
    for gpu in context.gpus:
        if not isinstance(gpu.firmware, Unread) and not gpu.is_vgpu_guest:
            by_model[model_of(gpu)].append(gpu)
    usual_of = {model: _usual_firmware(gpus) for model, gpus in by_model.items()}

    def judge(gpu: Gpu) -> Iterator[Finding]:
        if gpu.is_vgpu_guest:
            yield skip(Reason.GUEST, "a vGPU guest does not see the board's firmware")
            return
        firmware = need(gpu.firmware)
        usual, boards = usual_of[model_of(gpu)]
        if firmware in usual:
            yield ok("identical boards run the same firmware", firmware, gpu.source)
        else:
            message = f"the firmware differs from that of {count_of(boards, 'identical board')}"
            yield fail(message, " and ".join(usual), firmware, gpu.source)

    return each_gpu(context, judge)


def _usual_firmware(gpus: Sequence[Gpu]) -> tuple[tuple[str, ...], int]:
    """The versions on the commonest board among GPUs of one model, and how many boards have them."""
    device = devices.lookup(gpus[0].pci_id)
    per_board = device.per_board if device else 1
    by_serial: dict[object, list[str]] = defaultdict(list)
    for gpu in gpus:
        by_serial[gpu.details.get("board_serial")].append(need(gpu.firmware))
    if None not in by_serial and all(len(board) == per_board for board in by_serial.values()):
        return Counter(tuple(sorted(set(board))) for board in by_serial.values()).most_common(1)[0]
    # Which GPUs share a board is not known. A board's images differ in the last field: 80.21.1F.00.01 and .02.
    counts = Counter(need(gpu.firmware) for gpu in gpus)
    commonest, boards = counts.most_common(1)[0]
    release = commonest.rpartition(".")[0]
    images = [version for version, _ in counts.most_common() if version.rpartition(".")[0] == release]
    return tuple(sorted(images[:per_board])), boards
