"""Writes rows as CSV in which text stays text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from gpupolicy.report.screen import escape_controls

Row = Mapping[str, object]
_PIECE_LENGTH = 1 << 16
# The place before a formula such as "=1+1" or "@SUM(1)", also with full-width signs. A formula can
# start a cell or follow a semicolon, which is the separator where the comma is the decimal mark.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def table(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    """Yield pieces of a header and a line for each row. A value that is missing or None is an empty cell."""
    piece = io.StringIO()
    writer = csv.writer(piece)
    writer.writerow(_cells(columns))
    for row in rows:
        writer.writerow(_cells(map(row.get, columns)))
        if piece.tell() > _PIECE_LENGTH:
            yield piece.getvalue()
            piece = io.StringIO()
            writer = csv.writer(piece)
    yield piece.getvalue()


def _cells(values: Iterable[object]) -> list[object]:
    return [_as_text(value) if isinstance(value, str) else value for value in values]


@lru_cache(maxsize=10_000)  # most texts are in many rows
def _as_text(text: str) -> str:
    """Return the text of a cell. What a spreadsheet would take for a formula gets an apostrophe."""
    return _FORMULA_START.sub(r"\1'", escape_controls(text))
