"""Foresees which loaded add-on modules, such as Lustre's, the next kernel will lack after a transaction.

That kernel may not be installed yet, so this goes by the names of packages. The rule boot.modules reads the files
themselves once they are there.
"""

import glob
import os
import re
from typing import Dict, List, Optional, Tuple

from ..host_state import Host
from ..kernel import modules
from ..system import Json, find_program, output_if_any, read_text
from . import kernels
from .planner import Plan


def foresee(plan: Plan, host: Host, vendors: Json) -> List[Json]:
    """Return the modules that the next kernel will lack, in a group for each package that has them now."""
    running_index = read_text(f"/lib/modules/{host.running}/modules.dep")
    next_index = read_text(f"/lib/modules/{host.kernel}/modules.dep")
    coming = [move.name for move in plan.moves if move.new]
    dkms_runs = any(kernels.part_of_a_kernel(name) or kernels.is_built_by_dkms(name) for name in coming)
    groups: Dict[Tuple[Optional[str], bool], List[str]] = {}
    for name in modules.loaded_add_ons(vendors):
        if host.operator and name.startswith(tuple(vendors["modules"])):
            continue
        path = modules.module_path(name, running_index, vendors)
        if _is_there(modules.module_path(name, next_index, vendors), path):
            continue
        if dkms_runs and path and _dkms_builds(name, path, host):
            continue
        package = _owner(path, host)
        if not any(_brings(other, name, package, host, vendors) for other in coming):
            groups.setdefault((package, not _may_be_linked(path, host)), []).append(name)
    found = []
    for (package, is_certain), names in groups.items():
        found.append({"kernel": host.kernel, "names": names, "package": package, "is_certain": is_certain})
    return found


def _is_there(next_path: Optional[str], running_path: Optional[str]) -> bool:
    """Say whether the next kernel has a module already. Its own mlx5_core does not stand in for OFED's."""
    if not next_path:
        return False
    return not next_path.startswith("kernel/") or not running_path or running_path.startswith("kernel/")


def _dkms_builds(name: str, path: str, host: Host) -> bool:
    """Say whether DKMS built a module, and builds it for each new kernel. It does so only with AUTOINSTALL=yes."""
    file_pattern = name.replace("_", "[-_]") + ".ko*"
    for built in glob.glob(f"/var/lib/dkms/*/*/{host.running}/*/module/{file_pattern}"):
        version_folder = built.partition(f"/{host.running}/")[0]
        settings = read_text(glob.escape(f"{version_folder}/source/dkms.conf"))
        return bool(re.search(r"""(?m)^\s*AUTOINSTALL=["']?[yY]""", settings))
    return path.startswith("updates/dkms/")


def _owner(path: Optional[str], host: Host) -> Optional[str]:
    """Return the package that has a file of the running kernel. dpkg may know it with or without /usr."""
    if not path:
        return None
    file = os.path.realpath(os.path.join("/lib/modules", host.running, path))
    if host.manager == "apt":
        answer = output_if_any(["dpkg-query", "--search", "*" + re.sub("^/usr", "", file)])
        found = re.search(r"(?m)^([^\s:,]+)\S*: /", answer)
    else:
        found = re.search(r"(?m)^= (\S+)$", output_if_any(["rpm", "-qf", "--qf", "= %{NAME}\n", file]))
    if not found:
        return None
    return found.group(1)


def _brings(package: str, module: str, owner: Optional[str], host: Host, vendors: Json) -> bool:
    """Say whether a package that the transaction installs has a module for the next kernel, by the package's name."""
    if package == owner:
        return host.running not in owner
    is_for_the_next_kernel = host.kernel in package
    if owner and is_for_the_next_kernel and _stem(package, host.kernel) == _stem(owner, host.running):
        return True
    if kernels.part_of_a_kernel(package) or not (is_for_the_next_kernel or kernels.has_modules(package)):
        return False
    if host.running in package and host.running != host.kernel:
        return False
    for driver in vendors["modules"]:
        if kernels.has_driver(package, driver):  # it has nvidia_peermem, but not nvidia_fs
            return module == f"{driver}_peermem" or kernels.has_driver(owner or "", driver)
    return _product(owner or module) == _product(package) != "linux"


def _stem(package: str, release: str) -> str:
    """Return a package's name without its numbers, so that two drivers' packages for two kernels are alike."""
    return re.sub(r"\d+", "", package.replace(release, ""))


def _product(name: str) -> str:
    """Return "lustre" for lustre-client-dkms and for kmod-lustre-client."""
    return re.split("[-_]", re.sub("^kmod-", "", name))[0]


def _may_be_linked(path: Optional[str], host: Host) -> bool:
    """Say whether RHEL's weak-modules may link a module into the next kernel. It does if the symbols still match."""
    return bool(
        path and path.startswith(("extra/", "weak-updates/")) and find_program("weak-modules") and host.manager == "dnf"
    )
