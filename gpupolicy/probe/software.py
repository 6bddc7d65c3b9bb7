"""Installed packages and runtimes."""

import os
import re
from typing import Any, Dict, List, Sequence

from . import commands
from .node import Node, ReadError, fields
from .vendor_table import VendorTable

_HOST_PACKAGES = re.compile(r"containerd|docker|moby|^linux-image|^kernel|unattended-upgrades|^dnf5?-.*automatic")
# "config-files" is what remains after a removal.
_ON_DISK = ("installed", "unpacked", "half-configured", "triggers-awaited", "triggers-pending")
_DPKG_STATUS = "/var/lib/dpkg/status"
_SITE_PACKAGES = ("/usr/lib*/python3*", "/usr/local/lib*/python3*", "/opt/*/lib/python3*")


def collect(node: Node, table: VendorTable, asked: Sequence[str]) -> None:
    node.extract("packages", _packages, table, asked)
    node.link("/usr/local/cuda")
    node.files("/usr/local/cuda", ("version.json", "version.txt"))
    node.files("/opt/rocm", (".info/version", "core/.info/version"))
    node.extract("libtpu", _libtpu)
    node.names("/usr/local/nvidia/toolkit", "libnvidia-container.so.*.*")  # the GPU Operator's toolkit
    for tool in ("nvidia-ctk", "containerd", "dockerd"):
        node.start(_tool_version, tool)


def is_wanted(name: str, table: VendorTable, asked: Sequence[str]) -> bool:
    """Whether a package is listed in the snapshot: a rule needs it, or a policy asks about it."""
    return name in asked or table.records_package(name) or bool(_HOST_PACKAGES.search(name))


def _tool_version(node: Node, tool: str) -> None:
    commands.run(node, (tool, "--version"))


def _packages(node: Node, table: VendorTable, asked: Sequence[str]) -> Dict[str, Any]:
    if node.exists(_DPKG_STATUS) and os.path.getsize(node.real(_DPKG_STATUS)):
        return _dpkg(node.read(_DPKG_STATUS, 64 << 20), table, asked)
    rpm = commands.reader(node, "rpm")
    if not rpm:
        raise ReadError("absent", "found neither dpkg's status file nor rpm")
    query = [*rpm, "-qa", "--queryformat", "%{NAME} %{VERSION}-%{RELEASE}\\n"]
    result = commands.execute(node, query)
    everything = fields(result["stdout"], " ")
    if result["status"] or not everything or "error:" in result["stderr"]:
        raise ReadError("failed", "rpm -qa: " + (result["stderr"].strip().partition("\n")[0] or "lists no package"))
    installed = sorted([name, version] for name, version in everything if is_wanted(name, table, asked))
    return {"manager": "rpm", "installed": installed, "held": [], "asked": asked}


def _dpkg(text: str, table: VendorTable, asked: Sequence[str]) -> Dict[str, Any]:
    if not text.startswith("Package: ") and "\nPackage: " not in text:
        raise ReadError("malformed", _DPKG_STATUS + " lists no package")
    if not text.endswith("\n"):
        raise ReadError("truncated", _DPKG_STATUS + " is cut short")
    installed, held = [], []
    for stanza in text.split("\n\n"):
        name = re.search(r"(?m)^Package: *(\S+)", stanza)
        if name and is_wanted(name.group(1), table, asked):
            values = dict(re.findall(r"(?m)^(Status|Version): *(.*)", stanza))
            wanted, _, state = values["Status"].split()
            if state in _ON_DISK:
                installed.append([name.group(1), values["Version"]])
                held += [name.group(1)] * (wanted == "hold")
    return {"manager": "dpkg", "installed": installed, "held": held, "asked": asked}


def _libtpu(node: Node) -> List[str]:
    """By its package metadata: importing it would claim the chips."""
    pattern = "/*-packages/libtpu*-*.dist-info"
    return [path for folder in _SITE_PACKAGES for path in node.glob(folder + pattern, strict=False)]
