"""A meter is a device or a CPU package whose power or energy can be read from sysfs."""

import contextlib
from typing import Any, Dict, NamedTuple, Optional, Sequence

from .node import Node
from .sampler import Getter, Getters


class Meter(NamedTuple):
    """How to read one device, and what the controller must know to interpret the readings."""

    about: Dict[str, Any]  # such as `wrap_j`, the value at which the counter starts again
    getters: Getters


def is_awake(node: Node, device_folder: str) -> bool:
    """Say whether a device is out of runtime suspend."""
    return node.read_if_present(f"{device_folder}/power/runtime_status").strip() != "suspended"


def number_getter(
    node: Node,
    paths: Sequence[str],
    scale: float,
    device_folder: Optional[str] = None,
) -> Getter:
    """Return a function that gives the number in the first readable file, times `scale`.

    While the device sleeps, the function gives None, because a read would wake the device.
    """

    def read_number() -> Optional[float]:
        if device_folder and not is_awake(node, device_folder):
            return None
        for path in paths:
            with contextlib.suppress(OSError, ValueError):
                return int(node.read(path)) * scale
        return None

    return read_number
