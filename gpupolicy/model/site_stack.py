"""Facts about what the site's own stack needs of a host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from gpupolicy.model.reading import Reading, Reason, Unread


@dataclass(frozen=True)
class Unit:
    """A systemd unit."""

    state: str  # what `systemctl is-active` prints, or for an inactive unit: not-found, masked or finished


@dataclass(frozen=True)
class Mount:
    """The file system that a path is on."""

    path: str  # without links
    point: str  # where that file system is mounted
    type: str
    is_shared: bool  # it is a network or cluster file system
    read_only: bool
    fstab: str | None  # ro or rw, if /etc/fstab has the mount point
    hung: bool
    problem: Reading[str | None]  # why it does not answer, such as "Stale file handle"


@dataclass(frozen=True)
class ModuleOption:
    """The value that modprobe.d gives a module's parameter."""

    value: str
    source: str


@dataclass(frozen=True)
class SiteStack:
    """The units, mounts and module parameters that a policy named, and the host's memory and CPU governors."""

    units: Mapping[str, Reading[Unit]]
    mounts: Mapping[str, Reading[Mount]]
    module_parameters: Mapping[str, Reading[str]]  # by module.parameter
    module_options: Mapping[str, Reading[ModuleOption | None]]  # by module.parameter
    memory_without_cpus_mib: Reading[int]  # on NUMA nodes that have no CPU, as that of a Grace system's GPUs is
    cpu_governors: Reading[Mapping[str, tuple[int, ...]]]  # governor: the CPUs that have it
    is_from_saved_file: bool = False  # another tool collected the evidence

    def why_not_read(self, name: str) -> Unread:
        """Return the reason why one of the tables lacks a name."""
        if self.is_from_saved_file:
            return Unread(Reason.NOT_IN_SOURCE, "", "the saved file does not say")
        return Unread(Reason.NOT_COLLECTED, name, "was not collected; collect again with this policy")


@dataclass(frozen=True)
class OutOfTreeModule:
    """A loaded module that is not a part of the kernel's own source tree."""

    name: str
    users: tuple[str, ...]  # the loaded modules that depend on it
