"""AMD, Intel and Neuron: sysfs first, and the vendor's tool only adds. A TPU has nothing to read beyond PCI."""

import json
from typing import Any, Callable, List, Mapping, Sequence

from . import commands, pci, redact
from .node import Node

# Named one by one: reading xgmi_error clears the counter, and Neuron's reset file is best left alone.
_AMD_FILES = (
    "power/runtime_status",
    "product_name",
    "vbios_version",
    "mem_info_vram_total",
    "unique_id",
    "gpu_busy_percent",
    "current_compute_partition",
    "current_memory_partition",
)
_HWMON_FILES = ("name", "power[12]_*", "temp*_label", "temp*_input", "temp*_crit", "energy*_input")
_NEURON = "/sys/devices/virtual/neuron_device"
_KFD = "/sys/class/kfd/kfd/topology/nodes"


def _hwmon(node: Node, base: str, patterns: Sequence[str] = _HWMON_FILES) -> None:
    for name in node.names(base + "/hwmon"):
        node.folder(base + "/hwmon/" + name, *patterns)


def read_as_declared(node: Node, functions: List[pci.Function], reads: Mapping[str, Any]) -> None:
    """Read the files and run the commands that a vendor's table entry lists under `reads`."""
    for function in functions:
        node.start(_declared_files, pci.DEVICES + "/" + function.address, reads)
    for argv in reads["commands"]:
        commands.run_vendor_tool(node, argv)


def _declared_files(node: Node, base: str, reads: Mapping[str, Any]) -> None:
    for path in reads["files"]:
        _read_matching(node, base, path.split("/"))
    if reads["hwmon"]:
        _hwmon(node, base, reads["hwmon"])


def _read_matching(node: Node, folder: str, parts: Sequence[str]) -> None:
    """Read the files at a path such as accel/accel*/status, and record the listing of each folder with a pattern."""
    names = [parts[0]]
    if "*" in parts[0] or "[" in parts[0]:
        names = node.names(folder, parts[0])
    for name in names:
        if len(parts) == 1:
            node.file(folder + "/" + name)
        else:
            _read_matching(node, folder + "/" + name, parts[1:])


def amd(node: Node, functions: List[pci.Function]) -> None:
    for function in functions:
        node.start(_amd_device, function.address)
    node.start(_kfd)
    tool = commands.find(node, "amd-smi", ["/opt/rocm/bin"])
    static = commands.run_vendor_tool(node, ("amd-smi", "static", "--json"), path=tool)
    if static and static["status"] == 0:
        # A bare `metric` would read, and so clear, the xGMI error counter. The flag has two names.
        for flag in ("--violation", "--throttle"):
            metric = commands.run(node, ("amd-smi", "metric", flag, "--json"), path=tool)
            if not metric or metric["status"] == 0:
                break


def _amd_device(node: Node, address: str) -> None:
    base = pci.DEVICES + "/" + address
    node.files(base, _AMD_FILES)
    pci.speeds_again(node, address)
    node.folder(base + "/ras", "*_err_count", "aca_*", "gpu_vram_bad_pages")
    _hwmon(node, base)


def _kfd(node: Node) -> None:
    def only(*keys: str) -> Callable[[str], str]:
        return lambda text: "".join(line for line in text.splitlines(True) if line.partition(" ")[0] in keys)

    for name in node.names(_KFD):
        base = _KFD + "/" + name
        node.file(base + "/properties", only("simd_count", "location_id", "domain", "hive_id"))
        for link in node.names(base + "/io_links"):
            node.file("{}/io_links/{}/properties".format(base, link), only("type", "node_to"))


def intel(node: Node, functions: List[pci.Function]) -> None:
    for function in functions:
        node.start(_intel_device, function.address)
    listing = commands.run_vendor_tool(node, ("xpu-smi", "discovery", "-j"))
    try:
        numbers = [
            int(device["device_id"]) for device in json.loads(listing["stdout"] if listing else "")["device_list"]
        ]
    except (ValueError, LookupError, TypeError):
        return
    for number in numbers:
        if not commands.run(node, ("xpu-smi", "discovery", "-d", str(number), "-j")):
            return


def _intel_device(node: Node, address: str) -> None:
    base = pci.DEVICES + "/" + address
    _hwmon(node, base)
    patterns = (
        "/tile*/gt*/freq0/throttle/reason_*",  # xe
        "/tile*/gt*/freq0/act_freq",
        "/drm/card*/gt/gt*/throttle_reason_*",  # i915
        "/drm/card*/gt/gt*/rps_act_freq_mhz",
    )
    found = node.extract("engines " + address, lambda _: [path for p in patterns for path in node.glob(base + p)])
    for path in found or []:
        node.file(path)
    pci.speeds_again(node, address)


def neuron(node: Node, functions: List[pci.Function]) -> None:
    for name in node.names(_NEURON, "neuron[0-9]*"):
        node.start(_neuron_device, _NEURON + "/" + name)
    tool = commands.find(node, "neuron-ls", ["/opt/aws/neuron/bin"])
    commands.run_vendor_tool(node, ("neuron-ls", "--json-output"), path=tool, keep=redact.neuron_ls)


def _neuron_device(node: Node, base: str) -> None:
    # Driver 2.31 moved most files, so both layouts are read.
    node.files(base, ("info/serial_number", "info/fw_build", "fw_build"))
    for folder in ("health_status", "stats/hardware/health_status"):
        node.file("{}/{}/unhealthy_components".format(base, folder))
    for folder in ("health_status/ecc_counters", "stats/hardware"):
        counters = ("mem_ecc_uncorrected", "mem_ecc_repairable_uncorrected", "sram_ecc_uncorrected")
        node.files(base + "/" + folder, counters)
