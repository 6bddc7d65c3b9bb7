"""Reads the files that decide what an image does at its first boot.

Units, scripts and fstab may contain secrets. So they are interpreted here, and only the answers are kept.
"""

from typing import Any, Mapping

from .. import boot, host, startup
from ..arguments import ArgumentFilter
from ..node import Node
from ..vendor_table import VendorTable
from . import kernel_settings, mentions, modules, mounts, unified_kernels, units
from .unit_files import UnitFiles

# These are read even when no policy names them, because rules ask about them.
_USUAL_UNITS = (
    "autofs.service",
    "cloud-init-local.service",
    "containerd.service",
    "crio.service",
    "docker.service",
    "kubelet.service",
    "nvidia-fabricmanager.service",
    "nvidia-imex.service",
    "slurmd.service",
    "systemd-modules-load.service",
    "systemd-sysctl.service",
    "tuned.service",
)


def collect(node: Node, table: VendorTable, request: Mapping[str, Any]) -> None:
    """Start the readers."""
    node.extract("given boot", _given_boot, request)
    node.extract("is for arm", Node.exists, "/lib/ld-linux-aarch64.so.1")
    node.start(_read_kernels, table, request)
    node.start_extract("unified kernels", unified_kernels.read_all, request.get("kernel_args", ()))
    node.start_extract("sysctl.d", kernel_settings.sysctls, [*host.SYSCTLS, *request.get("sysctls", ())])
    node.start_extract("modules-load.d", modules.listed, table)
    node.start_extract("first boot", _read_what_starts, request)


def _given_boot(node: Node, request: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the kernel and the arguments that the user gave, without arguments that may be secret."""
    given = request.get("given_boot", {})
    arguments = given.get("arguments")
    if arguments is not None:
        arguments = ArgumentFilter(request.get("kernel_args", ())).line(arguments)
    return {"release": given.get("release"), "arguments": arguments}


def _read_kernels(node: Node, table: VendorTable, request: Mapping[str, Any]) -> None:
    asked = request.get("modules", ())
    releases = set(node.names(boot.MODULES))
    for name in node.glob("/boot/config-*", strict=False):
        releases.add(name.partition("config-")[2])
    for release in sorted(releases):
        node.extract(f"kernel config {release}", kernel_settings.config, release)
        if asked:
            node.extract(f"module loaders {release}", modules.loaders, table, release, asked)


def _read_what_starts(node: Node, request: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the units and the mounts that are asked about, and the commands at boot that name a setting."""
    files = UnitFiles(node)
    started = units.started_at_boot(files)
    service_files = units.files_that_run(files, started)
    node.extract("cap setters", startup.cap_setters, service_files)

    unit_names = sorted({*_USUAL_UNITS, *request.get("units", ())})
    return {
        "units": {name: units.describe(files, started, name) for name in unit_names},
        "mounts": {path: mounts.describe(files, started, path) for path in request.get("mounts", ())},
        "mentions": mentions.find(node, service_files, unit_names, request),
    }
