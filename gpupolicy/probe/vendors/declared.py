"""Reads what a vendor's table entry lists under `reads`."""

from typing import Any, List, Mapping, Sequence

from .. import commands, pci
from ..node import Node, is_pattern
from . import hwmon

Reads = Mapping[str, Any]  # files, hwmon and commands


def read_as_declared(node: Node, functions: List[pci.Function], reads: Reads) -> None:
    """Record the listed files of each device, and run each listed command once."""
    for function in functions:
        node.start(_read_device, pci.folder_of(function.address), reads)
    for argv in reads["commands"]:
        commands.run_vendor_tool(node, argv)


def _read_device(node: Node, device_folder: str, reads: Reads) -> None:
    for path in reads["files"]:
        _read_matching(node, device_folder, path.split("/"))
    if reads["hwmon"]:
        hwmon.read_sensors(node, device_folder, reads["hwmon"])


def _read_matching(node: Node, folder: str, parts: Sequence[str]) -> None:
    """Record the files at a path such as accel/accel*/status, which is given in its parts.

    Where a part is a pattern, the names that match it are recorded too.
    """
    names = [parts[0]]
    if is_pattern(parts[0]):
        names = node.names(folder, parts[0])
    for name in names:
        if len(parts) == 1:
            node.file(f"{folder}/{name}")
        else:
            _read_matching(node, f"{folder}/{name}", parts[1:])
