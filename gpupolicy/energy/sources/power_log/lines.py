"""A power log as lines, cells and rows."""

from __future__ import annotations

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpupolicy.energy.sources.power_log.errors import NOT_TEXT
from gpupolicy.energy.sources.power_log.quantities import has_no_value
from gpupolicy.files import text_stream
from gpupolicy.model.errors import InputError

LINE_LIMIT = 1 << 16  # characters
_GZIP_MAGIC = b"\x1f\x8b"

Line = tuple[int, str]  # its number and its text
Rows = Sequence[Sequence[str]]


@contextmanager
def open_lines(path: str) -> Iterator[Iterator[Line]]:
    """Open a file or a pipe, which may be gzipped, and give its numbered lines."""
    try:
        with open(path, "rb") as file:
            if file.peek(2).startswith(_GZIP_MAGIC):
                text = text_stream(io.BufferedReader(gzip.GzipFile(fileobj=file)))
            else:
                text = text_stream(file)
            yield _numbered_lines(path, text)
    except UnicodeError:
        raise InputError(f"{path}: {NOT_TEXT}") from None
    except (OSError, EOFError, zlib.error) as error:
        why = getattr(error, "strerror", None) or str(error)
        raise InputError(f"{path}: {why.lower()}") from None


def _numbered_lines(path: str, text: io.TextIOWrapper) -> Iterator[Line]:
    number = 0
    while line := text.readline(LINE_LIMIT):
        number += 1
        if len(line) == LINE_LIMIT:
            raise InputError(f"{path}:{number}: is longer than {LINE_LIMIT} characters, so the file is not a power log")
        yield number, line


def cells_of(line: str, separator: str) -> list[str]:
    """Return the cells of a line such as `2026/10/13 11:30:00.123, 0, "1,200.00 W"`.

    Each line is read alone, so that a stray quote damages only its own row.
    """
    if '"' not in line:  # this gives the same cells in a third of the time
        return [cell.strip() for cell in line.split(separator)]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def column_values(rows: Rows, index: int) -> list[str]:
    """Return those cells of a column that have a value."""
    return [row[index] for row in rows if index < len(row) and not has_no_value(row[index])]
