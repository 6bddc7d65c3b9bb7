"""Reads what a vendor's table entry lists under `reads`."""

import fnmatch
from typing import Any, Dict, List, Mapping, Sequence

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
    _read_matching(node, device_folder, reads["files"])
    if reads["hwmon"]:
        hwmon.read_sensors(node, device_folder, reads["hwmon"])


def _read_matching(node: Node, folder: str, paths: Sequence[str]) -> None:
    """Record the files at paths such as accel/accel*/status below a folder.

    Where a path has a pattern, the names that match are recorded too. A folder has only one
    listing in the evidence, so it is listed once, with the patterns of all paths.
    """
    first_names = [path.partition("/")[0] for path in paths]
    patterns = [name for name in first_names if is_pattern(name)]
    listing = []
    if patterns:
        listing = node.names(folder, *patterns)

    paths_by_subfolder: Dict[str, List[str]] = {}
    for path in paths:
        first_name, _, rest = path.partition("/")
        names = [first_name]
        if is_pattern(first_name):
            names = fnmatch.filter(listing, first_name)
        for name in names:
            if rest:
                paths_by_subfolder.setdefault(name, []).append(rest)
            else:
                node.file(f"{folder}/{name}")
    for name, paths_below in paths_by_subfolder.items():
        _read_matching(node, f"{folder}/{name}", paths_below)
