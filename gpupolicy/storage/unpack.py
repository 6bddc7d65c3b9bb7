"""Reads a file that may be compressed, up to a limit, and notices where it is cut short."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from gpupolicy.files import sha256_of
from gpupolicy.model.errors import InputError

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"\xfd7zXZ\0": lzma.LZMAFile,
    b"BZh": bz2.BZ2File,
}
_ZSTD = b"\x28\xb5\x2f\xfd"
_CHUNK = 1 << 20


class Stream:
    """A file's bytes, unpacked if it is gzip, xz or bzip2. Every member of the file is read."""

    def __init__(self, file: io.BufferedReader, path: str, size: int) -> None:
        self.path = path
        self.file = file
        self.size = size  # as stored; 0 for a pipe
        self.is_cut = False  # the compressed data stopped before its end
        self._ahead = b""
        self._reader: io.BufferedIOBase = file
        start = file.peek(6)
        if start.startswith(_ZSTD):
            raise InputError(f"{path}: is compressed with zstd, which is not read; unpack it first")
        for magic, unpacker in _UNPACKERS.items():
            if start.startswith(magic):
                self._reader = unpacker(file)

    @property
    def is_packed(self) -> bool:
        """Whether the file is compressed."""
        return self._reader is not self.file

    def peek(self, size: int) -> bytes:
        """Return the next bytes, and leave them to be read again."""
        start = self.read(size)
        self._ahead = start + self._ahead
        return start

    def read(self, size: int) -> bytes:
        """Return `size` bytes, or fewer at the end. It reads in pieces, so that what came before a cut is kept."""
        data = io.BytesIO()
        data.write(self._ahead[:size])
        self._ahead = self._ahead[size:]
        try:
            while not self.is_cut and data.tell() < size:
                if not data.write(self._reader.read1(min(size - data.tell(), _CHUNK))):
                    self._check_nothing_follows()
                    break
        except EOFError:
            self.is_cut = True
        except (OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self.path}: is damaged: {error}") from None
        return data.getvalue()

    def skip(self, size: int) -> None:
        """Pass over `size` bytes, or fewer at the end."""
        while size and (skipped := len(self.read(min(size, _CHUNK)))):
            size -= skipped

    def _check_nothing_follows(self) -> None:
        """Python's readers of xz and bzip2 stop without a word at data of another kind."""
        if self.is_packed and self.file.read(_CHUNK).strip(b"\0"):
            raise InputError(f"{self.path}: has other data after its compressed part")

    def check_size(self, limit: int) -> None:
        """Refuse a file whose stored size is over the limit, without reading it."""
        if self.size > limit:
            raise InputError(f"{self.path}: is larger than the limit of {limit >> 20} MiB")

    def read_all(self, limit: int) -> bytes:
        """Return the rest, or refuse it if it is over the limit."""
        self.check_size(limit)
        data = self.read(limit + 1)
        if len(data) > limit:
            if self.is_packed:
                verb = "unpacks to more than"
            else:
                verb = "is larger than"
            raise InputError(f"{self.path}: {verb} the limit of {limit >> 20} MiB")
        return data

    def stored_sha256(self) -> str | None:
        """Return the digest of the file as it is stored, or None for a pipe. Call it last: it reads to the end."""
        if not self.size:
            return None
        try:
            return sha256_of(self.file)
        except OSError as error:
            raise InputError(f"{self.path}: is damaged: {error}") from None


@contextmanager
def opened(path: str) -> Iterator[Stream]:
    """Open a file as a `Stream`. Raise InputError if it cannot be opened."""
    try:
        file = open(path, "rb")  # noqa: SIM115 - only the opening can give this error
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from None
    with file:
        yield Stream(file, path, os.fstat(file.fileno()).st_size)
