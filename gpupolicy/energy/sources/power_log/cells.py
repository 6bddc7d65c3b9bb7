"""The numbers in a power log: their units, decimal marks and thousands separators."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

_WATTS_PER_UNIT = {
    "w": 1.0,
    "watt": 1.0,
    "watts": 1.0,
    "kw": 1e3,
    "kilowatt": 1e3,
    "kilowatts": 1e3,
    "mw": 1e-3,
    "milliwatt": 1e-3,
    "milliwatts": 1e-3,
    "uw": 1e-6,
    "μw": 1e-6,
    "microwatt": 1e-6,
    "microwatts": 1e-6,
}
_OTHER_UNIT = re.compile(
    r"%|°?[CF]|[KMGT]i?B(?:/s)?|[kMG]?Hz|[mkM]?(?:J|Wh)|m?[VA]|k?VA|[muµ]?s|RPM|dBm|hp|BTU.*", re.I
)
_QUANTITY = re.compile(r"([+-]?[\d.,][\d.,'\u2019\s]{0,30}?(?:[eE][+-]?\d{1,3})?)\s*([^\d\s.,]{0,12})")
_UNREAD = re.compile(r"|\[[A-Za-z][^:\]]*\]?|N/A.*|-+|nan|null|none|undefined|ERR!", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[.,'\u2019\s])\d{3}(?:(?P=group)\d{3})*(?:(?!(?P=group))[.,]\d+)?")
_AMBIGUOUS = re.compile(r"\+?[1-9]\d{0,2}([.,])\d{3}")
_OTHER_MARK = {".": ",", ",": "."}


class LogError(Exception):
    """A log cannot be read as it is. The message says what the user can do."""


def is_unread(cell: str) -> bool:
    """Says whether a cell is empty, or holds a tool's words for no value, such as `[N/A]`."""
    return bool(_UNREAD.fullmatch(cell))


def split(cell: str) -> tuple[str, str] | None:
    """Returns the number and the unit of a cell such as `1,200.00 W`, or None if it is not a quantity."""
    found = _QUANTITY.fullmatch(cell)
    if not found or _number(found[1]) is None:
        return None
    return found[1], found[2]


def watts_per(unit: str) -> float | None:
    """Returns the watts in one such unit, or None if it is not a unit of power."""
    if unit == "MW":
        return 1e6
    return _WATTS_PER_UNIT.get(unit.casefold())


def is_other_unit(unit: str) -> bool:
    """Says whether this is a unit of something that is not power."""
    return bool(_OTHER_UNIT.fullmatch(unit))


def _number(text: str) -> float | None:
    """Returns the value of a number. `1.200` counts as 1200 here."""
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped["group"], "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


@dataclass(frozen=True)
class WattsColumn:
    """A column of watts, and how its cells are read."""

    index: int
    name: str
    scale: float | None  # the watts in a number without a unit; None if each cell must have a unit
    most_w: float  # `72.345` has a decimal point, because 72345 W would be more than this
    decimal_mark: str | None = None

    def watts(self, cell: str) -> float | None:
        """Returns the watts of a cell such as `1.20 kW`, or None if it has none. Raises LogError rather than guess."""
        quantity = split(cell)
        if not quantity:
            return None
        text, unit = quantity
        scale = self._scale(unit)
        if is_other_unit(unit):
            raise LogError(
                f"'{cell}' in the column '{self.name}' is not a power; "
                "if the columns change here, add a header above this line"
            )
        if not unit and scale is None and _number(text):
            raise LogError(
                f"'{cell}' has no unit, and other cells of '{self.name}' are not in W; "
                "give its unit with --columns, as in --columns 'timestamp,power.draw [kW]'"
            )
        if unit and scale is None:
            return None
        value = _number(text) or 0.0
        if ambiguous := _AMBIGUOUS.fullmatch(text):
            mark = self.decimal_mark or self.mark_shown_by(cell)
            if not mark:
                raise LogError(
                    f"'{cell}' may mean {value / 1000:g} or {value:g}; "
                    "give --decimal-mark point or --decimal-mark comma"
                )
            if mark == ambiguous[1]:
                value /= 1000
        return round(value * (scale or 1), 9)

    def _scale(self, unit: str) -> float | None:
        return watts_per(unit) if unit else self.scale

    def mark_shown_by(self, cell: str) -> str | None:
        """Returns the decimal mark that a cell proves its log to have."""
        text, unit = split(cell) or ("", "")
        if ambiguous := _AMBIGUOUS.fullmatch(text):
            as_thousands_w = (_number(text) or 0) * (self._scale(unit) or 0)
            return ambiguous[1] if as_thousands_w > self.most_w else None
        grouped = _GROUPED.fullmatch(text)
        if grouped and grouped["group"] in _OTHER_MARK:
            return _OTHER_MARK[grouped["group"]]
        return next((mark for mark in ".," if mark in text), None)


def units_of(cells: Iterable[str]) -> set[str]:
    """Returns the units that these cells name."""
    return {quantity[1] for quantity in map(split, cells) if quantity and quantity[1]}


def percent(cell: str) -> float | None:
    """Returns the load in a cell such as `97 %`. Watts there mean that the columns have changed."""
    text, unit = split(cell) or ("", "")
    if watts_per(unit):
        raise LogError(
            f"'{cell}' is in the column of the load; if the columns change here, add a header above this line"
        )
    if not text or unit not in ("", "%"):
        return None
    if _AMBIGUOUS.fullmatch(text):  # no load is in the thousands
        return float(text.replace(",", "."))
    return _number(text)
