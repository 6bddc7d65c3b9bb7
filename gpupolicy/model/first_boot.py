"""What the files of an image say about its first boot."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from gpupolicy.model.reading import Reading


@dataclass(frozen=True)
class Setting:
    """A value, and the file that sets it."""

    value: str
    source: str
    is_default: bool = False  # no file sets it, and this is the kernel's own value


@dataclass(frozen=True)
class UnitAtBoot:
    """What the first boot does with a systemd unit."""

    state: str  # starts, blocked, on-demand, disabled, masked or not-found
    source: str
    obstacle: str | None = None  # why it is blocked, or why one that starts may not run
    memlock: Setting | None = None  # as systemd writes it: infinity, 64K or 8M:16M


@dataclass(frozen=True)
class MountAtBoot:
    """What the first boot does with a mount point."""

    state: str  # mounts, on-demand, noauto, masked, no-helper or none
    type: str
    source: str


@dataclass(frozen=True)
class ModuleLoaders:
    """What makes the kernel load a module, besides a list that names it."""

    users: tuple[str, ...]  # the modules that need it
    needs: tuple[str, ...]  # the modules that it needs
    lacks: tuple[str, ...]  # those of them whose file is missing
    on_request: bool  # a device or a program can ask for it through an alias
    accelerators: tuple[str, ...]  # how the PCI ids of its devices start


@dataclass(frozen=True)
class FirstBoot:
    """The state that an image reaches at its first boot, as far as its files decide it."""

    arguments: Reading[tuple[str, ...]]
    arguments_source: str
    is_provisioned: bool  # the user gave the kernel or its arguments
    iommu: Reading[Mapping[str, frozenset[str]]]  # a maker of CPUs: the modes that its machines can get
    hugepages: Reading[Mapping[str, Setting]]  # by page size
    transparent_hugepages: Reading[Setting]
    sysctl: Reading[Mapping[str, Reading[Setting | None]]]  # None: it keeps a default that is not known
    listed_modules: Reading[Mapping[str, str]]  # a module: the file that has it loaded at boot
    module_loaders: Reading[Mapping[str, ModuleLoaders]]
    units: Reading[Mapping[str, UnitAtBoot]]
    mounts: Reading[Mapping[str, MountAtBoot]]
    mentions: Reading[Mapping[str, str]]  # a setting, such as `mount /scratch`: a script that names it
