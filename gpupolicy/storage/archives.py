"""The members of a tar or zip archive, one after another. Nothing is unpacked to disk."""

from __future__ import annotations

import io
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, cast

from gpupolicy.model.errors import InputError
from gpupolicy.storage.member_limits import TAR_BLOCK, LimitError, TarReader, check_names_in_all, check_path
from gpupolicy.storage.unpack import Stream

MEMBER_LIMIT = 1_000_000
UNPACKED_LIMIT = 8 << 30
READ_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError)
ZIP_IN_MEMORY_LIMIT = 256 << 20
ZIP_INDEX_LIMIT = 32 << 20
_PADDING_LIMIT = 16 << 20
_JOINED = "is damaged, or is several archives in one file; give each by itself"
_ZIP = b"PK\x03\x04"


@dataclass(frozen=True)
class Member:
    """A file, which can be read until the next member is asked for, or a link."""

    name: str
    size: int
    file: io.BufferedReader | None = None
    target: str | None = None


def is_archive(stream: Stream) -> bool:
    """Say whether the stream starts as a tar or zip archive does."""
    start = stream.peek(TAR_BLOCK)
    return start.startswith(_ZIP) or start[257:262] == b"ustar"


def members(stream: Stream) -> Iterator[Member]:
    """Yield each member. Raise InputError or one of `READ_ERRORS` where the archive is damaged or over a limit."""
    if stream.peek(4) == _ZIP:
        found = _of_zip(stream)
    else:
        found = _of_tar(stream)
    total = 0
    name_bytes = 0
    try:
        for number, member in enumerate(found, 1):
            total += member.size
            name_bytes += len(member.name) + len(member.target or "")
            if number > MEMBER_LIMIT or total > UNPACKED_LIMIT:
                raise LimitError(f"is over the limit of {MEMBER_LIMIT} files or {UNPACKED_LIMIT >> 30} GiB")
            check_names_in_all(name_bytes)
            if member.file or member.target is not None:  # a folder or a device only counts towards the limits
                yield member
    except LimitError as error:
        raise InputError(f"{stream.path}: {error}") from None


def damaged(stream: Stream, error: Exception) -> InputError:
    """Describe one of `READ_ERRORS`."""
    if stream.is_cut or "end of data" in str(error):
        return InputError(f"{stream.path}: is cut short")
    return InputError(f"{stream.path}: is cut short or damaged: {error}")


def _name(stored: str) -> str:
    return posixpath.normpath(f"/{stored}").lstrip("/")


def _of_tar(stream: Stream) -> Iterator[Member]:
    archive = TarReader(stream.read, stream.skip)
    for member in archive.members():
        if member.isfile():
            yield Member(_name(member.name), member.size, cast(io.BufferedReader, archive.open(member)))
        elif member.issym():
            yield Member(_name(member.name), 0, target=member.linkname)
        elif member.islnk():
            yield Member(_name(member.name), 0, target=f"/{_name(member.linkname)}")
        else:
            yield Member(_name(member.name), member.size)
    rest = stream.read(_PADDING_LIMIT)
    if len(rest) < TAR_BLOCK or stream.is_cut:
        raise InputError(f"{stream.path}: is cut short")
    if archive.last_block.strip(b"\0") or rest.strip(b"\0") or len(rest) == _PADDING_LIMIT:
        raise InputError(f"{stream.path}: {_JOINED}")


def _check_zip_index(source: IO[bytes]) -> None:
    """Refuse an index that is too large. zipfile would turn all of it into objects before it gives one member."""
    end = zipfile._EndRecData(source)  # type: ignore[attr-defined]
    if end and end[zipfile._ECD_SIZE] > ZIP_INDEX_LIMIT:  # type: ignore[attr-defined]
        raise LimitError(f"has an index of more than {ZIP_INDEX_LIMIT >> 20} MiB")


def _of_zip(stream: Stream) -> Iterator[Member]:
    """Yield a zip archive's files. Its index is at its end, so a stream that cannot seek is read into memory."""
    source: IO[bytes]
    if os.path.isfile(stream.path) and not stream.is_packed:
        source = stream.file
    else:
        source = io.BytesIO(stream.read_all(ZIP_IN_MEMORY_LIMIT))
    _check_zip_index(source)
    with zipfile.ZipFile(source) as archive:
        if min((member.header_offset for member in archive.infolist()), default=0):
            raise InputError(f"{stream.path}: {_JOINED}")
        for member in archive.infolist():
            check_path(member.filename)
            if member.flag_bits & 1:
                raise InputError(f"{stream.path}: needs a password; unpack it first")
            if not member.is_dir():
                with archive.open(member) as file:
                    yield Member(_name(member.filename), member.file_size, cast(io.BufferedReader, file))
