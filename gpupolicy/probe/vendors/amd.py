"""Reads AMD GPUs. sysfs comes first, and amd-smi only adds to it."""

from functools import partial
from typing import List, Sequence

from .. import commands, pci
from ..node import Node
from . import hwmon

# These are named one by one, because reading xgmi_error would clear that counter.
_DEVICE_FILES = (
    "product_name",
    "vbios_version",
    "mem_info_vram_total",
    "unique_id",
    "serial_number",
    "gpu_busy_percent",
    "current_compute_partition",
    "current_memory_partition",
)
_TOPOLOGY = "/sys/class/kfd/kfd/topology/nodes"
_NODE_PROPERTIES = ("simd_count", "location_id", "domain", "hive_id")
_LINK_PROPERTIES = ("type", "node_to")


def collect(node: Node, functions: List[pci.Function]) -> None:
    """Record each GPU's files, the links between the GPUs, and what amd-smi says."""
    for function in functions:
        node.start(_read_device, function.address)
    node.start(_read_topology)
    _run_amd_smi(node)


def read_runtimes(node: Node) -> None:
    """Record the version of ROCm."""
    node.files("/opt/rocm", (".info/version", "core/.info/version"))


def _read_device(node: Node, address: str) -> None:
    folder = pci.folder_of(address)
    power_state = node.file(f"{folder}/power/runtime_status") or ""
    node.files(folder, _DEVICE_FILES)
    if "suspend" not in power_state:  # for this file, the driver reads a register without waking the device
        node.file(f"{folder}/pcie_replay_count")
    pci.read_speeds_again(node, address)
    node.folder(f"{folder}/ras", "*_err_count", "aca_*", "gpu_vram_bad_pages")
    hwmon.read_sensors(node, folder)


def _read_topology(node: Node) -> None:
    for name in node.names(_TOPOLOGY):
        folder = f"{_TOPOLOGY}/{name}"
        node.file(f"{folder}/properties", partial(_only_properties, _NODE_PROPERTIES))
        for link in node.names(f"{folder}/io_links"):
            path = f"{folder}/io_links/{link}/properties"
            node.file(path, partial(_only_properties, _LINK_PROPERTIES))


def _only_properties(keys: Sequence[str], text: str) -> str:
    """Return the lines such as `simd_count 1216` that have one of the keys."""
    lines = text.splitlines(keepends=True)
    return "".join(line for line in lines if line.partition(" ")[0] in keys)


def _run_amd_smi(node: Node) -> None:
    # After 7.2, only the metapackages link /opt/rocm/bin to a release's own folder.
    folders = ["/opt/rocm/bin", *node.glob("/opt/rocm/core-*/bin", strict=False)]
    tool = commands.find(node, "amd-smi", folders)
    static = commands.run_vendor_tool(node, ("amd-smi", "static", "--json"), path=tool)
    if not static or static["status"] != 0:
        return
    # A bare `metric` would read, and so clear, the xGMI error counter. The flag has two names.
    for flag in ("--violation", "--throttle"):
        metric = commands.run(node, ("amd-smi", "metric", flag, "--json"), path=tool)
        if not metric or metric["status"] == 0:
            return
