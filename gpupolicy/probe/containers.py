"""Reads how container engines reach devices: through NVIDIA's runtime, or through CDI.

The engines' files contain registry and proxy passwords, so only a few keys are kept.
"""

import json
import re
from typing import Any, Dict

from . import commands, containerd
from .arguments import REDACTED
from .node import Node
from .vendors import nvidia

_DOCKER_CONFIG = "/etc/docker/daemon.json"
_CDI_FOLDERS = ("/etc/cdi", "/run/cdi")
# An image has nothing in these folders until it boots.
_FILLED_AT_BOOT = ("/dev/", "/run/", "/var/run/", "/proc/", "/sys/", "/tmp/")
# These three patterns serve both YAML and JSON.
_CDI_COMMENT = re.compile(r"(?m)(?:^|[ \t])#[^\n\"]*$|^[ \t]*#.*")
_CDI_KIND = re.compile(r"""(?m)(?:^|[\s{,])"?kind"?\s*:\s*["']?([\w./-]+)""")
_CDI_HOST_PATH = re.compile(r""""?hostPath"?\s*:\s*["']?(/[^\s"',}]+)""")


def collect(node: Node) -> None:
    """Record the runtimes of Docker and containerd, and the CDI specifications."""
    node.extract(_DOCKER_CONFIG, _docker_settings)
    node.extract(containerd.CONFIG, _containerd_settings)
    node.extract("container hook", _is_installed, nvidia.CONTAINER_HOOK)
    node.extract("cgroup v2", Node.exists, "/sys/fs/cgroup/cgroup.controllers")
    for folder in _CDI_FOLDERS:
        for name in node.names(folder, "*.yaml", "*.json"):
            path = f"{folder}/{name}"
            node.extract(path, _cdi_specification, path)


def _is_installed(node: Node, program: str) -> bool:
    if program.startswith("/"):
        return node.exists(program)
    return bool(commands.find(node, program, [nvidia.OPERATOR_TOOLKIT]))


def _describe_runtimes(node: Node, programs: Dict[str, str]) -> Dict[str, Any]:
    """Return each runtime's name, its program if that is NVIDIA's, and the programs that exist.

    Any words after a program are withheld.
    """
    runtimes = {}
    present = []
    for name, program in programs.items():
        if not nvidia.is_container_runtime(program):
            runtimes[name] = ""
            continue
        runtimes[name] = re.sub(r"(?s)\s.*", f" {REDACTED}", program)
        if _is_installed(node, program):
            present.append(runtimes[name])
    return {"runtimes": runtimes, "present": present}


def _docker_settings(node: Node) -> Dict[str, Any]:
    """Reduce daemon.json, such as `{"runtimes": {"nvidia": {"path": "nvidia-runtime"}}}`."""
    text = node.read(_DOCKER_CONFIG, encoding="utf-8-sig")
    settings = json.loads(text.strip() or "{}")
    programs = {}
    for name, runtime in (settings.get("runtimes") or {}).items():
        programs[name] = runtime.get("path", "")
    kept = _describe_runtimes(node, programs)
    kept["default"] = settings.get("default-runtime")

    exec_options = " ".join(settings.get("exec-opts") or [])
    kept["options"] = re.findall(r"[\w.]*cgroupdriver *= *\w*", exec_options)

    ulimits = settings.get("default-ulimits") or {}
    memlock = ulimits.get("memlock") or {}
    kept["memlock"] = memlock.get("Soft")
    return kept


def _containerd_settings(node: Node) -> Dict[str, Any]:
    """Return containerd's settings in the same form as Docker's."""
    settings = containerd.read(node)
    kept = _describe_runtimes(node, settings.binaries)
    kept["default"] = settings.default
    kept["options"] = []
    if any(settings.systemd_cgroups.values()):
        kept["options"].append("native.cgroupdriver=systemd")
    return kept


def _cdi_specification(node: Node, path: str) -> Dict[str, Any]:
    """Return `kind: nvidia.com/gpu`, each `hostPath: /dev/nvidia0`, and the paths that are missing.

    Comments and environment entries are not kept.
    """
    text = _CDI_COMMENT.sub("", node.read(path, encoding="utf-8-sig"))
    kind = _CDI_KIND.search(text)
    if not kind:
        raise ValueError("no kind")
    host_paths = sorted(set(_CDI_HOST_PATH.findall(text)))
    missing = []
    for host_path in host_paths:
        must_exist = node.live or not host_path.startswith(_FILLED_AT_BOOT)
        if must_exist and not node.exists(host_path):
            missing.append(host_path)
    return {"kind": kind.group(1), "paths": host_paths, "missing": missing}
