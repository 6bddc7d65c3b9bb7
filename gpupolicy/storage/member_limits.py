"""The limits for the members of an archive or an image, and a reader of tar that keeps to them."""

from __future__ import annotations

import tarfile
from collections.abc import Callable, Iterator
from typing import IO, cast

PATH_LIMIT = 4096  # Linux's PATH_MAX
DEPTH_LIMIT = 128
HEADER_LIMIT = 256 << 10
NAMES_LIMIT = 256 << 20  # all paths and targets of links together
TAR_BLOCK = 512
_GLOBAL_FIELD_LIMIT = 64


class LimitError(Exception):
    """An input is over a limit. The message goes after the input's path."""


def check_path(path: str) -> None:
    """Refuse a member's path that is too long or too deep."""
    if len(path) > PATH_LIMIT:
        raise LimitError(f"has a path of more than {PATH_LIMIT} characters")
    if path.removeprefix("./").strip("/").count("/") >= DEPTH_LIMIT:
        raise LimitError(f"has a path of more than {DEPTH_LIMIT} levels")


def check_link_length(length: int) -> None:
    """Refuse a link whose target is too long."""
    if length > PATH_LIMIT:
        raise LimitError(f"has a link of more than {PATH_LIMIT} characters")


def check_names_in_all(length: int) -> None:
    """Refuse an archive whose paths and targets are too long in all."""
    if length > NAMES_LIMIT:
        raise LimitError(f"has paths and links of more than {NAMES_LIMIT >> 20} MiB in all")


class TarReader:
    """Reads a tar archive from its start to its end. `read` and `skip` take a number of bytes.

    Left alone, tarfile holds a long name, a pax header or a sparse file's map in memory, whatever its size.
    """

    def __init__(self, read: Callable[[int], bytes], skip: Callable[[int], object]) -> None:
        self._file = _ForwardFile(read, skip)
        self._archive: tarfile.TarFile | None = None

    @property
    def last_block(self) -> bytes:
        """What ended `members`. tarfile stops at any missing or damaged header, and a whole archive has zeros there."""
        return self._file.last_read

    def members(self) -> Iterator[tarfile.TarInfo]:
        """Yield each member. Raise LimitError, or tarfile.TarError where the archive is damaged."""
        while member := self._next_member():
            if member.size < 0:
                raise tarfile.ReadError("a member has a negative size")
            check_path(member.name)
            check_link_length(len(member.linkname))
            yield member

    def open(self, member: tarfile.TarInfo) -> IO[bytes]:
        """Return the content of the regular file that was yielded last."""
        assert self._archive
        return cast(IO[bytes], self._archive.extractfile(member))

    def _next_member(self) -> tarfile.TarInfo | None:
        self._file.header_bytes = 0
        try:
            if self._archive is None:
                self._archive = tarfile.TarFile(fileobj=cast(IO[bytes], self._file))
            member = self._archive.next()
        except RecursionError:
            raise LimitError("has too many headers for one member") from None
        except (ValueError, IndexError, OverflowError):
            raise tarfile.ReadError("a header is not valid") from None
        finally:
            self._file.header_bytes = None
        self._archive.members.clear()  # type: ignore[attr-defined]
        if len(self._archive.pax_headers) > _GLOBAL_FIELD_LIMIT:
            raise LimitError(f"has more than {_GLOBAL_FIELD_LIMIT} fields in its global headers")
        return member


class _ForwardFile:
    """What tarfile needs of a file. It never goes back, and it counts the bytes of a header."""

    def __init__(self, read: Callable[[int], bytes], skip: Callable[[int], object]) -> None:
        self._read = read
        self._skip = skip
        self._position = 0
        self.header_bytes: int | None = None  # None while a member's content is read
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if size < 0:
            raise tarfile.ReadError("a header has a negative size")
        if self.header_bytes is not None:
            self.header_bytes += size
            if self.header_bytes > HEADER_LIMIT:
                raise LimitError(f"has a header of more than {HEADER_LIMIT >> 10} KiB")
        self.last_read = self._read(size)
        self._position += len(self.last_read)
        return self.last_read

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("its members overlap")
        self._skip(position - self._position)
        self._position = position

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        return self._position
