"""The running kernel, the load, and the accelerators' device nodes."""

import contextlib
import os
import stat
from typing import Any, Dict, List, Sequence, Tuple

from . import processes, redact
from .node import Node, fields
from .vendor_table import VendorTable

EFIVARS = "/sys/firmware/efi/efivars/"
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
    "/sys/class/dmi/id/product_name",
    "/sys/class/dmi/id/sys_vendor",
    "/sys/devices/system/cpu/online",
    "/sys/devices/system/node/online",
    "/sys/kernel/mm/transparent_hugepage/enabled",
    "/sys/kernel/security/lockdown",
    "/sys/module/module/parameters/sig_enforce",
)
# Read even when no policy asks, so that a later policy can be judged against the snapshot.
SYSCTLS = ("kernel/numa_balancing", "vm/max_map_count", "vm/swappiness", "vm/zone_reclaim_mode", "vm/nr_hugepages")


def collect(node: Node, table: VendorTable, sysctls: Sequence[str], kernel_args: Sequence[str]) -> None:
    os_release(node)
    for path in _FILES:
        node.file(path)
    node.file("/proc/cmdline", lambda text: redact.kernel_arguments(text, kernel_args))
    node.file("/proc/stat", lambda text: "".join(text.splitlines(True)[:1]))
    node.file("/proc/cpuinfo", lambda text: text.partition("\n\n")[0])
    for name in (*SYSCTLS, *sysctls):
        node.file("/proc/sys/" + name)
    for size in node.names("/sys/kernel/mm/hugepages"):
        node.file("/sys/kernel/mm/hugepages/{}/nr_hugepages".format(size))
    node.names("/sys/firmware", "efi")
    node.extract("efi variables", lambda _: len(os.listdir(node.root + EFIVARS)))
    node.extract("efi SecureBoot", efi_variable, "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
    node.extract("device nodes", _device_nodes, table.device_nodes)
    node.extract("daemons", processes.daemons)
    node.extract("interfaces", _interfaces)
    node.extract("disk free", _disk_free)


def os_release(node: Node) -> None:
    for path in ("/etc/os-release", "/usr/lib/os-release"):
        node.file(path, redact.os_release)


def efi_variable(node: Node, name: str) -> str:
    """In hexadecimal, without the four bytes of attributes."""
    return node.read_bytes(EFIVARS + name)[4:].hex()


def _device_nodes(node: Node, patterns: Sequence[str]) -> List[Dict[str, Any]]:
    """The nodes are never opened: that would initialise a GPU or claim a TPU."""
    found = []
    for path in (path for pattern in patterns for path in node.glob("/dev/" + pattern)):
        with contextlib.suppress(FileNotFoundError):
            info = os.stat(node.root + path)
            if not stat.S_ISDIR(info.st_mode):
                numbers = "{}:{}".format(os.major(info.st_rdev), os.minor(info.st_rdev))
                found.append(
                    {
                        "path": path,
                        "mode": stat.S_IMODE(info.st_mode),
                        "owner": name_of(node, "/etc/passwd", info.st_uid),
                        "group": name_of(node, "/etc/group", info.st_gid),
                        "gid": info.st_gid,
                        "accessible": os.access(node.root + path, os.R_OK | os.W_OK),
                        "char_link": node.exists("/dev/char/" + numbers),
                    }
                )
    return found


def name_of(node: Node, table: str, number: int) -> str:
    """From the local file: a directory service could hang."""
    for name, rest in fields(node.read_if_present(table), ":"):
        if rest.split(":")[1:2] == [str(number)]:
            return name
    return "root" if number == 0 else str(number)


def _interfaces(node: Node) -> List[str]:
    names = []
    for path in node.glob("/sys/class/net/*/operstate"):
        base = os.path.dirname(path)
        with contextlib.suppress(FileNotFoundError):
            if not node.resolve(base).startswith("/sys/devices/virtual/") and node.read(path).strip() == "up":
                node.files(base + "/statistics", ("rx_packets", "tx_packets", "rx_errors", "tx_errors"))
                names.append(os.path.basename(base))
    return names


def _disk_free(node: Node) -> Dict[str, List[int]]:
    """Available and total blocks. Only system folders: a dead network mount would block."""
    sizes: Dict[int, Tuple[str, List[int]]] = {}
    for path in filter(node.exists, ("/", "/var", "/var/lib/containerd", "/var/lib/docker", "/tmp")):
        usage = os.statvfs(node.root + path)
        if usage.f_blocks and not usage.f_flag & os.ST_RDONLY:
            sizes.setdefault(os.stat(node.root + path).st_dev, (path, [usage.f_bavail, usage.f_blocks]))
    return dict(sizes.values())
