"""The network and cluster file systems, those that systemd mounts, and whether they answer."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Dict, Iterable, List, Optional

from roles.gpupolicy.module_utils.gpupolicy_node.system import Json

from ...probe import mounts
from ...probe.node import Node, ReadError

DEADLINE_S = 60  # for all of them together
_AT_ONCE = 32
# The mounts of the kernel, of logins, of snaps, of containers and of pods.
_COMES_AND_GOES = re.compile(
    r"^/(?:proc|sys|dev|run|snap|var/lib/(?:snapd|docker|containerd|containers|kubelet))/"
    r"|/pods/[^/]+/volume|/plugins/kubernetes\.io/"
)
# The FUSE mounts of a user, of a desktop session or of a container's image, in a line of /proc/mounts.
_PERSONAL = re.compile(r"\buser_id=[1-9]| fuse\.(?:portal|gvfsd-fuse|squashfuse\w*|fuse-overlayfs) ")


def read(declared: List[str], earlier: Iterable[str], root: str = "/") -> Dict[str, Json]:
    """Return each mount by its path, with the fields of the controller's Mount.

    `declared` are the paths that systemd mounts, and `earlier` those that were mounted before the change. Each is
    asked before the table of mounts counts, which starts its automount if it has one.
    """
    node = Node(root, DEADLINE_S)
    paths = sorted({*_watched(node, declared), *earlier, *filter(_stays, declared)})
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        problems = dict(zip(paths, pool.map(lambda path: _problem(node, path), paths)))
    found = {}
    for path, (_, kind, is_read_only) in _watched(node, declared).items():
        if path in problems:
            found[path] = {"type": kind, "read_only": is_read_only, "problem": problems[path]}
    return found


def _stays(path: str) -> bool:
    return not _COMES_AND_GOES.search(path)


def _watched(node: Node, declared: List[str]) -> Dict[str, mounts.Entry]:
    """Return the entries of /proc/mounts that the gate watches. A mount that a later one hides is left out."""
    text = node.read("/proc/mounts", 64 << 20)
    table = mounts.entries(text)
    personal = mounts.entries("\n".join(line for line in text.split("\n") if _PERSONAL.search(line)))
    watched = {}
    for entry in table:
        path, kind, _ = entry
        is_shared = mounts.SHARED_TYPES.fullmatch(kind) and entry not in personal
        is_wanted = kind != "autofs" and (path in declared or is_shared)
        if is_wanted and _stays(path) and mounts.holder(table, path) == entry:
            watched[path] = entry
    return watched


def _problem(node: Node, path: str) -> Optional[str]:
    try:
        return mounts.problem_of(node, path, "-f", mounts.ANSWER_S)
    except ReadError as error:
        return str(error)
