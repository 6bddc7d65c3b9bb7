"""Finds the JSON files in the files, folders, archives and URLs that the user gave."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass

from gpupolicy.csaf import download
from gpupolicy.files import read_limited
from gpupolicy.model.errors import InputError
from gpupolicy.storage import archives, folders, unpack

FILE_LIMIT = 16 << 20
ARCHIVE_JSON_LIMIT = 512 << 20  # all JSON files of one archive
_CHECKSUM_SUFFIX = ".sha256"


@dataclass(frozen=True)
class JsonFile:
    """A file that may be a bulletin."""

    name: str
    data: bytes = b""
    checksum_file: bytes | None = None  # the content of the .sha256 file beside it
    is_named: bool = False  # the user gave this very file
    problem: str | None = None  # why there is no data. It starts with the name

    def fits_checksum(self) -> bool:
        """Say whether the file has the digest that is beside it. Without one, it does.

        Line endings do not count: NVIDIA took some digests before git turned CRLF into LF.
        """
        if self.checksum_file is None:
            return True
        with_lf = self.data.replace(b"\r\n", b"\n")
        for content in (self.data, with_lf, with_lf.replace(b"\n", b"\r\n")):
            if hashlib.sha256(content).hexdigest().encode() in self.checksum_file.lower():
                return True
        return False


def json_files(source: str) -> Iterator[JsonFile]:
    """Yield the files of a path or URL. Raises InputError if the source itself cannot be read."""
    if "://" in source and not os.path.exists(source):
        data = download.fetch(source)
        stream = unpack.Stream(io.BufferedReader(io.BytesIO(data)), download.shown(source), len(data))
        yield from _of_stream(stream, checksum_file=None)
    elif os.path.isdir(source):
        yield from _of_folder(source)
    else:
        with unpack.opened(source) as stream:
            yield from _of_stream(stream, None if stream.is_packed else _checksum_beside(source))


def _is_json(name: str) -> bool:
    return name.lower().endswith(".json")


def _checksum_beside(path: str) -> bytes | None:
    if not os.path.isfile(path + _CHECKSUM_SUFFIX):
        return None
    return read_limited(path + _CHECKSUM_SUFFIX, FILE_LIMIT)


def _of_folder(folder: str) -> Iterator[JsonFile]:
    for entry in folders.expand([folder]).entries:
        if os.path.isdir(entry.path):
            yield JsonFile(entry.path, problem=f"{entry.path}: the folder cannot be listed")
        elif _is_json(entry.path):
            try:
                yield JsonFile(entry.path, read_limited(entry.path, FILE_LIMIT), _checksum_beside(entry.path))
            except InputError as error:
                yield JsonFile(entry.path, problem=str(error))


def _of_stream(stream: unpack.Stream, checksum_file: bytes | None) -> Iterator[JsonFile]:
    if archives.is_archive(stream):
        try:
            yield from _of_archive(stream)
        except archives.READ_ERRORS as error:
            raise archives.damaged(stream, error) from None
        return
    data = stream.read_all(FILE_LIMIT)
    if stream.is_cut:
        raise InputError(f"{stream.path}: is cut short")
    yield JsonFile(stream.path, data, checksum_file, is_named=True)


def _of_archive(stream: unpack.Stream) -> Iterator[JsonFile]:
    """Yield an archive's JSON files. They are all read first, because a checksum may come before or after its file."""
    contents: dict[str, bytes] = {}
    total = 0
    for member in archives.members(stream):
        is_hidden = any(folders.why_left_out(part) for part in member.name.split("/"))
        if is_hidden or not _is_json(member.name.removesuffix(_CHECKSUM_SUFFIX)):
            continue
        name = f"{stream.path}/{member.name}"
        if member.file is None:
            yield JsonFile(name, problem=f"{name}: is a link, which is not followed in an archive")
        elif member.size > FILE_LIMIT:
            yield JsonFile(name, problem=f"{name}: is larger than the limit of {FILE_LIMIT >> 20} MiB")
        else:
            total += member.size
            if total > ARCHIVE_JSON_LIMIT:
                raise InputError(f"{stream.path}: has more than the limit of {ARCHIVE_JSON_LIMIT >> 20} MiB of JSON")
            contents[name] = member.file.read(member.size)
    for name in sorted(contents):
        if _is_json(name):
            yield JsonFile(name, contents[name], contents.get(name + _CHECKSUM_SUFFIX))
