"""Finds the table in the first lines of a power log: its separator, its header and its first rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log.errors import NOT_TEXT, RECORD_AGAIN
from gpupolicy.energy.sources.power_log.header import is_header, roles_of, with_units
from gpupolicy.energy.sources.power_log.lines import Line, cells_of
from gpupolicy.energy.sources.power_log.quantities import is_quantity
from gpupolicy.model.errors import InputError

COLUMN_LIMIT = 2000
_SAMPLE_CELLS = 50_000  # the layout is taken from the first rows, up to this many cells
_SEPARATORS = ";\t|,"  # in order of preference
_LINES_FOR_SEPARATOR = 50
_BINARY_CHARACTER = re.compile(r"[\0-\x08]")
_LIKE_A_CLOCK = re.compile(r"\d:\d")


@dataclass(frozen=True)
class Options:
    """What the user says about the logs."""

    columns: Sequence[str] | None = None
    order: str | None = None  # dmy or mdy
    time_format: str | None = None
    decimal_mark: str | None = None


@dataclass
class Table:
    """The start of a log, or the start of a part of it that has another header."""

    separator: str
    header: list[str] | None = None  # the names from --columns, or else those in the file
    caption: list[str] | None = None  # the line above the rows, even if none of its names is known
    time_format: str | None = None
    rows: list[list[str]] = field(default_factory=list)  # the first ones, all of one width
    start: int = 0  # among the lines that were searched, the index of the first below the header
    first_line: int = 1  # the line number of the first row


def find_table(head: Sequence[Line], options: Options) -> Table:
    """Return the table in the first lines of a log.

    Its separator is the one that gives the most rows, or else the longest header.
    """

    def score(separator: str) -> tuple[int, int]:
        trial = _scan(head[:_LINES_FOR_SEPARATOR], separator, options)
        if trial.start and trial.caption:
            return len(trial.rows), len(trial.caption)
        return len(trial.rows), 0

    table = _scan(head, max(_SEPARATORS, key=score), options)
    if table.rows:
        widths = Counter(len(row) for row in table.rows)
        usual_width, _ = widths.most_common(1)[0]
        table.rows = [row for row in table.rows if len(row) == usual_width]
    return table


def why_no_rows(path: str, head: Sequence[Line], table: Table) -> InputError:
    """Return the error for a log in which no timestamp could be read."""
    if any(_BINARY_CHARACTER.search(line) for _, line in head):
        return InputError(f"{path}: {NOT_TEXT}")

    has_header_line = table.start > 0
    separator = table.separator if has_header_line else ","
    for number, line in head[table.start :]:
        cells = cells_of(line, separator)
        if len(cells) < 2 or (has_header_line and cells == table.caption):
            continue
        if table.header:
            times = _date_and_time(cells, table)
        else:
            times = [cell for cell in cells if _LIKE_A_CLOCK.search(cell)]
        if any(times):
            why = _why_no_timestamp(" ".join(times), table.time_format)
            return InputError(f"{path}:{number}: {why}")
    return InputError(f"{path}: has no row with a date and a time; {RECORD_AGAIN}")


def _scan(head: Sequence[Line], separator: str, options: Options) -> Table:
    """Return the first header that has rows below it, with those rows."""
    table = Table(separator, time_format=options.time_format)
    if options.columns:
        table.header = list(options.columns)

    for index, (number, line) in enumerate(head):
        cells = cells_of(line, separator)
        if len(cells) > COLUMN_LIMIT:
            return Table(separator, rows=[cells], first_line=number)  # its layout will be refused
        if not table.rows and not table.time_format and _has_day_number(cells, table):
            table.time_format = timestamps.SPREADSHEET

        if _is_row(cells, table):
            if not table.rows:
                table.first_line = number
                table.start = table.start or index
            table.rows.append(cells)
            if len(table.rows) * len(cells) > _SAMPLE_CELLS:
                break
        elif not table.rows:
            _read_line_above_rows(table, index, cells, options)
        elif cells != table.caption and is_header(cells, table.time_format):
            break  # another table begins
    return table


def _read_line_above_rows(table: Table, index: int, cells: list[str], options: Options) -> None:
    """Update the table with a line above its rows: a header, a line of units, or a title."""
    names = None
    if is_header(cells, table.time_format):
        names = cells
    elif table.caption:
        names = with_units(table.caption, cells)

    if names:
        table.caption = names
        table.header = list(options.columns or names)
        table.start = index + 1
    elif not table.start and len(cells) > 1 and any(cells):
        table.caption = cells  # perhaps a header in words that we do not know


def _is_row(cells: Sequence[str], table: Table) -> bool:
    """Say whether a line is a row of readings, which has a timestamp.

    Without a header it needs a number too, so that `Started, 2026-10-13 11:30` is not a row.
    """
    if len(cells) < 2:
        return False
    if table.header is None:
        others = [cell for cell in cells if not timestamps.is_timestamp(cell, table.time_format)]
        return len(others) < len(cells) and any(is_quantity(cell) for cell in others)
    if any(timestamps.is_timestamp(cell, table.time_format) for cell in cells):
        return True
    return timestamps.is_timestamp(" ".join(_date_and_time(cells, table)), table.time_format)


def _has_day_number(cells: Sequence[str], table: Table) -> bool:
    return any(timestamps.is_spreadsheet_day(cell) for cell in _date_and_time(cells, table))


def _date_and_time(cells: Sequence[str], table: Table) -> list[str]:
    """Return the cells that the header calls the date and the time."""
    indexes = _time_columns(tuple(table.header or ()))
    return [cells[index] for index in indexes if index < len(cells)]


@lru_cache(maxsize=8)
def _time_columns(header: tuple[str, ...]) -> list[int]:
    """Return the columns of the date and of the time. They may be the same column."""
    roles = roles_of(header)
    indexes = []
    for role in ("date", "time"):
        if role in roles and roles[role] not in indexes:
            indexes.append(roles[role])
    return indexes


def _why_no_timestamp(cell: str, time_format: str | None) -> str:
    """Return why a cell could not be read as a timestamp, and what the user can do."""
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
