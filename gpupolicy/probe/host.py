"""Reads the running kernel, the host's load, and the accelerators' device nodes."""

import contextlib
import os
import stat
from functools import partial
from typing import Any, Dict, List, Sequence

from . import accounts, processes, redact
from .node import Node
from .vendor_table import VendorTable
from .vendors import readers

# These are read even when no policy names them, so that a later policy can use the snapshot.
SYSCTLS = (
    "kernel/numa_balancing",
    "vm/max_map_count",
    "vm/swappiness",
    "vm/zone_reclaim_mode",
    "vm/nr_hugepages",
)
_FILES = (
    "/proc/sys/kernel/osrelease",
    "/proc/sys/kernel/tainted",
    "/proc/sys/kernel/random/boot_id",
    "/proc/modules",
    "/proc/meminfo",
    "/proc/loadavg",
    "/proc/pressure/cpu",
    "/proc/pressure/io",
    "/proc/pressure/memory",
    "/sys/class/dmi/id/bios_version",
    "/sys/class/dmi/id/chassis_serial",
    "/sys/class/dmi/id/product_name",
    "/sys/class/dmi/id/product_serial",
    "/sys/class/dmi/id/sys_vendor",
    "/sys/devices/system/cpu/online",
    "/sys/devices/system/node/online",
    "/sys/kernel/mm/transparent_hugepage/enabled",
    "/sys/kernel/security/lockdown",
    "/sys/module/module/parameters/sig_enforce",
)
_HUGEPAGES = "/sys/kernel/mm/hugepages"
_EFI_VARIABLES = "/sys/firmware/efi/efivars/"
_SECURE_BOOT = "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_DAEMONS = ("slurmd", "containerd", "dockerd", "crio", "kubelet", *readers.DAEMONS)
_PACKET_COUNTERS = ("rx_packets", "tx_packets", "rx_errors", "tx_errors")
# Only system folders: a dead network mount would block.
_DISK_FOLDERS = ("/", "/var", "/var/lib/containerd", "/var/lib/docker", "/tmp")


def collect(
    node: Node,
    table: VendorTable,
    sysctls: Sequence[str],
    kernel_args: Sequence[str],
) -> None:
    """Record the running host. `sysctls` and `kernel_args` are those that a policy names."""
    os_release(node)
    for path in _FILES:
        node.file(path)
    node.file("/proc/cmdline", partial(redact.kernel_arguments, named=kernel_args))
    node.file("/proc/stat", totals_and_boot_time)
    node.file("/proc/cpuinfo", _first_processor)
    node.files("/proc/sys", [*SYSCTLS, *sysctls])
    for size in node.names(_HUGEPAGES):
        node.file(f"{_HUGEPAGES}/{size}/nr_hugepages")
    node.names("/sys/firmware", "efi")
    node.extract("efi variables", _count_efi_variables)
    node.extract("efi SecureBoot", efi_variable, _SECURE_BOOT)
    node.extract("device nodes", _device_nodes, table.device_nodes)
    node.extract("daemons", processes.daemons, _DAEMONS)
    node.extract("interfaces", _active_interfaces)
    node.extract("disk free", _disk_free)


def os_release(node: Node) -> None:
    """Record the name and version of the distribution."""
    for path in ("/etc/os-release", "/usr/lib/os-release"):
        node.file(path, redact.os_release)


def efi_variable(node: Node, name: str) -> str:
    """Return an EFI variable in hexadecimal, without its four bytes of attributes."""
    return node.read_bytes(_EFI_VARIABLES + name)[4:].hex()


def _count_efi_variables(node: Node) -> int:
    return len(os.listdir(node.root + _EFI_VARIABLES))


def totals_and_boot_time(proc_stat: str) -> str:
    """Return two lines of /proc/stat: the first, such as `cpu  5000 0 1000 90000 10 0 10`, and `btime 1798000000`."""
    lines = proc_stat.splitlines(keepends=True)
    return "".join(lines[:1] + [line for line in lines[1:] if line.startswith("btime ")])


def _first_processor(cpuinfo: str) -> str:
    return cpuinfo.partition("\n\n")[0]


def _device_nodes(node: Node, patterns: Sequence[str]) -> List[Dict[str, Any]]:
    """Return the owner and mode of each device node.

    The nodes are never opened: that would initialise a GPU or claim a TPU.
    """
    found = []
    for pattern in patterns:
        for path in node.glob(f"/dev/{pattern}"):
            with contextlib.suppress(FileNotFoundError):
                info = os.stat(node.root + path)
                if not stat.S_ISDIR(info.st_mode):
                    found.append(_describe_device_node(node, path, info))
    return found


def _describe_device_node(node: Node, path: str, info: os.stat_result) -> Dict[str, Any]:
    return {
        "path": path,
        "mode": stat.S_IMODE(info.st_mode),
        "owner": accounts.user_name(node, info.st_uid),
        "group": accounts.group_name(node, info.st_gid),
        "gid": info.st_gid,
        "accessible": os.access(node.root + path, os.R_OK | os.W_OK),
        "char_link": node.exists(f"/dev/char/{os.major(info.st_rdev)}:{os.minor(info.st_rdev)}"),
    }


def _active_interfaces(node: Node) -> List[str]:
    """Return the names of the physical interfaces that are up, and record their counters."""
    names = []
    for state_file in node.glob("/sys/class/net/*/operstate"):
        folder = os.path.dirname(state_file)
        with contextlib.suppress(FileNotFoundError):
            is_virtual = node.resolve(folder).startswith("/sys/devices/virtual/")
            if not is_virtual and node.read(state_file).strip() == "up":
                node.files(f"{folder}/statistics", _PACKET_COUNTERS)
                names.append(os.path.basename(folder))
    return names


def _disk_free(node: Node) -> Dict[str, List[int]]:
    """Return the available and total blocks of each writable file system, by its first folder."""
    blocks = {}
    seen_devices = set()
    for path in _DISK_FOLDERS:
        if not node.exists(path):
            continue
        usage = os.statvfs(node.root + path)
        if not usage.f_blocks or usage.f_flag & os.ST_RDONLY:
            continue
        device = os.stat(node.root + path).st_dev
        if device not in seen_devices:
            seen_devices.add(device)
            blocks[path] = [usage.f_bavail, usage.f_blocks]
    return blocks
