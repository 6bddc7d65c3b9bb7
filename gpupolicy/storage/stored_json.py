"""Reads a JSON file that gpupolicy wrote: a report or a plan."""

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Container
from typing import Any

from gpupolicy.files import decode, text_stream
from gpupolicy.model.errors import InputError
from gpupolicy.storage import json_stream, unpack
from gpupolicy.storage.json_stream import JsonStream, ListReaders, NotJsonError, ValueTooLongError

VALUE_LIMIT = 1 << 30  # of a part that is parsed at once, such as one host of a report
_LOOK_AHEAD = 1 << 10


def load_object(
    path: str, limit: int, list_readers: ListReaders | None = None, only: Container[str] | None = None
) -> dict[str, Any] | None:
    """Return the JSON object with which a file starts. A file that starts otherwise is not read any further.

    `list_readers` and `only` keep a large file out of memory. See `JsonStream.object`.
    """
    with unpack.opened(path) as stream:
        stream.check_size(limit)
        if not _starts_as_an_object(stream):
            return None
        text = _Text(stream, limit)
        try:
            return _only_document(text, list_readers or {}, only)
        except NotJsonError as error:
            mistake = f"{path}:{error.line}: is cut short or is not JSON: {error}"
        except (RecursionError, ValueError):
            mistake = f"{path}: is nested too deeply or holds an enormous number"
        except ValueTooLongError:
            raise InputError(f"{path}: holds a value that is over the limit of {VALUE_LIMIT >> 20} MiB") from None
        text.check_the_rest()  # damage to the file explains a mistake in its JSON
        raise InputError(mistake)


def _starts_as_an_object(stream: unpack.Stream) -> bool:
    start = stream.peek(_LOOK_AHEAD)
    if not start and stream.is_cut:
        raise InputError(f"{stream.path}: is cut short")
    if not start:
        raise InputError(f"{stream.path}: is empty")
    try:
        return bool(re.match(r'\s*\{\s*"', decode(start, stream.path)))
    except InputError:
        return False


def _only_document(text: _Text, list_readers: ListReaders, only: Container[str] | None) -> dict[str, Any]:
    parser = JsonStream(text.read, VALUE_LIMIT)
    parser.skip_to("{")
    document = parser.object(list_readers, only)
    if parser.skip_to("{"):  # `2>&1` leaves notes there, which do no harm
        text.check_the_rest()
        raise InputError(f"{text.path}: holds several documents, and one is needed here")
    return document


class _Text:
    """A file's text, in pieces. Reading raises InputError if the file is binary, too large, damaged or cut short."""

    def __init__(self, stream: unpack.Stream, limit: int) -> None:
        self.path = stream.path
        self._file = text_stream(io.BufferedReader(_LimitedBytes(stream, limit)))

    def read(self, length: int) -> str:
        with contextlib.suppress(UnicodeDecodeError):
            piece = self._file.read(length)
            if "\0" not in piece:
                return piece
        raise InputError(f"{self.path}: is not a text file")

    def check_the_rest(self) -> None:
        while self.read(json_stream.PIECE_LENGTH):
            pass


class _LimitedBytes(io.RawIOBase):
    """A stream's bytes as a file object, up to a limit."""

    def __init__(self, stream: unpack.Stream, limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self._count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        self._count += len(data)
        if self._count > self._limit:
            raise self._too_large()
        if not data and self._stream.is_cut:
            raise InputError(f"{self._stream.path}: is cut short")
        buffer[: len(data)] = data
        return len(data)

    def _too_large(self) -> InputError:
        verb = "is larger than"
        if self._stream.is_packed:
            verb = "unpacks to more than"
        return InputError(f"{self._stream.path}: {verb} the limit of {self._limit >> 20} MiB")
