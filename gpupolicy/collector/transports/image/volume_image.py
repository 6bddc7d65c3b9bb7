"""An image that is made of volumes. The files that the probe reads are copied out under numbers, when it asks."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import re
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpupolicy.collector.transports.image.errors import ImageError, damaged
from gpupolicy.collector.transports.image.file_system import Image
from gpupolicy.collector.transports.image.volumes.base import Entry, Volume, implied_folder
from gpupolicy.collector.transports.image.workspace import Workspace
from gpupolicy.probe.node import FILE_LIMIT, ReadError
from gpupolicy.storage.member_limits import LimitError, check_link_length, check_path

MODULE_ENDING = re.compile(r"\.ko(?:\.(?:gz|xz|zst))?$")


@dataclass(frozen=True)
class Place:
    """An entry, and the volume that it is in."""

    volume: Volume
    entry: Entry


class UnreadableVolume(Volume):
    """Stands for a partition that belongs to the image and cannot be read. Nothing in it is absent."""

    def __init__(self, reason: str) -> None:
        self.root = implied_folder()
        self._reason = reason

    def list_folder(self, folder: Entry) -> list[tuple[str, Entry]]:
        """Raise the reason."""
        raise UnreadableError(self._reason)

    def copy(self, file: Entry) -> Path:
        """Raise the reason."""
        raise UnreadableError(self._reason)


class UnreadableError(OSError):
    """One part of an image cannot be read. The rules that need it are unknown, and the others are judged."""

    def __init__(self, reason: str) -> None:
        super().__init__(errno.EIO, reason)


def top_of(volume: Volume) -> Place:
    """Return a volume's root folder."""
    return Place(volume, volume.root)


class VolumeImage(Image):
    """A root volume, and any that are joined to it."""

    def __init__(self, root: Volume, workspace: Workspace, timeout: float) -> None:
        super().__init__(workspace.folder, timeout)
        self.root_volume = root
        self.mounts: dict[str, Place] = {}  # by resolved path
        self._folders = {"": top_of(root)}  # those that have been reached, by resolved path
        self._workspace = workspace
        self._copies: dict[Entry, Path] = {}
        self._failure: Exception | None = None

    def join(self, point: str, place: Place) -> None:
        """Put something at a resolved path, as a mount does."""
        self.mounts[point] = place
        self._folders = {"": top_of(self.root_volume)}

    def raise_failure(self) -> None:
        """Raise the first failure of a volume. The probe goes on after a failed read, but the image is not whole."""
        if self._failure:
            raise self._failure

    def needs_another_run(self) -> bool:
        """Fetch the files that the probe has missed. If there were any, forget the evidence and return True."""
        if not self.root_volume.fetch_missed():
            return False
        super().__init__(self.scratch, self.timeout)
        return True

    def close(self) -> None:
        """End the tools that are still running."""
        self._workspace.stop_tools()
        super().close()

    def place(self, path: str) -> Place:
        """Return what is at a resolved path. Raise OSError if there is nothing."""
        with self._reading():
            return self._walk(path)

    def link_target(self, path: str) -> str | None:
        """Return a link's target, or None for anything else."""
        with self._reading():
            place = self._walk(path)
            if stat.S_ISLNK(place.entry.mode) and place.entry.target is None:
                check_link_length(place.entry.size)
                place.entry.target = place.volume.read_link(place.entry)
            return place.entry.target

    def listdir(self, path: str) -> list[str]:
        """Return the names in a folder."""
        resolved = self.resolve(path)
        with self._reading():
            place = self._walk(resolved)
            if not stat.S_ISDIR(place.entry.mode):
                raise _os_error(errno.ENOTDIR, path)
            names = set(place.volume.names(place.entry))
        return list(names | self._names_towards_mounts(resolved))

    def locate(self, path: str) -> str:
        """Return a regular file's copy. Anything else is replaced by a folder."""
        with self._reading():
            place = self._walk(path)
            if not stat.S_ISREG(place.entry.mode):
                return str(self.scratch)
            copy = self._copy(place)
            if ending := MODULE_ENDING.search(path):  # modinfo goes by the ending
                named = copy.with_suffix(ending[0])
                if not named.exists():
                    named.symlink_to(copy.name)
                return str(named)
            return str(copy)

    def exists(self, path: str) -> bool:
        """Say whether the path exists, without copying the file."""
        try:
            self._entry(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def size(self, path: str) -> int:
        """Return a file's size in bytes, without copying it."""
        entry = self._entry(path)
        if stat.S_ISDIR(entry.mode):
            return super().size(path)
        return entry.size

    def ownership(self, path: str) -> tuple[int, int]:
        """Return the owner's id and the mode, as the image has them."""
        entry = self._entry(path)
        return entry.uid, stat.S_IMODE(entry.mode)

    def read_bytes(self, path: str, limit: int = FILE_LIMIT) -> bytes:
        """Return a file's content. One that is over the limit is not copied."""
        entry = self._entry(path)
        if stat.S_ISREG(entry.mode) and entry.size > limit:
            raise ReadError("truncated", f"is larger than {limit} bytes")
        return super().read_bytes(path, limit)

    def start(self, work: Callable[..., None], *args: Any) -> None:
        """Run a reader at once. Nothing in an image can block, and threads would only wait for each other."""
        work(self, *args)

    def hidden_tree(self) -> tuple[str, Image] | None:
        """Return the files that later layers removed, or else the root file system without its mounts."""
        removed = self.root_volume.removed()
        if removed is not None:
            return "in an earlier layer", VolumeImage(removed, self._workspace, self.timeout)
        if self.mounts:
            return "under a mount point", VolumeImage(self.root_volume, self._workspace, self.timeout)
        return None

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Use the volumes, with the probe's clock stopped. Note a failure, and give it to the probe as OSError."""
        if self._failure:
            raise UnreadableError("the image could not be read")
        started = time.monotonic()
        try:
            yield
        except (FileNotFoundError, NotADirectoryError, UnreadableError):
            raise
        except (ImageError, LimitError, OSError, MemoryError) as error:
            self._failure = error
            raise UnreadableError(str(error)) from error
        finally:
            self.deadline += time.monotonic() - started

    def _entry(self, path: str) -> Entry:
        resolved = self.resolve(path)
        if resolved == "/dev/null":
            return Entry(stat.S_IFCHR | 0o666)
        return self.place(resolved).entry

    def _walk(self, path: str) -> Place:
        """Return what is at a resolved path. Start at the folder above it, if that has been reached before."""
        walked = path.rpartition("/")[0]
        if walked not in self._folders:
            walked = ""
        place = self._folders[walked]
        for name in filter(None, path.removeprefix(walked).split("/")):
            walked += f"/{name}"
            place = self.mounts.get(walked) or self._step(place, walked)
            check_path(walked)
            if stat.S_ISDIR(place.entry.mode):
                self._folders[walked] = place
        return place

    def _step(self, folder: Place, path: str) -> Place:
        """Return what a folder has under the last name of the path."""
        if not stat.S_ISDIR(folder.entry.mode):
            raise _os_error(errno.ENOTDIR, path)
        entry = folder.volume.child(folder.entry, path.rpartition("/")[2])
        if entry is None:
            if not self._names_towards_mounts(path):
                raise _os_error(errno.ENOENT, path)
            entry = implied_folder()  # systemd makes the folders above a mount point
            entry.children = {}
        return Place(folder.volume, entry)

    def _names_towards_mounts(self, folder: str) -> set[str]:
        """Return the names in a folder that are mount points, or lead to one."""
        prefix = posixpath.join(folder, "")
        names = set()
        for point in self.mounts:
            if point.startswith(prefix):
                names.add(point.removeprefix(prefix).partition("/")[0])
        return names

    def _copy(self, place: Place) -> Path:
        entry = place.entry
        if entry not in self._copies:
            copy = place.volume.copy(entry)
            if copy is None:
                return self._workspace.save([])  # this run of the probe only finds out what to fetch
            if copy.stat().st_size != entry.size:
                raise damaged("a file does not have the size that is noted for it")
            self._copies[entry] = copy
        return self._copies[entry]


def _os_error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
