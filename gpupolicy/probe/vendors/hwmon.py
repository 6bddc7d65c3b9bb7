"""Reads a device's sensors through the kernel's hwmon interface."""

import os
from typing import Sequence

from ..node import Node

_USUAL_FILES = ("name", "power[12]_*", "temp*_label", "temp*_input", "temp*_crit", "energy*_input")


def read_sensors(node: Node, device_folder: str, patterns: Sequence[str] = _USUAL_FILES) -> None:
    """Record the files that match a pattern in each of a device's hwmon folders."""
    for name in node.names(f"{device_folder}/hwmon"):
        node.folder(f"{device_folder}/hwmon/{name}", *patterns)


def main_folder(node: Node, device_folder: str) -> str:
    """Return the hwmon folder of the whole device, and never that of a tile, such as i915_gt0.

    If the device has none, return a path that does not exist, so that each read from it fails.
    """
    for path in node.glob(f"{device_folder}/hwmon/*/name"):
        if "_gt" not in node.read(path):
            return os.path.dirname(path)
    return f"{device_folder}/hwmon/none"
