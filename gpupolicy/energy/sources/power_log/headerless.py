"""Names the columns of a log from `nvidia-smi --format=csv,noheader`, by what its values look like."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log.errors import GIVE_COLUMNS, LogError
from gpupolicy.energy.sources.power_log.lines import Rows, column_values

# 11.64 W, or 11.64. nvidia-smi gives two decimals to watts, and to nothing else.
_WATTS = re.compile(r"\d[\d.,]*\s?[km]?W|\d+[.,]\d\d")
_HAS_FRACTION = re.compile(r"[.,]\d*[1-9]")  # 11.64, but not 700.00
_UUID = re.compile("GPU-")
_ADDRESS = re.compile(r"[0-9A-Fa-f]{4,8}:\w\w:\w\w\.\d")  # 00000000:13:00.0
_MODEL = re.compile(r"(?:NVIDIA|Tesla|Quadro|GeForce) ")
_SMALL_NUMBER = re.compile(r"[0-9]{1,2}")
# gpu017 or 10.0.0.1:9400, but not a state such as P0 or Enabled
_HOST = re.compile(r"(?!P\d\d?$|Active$|Enabled$|Disabled$)(?:[A-Za-z][\w.-]*|\d+(?:\.\d+){3})(?::\d+)?")
_MOST_VALUES_OF_A_LIMIT = 8


def guess_names(rows: Rows, time_format: str | None) -> list[str]:
    """Return a header for rows such as `2026/04/25 16:06:06.780, 0, 97 %, 11.64 W`.

    A column that is not needed gets an empty name.
    """

    def is_timestamp(cell: str) -> bool:
        return timestamps.is_timestamp(cell, time_format)

    columns_by_name = {
        "timestamp": _columns_where(rows, is_timestamp),
        "power.draw": [_draw_column(rows)],
        "uuid": _columns_where(rows, _UUID.match),
        "pci.bus_id": _columns_where(rows, _ADDRESS.fullmatch),
        "name": _columns_where(rows, _MODEL.match),
        "index": _index_columns(rows),
    }
    names = [""] * len(rows[0])
    recognised: set[int] = set()
    for name, indexes in columns_by_name.items():
        recognised.update(indexes)
        if indexes:
            names[indexes[0]] = name

    if not columns_by_name["uuid"]:  # UUIDs would tell the devices of several hosts apart
        for index in _columns_where(rows, _HOST.fullmatch):
            if index not in recognised and len(set(column_values(rows, index))) > 1:
                raise LogError(f"has no header, and a column of names that may be hosts; {GIVE_COLUMNS}")
    return names


def other_watts(rows: Rows, names: Sequence[str]) -> list[str]:
    """Return the columns of watts that `guess_names` left without a name, as in `column 4`."""
    indexes = _columns_where(rows, _WATTS.fullmatch)
    return [f"column {index + 1}" for index in indexes if not names[index]]


def _columns_where(rows: Rows, fits: Callable[[str], object]) -> list[int]:
    """Return the columns in which every value fits."""
    indexes = []
    for index in range(len(rows[0])):
        cells = column_values(rows, index)
        if cells and all(fits(cell) for cell in cells):
            indexes.append(index)
    return indexes


def _draw_column(rows: Rows) -> int:
    """Return the column of the draw, and not that of a limit.

    There are two signs of a draw: it has fractions of a watt, and it has many different values.
    """
    watts_columns = _watts_columns(rows)
    fractional = set()
    varied = set()
    for index in watts_columns:
        cells = column_values(rows, index)
        if any(_HAS_FRACTION.search(cell) for cell in cells):
            fractional.add(index)
        if len(set(cells)) > _MOST_VALUES_OF_A_LIMIT:
            varied.add(index)

    candidates = watts_columns
    if fractional:
        candidates = sorted(fractional | varied)
    if not candidates:
        raise LogError(f"has no header, and no column could be the power; {GIVE_COLUMNS}")
    if len(candidates) > 1:
        raise LogError(f"has no header, and several columns could be the power; {GIVE_COLUMNS}")

    if _has_unavailable_column(rows):  # that column may be the draw, so one sign is not enough
        is_draw = bool(fractional and varied)
    else:
        is_draw = bool(fractional or varied)
    if not is_draw:
        raise LogError(f"has no header, and its one column of watts may be a limit; {GIVE_COLUMNS}")
    return candidates[0]


def _watts_columns(rows: Rows) -> list[int]:
    """Return the columns that look like watts. If some have the unit W, only those count."""
    indexes = _columns_where(rows, _WATTS.fullmatch)
    with_unit = []
    for index in indexes:
        if any(row[index].endswith("W") for row in rows):
            with_unit.append(index)
    return with_unit or indexes


def _has_unavailable_column(rows: Rows) -> bool:
    """Say whether a column has `[N/A]` or the like in every row."""
    for column in zip(*rows, strict=True):
        if all(cell.startswith(("[", "N/A")) for cell in column):
            return True
    return False


def _index_columns(rows: Rows) -> list[int]:
    """Return the columns that may be the index of a GPU."""
    indexes = _columns_where(rows, _SMALL_NUMBER.fullmatch)
    return [index for index in indexes if _counts_in_rounds(column_values(rows, index))]


def _counts_in_rounds(cells: Sequence[str]) -> bool:
    """Say whether numbers go as 0, 1, 2, 0, 1, 2 or as 2, 5, 2, 5. A few rows may be lost."""
    numbers = sorted(set(cells), key=int)
    if len(numbers) < 2:
        return False
    starts_at_zero = numbers == [str(number) for number in range(len(numbers))]
    if not starts_at_zero and len(cells) < 4 * len(numbers):  # too few rounds to be sure
        return False
    next_number = dict(pairwise([*numbers, numbers[0]]))
    steps_in_order = sum(next_number[before] == after for before, after in pairwise(cells))
    return steps_in_order >= 0.9 * (len(cells) - 1)
