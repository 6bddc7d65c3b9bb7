"""An image as the probe's `Node`. Links are followed one name at a time, so that none can lead out of the image."""

from __future__ import annotations

import errno
import os
import posixpath
import shutil
import stat
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from gpupolicy.collector.transports.image.errors import ImageError
from gpupolicy.collector.transports.image.workspace import find_program
from gpupolicy.probe.node import Node, ReadError

_RPM_DATABASES = ("/usr/lib/sysimage/rpm", "/var/lib/rpm")
T = TypeVar("T")

_RUN_LIMIT = 32  # each run of the probe can find the names of further files in those that it has read
_STEP_LIMIT = 4096  # names followed in one path
_CLOSING_WAIT_S = 3.0


class Image(Node):
    """What the images of all formats have in common. `scratch` is a temporary folder."""

    live = False

    def __init__(self, scratch: Path, timeout: float) -> None:
        super().__init__("/", timeout)
        self.scratch = scratch

    def link_target(self, path: str) -> str | None:
        """Return a link's target, or None for anything else. Raise OSError if there is nothing at the path.

        No folder above `path` may be a link.
        """
        raise NotImplementedError

    def locate(self, path: str) -> str:
        """Return where the file or folder at a resolved path is on this machine."""
        raise NotImplementedError

    def needs_another_run(self) -> bool:
        """Say whether the probe must run again, because files that it asked for have been fetched only now."""
        return False

    def read_whole(self, read: Callable[[], T]) -> T:
        """Return what `read` finds, once it has had every file that it asks for."""
        for _ in range(_RUN_LIMIT):
            found = read()
            self.raise_failure()
            if not self.needs_another_run():
                return found
        raise ImageError(f"would have to be read more than {_RUN_LIMIT} times; decompress it first")

    def hidden_tree(self) -> tuple[str, Image] | None:
        """Return the files that the image holds out of a node's sight, if it has any, with words for where they are."""
        return None

    def raise_failure(self) -> None:
        """Raise the error, if a read has shown that the image is damaged or over a limit."""

    def close(self) -> None:
        """Let the probe start no further tool, and give its threads a moment to end."""
        self.deadline = time.monotonic()
        wait_until = time.monotonic() + _CLOSING_WAIT_S
        for thread in self._threads:
            thread.join(max(0.0, wait_until - time.monotonic()))

    def resolve(self, path: str) -> str:
        """Return the path without links, as if the image were the root."""
        resolved = ""
        names = path.split("/")
        for _ in range(_STEP_LIMIT):
            if not names:
                return resolved or "/"
            name = names.pop(0)
            if name in ("", "."):
                continue
            if name == "..":
                resolved = resolved.rpartition("/")[0]
                continue
            try:
                target = self.link_target(f"{resolved}/{name}")
            except (FileNotFoundError, NotADirectoryError):
                target = None
            if target is None:
                resolved += f"/{name}"
                continue
            if target.startswith("/"):
                resolved = ""
            names = target.split("/") + names
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)

    def real(self, path: str) -> str:
        """Return the path on this machine."""
        resolved = self.resolve(path)
        if resolved == "/dev/null":
            return os.devnull
        return self.locate(resolved)

    def check_present(self, path: str) -> None:
        """Raise OSError unless there is something at the path, even a dangling link."""
        folder, name = posixpath.split(path)
        if name in ("", ".", ".."):
            os.stat(self.real(path))
        else:
            self.link_target(posixpath.join(self.resolve(folder), name))

    def reader(self, tool: str) -> list[str] | None:
        """Return the start of a command that reads the image with the controller's own copy of a tool."""
        if tool != "rpm":
            return [_controllers_tool(tool)]
        for folder in _RPM_DATABASES:
            if self.glob(f"{folder}/*"):
                return [_controllers_tool(tool), "--dbpath", self._copy_rpm_database(folder)]
        return None

    def _copy_rpm_database(self, folder: str) -> str:
        """Return the folder of a copy without lock files. rpm may write to its database even for a query."""
        copy = tempfile.mkdtemp(dir=self.scratch)
        for path in self.glob(f"{folder}/*"):
            name = posixpath.basename(path)
            if os.path.isfile(self.real(path)) and not name.startswith("__db"):
                shutil.copyfile(self.real(path), os.path.join(copy, name))
        return copy


class FolderImage(Image):
    """An image that is unpacked or mounted."""

    def __init__(self, path: str, scratch: Path, timeout: float) -> None:
        super().__init__(scratch, timeout)
        self._top = os.path.realpath(path).rstrip("/")

    def link_target(self, path: str) -> str | None:
        """Return a link's target, or None for anything else."""
        if stat.S_ISLNK(os.lstat(self._top + path).st_mode):
            return os.readlink(self._top + path)
        return None

    def locate(self, path: str) -> str:
        """Return where a file or folder is on this machine. Anything else is replaced by a folder."""
        mode = os.lstat(self._top + path).st_mode
        if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
            return self._top + path
        # A device node would lead to this machine's devices, and merely opening some has effects.
        return str(self.scratch)

    def listdir(self, path: str) -> list[str]:
        """Return the names in a folder."""
        return os.listdir(self._top + self.resolve(path))


def _controllers_tool(tool: str) -> str:
    program = find_program(tool)
    if not program:
        raise ReadError("failed", f"{tool} is needed on the machine that runs gpupolicy")
    return program
