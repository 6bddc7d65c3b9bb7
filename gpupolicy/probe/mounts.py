"""Finds out whether file systems are mounted, and whether they answer.

Whatever touches a dead mount may block for ever. So only child processes touch one here, and they can be abandoned.
A mount's source and options may contain a password, and stay on the node.
"""

import contextlib
import os
import re
import threading
from typing import Any, Dict, List, Optional, Tuple

from . import commands
from .node import Node, ReadError, first_line

Entry = Tuple[str, str, bool]  # mount point, type, is read-only

ANSWER_S = 15
_PATH_ANSWER_S = 3
_STEP_LIMIT = 64  # folders and links on the way to a path
# These folders are filled only when the node runs.
FILLED_AT_BOOT = ("/dev/", "/run/", "/var/run/", "/proc/", "/sys/", "/tmp/")
SHARED_TYPES = re.compile(r"nfs4?|lustre|gpfs|beegfs|wekafs|panfs|ceph|cifs|smb3|virtiofs|9p|fuse(?:\..*)?")


def lines(text: str) -> List[Tuple[str, str, List[str]]]:
    r"""Return the point, type and options of lines such as `10.0.0.1:/a /my\040data nfs4 ro,hard 0 0`."""
    found = []
    for line in text.split("\n"):
        words = line.split()
        if len(words) >= 3 and not words[0].startswith("#"):
            point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code.group(1), 8)), words[1])
            found.append((os.path.normpath(point), words[2], "".join(words[3:4]).split(",")))
    return found


def entries(text: str) -> List[Entry]:
    """Parse /proc/mounts or fstab."""
    return [(point, kind, "ro" in options or "emergency_ro" in options) for point, kind, options in lines(text)]


def holder(table: List[Entry], path: str) -> Entry:
    """Return the mount that a path is on. A later mount hides the earlier ones at and below its point."""
    found = ("/", "", False)
    for entry in table:
        # The root can be listed after mounts that were moved onto it, so it hides nothing.
        if f"{path}/".startswith(f"{entry[0]}/") or entry[0] == found[0] == "/":
            found = entry
    return found


def describe(table: List[Entry], fstab: List[Entry], path: str) -> Dict[str, Any]:
    """Return what the tables say about a path that has no link in it."""
    point, kind, is_read_only = holder(table, path)
    declared = None
    for entry in fstab:
        if entry[0] == point:
            declared = "ro" if entry[2] else "rw"
    is_shared = bool(SHARED_TYPES.fullmatch(kind))
    return {
        "path": path,
        "point": point,
        "type": kind,
        "shared": is_shared,
        "read_only": is_read_only,
        "fstab": declared,
    }


def inspect(node: Node, path: str) -> Dict[str, Any]:
    """Return the mount that a path is on, and its `problem` if it does not answer. Nothing is automounted."""
    table = entries(node.read("/proc/mounts"))
    if not table:
        raise ReadError("malformed", "/proc/mounts is empty")
    fstab = entries(node.read_if_present("/etc/fstab"))
    problem = None
    try:
        path = _without_links(node, table, path)
        if holder(table, path)[1] != "autofs":
            # The first asks the server, whatever is cached. The second fails on a disk that was shut down.
            problem = problem_of(node, path, "-f", ANSWER_S) or problem_of(node, path, "-L", ANSWER_S)
    except ReadError as error:
        if error.reason != "timeout":
            raise
        return {**describe(table, fstab, path), "problem": str(error), "hung": True}
    return {**describe(table, fstab, path), "problem": problem, "hung": False}


def _without_links(node: Node, table: List[Entry], path: str) -> str:
    """Follow the links in a path, up to a mount point or to a folder where a look would start an automount."""
    done = "/"
    rest = path.split("/")
    for _ in range(_STEP_LIMIT):
        whole = os.path.normpath(os.path.join(done, *rest))
        point, kind, _ = holder(table, whole)
        if not rest or whole == point or kind == "autofs":
            return whole
        step = os.path.normpath(os.path.join(done, rest.pop(0)))
        target = ""
        if step != holder(table, step)[0] and holder(table, done)[1] != "autofs":
            target = _run(node, ANSWER_S, "readlink", node.root + step)["stdout"].rstrip("\n")
        if not target:
            done = step
            continue
        if target.startswith("/"):
            done = "/"
        rest = target.split("/") + rest
    raise ReadError("malformed", "has too many links")


def _run(node: Node, timeout_s: float, tool: str, *arguments: str) -> commands.Result:
    path = commands.find(node, tool)
    if not path:
        raise ReadError("absent", f"{tool} is not installed")
    return commands.execute(node, [node.root + path, *arguments], timeout_s=timeout_s)


def problem_of(node: Node, path: str, option: str, timeout_s: float) -> Optional[str]:
    """Return the end of a message such as `stat: cannot statx '/scratch': Stale file handle`, or None."""
    result = _run(node, timeout_s, "stat", option, "-c", "%i", node.root + path)
    if result["status"] == 0:
        return None
    return first_line(result["stderr"]).rpartition(": ")[2][:100] or "stat failed"


def may_hang() -> bool:
    """Say whether this machine has a mount whose server can stop answering."""
    try:
        with open("/proc/mounts", errors="replace") as file:
            table = entries(file.read())
    except OSError:
        return True
    return any(SHARED_TYPES.fullmatch(kind) for _, kind, _ in table)


def drop_hung_folders_from_path(node: Node) -> None:
    """Take the folders on hung mounts out of PATH, because every search for a tool would block there."""
    folders = os.environ.get("PATH", "").split(":")
    table: List[Entry] = []
    with contextlib.suppress(OSError, ReadError):
        table = entries(node.read("/proc/mounts"))
    hung = set()

    def ask(point: str) -> None:
        try:
            problem_of(node, point, "-f", min(_PATH_ANSWER_S, node.timeout / 4))
        except ReadError as error:
            if error.reason == "timeout":
                hung.add(point)

    holders = {holder(table, folder) for folder in folders}
    shared = [point for point, kind, _ in holders if point != "/" and SHARED_TYPES.fullmatch(kind)]
    threads = [threading.Thread(target=ask, args=(point,), daemon=True) for point in shared]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(2 * _PATH_ANSWER_S)
    if hung:
        os.environ["PATH"] = ":".join(folder for folder in folders if holder(table, folder)[0] not in hung)
