"""The evidence about the first boot of an image."""

from typing import TypedDict

from gpupolicy.model.evidence.base import Key


class GivenBoot(TypedDict):
    """What the user gave with --kernel and --kernel-args."""

    release: str | None
    arguments: str | None


class UnifiedKernel(TypedDict):
    """What a unified kernel image has inside. A text is empty if its section is missing."""

    release: str
    arguments: str


class _UnitFile(TypedDict):
    state: str  # starts, blocked, on-demand, disabled, masked or not-found
    source: str


class UnitAtBoot(_UnitFile, total=False):
    """What the first boot does with a unit."""

    obstacle: str  # why it is blocked, or why one that starts may not run
    memlock: list[str]  # the limit and its file, if a file sets one


class MountAtBoot(TypedDict):
    """What the first boot does with a mount point."""

    state: str  # mounts, on-demand, noauto, masked, no-helper or none
    type: str
    source: str


class WhatStarts(TypedDict):
    """The units and mounts that were asked about, and the first script that names each setting."""

    units: dict[str, UnitAtBoot]
    mounts: dict[str, MountAtBoot]
    mentions: dict[str, str]


class ModuleLoaders(TypedDict):
    """What makes the kernel load a module, besides a list that names it."""

    users: list[str]  # the modules that need it
    needs: list[str]  # the modules that it needs
    lacks: list[str]  # those of them whose file is missing
    on_request: bool  # a device or a program can ask for it through an alias
    accelerators: list[str]  # the PCI ids of its devices. `10de:` stands for every accelerator of that vendor


GIVEN_BOOT = Key("given boot", GivenBoot)
UNIFIED_KERNELS = Key("unified kernels", dict[str, UnifiedKernel])
IS_FOR_ARM = Key("is for arm", bool)
WHAT_STARTS = Key("first boot", WhatStarts)
SYSCTL_FILES = Key("sysctl.d", dict[str, list[str]])  # a path below /proc/sys: its value and its file, or nothing
LISTED_MODULES = Key("modules-load.d", dict[str, str])  # a module: the file that lists it


def kernel_config(release: str) -> Key[list[str]]:
    """Return the key of the options that a kernel was built with, without their `CONFIG_`."""
    return Key(f"kernel config {release}", list[str])


def module_loaders(release: str) -> Key[dict[str, ModuleLoaders]]:
    """Return the key of what loads each module that was asked about."""
    return Key(f"module loaders {release}", dict[str, ModuleLoaders])
