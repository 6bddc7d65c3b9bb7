"""Reads users' files, however their editor or shell saved them, and replaces files safely."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
import io
import json
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from gpupolicy.model.errors import InputError

_REST_OF_LINE = re.compile(rb".[^\r\n]*", re.DOTALL)
_FILE_MARKS = "\ufeff\x1a"  # a second byte-order mark, and the Ctrl-Z with which Windows' `copy` ends a file


def shipped_folder(name: str) -> Path:
    """Return the folder `monitoring`, `policies`, `roles` or `schemas`.

    It is inside the package when the package is installed, and beside the package in a checkout.
    """
    package = Path(__file__).parent
    if (package / name).is_dir():
        return package / name
    return package.parent / name


def read_limited(path: str, limit: int) -> bytes:
    """Return a file's bytes. The file may be a pipe. Raises InputError, also for more than `limit` bytes."""
    too_large = InputError(f"{path}: is larger than the limit of {limit >> 20} MiB")
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limit:
                raise too_large
            data = file.read(size + 1)
            if len(data) > size:  # a pipe, a device, or a file that is still being written
                data += file.read(limit - size)
    except OSError as error:
        reason = error.strerror or str(error)
        raise InputError(f"{path}: {reason.lower()}") from None
    if len(data) > limit:
        raise too_large
    return data


def sha256_of(file: IO[bytes]) -> str:
    """Return the digest of an open file from its first byte, as `sha256sum` prints it. The file may have any size."""
    file.seek(0)
    digest = hashlib.sha256()
    while piece := file.read(1 << 20):
        digest.update(piece)
    return digest.hexdigest()


def _rest_of_line_as_cp1252(error: UnicodeError) -> tuple[str, int]:
    """Decode from a byte that is not UTF-8 to the end of its line as Windows-1252. Other lines stay UTF-8."""
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding != "utf-8" and error.end < len(error.object):
        raise error  # UTF-16 and UTF-32 may only be cut short
    rest = _REST_OF_LINE.match(error.object, error.start)
    assert rest
    return rest[0].decode("cp1252", "replace"), rest.end()


codecs.register_error("gpupolicy.cp1252", _rest_of_line_as_cp1252)


def text_stream(file: io.BufferedReader[Any]) -> io.TextIOWrapper:
    """Return the file as text, in which any line ending is LF.

    It reads UTF-8, UTF-16, UTF-32 and Windows-1252, with or without a byte-order mark.
    `detect_encoding` goes by the first four bytes. Statistical detectors take some short UTF-8 files for UTF-16.
    """
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "gpupolicy.cp1252")


def decode(data: bytes, path: str) -> str:
    """Return the text of a file that a user saved, as `text_stream` reads it. Raises InputError for a binary file."""
    with contextlib.suppress(UnicodeDecodeError):
        text = text_stream(io.BufferedReader(io.BytesIO(data))).read()
        if "\0" not in text:
            return text.strip(_FILE_MARKS)
    raise InputError(f"{path}: is not a text file")


def write_atomically(path: str, data: bytes | Iterable[bytes]) -> None:
    """Replace a file so that a failed write leaves the earlier file whole. A device or a pipe is written in place."""
    pieces = [data] if isinstance(data, bytes) else data
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as file:
            file.writelines(pieces)
        return
    target = os.path.realpath(path)  # a symbolic link stays, and its file is replaced
    temporary = os.path.join(os.path.dirname(target), f".gpupolicy-{os.urandom(6).hex()}")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
