"""Names the user and the container of a process, from files. No engine's socket is opened."""

import contextlib
import json
import os
import re
from typing import Any, Dict, Optional

from .. import accounts
from ..node import Node, ReadError
from .processes import Process

_CONTAINER_ID = re.compile(r"[/:-]([0-9a-f]{64})\b")  # 0::/system.slice/docker-<id>.scope
_UNREADABLE = (OSError, ReadError, ValueError, LookupError, TypeError)


def describe(node: Node, process: Process, namespace: str) -> Dict[str, Any]:
    """Return a process's id, name, user and container.

    The name is the kernel's 15 characters, and no part of the command line. If the process is in
    no container, the network `namespace` is named in its place.
    """
    container = None
    with contextlib.suppress(OSError):
        container = _container_name(node, process)
    account = accounts.find_by_uid(node.read_if_present("/etc/passwd"), process.uid)
    return {
        "pid": process.pid,
        "process": process.name.encode("utf-8", "replace").decode(),
        "uid": process.uid,
        "user": account.name if account else None,
        "container": container or _namespace_name(node, namespace),
    }


def _container_name(node: Node, process: Process) -> Optional[str]:
    found = _CONTAINER_ID.search(process.read("cgroup"))
    if not found:
        return None
    container_id = found.group(1)
    for find_name in (_pod_name, _docker_name, _podman_name):
        name = find_name(node, container_id)
        if name:
            return name
    return f"container {container_id[:12]}"


def _pod_name(node: Node, container_id: str) -> Optional[str]:
    """Name a pod from the kubelet's log file, which is called POD_NAMESPACE_CONTAINER-ID.log."""
    for path in node.glob(f"/var/log/containers/*-{container_id}.log", strict=False):
        parts = os.path.basename(path).split("_")
        if len(parts) == 3:
            pod, namespace, _ = parts
            return f"pod {namespace}/{pod}"
    return None


def _docker_name(node: Node, container_id: str) -> Optional[str]:
    """Name a container from Docker's file, such as `{"Name": "/notebook"}`."""
    try:
        text = node.read(f"/var/lib/docker/containers/{container_id}/config.v2.json")
        name = json.loads(text)["Name"]
    except _UNREADABLE:
        return None
    return "container " + str(name).lstrip("/")


def _podman_name(node: Node, container_id: str) -> Optional[str]:
    """Name a container from Podman's list, such as `[{"id": "...", "names": ["notebook"]}]`."""
    pattern = "/var/lib/containers/storage/*-containers/*containers.json"
    for path in node.glob(pattern, strict=False):
        with contextlib.suppress(*_UNREADABLE):
            containers = json.loads(node.read(path))
            names_by_id = {container["id"]: container.get("names") for container in containers}
            return f"container {names_by_id[container_id][0]}"
    return None


def _namespace_name(node: Node, identity: str) -> Optional[str]:
    """Name a network namespace such as `net:[4026532001]`. Return None for the host's own."""
    with contextlib.suppress(OSError):
        if identity == os.readlink(f"{node.root}/proc/1/ns/net"):
            return None
        for path in node.glob("/run/netns/*", strict=False):
            if identity == f"net:[{os.stat(node.root + path).st_ino}]":
                return f"network namespace {os.path.basename(path)}"
        number = identity[len("net:[") : -1]
        return f"network namespace {number}"
    return None
