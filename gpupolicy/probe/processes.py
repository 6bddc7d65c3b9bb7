"""Finds daemons and stuck tools by name. This module reads no command line or environment."""

import contextlib
import os
import time
from typing import Any, Dict, List, Optional, Sequence, Tuple

from .node import Node, ReadError, fields

# Places in the list that `stat_fields` returns.
STAT_STATE = 0
STAT_FLAGS = 6
_STAT_START_TIME = 19

# A tool counts as stuck if it is blocked at each of these checks, which take a second.
_STUCK_CHECKS = 20
_STUCK_CHECK_INTERVAL_S = 0.05


def stat_fields(node: Node, pid: int) -> List[str]:
    """Return the fields after the name in /proc/PID/stat, such as `77 (python3) D 1 77 77 0`."""
    return node.read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def daemons(node: Node, names: Sequence[str]) -> List[Dict[str, Any]]:
    """Return root's processes with these names, each with its limit on locked memory."""
    if not node.read_if_present("/proc/1/comm"):
        raise ReadError("denied", "other users' processes are hidden")
    found = []
    for pid, name in _find_by_name(node, names):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if _runs_as_root(node, pid):
                found.append({"pid": pid, "name": name, "memlock": _memlock_line(node, pid)})
    return found


def _runs_as_root(node: Node, pid: int) -> bool:
    """Say whether a process is alive and root's. A user's rootless daemon is not the node's."""
    status = dict(fields(node.read(f"/proc/{pid}/status"), ":"))
    real_uid = status.get("Uid", "0").split()[0]
    is_zombie = status.get("State", "").startswith("Z")
    return real_uid == "0" and not is_zombie


def _memlock_line(node: Node, pid: int) -> str:
    """Return the line `Max locked memory  65536  65536  bytes` of a process's limits."""
    lines = node.read(f"/proc/{pid}/limits").splitlines()
    return "".join(line for line in lines if line.startswith("Max locked memory"))


def find_stuck(node: Node, tool: str) -> Optional[int]:
    """Return the id of a process of this tool that is stuck in a driver, if there is one.

    Such a process is older than the timeout, and stays in uninterruptible sleep for a second.
    """
    with contextlib.suppress(OSError, ReadError):
        for pid, _ in _find_by_name(node, [tool]):
            with contextlib.suppress(OSError, ReadError, ValueError, IndexError):
                if _stays_blocked(node, pid):
                    return pid
    return None


def _stays_blocked(node: Node, pid: int) -> bool:
    for _ in range(_STUCK_CHECKS):
        if not _is_old_and_blocked(node, pid):
            return False
        time.sleep(_STUCK_CHECK_INTERVAL_S)
    return _is_old_and_blocked(node, pid)


def _is_old_and_blocked(node: Node, pid: int) -> bool:
    stat = stat_fields(node, pid)
    uptime_s = float(node.read("/proc/uptime").split()[0])
    started_s = int(stat[_STAT_START_TIME]) / os.sysconf("SC_CLK_TCK")
    return stat[STAT_STATE] == "D" and uptime_s - started_s > node.timeout


def _find_by_name(node: Node, names: Sequence[str]) -> List[Tuple[int, str]]:
    """Return the id and name of each such process."""
    return [(pid, name) for pid, name in node.once(_all_names) if name in names]


def _all_names(node: Node) -> List[Tuple[int, str]]:
    """Return the id and name of every process. The kernel cuts names to 15 characters."""
    found = []
    for pid in os.listdir(node.root + "/proc"):
        if not pid.isdigit():
            continue
        with contextlib.suppress(OSError, ReadError):  # it has just ended
            found.append((int(pid), node.read(f"/proc/{pid}/comm").strip()))
    return sorted(found)
