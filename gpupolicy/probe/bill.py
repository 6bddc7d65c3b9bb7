"""Reads what only a bill of materials needs: every package, the modules that were added to a kernel, and firmware."""

import os
import re
from typing import Dict, List, Optional

from . import boot, commands, software
from .node import Node, ReadError, failure
from .vendor_table import VendorTable
from .vendors import firmware

MODULE_LIMIT = 1000  # added to one kernel
_RPM_COLUMNS = "%{NAME}\\t%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\\t%{ARCH}\\t%{SOURCERPM}\\tinstalled\\n"

Module = Dict[str, Optional[str]]


def collect(node: Node, table: VendorTable) -> None:
    """Record the lists. Each is one extract, so a list that could not be read leaves the others whole."""
    node.start_extract("all packages", _all_packages)
    node.start_extract("firmware files", firmware.files)
    if node.live:
        node.start_extract("loaded module versions", _loaded_versions)
    else:
        node.start_extract("runtime programs", _runtime_programs)
    for release in node.names(boot.MODULES):
        node.start_extract(f"added modules {release}", _added_modules, table, release)


def _all_packages(node: Node) -> Dict[str, str]:
    """Return a line for each package: name, version, architecture, source package and state, with tabs between.

    It is one text, because an audit that does not need it then spends no time on it.
    """
    status = software.dpkg_status(node)
    if status is not None:
        if node.glob("/var/lib/dpkg/updates/[0-9]*"):
            raise ReadError("truncated", "dpkg was interrupted; run `dpkg --configure -a`")
        manager = "dpkg"
        lines = dpkg_lines(status)
    else:
        manager = "rpm"
        lines = software.query_rpm(node, _RPM_COLUMNS).replace("\t(none)", "\t").splitlines()
    return {"manager": manager, "lines": "\n".join(sorted(lines))}


def dpkg_lines(status: str) -> List[str]:
    """Return the line of each package that has files on disk, from the paragraphs of dpkg's status file.

    Package: libc6
    Status: install ok installed
    Architecture: amd64
    Source: glibc
    Version: 2.36-9
    """
    lines = []
    for paragraph in status.split("\n\n"):
        if not paragraph.strip():
            continue
        pairs = re.findall(r"(?m)^(Package|Status|Architecture|Source|Version):(.*)", paragraph)
        values = {name: value.strip() for name, value in pairs}
        if len(values) < len(pairs):
            raise ReadError("malformed", "dpkg's status file has two packages in one paragraph")
        _, _, state = values["Status"].split()
        if state in ("config-files", "not-installed"):
            continue
        columns = (values["Package"], values["Version"], values.get("Architecture", ""), values.get("Source", ""))
        lines.append("\t".join([*columns, state]))
    return lines


def _runtime_programs(node: Node) -> List[str]:
    """Return the programs that an image has, and that would tell their version if they could be run."""
    return [tool for tool in software.TOOLS_WITH_VERSIONS if commands.find(node, tool)]


def _loaded_versions(node: Node) -> Dict[str, Optional[str]]:
    """Return the version of each loaded out-of-tree module, or None for one that states no version."""
    versions = {}
    for name in boot.out_of_tree_modules(node):
        versions[name] = node.read_if_present(f"/sys/module/{name}/version").strip() or None
    return versions


def _added_modules(node: Node, table: VendorTable, release: str) -> List[Module]:
    """Return the modules that modprobe finds for a kernel, and that were not built with that kernel."""
    folder = f"{boot.MODULES}/{release}"
    paths = _added_paths(node, table, folder)
    if len(paths) > MODULE_LIMIT:
        raise ReadError("truncated", f"has more than {MODULE_LIMIT} modules that are not the kernel's own")
    modules = []
    for path in paths:
        file = os.path.join(folder, path)
        module: Module = {
            "name": table.loaded_name(boot.module_name(path)),
            "path": file,
            "version": None,
            "problem": None,
        }
        try:
            if not node.exists(file):  # the index can still list a file that was deleted
                continue
            info = _modinfo(node, file)
        except (OSError, ReadError) as error:
            record = failure(error)
            module["problem"] = record.get("detail") or record["error"]
        else:
            if info.get("intree") == "Y" and path.startswith("kernel/"):
                continue
            module["version"] = info.get("version") or None
        modules.append(module)
    return modules


def _added_paths(node: Node, table: VendorTable, folder: str) -> List[str]:
    """Return the files of modules.dep that modules.order, the list of the kernel's own build, does not have.

    The place alone does not tell: NVIDIA's .run file installs into kernel/drivers/video.
    """
    index = boot.read_whole_lines(node, f"{folder}/modules.dep")
    own = {_without_ending(path) for path in node.read_if_present(f"{folder}/modules.order").split()}
    paths = []
    for path in re.findall(r"(?m)^([^:\n]+):", index):
        if own:
            is_added = _without_ending(path) not in own
        else:
            is_added = not path.startswith("kernel/") or _is_a_vendors(table, boot.module_name(path))
        if is_added:
            paths.append(path)
    return sorted(paths)


def _is_a_vendors(table: VendorTable, name: str) -> bool:
    return bool(table.driver_module(name)) or name.startswith(table.other_modules)


def _without_ending(path: str) -> str:
    return path.partition(".ko")[0]


def _modinfo(node: Node, path: str) -> Dict[str, str]:
    tool = commands.reader(node, "modinfo")
    if not tool:
        raise ReadError("failed", "modinfo is not installed")
    if not os.path.isfile(node.real(path)):
        raise ReadError("malformed", "is not a regular file")
    result = commands.execute(node, [*tool, node.real(path)])
    info = boot.modinfo_fields(result["stdout"])
    if result["status"] or "vermagic" not in info:
        raise ReadError("malformed", "modinfo could not read it")
    return info
