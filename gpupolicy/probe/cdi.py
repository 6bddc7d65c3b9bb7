"""Reads CDI specifications, and the host's files and device nodes that they name."""

import os
import re
import stat
from typing import Any, Dict, List

from . import yaml
from .mounts import FILLED_AT_BOOT
from .node import Node

FOLDERS = ["/etc/cdi", "/run/cdi"]
# An image has nothing in these folders until it boots.


def collect(node: Node, folders: List[str]) -> None:
    """Record the specifications in the usual folders and in these."""
    for folder in {*FOLDERS, *folders}:
        for name in node.names(folder, "*.yaml", "*.json"):
            node.extract(f"cdi {folder}/{name}", _specification, f"{folder}/{name}")
    if node.live:
        node.file("/proc/devices")
        node.extract("render nodes", _render_nodes)


def _render_nodes(node: Node) -> Dict[str, str]:
    paths = node.glob("/sys/bus/pci/devices/*/drm/renderD*")
    return {path.split("/")[5]: os.path.basename(path) for path in paths}


def _specification(node: Node, path: str) -> Dict[str, Any]:
    """Reduce a specification to its kind, device nodes and paths. The rest may be secret."""
    document = yaml.loads(node.read(path, encoding="utf-8-sig"))
    if not re.fullmatch(r"[\w./-]+", document["kind"]):
        raise ValueError("no kind")
    edits = [_edits("", document)]
    edits += [_edits(str(device["name"]), device) for device in document.get("devices") or []]

    missing = set()
    numbers = {}
    for edit in edits:
        nodes = [entry[0] for entry in edit["nodes"]]
        for host_path in edit["paths"] + nodes:
            if not node.live and host_path.startswith(FILLED_AT_BOOT):
                continue
            if not node.exists(host_path):
                missing.add(host_path)
            elif host_path in nodes:
                info = os.stat(node.real(host_path))
                if stat.S_ISCHR(info.st_mode):
                    numbers[host_path] = [os.major(info.st_rdev), os.minor(info.st_rdev)]
                elif stat.S_ISDIR(info.st_mode):  # a bind mount of a missing node leaves one
                    missing.add(host_path)
    return {"kind": document["kind"], "edits": edits, "missing": sorted(missing), "numbers": numbers}


def _edits(name: str, owner: Dict[str, Any]) -> Dict[str, Any]:
    """Reduce `containerEdits: {deviceNodes: [{path: /dev/kfd, major: 235}]}`."""
    edits = owner.get("containerEdits") or {}
    nodes = []
    for entry in edits.get("deviceNodes") or []:
        path = os.path.normpath(entry.get("hostPath") or entry["path"])
        numbers = [int(str(entry.get(key) or 0), 0) for key in ("major", "minor")]
        nodes.append([path, bool(entry.get("type")), *numbers])
    paths = [mount["hostPath"] for mount in edits.get("mounts") or []]
    for hook in edits.get("hooks") or []:
        if hook["hookName"] != "startContainer":  # that program is in the container
            paths.append(hook["path"])
    return {"name": name, "nodes": nodes, "paths": [path for path in paths if path.startswith("/")]}
