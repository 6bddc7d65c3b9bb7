"""Kernel modules, on disk and loaded. `vendors` is the roles' gpupolicy_vendor_table."""

import glob
import os
import re
from typing import Dict, List, Optional

from ..system import Json, file_content, find_program, output_if_any, read_text
from .releases import kernels, running_kernel


def module_path(module: str, modules_dep: str, vendors: Json) -> Optional[str]:
    """Return a module's file, from modules.dep. A line of that file is: updates/dkms/nvidia-current.ko.xz: drm.ko"""
    file_name = vendors["module_aliases"].get(module, module).replace("_", "[-_]")
    found = re.search(rf"(?m)^([^:\n]*/(?:{file_name})\.ko[.\w]*):", modules_dep)
    if not found:
        return None
    return found.group(1)


def _modinfo(release: str, path: str) -> Dict[str, str]:
    """Return the fields of a module's file, from lines like: version:        595.91.07"""
    info = output_if_any(["modinfo", os.path.join("/lib/modules", release, path)])
    return dict(re.findall(r"(?m)^(\w+): *(.*)", info))


def module_on_disk(module: str, release: str, vendors: Json) -> Optional[Dict[str, str]]:
    """Return the `version`, `license` and `intree` of a kernel's module, or None if the kernel has no such module."""
    path = module_path(module, read_text(f"/lib/modules/{release}/modules.dep"), vendors)
    if not path:
        return None
    fields = _modinfo(release, path)
    if not fields:
        return None
    return {key: fields.get(key, "") for key in ("version", "license", "intree")}


def is_out_of_tree(info: Optional[Json]) -> bool:
    """Say whether a result of `module_on_disk` is a module that did not come with the kernel."""
    return info is not None and info["intree"] != "Y"


def out_of_tree_drivers(vendors: Json) -> List[str]:
    """Return the drivers that were built for any installed kernel."""
    found = []
    for module in vendors["modules"]:
        if any(is_out_of_tree(module_on_disk(module, release, vendors)) for release in kernels()):
            found.append(module)
    return found


def loaded_modules() -> Dict[str, str]:
    """Return the version of each loaded module, which is "" for most."""
    versions = {}
    for path in glob.glob("/sys/module/*/initstate"):
        folder = os.path.dirname(path)
        versions[os.path.basename(folder)] = read_text(f"{folder}/version")
    return versions


def loaded_add_ons(vendors: Json) -> Dict[str, List[str]]:
    """Return the loaded out-of-tree modules, such as Lustre's and OFED's, each with the modules that use it.

    The accelerators' drivers are left out, with the parts that they load on demand and the helpers that only they use.
    So are live patches, which have the taint K, and belong to one kernel. Raise OSError if the list is unreadable.
    """
    names = set(re.findall(r"(?m)^(\S+) .* \((?!\w*K)\w*O\w*\)$", file_content("/proc/modules")))
    for path in glob.glob("/sys/module/*/taint"):
        taint = read_text(path)
        if "O" in taint and "K" not in taint:
            names.add(path.split("/")[3])
    users = {}
    for name in sorted(names):
        users[name] = sorted(os.path.basename(path) for path in glob.glob(f"/sys/module/{name}/holders/*"))
    left_out = {driver + part for driver in vendors["modules"] for part in ("", "_uvm", "_modeset", "_drm")}
    while True:
        helpers = {name for name in names - left_out if users[name] and left_out.issuperset(users[name])}
        if not helpers:
            return {name: users[name] for name in users if name not in left_out}
        left_out |= helpers


def nvidia_is_open() -> bool:
    """Say whether the loaded NVIDIA module is the open one."""
    return "Open Kernel Module" in read_text("/proc/driver/nvidia/version")


def nvidia_is_proprietary(release: str, vendors: Json) -> bool:
    """Say whether a kernel's NVIDIA module is the proprietary one. A kernel without one goes by the other kernels."""
    for kernel in [release, *reversed(kernels())]:
        module = module_on_disk("nvidia", kernel, vendors)
        if module:
            return module["license"] == "NVIDIA"
    return False


def _differs_from_loaded(name: str, on_disk: Dict[str, str], may_be_replaced: bool) -> bool:
    if may_be_replaced and on_disk.get("intree") == "Y":
        return True
    for field in ("version", "srcversion"):
        if field in on_disk and on_disk[field] != read_text(f"/sys/module/{name}/{field}"):
            return True
    return False


def stale_add_ons(vendors: Json) -> List[str]:
    """Return the loaded modules that a package such as OFED or Lustre has replaced on disk, or no longer replaces.

    The accelerators' drivers are left out. A line of modules.dep is: updates/dkms/mlx5_core.ko.zst: mlxfw.ko.zst
    """
    release = running_kernel()
    loaded = loaded_modules()
    modules_dep = read_text(f"/lib/modules/{release}/modules.dep")
    stale = []
    for path, file_name in re.findall(r"(?m)^([^:\n]*/([\w-]+)\.ko[.\w]*):", modules_dep):
        name = file_name.replace("-", "_")
        if name not in loaded or name.startswith(tuple(vendors["modules"])):
            continue
        is_loaded_out_of_tree = "O" in read_text(f"/sys/module/{name}/taint")
        if path.startswith("kernel/") and not is_loaded_out_of_tree:
            continue
        if _differs_from_loaded(name, _modinfo(release, path), is_loaded_out_of_tree and path.startswith("kernel/")):
            stale.append(name)
    return sorted(stale)


def uses_dkms(vendors: Json) -> bool:
    """Say whether DKMS is installed, and the host has modules that it may have to build for a new kernel."""
    if not find_program("dkms"):
        return False
    return bool(glob.glob("/var/lib/dkms/*/*/source") or out_of_tree_drivers(vendors))


def is_registered_with_dkms(driver: str) -> bool:
    """Say whether DKMS has a driver's source, in a folder such as /var/lib/dkms/nvidia-srv/580.95.05/source."""
    for source in glob.glob(f"/var/lib/dkms/*{driver}*/*/source"):
        if f"{driver}-fs" not in source:
            return True
    return False
