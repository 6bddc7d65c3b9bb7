"""The software of an image or a node, for its bill of materials and for `diff`.

A bill has nothing that names its host, so the hosts of a fleet share a few bills.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

Part = Literal["host", "os", "packages", "kernels", "modules", "firmware files", "device firmware", "runtimes"]


@dataclass(frozen=True)
class InstalledPackage:
    """A package of dpkg or rpm. Two architectures or two versions of one name are two packages."""

    name: str
    version: str  # whole, as in 1:2.36-9
    arch: str | None = None
    source: str | None = None  # as the manager has it: `glibc`, `glibc (2.36-9)` or `glibc-2.34-100.el9.src.rpm`
    state: str = "installed"  # or the state in which dpkg left it, such as half-configured


@dataclass(frozen=True)
class KernelModule:
    """A module that is not a part of its kernel."""

    name: str
    version: str | None
    kernel: str | None
    path: str | None = None  # None: it is loaded, and the kernel's folder has no such file
    loaded: bool = False
    version_unread: bool = False  # otherwise a module without a version states none


@dataclass(frozen=True)
class FirmwareFile:
    """A file that an accelerator's driver loads."""

    path: str
    version: str | None = None  # if the path shows it


@dataclass(frozen=True)
class RuntimeVersion:
    """One version of a runtime such as CUDA, whether or not it came in a package."""

    name: str
    version: str


@dataclass(frozen=True)
class Gap:
    """Why a part of a bill may lack something."""

    part: Part
    why: str


@dataclass(frozen=True)
class Bill:
    """What is installed. It is whole only if it has no gaps. The devices' firmware is in the host's summary."""

    os_id: str | None = None
    os_version: str | None = None
    manager: str | None = None  # dpkg or rpm
    packages: tuple[InstalledPackage, ...] = ()
    kernel: str | None = None  # the release that runs, or that an image would boot
    kernels: tuple[str, ...] = ()  # that one, and the others that are installed
    modules: tuple[KernelModule, ...] = ()
    firmware_files: tuple[FirmwareFile, ...] = ()
    runtimes: tuple[RuntimeVersion, ...] = ()
    gaps: tuple[Gap, ...] = ()

    def why_partial(self, part: Part) -> str | None:
        """Return why a part may lack something, or None if it is whole."""
        return "; ".join(gap.why for gap in self.gaps if gap.part == part) or None


class SharedBills:
    """Makes equal bills one object, and equal packages of different bills too, so that a fleet fits in memory."""

    def __init__(self) -> None:
        self._bills: dict[Bill, Bill] = {}
        self._packages: dict[InstalledPackage, InstalledPackage] = {}

    def share(self, bill: Bill | None) -> Bill | None:
        """Return the one object that stands for this bill."""
        if bill is None:
            return None
        shared = self._bills.get(bill)
        if shared is None:
            packages = tuple(self._packages.setdefault(package, package) for package in bill.packages)
            shared = replace(bill, packages=packages)
            self._bills[shared] = shared
        return shared
