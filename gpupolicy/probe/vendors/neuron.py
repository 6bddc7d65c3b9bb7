"""Reads AWS Trainium and Inferentia devices. sysfs comes first, and neuron-ls only adds to it."""

import json
from typing import List

from .. import commands, pci
from ..node import Node

_DEVICES = "/sys/devices/virtual/neuron_device"
_ECC_COUNTERS = (
    "mem_ecc_uncorrected",
    "mem_ecc_repairable_uncorrected",
    "sram_ecc_uncorrected",
    "mem_ecc_corrected",
    "sram_ecc_corrected",
)
_KEPT_FIELDS = ("neuron_device", "bdf", "nc_count", "memory_size", "connected_to")


def collect(node: Node, functions: List[pci.Function]) -> None:
    """Record each device's files, which are not in its PCI folder, and what neuron-ls says."""
    for name in node.names(_DEVICES, "neuron[0-9]*"):
        node.start(_read_device, f"{_DEVICES}/{name}")
    tool = commands.find(node, "neuron-ls", ["/opt/aws/neuron/bin"])
    argv = ("neuron-ls", "--json-output")
    commands.run_vendor_tool(node, argv, path=tool, keep=_without_processes)


def _read_device(node: Node, folder: str) -> None:
    """Record a device's files. They are named one by one, to leave its `reset` file alone.

    Driver 2.31 moved most files, so both layouts are read.
    """
    node.files(folder, ("info/serial_number", "info/fw_build", "fw_build"))
    for health in ("health_status", "stats/hardware/health_status"):
        node.file(f"{folder}/{health}/unhealthy_components")
    for counters in ("health_status/ecc_counters", "stats/hardware"):
        node.files(f"{folder}/{counters}", _ECC_COUNTERS)


def _without_processes(text: str) -> str:
    """Reduce `[{"neuron_device": 0, "bdf": "10:1c.0", ...}]` to the fields about the hardware.

    The other fields give the command lines of the processes that use a device.
    """
    devices = []
    try:
        for device in json.loads(text):
            devices.append({field: device.get(field) for field in _KEPT_FIELDS})
    except (ValueError, AttributeError, TypeError):
        return ""
    return json.dumps(devices)
