"""Reads Intel GPUs. sysfs comes first, and xpu-smi only adds to it."""

import json
from typing import List

from .. import commands, pci
from ..node import Node
from . import hwmon

_ENGINE_FILES = (
    "tile*/gt*/freq0/throttle/reason_*",  # xe
    "tile*/gt*/freq0/act_freq",
    "drm/card*/gt/gt*/throttle_reason_*",  # i915
    "drm/card*/gt/gt*/rps_act_freq_mhz",
)


def collect(node: Node, functions: List[pci.Function]) -> None:
    """Record each GPU's files, and what xpu-smi says about it."""
    for function in functions:
        node.start(_read_device, function.address)
    listing = commands.run_vendor_tool(node, ("xpu-smi", "discovery", "-j"))
    if not listing:
        return
    for device_id in _device_ids(listing["stdout"]):
        if not commands.run(node, ("xpu-smi", "discovery", "-d", str(device_id), "-j")):
            return


def _device_ids(text: str) -> List[int]:
    """Return the ids in `{"device_list": [{"device_id": 0}]}`, or none for any other text."""
    try:
        return [int(device["device_id"]) for device in json.loads(text)["device_list"]]
    except (ValueError, LookupError, TypeError):
        return []


def _read_device(node: Node, address: str) -> None:
    folder = pci.folder_of(address)
    hwmon.read_sensors(node, folder)
    for path in node.extract(f"engines {address}", _engine_files, folder) or []:
        node.file(path)
    pci.read_speeds_again(node, address)


def _engine_files(node: Node, device_folder: str) -> List[str]:
    """Return the paths of the files that give each engine's clock, and why it is throttled."""
    paths = []
    for pattern in _ENGINE_FILES:
        paths += node.glob(f"{device_folder}/{pattern}")
    return paths
