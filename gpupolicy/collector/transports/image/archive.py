"""An image in a tar archive. It is never unpacked by its members' names: the files needed are kept under numbers."""

from __future__ import annotations

import errno
import io
import itertools
import os
import posixpath
import re
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpupolicy.collector.transports import payload
from gpupolicy.collector.transports.image.file_system import Image
from gpupolicy.model.errors import InputError
from gpupolicy.probe import credentials
from gpupolicy.probe.node import ReadError
from gpupolicy.probe.vendor_table import VendorTable

MEMBER_LIMIT = 5_000_000
KEPT_LIMIT = 8 << 30
# The files whose content the probe may read, besides drivers and credentials. Reading any other file gives "unknown".
_KEPT = (
    r"/etc/",
    r"/os-release$",
    # The boot loader and the kernels
    r"/(?:boot|efi)/(?:.*/)?(?:grubenv|[^/]*\.(?:cfg|conf))$",
    r"/modprobe\.d/",
    r"/modules\.(?:dep|builtin)$",
    # Packages and runtimes
    r"/var/lib/dpkg/status$",
    r"/rpm/[^/]+$",
    r"/version(?:\.json|\.txt)?$",
    r"\.toml$",
    # What runs at boot, and Jupyter's settings
    r"/systemd/(?:user|system)/",
    r"\.sh$",
    r"^/usr/local/s?bin/",
    r"/jupyter_\w*config\.(?:py|json)$",
    r"/(?:token|stored_tokens)$",
)
_MODULE_FILE = re.compile(r"/([^/]+?)(\.ko(?:\.\w+)?)$")  # /nvidia-current.ko.xz


class ArchiveImage(Image):
    """Reads the whole archive once, and then answers from its index and the files that it kept."""

    def __init__(self, path: str, scratch: Path, request: Mapping[str, Any]) -> None:
        self.scratch = scratch
        self._path = path
        self._vendors = VendorTable(request["vendors"])
        self._kept_paths = _kept_paths(request)
        self._folders: dict[str, set[str]] = {"/": set()}
        self._links: dict[str, str] = {}
        self._copies: dict[str, str | None] = {}  # None: the file exists, and was not kept
        self._ownership: dict[str, tuple[int, int]] = {}  # by the path of the copy
        self._empty_files: set[str] = set()
        self._numbers = itertools.count()
        self._kept_bytes = 0
        self._read_archive()
        (scratch / "not-kept").touch()
        super().__init__(scratch, payload.timeout_of(request))  # the probe's time starts only now

    def _read_archive(self) -> None:
        with open(self._path, "rb") as file, tarfile.open(fileobj=file, mode="r:*") as archive:
            for number, member in enumerate(iter(archive.next, None)):
                archive.members.clear()  # type: ignore[attr-defined]
                if number > MEMBER_LIMIT:
                    raise InputError(f"{self._path}: has more than {MEMBER_LIMIT} members")
                self._add(archive, member)
            # tarfile takes a missing header for the end. A whole archive has a block of zeros there.
            archive.fileobj.seek(archive.offset)
            if archive.fileobj.read(512) != bytes(512):
                raise tarfile.ReadError("unexpected end of data")

    def _add(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        """Enter one member in the index, as tar would unpack it."""
        if ".." in member.name.split("/"):
            return
        folder, name = posixpath.split(posixpath.normpath("/" + member.name.lstrip("/")))
        path = posixpath.join(self.resolve(folder), name)
        if not name or (member.isdir() and path in self._links):
            return
        self._add_to_parents(path)
        # A later member replaces an earlier one.
        self._links.pop(path, None)
        self._copies.pop(path, None)
        self._empty_files.discard(path)

        if member.isfile() and member.size == 0:
            self._empty_files.add(path)
        if member.isdir():
            self._folders.setdefault(path, set())
        elif member.issym():
            self._links[path] = member.linkname
        elif member.islnk():
            self._copies[path] = self._copies.get(self.resolve("/" + member.linkname))
        elif member.isfile() and (self._kept_paths.search(path) or self._is_driver(path)):
            self._copies[path] = self._copy(archive, member, path)
        else:
            self._copies[path] = None

    def _add_to_parents(self, path: str) -> None:
        """List the path in each folder above it. An archive need not have members for its folders."""
        while path != "/":
            path, name = posixpath.split(path)
            self._folders.setdefault(path, set()).add(name)

    def _is_driver(self, path: str) -> bool:
        module = _MODULE_FILE.search(path)
        return bool(module and self._vendors.driver_module(module[1].replace("-", "_")))

    def _copy(self, archive: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> str:
        """Copy a member to the scratch folder, and return the copy's path."""
        self._kept_bytes += member.size
        if self._kept_bytes > KEPT_LIMIT:
            raise InputError(
                f"{self._path}: its configuration and driver files come to more than {KEPT_LIMIT >> 30} GiB"
            )
        copy = str(self.scratch / str(next(self._numbers)))
        if module := _MODULE_FILE.search(path):
            copy += module[2]  # modinfo goes by the ending
        with open(copy, "xb") as file:
            shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), file)
        self._ownership[copy] = (member.uid, member.mode & 0o7777)
        return copy

    def link_target(self, path: str) -> str | None:
        """Return a link's target, or None for anything else."""
        if path not in self._links and path not in self._copies and path not in self._folders:
            raise _absent(path)
        return self._links.get(path)

    def locate(self, path: str) -> str:
        """Return a file's copy. An empty file replaces one that was not kept, and the scratch folder any folder."""
        self.link_target(path)  # raises if there is nothing
        if path not in self._copies:
            return str(self.scratch)
        return self._copies[path] or str(self.scratch / "not-kept")

    def size(self, path: str) -> int:
        """Return 0 for an empty file, and 1 for any other. The probe asks no more than that."""
        if self.resolve(path) in self._empty_files:
            return 0
        return 1

    def ownership(self, path: str) -> tuple[int, int]:
        """Return the owner's id and the mode, as the archive has them."""
        return self._ownership[self.real(path)]

    def read_bytes(self, path: str, *limit: int) -> bytes:
        """Return the content of a file that was kept."""
        resolved = self.resolve(path)
        if resolved in self._copies and self._copies[resolved] is None and resolved != "/dev/null":
            raise ReadError(
                "not_collected", "is not read from an archive at this place; unpack it and audit the folder"
            )
        return super().read_bytes(path, *limit)

    def listdir(self, path: str) -> list[str]:
        """Return the names in a folder."""
        folder = self.resolve(path)
        if folder not in self._folders:
            raise _absent(path)
        return list(self._folders[folder])


def _kept_paths(request: Mapping[str, Any]) -> re.Pattern[str]:
    """Return a pattern for the files to keep. In a credential's path, such as ~/.ssh/id_*, ~ is any folder."""
    patterns = list(_KEPT)
    for path in credentials.patterns(request.get("credentials", ())):
        patterns.append(re.escape(path.lstrip("~")).replace(r"\*", "[^/]*") + "$")
    return re.compile("|".join(patterns))


def _absent(path: str) -> OSError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
