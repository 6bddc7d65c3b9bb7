"""Works out what an image mounts at a path. A mount's source and options may contain a password, and are not kept."""

import re
from typing import Any, Dict, List, Optional

from .. import commands, mounts
from ..node import Node
from .unit_files import UnitFiles
from .units import Started

_FSTAB = "/etc/fstab"
# The initramfs and systemd mount these by themselves.
_ALWAYS_MOUNTED = ("/", "/dev", "/dev/pts", "/dev/shm", "/proc", "/run", "/sys", "/sys/fs/bpf", "/sys/fs/cgroup")
# mount(8) cannot mount these types without a program of their own.
_NEED_A_HELPER = ("nfs", "nfs4", "lustre")


def describe(files: UnitFiles, started: Started, asked: str) -> Dict[str, Any]:
    """Return whether a path is mounted at boot, with which type, and the file that decides it."""
    node = files.node
    path = node.resolve(asked)
    found = _mount_at(files, started, path)
    # As on a node, a link may also lead to a folder on a network file system.
    while found is None and path not in (asked, "/"):
        path = path.rpartition("/")[0] or "/"
        found = _mount_at(files, started, path)
        if found and not mounts.SHARED_TYPES.fullmatch(found["type"]):
            return {"state": "none", "type": "", "source": _FSTAB}
    if found is None:
        return {"state": "none", "type": "", "source": _FSTAB}
    if found["type"] in _NEED_A_HELPER and not commands.find(node, "mount." + found["type"]):
        found["state"] = "no-helper"
    return found


def _mount_at(files: UnitFiles, started: Started, path: str) -> Optional[Dict[str, Any]]:
    stem = unit_name(path)
    unit = f"{stem}.mount"
    unit_file = files.file_of(unit)
    if files.is_masked(unit):
        return {"state": "masked", "type": "", "source": unit_file}
    found = _in_fstab(files.node, path)
    if found is None and unit_file:
        found = {"state": "noauto", "type": "".join(files.words(unit, "Mount.Type")[-1:]), "source": unit_file}
    if found is None:
        if path in _ALWAYS_MOUNTED:
            return {"state": "mounts", "type": "", "source": "systemd"}
        return None
    if unit in started:
        found["state"] = "mounts"
    elif f"{stem}.automount" in started:
        found["state"] = "on-demand"
    return found


def _in_fstab(node: Node, path: str) -> Optional[Dict[str, Any]]:
    """Return the first line of fstab for a mount point, since systemd ignores the later ones."""
    for point, kind, options in mounts.lines(node.read_if_present(_FSTAB)):
        if point.startswith("/") and node.resolve(point) == path:
            return {"state": _state_of(options), "type": kind[:40], "source": _FSTAB}
    return None


def _state_of(options: List[str]) -> str:
    if "x-systemd.automount" in options:
        return "on-demand"
    for option in reversed(options):
        if option == "noauto":
            return "noauto"
        if option == "auto":
            break
    return "mounts"


def unit_name(path: str) -> str:
    r"""Return mnt-my\x2ddata for /mnt/my-data, as `systemd-escape --path` does."""
    name = path.strip("/").encode("utf-8", "surrogateescape")
    escaped = re.sub(rb"^\.|[^\w:./]", lambda found: b"\\x%02x" % ord(found.group()), name)
    return escaped.decode().replace("/", "-") or "-"
