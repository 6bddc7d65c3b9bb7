"""A power log as lines and cells: opens it, and finds its header and its first rows."""

from __future__ import annotations

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial

from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log import cells as log_cells
from gpupolicy.energy.sources.power_log import columns as log_columns
from gpupolicy.files import text_stream
from gpupolicy.model.errors import InputError

LINE_LIMIT = 1 << 16
COLUMN_LIMIT = 2000
_SAMPLE_CELLS = 50_000  # the layout is taken from the first rows, up to this many cells
Line = tuple[int, str]  # with its number
_SEPARATORS = ";\t|,"
_NOT_CSV = "if it is a workbook or an archive, save it as CSV"
_RECORD = "record it with --query-gpu=timestamp,index,power.draw"


@dataclass(frozen=True)
class Options:
    """What the user says about the logs."""

    columns: Sequence[str] | None = None
    order: str | None = None  # dmy or mdy
    time_format: str | None = None
    decimal_mark: str | None = None


@dataclass
class Table:
    """The start of a log, or of a part of it that has another header."""

    separator: str
    header: list[str] | None = None
    caption: list[str] | None = None  # the line above the rows, even if none of its names is known
    time_format: str | None = None
    rows: list[list[str]] = field(default_factory=list)  # the first ones, all of one width
    start: int = 0  # the place of the first line below the header
    first_line: int = 1  # the number of the first row


@contextmanager
def open_lines(path: str) -> Iterator[Iterator[Line]]:
    """Gives the lines of a file or a pipe, which may be gzipped."""
    try:
        with open(path, "rb") as file:
            if file.peek(2).startswith(b"\x1f\x8b"):
                yield _lines(path, text_stream(io.BufferedReader(gzip.GzipFile(fileobj=file))))
            else:
                yield _lines(path, text_stream(file))
    except UnicodeError:
        raise InputError(f"{path}: is not a text file; {_NOT_CSV}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {(getattr(error, 'strerror', None) or str(error)).lower()}") from None


def _lines(path: str, text: io.TextIOWrapper) -> Iterator[Line]:
    for number, line in enumerate(iter(partial(text.readline, LINE_LIMIT), ""), 1):
        if len(line) == LINE_LIMIT:
            raise InputError(f"{path}:{number}: is longer than {LINE_LIMIT} characters, so this is no power log")
        yield number, line


def cells_of(line: str, separator: str) -> list[str]:
    """Returns the cells of a line. Each line is read alone, so that a stray quote damages only its own row."""
    if '"' not in line:  # the same cells, in a third of the time
        return list(map(str.strip, line.split(separator)))
    try:
        return [cell.strip() for cell in next(csv.reader((line,), delimiter=separator, skipinitialspace=True), ())]
    except csv.Error:
        return [line]


def _is_row(cells: Sequence[str], table: Table) -> bool:
    """Says whether a line has a timestamp and a reading. A title such as `Started, 2026-10-13 11:30` has none."""
    if len(cells) < 2:
        return False
    if table.header is None:
        others = [cell for cell in cells if not timestamps.is_moment(cell, table.time_format)]
        return len(others) < len(cells) and any(map(log_cells.split, others))
    if any(timestamps.is_moment(cell, table.time_format) for cell in cells):
        return True
    return timestamps.is_moment(" ".join(_date_and_time(cells, table)), table.time_format)


def _has_day_number(cells: Sequence[str], table: Table) -> bool:
    return any(map(timestamps.is_spreadsheet_day, _date_and_time(cells, table)))


def _date_and_time(cells: Sequence[str], table: Table) -> list[str]:
    """Returns the cells that the header calls the date and the time."""
    return [cells[index] for index in _time_columns(tuple(table.header or ())) if index < len(cells)]


@lru_cache(maxsize=8)
def _time_columns(header: tuple[str, ...]) -> list[int]:
    roles = log_columns.roles_of(header)
    return list(dict.fromkeys(roles[role] for role in ("date", "time") if role in roles))


def _scan(head: Sequence[Line], separator: str, options: Options) -> Table:
    """Returns the first header that has rows below it, with those rows."""
    table = Table(separator, list(options.columns) if options.columns else None, time_format=options.time_format)
    for place, (number, line) in enumerate(head):
        cells = cells_of(line, separator)
        if len(cells) > COLUMN_LIMIT:
            return Table(separator, rows=[cells], first_line=number)  # its layout is refused
        if not table.rows and not table.time_format and _has_day_number(cells, table):
            table.time_format = timestamps.SPREADSHEET
        if _is_row(cells, table):
            if not table.rows:
                table.first_line = number
                table.start = table.start or place
            table.rows.append(cells)
            if len(table.rows) * len(cells) > _SAMPLE_CELLS:
                break
        elif log_columns.is_header(cells, table.time_format):
            if table.rows and cells != table.caption:
                break
            if not table.rows:
                table.caption, table.start = cells, place + 1
                table.header = list(options.columns or cells)
        elif not table.rows and table.caption and (names := log_columns.with_units(table.caption, cells)):
            table.caption, table.start = names, place + 1
            table.header = list(options.columns or names)
        elif not table.rows and not table.start and len(cells) > 1 and any(cells):
            table.caption = cells
    return table


def find_table(head: Sequence[Line], options: Options) -> Table:
    """Returns the table in the first lines of a log. Its separator is the one that gives rows, or else a header."""

    def fit(separator: str) -> tuple[int, int]:
        table = _scan(head[:50], separator, options)
        return len(table.rows), len(table.caption or ()) if table.start else 0

    table = _scan(head, max(_SEPARATORS, key=fit), options)
    if table.rows:
        width = Counter(map(len, table.rows)).most_common(1)[0][0]
        table.rows = [row for row in table.rows if len(row) == width]
    return table


def why_no_rows(path: str, head: Sequence[Line], table: Table) -> InputError:
    """Returns the error for a log in which no timestamp could be read."""
    if any(re.search(r"[\0-\x08]", line) for _, line in head):
        return InputError(f"{path}: is not a text file; {_NOT_CSV}")
    for number, line in head[table.start :]:
        cells = cells_of(line, table.separator if table.start else ",")
        if len(cells) < 2 or (table.start and cells == table.caption):
            continue
        times = _date_and_time(cells, table) if table.header else [cell for cell in cells if re.search(r"\d:\d", cell)]
        if any(times):
            return InputError(f"{path}:{number}: {why_no_time(' '.join(times), table.time_format)}")
    return InputError(f"{path}: has no row with a date and a time; {_RECORD}")


def why_no_time(cell: str, time_format: str | None) -> str:
    """Says why a cell could not be read as a timestamp, and what the user can do."""
    quoted = repr(cell[:60])
    try:
        timestamps.parse(cell, time_format=time_format)
    except timestamps.NoDateError:
        return f"{quoted} has no date; use the original log, or save the column with its date and time"
    except ValueError:
        pass
    if time_format:
        return f"{quoted} does not fit the time format '{time_format}'"
    return (
        f"{quoted} is not a date and a time in a known form; give --time-format, "
        f"as in --time-format '%Y%m%d %H%M%S', or --time-format {timestamps.SPREADSHEET} "
        "for a spreadsheet's day numbers"
    )
