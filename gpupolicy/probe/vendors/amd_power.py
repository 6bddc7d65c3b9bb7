"""Measures an AMD GPU: power from hwmon, and energy from the binary file gpu_metrics."""

import contextlib
import struct
from typing import Any, Dict, Optional

from ..meter import Meter, is_awake, number_getter
from ..node import Node
from ..sampler import Getters
from . import hwmon

_JOULES_PER_COUNT = 2.0**-16
_NOT_COUNTED = (0, 2**32 - 1, 2**64 - 1)
# The offset and format of energy_accumulator in each revision 1.x of gpu_metrics.
_ENERGY_FIELD = {
    0: (36, "<I"),
    1: (24, "<Q"),
    2: (24, "<Q"),
    3: (24, "<Q"),
    4: (24, "<Q"),
    5: (88, "<Q"),
    6: (16, "<Q"),
    7: (24, "<Q"),
    8: (24, "<Q"),
}
# Revision 1.9 has a list of attributes in place of fixed fields.
_REVISION_WITH_ATTRIBUTES = 9
_ENERGY_ATTRIBUTE = 7
# Up to revision 1.3 the counter may have 32 bits. Only MI200 is known to count in 64 bits there.
_LAST_32_BIT_REVISION = b"\x01\x03"
_MI200_DEVICES = ("0x7408", "0x740c", "0x740f")


def meter(node: Node, device_folder: str) -> Meter:
    """Return the meter of one GPU."""
    sensors = hwmon.main_folder(node, device_folder)
    about: Dict[str, Any] = {}
    if _counter_has_32_bits(node, device_folder):
        about["wrap_j"] = 2**32 * _JOULES_PER_COUNT

    def read_joules() -> Optional[float]:
        if not is_awake(node, device_folder):
            return None
        return joules_of(node.read_bytes(f"{device_folder}/gpu_metrics"))

    power_files = [f"{sensors}/power1_average", f"{sensors}/power1_input"]
    getters = Getters(
        watts=number_getter(node, power_files, 1e-6, device_folder),
        joules=read_joules,
        limit=number_getter(node, [f"{sensors}/power1_cap"], 1e-6, device_folder),
        load=number_getter(node, [f"{device_folder}/gpu_busy_percent"], 1, device_folder),
    )
    return Meter(about, getters)


def _counter_has_32_bits(node: Node, device_folder: str) -> bool:
    revision = b""
    with contextlib.suppress(OSError):
        revision = node.read_bytes(f"{device_folder}/gpu_metrics")[2:4]
    if not revision or revision > _LAST_32_BIT_REVISION:
        return False
    return node.read(f"{device_folder}/device").strip() not in _MI200_DEVICES


def joules_of(gpu_metrics: bytes) -> Optional[float]:
    """Return the energy counter in joules, or None if the layout is unknown or nothing is counted.

    The file starts with its size in two bytes, and its major and minor revision in one byte each.
    """
    try:
        count = _energy_count(gpu_metrics)
    except (struct.error, IndexError):
        return None
    if count is None or count in _NOT_COUNTED:
        return None
    return count * _JOULES_PER_COUNT


def _energy_count(gpu_metrics: bytes) -> Optional[int]:
    major = gpu_metrics[2]
    minor = gpu_metrics[3]
    if major != 1:
        return None
    if minor in _ENERGY_FIELD:
        offset, layout = _ENERGY_FIELD[minor]
        return _number_at(gpu_metrics, offset, layout)
    if minor == _REVISION_WITH_ATTRIBUTES:
        return _energy_attribute(gpu_metrics)
    return None


def _energy_attribute(gpu_metrics: bytes) -> Optional[int]:
    """Return the counter from the list of attributes. Each is an 8-byte tag, then its values."""
    count = None
    offset = 8
    for _ in range(_number_at(gpu_metrics, 4, "<I")):
        tag = _number_at(gpu_metrics, offset, "<Q")
        value_count = tag & 0x3FF
        attribute = (tag >> 10) & 0x3FF
        value_type = (tag >> 20) & 0xF
        value_bytes = 1 << (value_type >> 1)
        if attribute == _ENERGY_ATTRIBUTE and value_bytes == 8:
            count = _number_at(gpu_metrics, offset + 8, "<Q")
        offset += 8 + value_bytes * value_count
    if offset != _number_at(gpu_metrics, 0, "<H"):
        return None  # the list does not end where the file says, so it was misread
    return count


def _number_at(data: bytes, offset: int, layout: str) -> int:
    return int(struct.unpack_from(layout, data, offset)[0])
