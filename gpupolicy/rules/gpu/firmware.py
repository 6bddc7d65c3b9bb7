"""firmware.uniform: whether identical boards run the same firmware."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from gpupolicy.knowledge import devices
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, Unread, known, need
from gpupolicy.model.units import count_of
from gpupolicy.rules.base import all_vendors_but, rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, each_gpu, fail, ok, skip


@dataclass(frozen=True)
class _UsualFirmware:
    """The firmware versions on the commonest board of one model, and how many boards have them."""

    versions: tuple[str, ...]
    boards: int


@rule(
    "firmware.uniform",
    title="Identical boards run the same firmware",
    why="A replacement board often arrives with other firmware, and then behaves a little "
    "differently from its peers. Some boards, such as a K80 or an M60, have several GPUs with one "
    "firmware image each. Such boards are compared as a whole.",
    fix="Ask the server's vendor for one firmware bundle for all boards. gpupolicy never flashes anything.",
    reads="the VBIOS or firmware version of each device",
    confirm="grep BIOS /proc/driver/nvidia/gpus/*/information; cat /sys/class/drm/card*/device/vbios_version",
    controls=("SI-2", "SI-7", "SI-7(1)"),
    severity="low",
    warning_only=True,
    reported_by=all_vendors_but("tpu"),
)
def firmware_uniform(context: Context) -> Iterator[Finding]:
    """Compare each device's firmware with what is usual for its model on this node."""
    by_model: dict[str | None, list[Gpu]] = defaultdict(list)
    for gpu in context.gpus:
        if not isinstance(gpu.firmware, Unread) and not gpu.is_vgpu_guest:
            by_model[_model_of(gpu)].append(gpu)
    usual_by_model = {model: _usual_firmware(gpus) for model, gpus in by_model.items()}
    return each_gpu(context, partial(_check_firmware, usual_by_model))


def _model_of(gpu: Gpu) -> str | None:
    return gpu.pci_id or known(gpu.model)


def _check_firmware(usual_by_model: Mapping[str | None, _UsualFirmware], gpu: Gpu) -> Iterator[Finding]:
    if gpu.is_vgpu_guest:
        yield skip(Reason.GUEST, "a vGPU guest does not see the board's firmware")
        return
    firmware = need(gpu.firmware)
    usual = usual_by_model[_model_of(gpu)]
    if firmware in usual.versions:
        yield ok("identical boards run the same firmware", firmware, gpu.source)
    else:
        message = f"the firmware differs from that of {count_of(usual.boards, 'identical board')}"
        yield fail(message, " and ".join(usual.versions), firmware, gpu.source)


def _usual_firmware(gpus: Sequence[Gpu]) -> _UsualFirmware:
    """Return the usual firmware among GPUs of one model, which serial numbers group into boards."""
    device = devices.lookup(gpus[0].pci_id)
    per_board = device.per_board if device else 1
    by_serial: dict[object, list[str]] = defaultdict(list)
    for gpu in gpus:
        by_serial[gpu.details.get("board_serial")].append(need(gpu.firmware))
    if None in by_serial or any(len(board) != per_board for board in by_serial.values()):
        return _usual_without_serials(gpus, per_board)
    boards = Counter(tuple(sorted(set(board))) for board in by_serial.values())
    versions, count = boards.most_common(1)[0]
    return _UsualFirmware(versions, count)


def _usual_without_serials(gpus: Sequence[Gpu], per_board: int) -> _UsualFirmware:
    """Return the usual firmware where it is not known which GPUs share a board.

    The images on one board differ only in their last field: 80.21.1F.00.01 and 80.21.1F.00.02.
    """
    counts = Counter(need(gpu.firmware) for gpu in gpus)
    commonest, boards = counts.most_common(1)[0]
    release = commonest.rpartition(".")[0]
    images = []
    for version, _count in counts.most_common():
        if version.rpartition(".")[0] == release:
            images.append(version)
    return _UsualFirmware(tuple(sorted(images[:per_board])), boards)
