"""What the roles changed, or would change."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

FORMAT = "gpupolicy.changes/1"
ChangeKind = Literal["setting", "packages", "reboot", "folder"]


@dataclass(frozen=True)
class TaskChange:
    """One task that changed something. `task` and `diff` are for people, and their wording may change."""

    role: str
    task: str
    diff: str
    kind: ChangeKind | None = None  # None: it comes from a plan that was written without this field

    def subjects(self) -> list[str]:
        """Return what was changed, such as the paths of files."""
        return [line for line in self.diff.splitlines() if not line.startswith(("+", "-"))]

    def changed_lines(self) -> list[str]:
        """Return the lines that were added to files or removed from them, each after a + or a -."""
        return [line for line in self.diff.splitlines() if line.startswith(("+", "-"))]


@dataclass(frozen=True)
class Move:
    """One package that is installed, removed or changed to another version."""

    name: str
    old: str | None  # None: it is added
    new: str | None  # None: it is removed


@dataclass(frozen=True)
class LackingModules:
    """Loaded out-of-tree modules that the next kernel is expected to lack, by the names of the packages that come."""

    kernel: str
    names: tuple[str, ...]
    package: str | None  # that has them for the running kernel
    is_certain: bool  # False: RHEL's weak-modules may still link them into that kernel

    def __str__(self) -> str:
        names = ", ".join(self.names)
        if not self.is_certain:
            return f"{self.kernel} may lack {names}, unless weak-modules finds the running kernel's files compatible"
        if self.package:
            advice = "name the package for the new kernel in golden.packages"
            return f"{self.kernel} would lack {names}, now from {self.package}; {advice}"
        return f"{self.kernel} would lack {names}, which no package provides"


@dataclass(frozen=True)
class HostChanges:
    """What the roles did on one host."""

    host: str
    error: str | None  # why the roles did not start, or did not finish
    changes: tuple[TaskChange, ...] = ()
    reboot: str | None = None  # why it needs a reboot that it did not get
    packages: tuple[Move, ...] = ()
    settings: tuple[str, ...] = ()  # the device settings and runtimes that change, such as ecc, mig, cdi or libtpu
    notes: tuple[str, ...] = ()  # for people: what the roles chose, and which of the inventory's variables they ignored
    lacking_modules: tuple[LackingModules, ...] = ()


@dataclass(frozen=True)
class Changes:
    """What the roles did on all hosts."""

    hosts: tuple[HostChanges, ...]

    @property
    def exit_code(self) -> int:
        """Return the exit code of a check: 1 if anything would change, or else 3 if a host was not checked."""
        if any(host.changes for host in self.hosts):
            return 1
        if any(host.error for host in self.hosts):
            return 3
        return 0
