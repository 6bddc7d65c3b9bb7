"""An unbooted root file system, as a folder or a tar archive.

Links are followed here, one name at a time, as if the image were the root, so none can lead outside it. An archive is
never unpacked by its members' names: the few files that the probe reads are kept under numbers.
"""

from __future__ import annotations

import errno
import io
import itertools
import lzma
import os
import posixpath
import re
import shutil
import stat
import tarfile
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpupolicy.collector.transports import payload
from gpupolicy.model.errors import InputError
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.probe import credentials
from gpupolicy.probe import main as probe
from gpupolicy.probe.node import Node, ReadError

MEMBER_LIMIT = 5_000_000
KEPT_LIMIT = 8 << 30
_RPM_DATABASES = ("/usr/lib/sysimage/rpm", "/var/lib/rpm")
_KEPT = re.compile(
    r"/etc/|/(?:boot|efi)/(?:.*/)?(?:grubenv|[^/]*\.(?:cfg|conf))$|/os-release$|/modprobe\.d/|/var/lib/dpkg/status$|/rpm/[^/]+$"
    r"|/modules\.(?:dep|builtin)$|/(?:nvidia[\w-]*|amdgpu|i915|xe|neuron|habanalabs|vfio.pci)\.ko(?:\.\w+)?$"
    r"|/version(?:\.json|\.txt)?$|\.toml$"
    r"|/jupyter_\w*config\.(?:py|json)$|/systemd/(?:user|system)/|/(?:token|stored_tokens)$|\.sh$|^/usr/local/s?bin/"
)


def _absent(path: str) -> OSError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


class _Image(Node):
    live = False

    def __init__(self, scratch: Path, timeout: float) -> None:
        super().__init__("/", timeout)
        self.scratch = scratch

    def target(self, path: str) -> str | None:
        """Of the link at a path that has no link above it. None for anything else, and raises for nothing."""
        raise NotImplementedError

    def locate(self, path: str) -> str:
        """Where the file or folder at a resolved path is on this machine."""
        raise NotImplementedError

    def resolve(self, path: str) -> str:
        resolved, rest = "", path.split("/")
        for _ in range(4096):
            if not rest:
                return resolved or "/"
            name = rest.pop(0)
            if name == "..":
                resolved = resolved.rpartition("/")[0]
            elif name not in ("", "."):
                try:
                    target = self.target(f"{resolved}/{name}")
                except (FileNotFoundError, NotADirectoryError):
                    target = None
                if target is None:
                    resolved += f"/{name}"
                else:
                    resolved, rest = "" if target.startswith("/") else resolved, target.split("/") + rest
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)

    def real(self, path: str) -> str:
        resolved = self.resolve(path)
        return os.devnull if resolved == "/dev/null" else self.locate(resolved)

    def check_present(self, path: str) -> None:
        folder, name = posixpath.split(path)
        if name in ("", ".", ".."):
            os.stat(self.real(path))
        else:
            self.target(posixpath.join(self.resolve(folder), name))

    def reader(self, tool: str) -> list[str] | None:
        """The controller's own tool. rpm gets a copy of the database, which it may write to."""
        folder = next((path for path in _RPM_DATABASES if self.glob(f"{path}/*")), None)
        if tool == "rpm" and not folder:
            return None
        program = shutil.which(tool, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
        if not program:
            raise ReadError("failed", f"{tool} is needed on the machine that runs gpupolicy")
        if tool != "rpm":
            return [program]
        copy = Path(tempfile.mkdtemp(dir=self.scratch))
        for path in self.glob(f"{folder}/*"):
            if os.path.isfile(self.real(path)) and not posixpath.basename(path).startswith("__db"):
                shutil.copyfile(self.real(path), copy / posixpath.basename(path))
        return [program, "--dbpath", str(copy)]


class _Folder(_Image):
    def __init__(self, path: str, scratch: Path, timeout: float) -> None:
        super().__init__(scratch, timeout)
        self.top = os.path.realpath(path).rstrip("/")

    def target(self, path: str) -> str | None:
        return os.readlink(self.top + path) if stat.S_ISLNK(os.lstat(self.top + path).st_mode) else None

    def locate(self, path: str) -> str:
        mode = os.lstat(self.top + path).st_mode
        # A device node would lead to this machine's devices, and merely opening some has effects.
        return self.top + path if stat.S_ISREG(mode) or stat.S_ISDIR(mode) else str(self.scratch)

    def listdir(self, path: str) -> list[str]:
        return os.listdir(self.top + self.resolve(path))


class _Archive(_Image):
    def __init__(self, path: str, scratch: Path, timeout: float, wanted: Sequence[str]) -> None:
        """`wanted` are patterns of further files to keep. `~` is any folder."""
        ends = (re.escape(pattern.lstrip("~")).replace(r"\*", "[^/]*") + "$" for pattern in wanted)
        self._wanted = re.compile("|".join([_KEPT.pattern, *ends]))
        self.owners: dict[str, tuple[int, int]] = {}
        self.folders: dict[str, set[str]] = {"/": set()}
        self.links: dict[str, str] = {}
        self.contents: dict[str, str | None] = {}  # None: it exists, and was not kept
        self.empty: set[str] = set()
        self._numbers, self._kept = itertools.count(), 0
        self.scratch = scratch
        with open(path, "rb") as file, tarfile.open(fileobj=file, mode="r:*") as archive:
            for number, member in enumerate(iter(archive.next, None)):
                archive.members.clear()  # type: ignore[attr-defined]
                if number > MEMBER_LIMIT:
                    raise InputError(f"{path}: has more than {MEMBER_LIMIT} members")
                self._add(archive, member, path)
            # tarfile takes a missing header for the end. A whole archive has a block of zeros there.
            archive.fileobj.seek(archive.offset)
            if archive.fileobj.read(512) != bytes(512):
                raise tarfile.ReadError("unexpected end of data")
        (scratch / "not-kept").touch()
        super().__init__(scratch, timeout)

    def _add(self, archive: tarfile.TarFile, member: tarfile.TarInfo, source: str) -> None:
        if ".." in member.name.split("/"):
            return  # tar would not unpack it either
        folder, name = posixpath.split(posixpath.normpath("/" + member.name.lstrip("/")))
        path = posixpath.join(self.resolve(folder), name)
        if not name or (member.isdir() and path in self.links):
            return
        child = path
        while child != "/":
            parent, own = posixpath.split(child)
            self.folders.setdefault(parent, set()).add(own)
            child = parent
        for table in (self.links, self.contents):  # a later member replaces an earlier one
            table.pop(path, None)
        (self.empty.add if member.isfile() and not member.size else self.empty.discard)(path)
        if member.isdir():
            self.folders.setdefault(path, set())
        elif member.issym():
            self.links[path] = member.linkname
        elif member.islnk():
            self.contents[path] = self.contents.get(self.resolve("/" + member.linkname))
        elif member.isfile() and self._wanted.search(path):
            self._kept += member.size
            if self._kept > KEPT_LIMIT:
                raise InputError(
                    f"{source}: its configuration and driver files come to more than {KEPT_LIMIT >> 30} GiB"
                )
            # modinfo goes by the ending.
            blob = self.scratch / f"{next(self._numbers)}{''.join(re.findall(r'[.]ko(?:[.][a-z]+)?$', name))}"
            with open(blob, "xb") as copy:
                shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), copy)
            self.contents[path] = str(blob)
            self.owners[str(blob)] = (member.uid, member.mode & 0o7777)
        else:
            self.contents[path] = None

    def target(self, path: str) -> str | None:
        if path not in self.links and path not in self.contents and path not in self.folders:
            raise _absent(path)
        return self.links.get(path)

    def locate(self, path: str) -> str:
        self.target(path)
        return self.contents[path] or str(self.scratch / "not-kept") if path in self.contents else str(self.scratch)

    def size(self, path: str) -> int:
        return int(self.resolve(path) not in self.empty)

    def ownership(self, path: str) -> tuple[int, int]:
        return self.owners[self.real(path)]

    def read_bytes(self, path: str, *limit: int) -> bytes:
        if self.contents.get(self.resolve(path), "") is None and self.resolve(path) != "/dev/null":
            raise ReadError(
                "not_collected", "is not read from an archive at this place; unpack it and audit the folder"
            )
        return super().read_bytes(path, *limit)

    def listdir(self, path: str) -> list[str]:
        if (folder := self.resolve(path)) not in self.folders:
            raise _absent(path)
        return list(self.folders[folder])


def collect(path: str, request: Mapping[str, Any]) -> Snapshot:
    with tempfile.TemporaryDirectory(prefix="gpupolicy-") as scratch:
        try:
            common = (path, Path(scratch), payload.timeout_of(request))
            wanted = credentials.patterns(request.get("credentials", ()))
            image = _Folder(*common) if os.path.isdir(path) else _Archive(*common, wanted)
            tops = image.listdir("/")
        except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError) as error:
            why = (
                "is cut short"
                if isinstance(error, EOFError) or "end of data" in str(error)
                else "is damaged, or is not a tar archive (plain, gzip, bzip2 or xz); mount it and give the folder"
            )
            raise InputError(f"{path}: {why}") from None
        except OSError as error:
            raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from None
        if not {"etc", "usr"} & set(tops):
            layered = "; export a container's file system, not its layers" * bool(
                {"manifest.json", "oci-layout"} & set(tops)
            )
            raise InputError(f"{path}: is not a root file system: it has no etc or usr at its top{layered}")
        name = posixpath.basename(os.path.abspath(path)) or "/"
        return replace(Snapshot.from_json(probe.collect_image(image, name, request)), path=path)
