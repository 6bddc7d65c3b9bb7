"""Names the user and the container of a process, from files. No engine's socket is opened."""

import contextlib
import json
import os
import re
from typing import Any, Dict, List, Optional

from ..node import Node, ReadError
from .processes import Process


def accounts(passwd: str, uid: int) -> List[List[str]]:
    entries = (line.split(":") for line in passwd.splitlines())
    return [entry for entry in entries if len(entry) > 5 and entry[2] == str(uid)][:1]


def _container(node: Node, process: Process) -> Optional[str]:
    found = re.findall(r"[/:-]([0-9a-f]{64})\b", process.read("cgroup"))
    if not found:
        return None
    for path in node.glob("/var/log/containers/*-{}.log".format(found[0]), strict=False):
        with contextlib.suppress(ValueError):
            pod, namespace, _ = os.path.basename(path).split("_")
            return "pod {}/{}".format(namespace, pod)
    with contextlib.suppress(OSError, ReadError, ValueError, LookupError, TypeError):
        name = json.loads(node.read("/var/lib/docker/containers/{}/config.v2.json".format(found[0])))["Name"]
        return "container " + str(name).lstrip("/")
    for path in node.glob("/var/lib/containers/storage/*-containers/*containers.json", strict=False):
        with contextlib.suppress(OSError, ReadError, ValueError, LookupError, TypeError):
            return "container " + str({one["id"]: one.get("names") for one in json.loads(node.read(path))}[found[0]][0])
    return "container {}".format(found[0][:12])


def _namespace(node: Node, identity: str) -> Optional[str]:
    with contextlib.suppress(OSError):
        if identity == os.readlink(node.root + "/proc/1/ns/net"):
            return None
        for path in node.glob("/run/netns/*", strict=False):
            if identity == "net:[{}]".format(os.stat(node.root + path).st_ino):
                return "network namespace " + os.path.basename(path)
        return "network namespace " + identity[5:-1]
    return None


def describe(node: Node, process: Process, namespace: str) -> Dict[str, Any]:
    """The name is the kernel's 15 characters, and no part of the command line."""
    container = None
    with contextlib.suppress(OSError):
        container = _container(node, process)
    names = [entry[0] for entry in accounts(node.read_if_present("/etc/passwd"), process.uid)]
    return {
        "pid": process.pid,
        "process": process.name.encode("utf-8", "replace").decode(),
        "uid": process.uid,
        "user": names[0] if names else None,
        "container": container or _namespace(node, namespace),
    }
