"""The sysctl values after a boot: those of sysctl.d, or else of the kernel's arguments, or else the defaults."""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.model import evidence, kernel_args
from gpupolicy.model.first_boot import Setting
from gpupolicy.model.reading import Reading, Reason, Unread, need
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.sysctl import swap_separators

# Defaults that depend on neither the hardware nor the build, from Linux's Documentation/admin-guide/sysctl.
DEFAULTS = {
    "fs.aio-max-nr": "65536",
    "net.core.netdev_max_backlog": "1000",
    "vm.dirty_background_ratio": "10",
    "vm.max_map_count": "65530",
    "vm.overcommit_memory": "0",
    "vm.overcommit_ratio": "50",
    "vm.swappiness": "60",
    "vm.vfs_cache_pressure": "100",
    "vm.zone_reclaim_mode": "0",
}
_NUMA_BALANCING = {"disable": "0", "enable": "1"}


def values(snapshot: Snapshot, arguments: Sequence[str], source: str) -> dict[str, Reading[Setting | None]]:
    """Return each value that the probe was asked about, by its dotted name."""
    in_files = need(snapshot.extract(evidence.SYSCTL_FILES))
    found: dict[str, Reading[Setting | None]] = {}
    for path, line in in_files.items():
        name = swap_separators(path)
        if line:
            value, file = line
            found[name] = Setting(" ".join(value.split()), file)
        else:
            found[name] = _without_a_file(name, arguments, source)
    return found


def _without_a_file(name: str, arguments: Sequence[str], source: str) -> Reading[Setting | None]:
    given = kernel_args.named(arguments, f"sysctl.{name}")
    if given:
        value = given[-1].partition("=")[2]
        if kernel_args.REDACTED in value:
            return Unread(Reason.NEEDS_NODE, source, f"sets {name}, and the snapshot does not keep that value")
        return Setting(value, source)
    if name == "kernel.numa_balancing":
        for word in reversed(kernel_args.values(arguments, "numa_balancing")):
            if word in _NUMA_BALANCING:
                return Setting(_NUMA_BALANCING[word], source)
    if name in DEFAULTS:
        return Setting(DEFAULTS[name], "the kernel's default", is_default=True)
    return None
