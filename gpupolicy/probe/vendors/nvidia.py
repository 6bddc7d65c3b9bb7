"""Reads NVIDIA GPUs: /proc first, then nvidia-smi, or NVML where nvidia-smi is missing.

Neither nvidia-smi nor NVML is used unless the driver is loaded.
"""

import base64
import importlib.util
import json
import os
import re
import sys
import zlib
from typing import Any, Dict, List, Mapping, Optional

from .. import commands, enter_host, pci, redact
from ..commands import Environment
from ..node import Node, ReadError
from ..vendor_table import VendorTable

FABRIC_MANAGER_PROCESS = "nv-fabricmanage"  # the kernel cuts names to 15 characters
IMEX_PROGRAM = "nvidia-imex"
VGPU_MANAGER = "nvidia-vgpu-mgr"
TOOLKIT_PROGRAM = "nvidia-ctk"
CONTAINER_HOOK = "nvidia-container-runtime-hook"
OPERATOR_TOOLKIT = "/usr/local/nvidia/toolkit"  # where the GPU Operator installs the toolkit

_PROC = "/proc/driver/nvidia"
# The GPU Operator's driver container, and GKE's installer.
_DRIVER_ROOTS = ("/run/nvidia/driver", "/home/kubernetes/bin/nvidia")
_LIBRARY_FOLDERS = ("/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib", "/lib64")
_NVML = "libnvidia-ml.so.1"
_LIBRARIES = (_NVML, "libcuda.so.1")
_QUERY = ("nvidia-smi", "-q", "-x")
_SLURM_SETTINGS = ("/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf")


def start_if_present(
    node: Node,
    table: VendorTable,
    functions: List[pci.Function],
    request: Mapping[str, Any],
) -> None:
    """Start reading if the node has an NVIDIA device or the NVIDIA driver."""
    addresses = []
    for function in functions:
        entry = table.by_pci_id(function.vendor)
        if entry and entry["key"] == "nvidia":
            addresses.append(function.address)
    if addresses or node.exists(_PROC):
        node.start(_collect, addresses, request.get("pynvml"), request.get("measure"))


def read_runtimes(node: Node) -> None:
    """Record the versions of CUDA and of the GPU Operator's container toolkit."""
    node.link("/usr/local/cuda")
    node.files("/usr/local/cuda", ("version.json", "version.txt"))
    node.names(OPERATOR_TOOLKIT, "libnvidia-container.so.*.*")


def read_libraries(node: Node) -> Any:
    """Record and return the driver's libraries, and the root folder that they are under."""
    return node.extract("nvidia libraries", _find_libraries)


def is_container_runtime(program: str) -> bool:
    """Say whether a runtime in a container engine's settings is NVIDIA's."""
    return "nvidia" in program


def _collect(
    node: Node,
    addresses: List[str],
    pynvml: Optional[str],
    measure_s: Optional[float],
) -> None:
    """Record the driver and its GPUs. With `measure_s`, also sample their power for that long."""
    is_loaded = node.file(f"{_PROC}/version") is not None or node.exists("/sys/module/nvidia")
    for address in node.names(f"{_PROC}/gpus"):
        node.file(f"{_PROC}/gpus/{address}/information")
    node.names("/proc/driver/nvidia-nvswitch/devices")
    node.start(_read_fabric_manager)
    driver = read_libraries(node) or {"root": None, "libraries": {}}
    node.start(_read_imex, driver["root"])
    if not is_loaded:
        return

    environment = _preload(node, driver)
    tool = _tool_under(node, driver["root"]) or commands.find(node, "nvidia-smi")
    options: Dict[str, Any] = {"path": tool, "environment": environment}
    query = commands.run_vendor_tool(node, _QUERY, keep=redact.nvidia_xml, **options)
    if not tool:
        node.extract("nvml", _run_with_nvml, pynvml, environment, ".nvml_child")
    for address in addresses:
        pci.read_speeds_again(node, address)

    may_be_stuck = tool and not query
    if measure_s is not None and not may_be_stuck:
        arguments = (pynvml, environment, "..sampler", str(measure_s))
        node.start_extract("power nvml", _run_with_nvml, *arguments)
    if query and "<gpu " in query["stdout"]:
        links = commands.run(node, ("nvidia-smi", "nvlink", "-s"), **options)
        if "<current_mig>Enabled" in query["stdout"]:
            commands.run(node, ("nvidia-smi", "-L"), **options)
        if links and re.search(r"Link \d", links["stdout"]):
            commands.run(node, ("nvidia-smi", "nvlink", "-e"), keep=without_traffic, **options)
    has_host_mode = query and "Host VGPU" in query["stdout"]
    if has_host_mode or node.exists("/sys/module/nvidia_vgpu_vfio"):
        commands.run(node, ("systemctl", "is-active", VGPU_MANAGER))


def without_traffic(counters: str) -> str:
    """Return the output of `nvidia-smi nvlink -e` without its many lines that grow on a healthy link."""
    return re.sub(r"(?m)^[ \t]*Link \d+: (?:FEC|Raw|PLR|[RT]x packets|[RT]x bytes).*\n", "", counters)


def _preload(node: Node, driver: Mapping[str, Any]) -> Environment:
    """Return the variable that lets a program find NVML when the driver has a root of its own."""
    if not driver["root"]:
        return None
    for path, target in driver["libraries"].items():
        if "libnvidia-ml" in path:
            return {"LD_PRELOAD": node.root + target}
    return None


def _tool_under(node: Node, root: Optional[str]) -> Optional[str]:
    """Return the path of nvidia-smi under a driver's own root, if it is there."""
    if not root:
        return None
    for path in (f"{root}/usr/bin/nvidia-smi", f"{root}/bin/nvidia-smi"):
        if os.path.isfile(node.root + path):
            return path
    return None


def _find_libraries(node: Node) -> Dict[str, Any]:
    """Return the first root that has a driver, and where the libraries' links lead in it."""
    if node.live:
        for root in _DRIVER_ROOTS:
            libraries = _libraries_under(node, root)
            # An operator that uses the host's driver leaves its root empty, or links it to /.
            has_driver = libraries or _tool_under(node, root)
            if has_driver and node.resolve(root) not in ("/", node.root):
                return {"root": root, "libraries": libraries}
    return {"root": None, "libraries": _libraries_under(node, "")}


def _libraries_under(node: Node, root: str) -> Dict[str, str]:
    targets = {}
    for folder in _LIBRARY_FOLDERS:
        for name in _LIBRARIES:
            for path in node.glob(f"{root}{folder}/{name}", strict=False):
                if node.exists(path):
                    targets[path] = node.resolve(path)
    return targets


def _read_fabric_manager(node: Node) -> None:
    commands.run(node, ("systemctl", "is-active", "nvidia-fabricmanager"))
    commands.run(node, ("nv-fabricmanager", "--version"))
    node.extract("nvlink management ports", _management_ports)


def _read_imex(node: Node, driver_root: Optional[str]) -> None:
    channels = node.extract("imex channels", _imex_channels, driver_root)
    node.extract("slurm makes imex channels", _slurm_makes_channels)
    program = commands.run(node, (IMEX_PROGRAM, "--version"))
    is_active = ("systemctl", "is-active", IMEX_PROGRAM)
    if program or channels or node.exists("/etc/nvidia-imex"):
        commands.run(node, is_active)
    else:  # most nodes have no IMEX, and are spared the process
        node.evidence["command"][" ".join(is_active)] = {"error": "absent", "detail": "IMEX is not installed"}


def _imex_channels(node: Node, driver_root: Optional[str]) -> List[str]:
    pattern = "/dev/nvidia-caps-imex-channels/channel*"
    paths = node.glob(pattern)
    if driver_root:
        paths += node.glob(driver_root + pattern)
    return paths


def _slurm_makes_channels(node: Node) -> bool:
    """Say whether Slurm's settings have the line `SwitchType=switch/nvidia_imex`."""
    for path in _SLURM_SETTINGS:
        if re.search(r"(?im)^\s*SwitchType\s*=\s*switch/nvidia_imex", node.read_if_present(path)):
            return True
    return False


def _management_ports(node: Node) -> List[str]:
    """Return the ConnectX functions that lead to NVLink 5 switches: their VPD says SW_MNG."""
    paths = node.glob("/sys/class/infiniband/*/device/vpd")
    return [path for path in paths if b"SW_MNG" in _product_data(node, path)]


def _product_data(node: Node, path: str) -> bytes:
    try:
        return node.read_bytes(path)
    except PermissionError:
        raise
    except OSError:  # the file is there even when the device has no valid data
        return b""


def _run_with_nvml(
    node: Node,
    pynvml: Optional[str],
    environment: Environment,
    module: str,
    *arguments: str,
) -> Any:
    """Run one of the probe's modules as a program, and return the JSON on its last line.

    `module` is a relative name. `pynvml` is the packed source of NVIDIA's bindings, which the
    program gets on standard input.
    """
    if not pynvml:
        raise ReadError("absent", "nvidia-ml-py could not be sent to the node")
    python = [sys.executable, "-I", "-S", "-c"]
    program = [_source_of(module), *arguments]
    bindings = zlib.decompress(base64.b64decode(pynvml))
    container = enter_host.container_left()
    if container is None:
        result = commands.execute(node, [*python, *program], environment, bindings)
    else:
        library = (environment or {}).get("LD_PRELOAD", _NVML)
        argv = [*python, _source_of(".nvml_launcher"), library, *program]
        result = commands.execute(node, argv, container.environment, bindings, before_exec=container.return_to)
    if result["status"]:
        raise ReadError("failed", f"the NVML reader ended with status {result['status']}")
    last_line = result["stdout"].strip().rpartition(os.linesep)[2]
    return json.loads(last_line)


def _source_of(module: str) -> str:
    spec: Any = importlib.util.find_spec(module, __package__)
    return str(spec.loader.get_source(spec.name))
