"""Reads the installed packages, and the versions of runtimes and container engines."""

import os
import re
from typing import Any, Dict, Optional, Sequence

from . import commands
from .node import Node, ReadError, fields, first_line
from .vendor_table import VendorTable
from .vendors import readers

TOOLS_WITH_VERSIONS = ("containerd", "dockerd", *readers.TOOLS_WITH_VERSIONS)
# Container engines, kernels and automatic updaters.
_HOST_PACKAGES = re.compile(
    r"containerd|docker|moby|^kubelet$"
    r"|^linux-image|^kernel"
    r"|unattended-upgrades|^dnf5?-.*automatic"
)
_DPKG_STATUS = "/var/lib/dpkg/status"
_DPKG_STATUS_LIMIT = 64 << 20
# The states in which a package's files are on disk. "config-files" is what a removal leaves.
_ON_DISK = ("installed", "unpacked", "half-configured", "triggers-awaited", "triggers-pending")
_FINISHED = ("installed", "config-files", "not-installed")


def collect(node: Node, table: VendorTable, asked: Sequence[str]) -> None:
    """Record packages and versions. `asked` are the packages that a policy names."""
    node.extract("packages", _packages, table, asked)
    readers.read_runtimes(node)
    for tool in TOOLS_WITH_VERSIONS:
        node.start(_read_tool_version, tool)


def is_wanted(name: str, table: VendorTable, asked: Sequence[str]) -> bool:
    """Say whether a snapshot lists a package, because a rule needs it or a policy names it."""
    if name in asked or table.records_package(name) or _HOST_PACKAGES.search(name):
        return True
    return any(_is_for_some_kernel(name, template) for template in asked)


def _is_for_some_kernel(name: str, template: str) -> bool:
    """Say whether a name fits one such as `lustre-client-modules-{kernel}`. The controller picks the kernel."""
    before, placeholder, after = template.partition("{kernel}")
    return bool(placeholder) and name.startswith(before) and name.endswith(after)


def unfinished_state(state: str, needs_reinstall: bool) -> Optional[str]:
    """Return the state of a package that dpkg has not finished with, or else None."""
    if state not in _FINISHED:
        return state
    if needs_reinstall:
        return "marked for reinstallation"
    return None


def _read_tool_version(node: Node, tool: str) -> None:
    commands.run(node, (tool, "--version"))


def _packages(node: Node, table: VendorTable, asked: Sequence[str]) -> Dict[str, Any]:
    status = dpkg_status(node)
    if status is not None:
        return _dpkg_packages(status, table, asked)
    return _rpm_packages(node, table, asked)


def dpkg_status(node: Node) -> Optional[str]:
    """Return the text of dpkg's status file, or None if the system does not use dpkg."""
    if not node.exists(_DPKG_STATUS) or not os.path.getsize(node.real(_DPKG_STATUS)):
        return None
    text = node.read(_DPKG_STATUS, _DPKG_STATUS_LIMIT)
    if not text.startswith("Package: ") and "\nPackage: " not in text:
        raise ReadError("malformed", f"{_DPKG_STATUS} lists no package")
    if not text.endswith("\n"):
        raise ReadError("truncated", f"{_DPKG_STATUS} is cut short")
    return text


def query_rpm(node: Node, line_format: str) -> str:
    """Return what rpm prints for all its packages, in this query format."""
    rpm = commands.reader(node, "rpm")
    if not rpm:
        raise ReadError("absent", "found neither dpkg's status file nor rpm")
    result = commands.execute(node, [*rpm, "-qa", "--queryformat", line_format])
    if result["status"] or not result["stdout"].strip() or "error:" in result["stderr"]:
        problem = first_line(result["stderr"]) or "lists no package"
        raise ReadError("failed", f"rpm -qa: {problem}")
    return str(result["stdout"])


def _rpm_packages(node: Node, table: VendorTable, asked: Sequence[str]) -> Dict[str, Any]:
    """Ask rpm for its packages, as lines such as `docker-ce 28.2.2-1.el9`."""
    packages = fields(query_rpm(node, "%{NAME} %{VERSION}-%{RELEASE}\\n"), " ")
    if not packages:
        raise ReadError("failed", "rpm -qa: lists no package")

    installed = []
    for name, version in packages:
        if is_wanted(name, table, asked):
            installed.append([name, version])
    return {"manager": "rpm", "installed": sorted(installed), "held": [], "asked": asked}


def _dpkg_packages(text: str, table: VendorTable, asked: Sequence[str]) -> Dict[str, Any]:
    """Parse dpkg's status file, which has a paragraph for each package.

    Package: docker-ce
    Status: hold ok installed
    Version: 5:28.2.2-1
    """
    installed = []
    held = []
    unfinished = {}
    for paragraph in text.split("\n\n"):
        package = re.search(r"(?m)^Package: *(\S+)", paragraph)
        if not package or not is_wanted(package.group(1), table, asked):
            continue
        name = package.group(1)
        values = dict(re.findall(r"(?m)^(Status|Version): *(.*)", paragraph))
        selection, flag, state = values["Status"].split()
        problem = unfinished_state(state, needs_reinstall=flag == "reinstreq")
        if problem:
            unfinished[name] = problem
        if state in _ON_DISK:
            installed.append([name, values["Version"]])
            if selection == "hold":
                held.append(name)
    return {"manager": "dpkg", "installed": installed, "held": held, "asked": asked, "unfinished": unfinished}
