"""Names the columns of a log that nvidia-smi wrote with `--format=csv,noheader`, by what its values look like."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from gpupolicy.energy.sources import timestamps
from gpupolicy.energy.sources.power_log.cells import LogError
from gpupolicy.energy.sources.power_log.columns import GIVE_COLUMNS, Rows, values

_WATTS = re.compile(r"\d[\d.,]*\s?[km]?W|\d+[.,]\d\d")
_ADDRESS = re.compile(r"[0-9A-Fa-f]{4,8}:\w\w:\w\w\.\d")
_MODEL = re.compile(r"(?:NVIDIA|Tesla|Quadro|GeForce) ")
_HOST = re.compile(r"(?!P\d\d?$|Active$|Enabled$|Disabled$)(?:[A-Za-z][\w.-]*|\d+(?:\.\d+){3})(?::\d+)?")


def _where(rows: Rows, fits: Callable[[str], object]) -> list[int]:
    """Returns the columns in which every value fits."""
    columns = (values(rows, index) for index in range(len(rows[0])))
    return [index for index, cells in enumerate(columns) if cells and all(map(fits, cells))]


def _counts_round(cells: Sequence[str]) -> bool:
    """Says whether numbers go as 0, 1, 2, 0, 1, 2 or 2, 5, 2, 5, with a few rows lost."""
    places = {cell: place for place, cell in enumerate(sorted(set(cells), key=int))}
    steps = [(places[after] - places[before]) % len(places) == 1 for before, after in pairwise(cells)]
    starts_at_zero = set(places) == set(map(str, range(len(places))))
    return len(places) > 1 and (starts_at_zero or len(cells) >= 4 * len(places)) and sum(steps) >= 0.9 * len(steps)


def _draw(rows: Rows, watts: Sequence[int]) -> int:
    """Returns the column of the draw. A limit is whole watts, and seldom changes."""
    fractional = [index for index in watts if any(re.search(r"[.,]\d*[1-9]", cell) for cell in values(rows, index))]
    varied = [index for index in watts if len(set(values(rows, index))) > 8]
    candidates = sorted({*fractional, *varied}) if fractional else watts
    if not candidates:
        raise LogError(f"has no header, and no column could be the power; {GIVE_COLUMNS}")
    if len(candidates) > 1:
        raise LogError(f"has no header, and several columns could be the power; {GIVE_COLUMNS}")
    # Beside a column that is all [N/A], which may be the draw, it takes both signs.
    has_unread = any(all(row[index].startswith(("[", "N/A")) for row in rows) for index in range(len(rows[0])))
    if bool(fractional) + bool(varied) < (2 if has_unread else 1):
        raise LogError(f"has no header, and its one column of watts may be a limit; {GIVE_COLUMNS}")
    return candidates[0]


def names_of(rows: Rows, time_format: str | None) -> list[str]:
    """Returns a header for rows such as `2026/04/25 16:06:06.780, 0, 97 %, 11.64 W`.

    nvidia-smi gives two decimals to watts, and to nothing else.
    """
    watts = _where(rows, _WATTS.fullmatch)
    watts = [index for index in watts if any(row[index].endswith("W") for row in rows)] or watts
    small_numbers = _where(rows, re.compile(r"[0-9]{1,2}").fullmatch)
    found = {
        "timestamp": _where(rows, lambda cell: timestamps.is_moment(cell, time_format)),
        "power.draw": [_draw(rows, watts)],
        "uuid": _where(rows, lambda cell: cell.startswith("GPU-")),
        "pci.bus_id": _where(rows, _ADDRESS.fullmatch),
        "name": _where(rows, _MODEL.match),
        "index": [index for index in small_numbers if _counts_round(values(rows, index))],
    }
    known = {index for indexes in found.values() for index in indexes}
    for index in _where(rows, _HOST.fullmatch):
        if index not in known and len(set(values(rows, index))) > 1 and not found["uuid"]:
            raise LogError(f"has no header, and a column of names that may be hosts; {GIVE_COLUMNS}")
    names = [""] * len(rows[0])
    for name, indexes in found.items():
        if indexes:
            names[indexes[0]] = name
    return names


def other_watts(rows: Rows, names: Sequence[str]) -> list[str]:
    """Returns the columns of watts that `names_of` left without a name, as in `column 4`."""
    return [f"column {index + 1}" for index in _where(rows, _WATTS.fullmatch) if not names[index]]
