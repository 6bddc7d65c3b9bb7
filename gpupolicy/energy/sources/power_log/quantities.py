"""The numbers in a power log: their units, decimal marks and thousands separators."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gpupolicy.energy.sources.power_log.errors import COLUMNS_CHANGE, LogError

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
# %, °C, MiB, MHz, kWh
_OTHER_UNIT = re.compile(
    r"%|°?[CF]|[KMGT]i?B(?:/s)?|[kMG]?Hz|[mkM]?(?:J|Wh)|m?[VA]|k?VA|[muµ]?s|RPM|dBm|hp|BTU.*",
    re.IGNORECASE,
)
# 1,200.00 W, 97%, or 4e5
_QUANTITY = re.compile(
    r"(?P<number>[+-]?[\d.,][\d.,'\u2019\s]{0,30}?(?:[eE][+-]?\d{1,3})?)"
    r"\s*(?P<unit>[^\d\s.,]{0,12})"
)
# [N/A], [Not Supported], ---, or an empty cell
_NO_VALUE = re.compile(r"|\[[A-Za-z][^:\]]*\]?|N/A.*|-+|nan|null|none|undefined|ERR!", re.IGNORECASE)
# 1,200.50, 1.200.000, or 1'200
_GROUPED_NUMBER = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<separator>[.,'\u2019\s])\d{3}"
    r"(?:(?P=separator)\d{3})*"
    r"(?:(?!(?P=separator))[.,]\d+)?"
)
# 1.200, which may be 1.2 or 1200
_AMBIGUOUS_NUMBER = re.compile(r"\+?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
_DECIMAL_MARK_BY_SEPARATOR = {".": ",", ",": "."}


def has_no_value(cell: str) -> bool:
    """Say whether a cell is empty, or has a tool's words for no value, such as `[N/A]`."""
    return bool(_NO_VALUE.fullmatch(cell))


def split_quantity(cell: str) -> tuple[str, str] | None:
    """Return the number and the unit of a cell such as `1,200.00 W`, or None if it has no number."""
    quantity = _QUANTITY.fullmatch(cell)
    if not quantity or _value_of(quantity["number"]) is None:
        return None
    return quantity["number"], quantity["unit"]


def is_quantity(cell: str) -> bool:
    """Say whether a cell is a number, with or without a unit."""
    return split_quantity(cell) is not None


def units_in(cells: Iterable[str]) -> set[str]:
    """Return the units that these cells name."""
    units = set()
    for cell in cells:
        _, unit = split_quantity(cell) or ("", "")
        if unit:
            units.add(unit)
    return units


def watts_per(unit: str) -> float | None:
    """Return the watts in one such unit, or None if it is not a unit of power."""
    if unit == "MW":  # only here does the case of a letter matter
        return 1e6
    return _WATTS_PER_UNIT.get(unit.casefold())


def is_other_unit(unit: str) -> bool:
    """Say whether this is a unit of something other than power."""
    return bool(_OTHER_UNIT.fullmatch(unit))


def parse_load(cell: str) -> float | None:
    """Return the load in a cell such as `97 %`. Watts there mean that the columns have changed."""
    number, unit = split_quantity(cell) or ("", "")
    if watts_per(unit):
        raise LogError(f"'{cell}' is in the column of the load; {COLUMNS_CHANGE}")
    if not number or unit not in ("", "%"):
        return None
    if _AMBIGUOUS_NUMBER.fullmatch(number):  # no load is in the thousands
        return float(number.replace(",", "."))
    return _value_of(number)


@dataclass(frozen=True)
class WattsColumn:
    """A column of watts, and how its cells are read."""

    index: int
    name: str
    scale: float | None  # the watts in a number without a unit; None if each cell must have a unit
    most_w: float  # `72.345` has a decimal point, because 72345 W would be more than this
    decimal_mark: str | None = None

    def watts(self, cell: str) -> float | None:
        """Return the watts in a cell such as `1.20 kW`, or None if it has none.

        Raises LogError where it would have to guess.
        """
        quantity = split_quantity(cell)
        if quantity is None:
            return None
        number, unit = quantity
        if is_other_unit(unit):
            raise LogError(f"'{cell}' in the column '{self.name}' is not a power; {COLUMNS_CHANGE}")

        value = _value_of(number) or 0.0
        scale = self._scale_of(unit)
        if scale is None:
            if unit:
                return None
            if value == 0:  # in any unit
                return 0.0
            raise LogError(
                f"'{cell}' has no unit, and other cells of '{self.name}' are not in W; "
                "give its unit with --columns, as in --columns 'timestamp,power.draw [kW]'"
            )

        ambiguous = _AMBIGUOUS_NUMBER.fullmatch(number)
        if ambiguous:
            decimal_mark = self.decimal_mark or self.decimal_mark_shown_by(cell)
            if decimal_mark is None:
                raise LogError(
                    f"'{cell}' may mean {value / 1000:g} or {value:g}; "
                    "give --decimal-mark point or --decimal-mark comma"
                )
            if decimal_mark == ambiguous["mark"]:
                value /= 1000
        return round(value * scale, 9)

    def decimal_mark_shown_by(self, cell: str) -> str | None:
        """Return the decimal mark of the log, if this cell proves it, as `1.200,50` does."""
        number, unit = split_quantity(cell) or ("", "")
        ambiguous = _AMBIGUOUS_NUMBER.fullmatch(number)
        if ambiguous:
            as_thousands_w = (_value_of(number) or 0) * (self._scale_of(unit) or 0)
            if as_thousands_w > self.most_w:
                return ambiguous["mark"]
            return None

        grouped = _GROUPED_NUMBER.fullmatch(number)
        if grouped and grouped["separator"] in _DECIMAL_MARK_BY_SEPARATOR:
            return _DECIMAL_MARK_BY_SEPARATOR[grouped["separator"]]
        for mark in (".", ","):
            if mark in number:
                return mark
        return None

    def _scale_of(self, unit: str) -> float | None:
        """Return the watts in one of a cell's units. The cell's own unit wins over the column's."""
        if unit:
            return watts_per(unit)
        return self.scale


def _value_of(number: str) -> float | None:
    """Return the value of a number such as `1'200,50`. Here `1.200` counts as 1200."""
    grouped = _GROUPED_NUMBER.fullmatch(number)
    if grouped:
        number = number.replace(grouped["separator"], "")
    try:
        return float(number.replace(",", "."))
    except ValueError:
        return None
