"""Reads quantities as people type them, and shows them. Every parser raises ValueError with a message for the user."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from decimal import Decimal

MAX_AGE_LIMIT_DAYS = 36500
LOWEST_WATTS = 10  # a smaller number was probably meant in kW

_MINUTE_S = 60
_HOUR_S = 3600
DAY_S = 86400
DAY_LENGTH = len("2026-12-25")  # the day is this much of a timestamp
# 500 W, 4.2kW, .5h or 70%
_QUANTITY = re.compile(r"(?P<number>[0-9]{1,12}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})\s*(?P<unit>[a-zA-Z%/]*)")
_BETWEEN_QUANTITIES = re.compile(r"(?<=[a-zA-Z])\s*(?=[0-9])")  # after the h of 1h30m
# 0000:17:00.0, 00000000:17:00.0 or 17:00
_PCI_ADDRESS = re.compile(
    r"(?:(?P<domain>[0-9a-f]{1,8}):)?(?P<bus>[0-9a-f]{2}):(?P<device>[0-9a-f]{2})(?:\.(?P<function>[0-7]))?"
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\dZ)?")  # 2026-12-25 or 2026-12-25T06:00:00Z


def _by_spelling(spellings_by_size: Mapping[int, tuple[str, ...]]) -> dict[str, int]:
    """Return the size of a unit for each of its spellings. The empty spelling is a number without a unit."""
    sizes = {}
    for size, spellings in spellings_by_size.items():
        for spelling in spellings:
            sizes[spelling] = size
    return sizes


_WATTS = _by_spelling({1: ("", "w", "watt", "watts"), 1000: ("kw",)})
_SECONDS = _by_spelling(
    {
        1: ("", "s", "sec", "second", "seconds"),
        _MINUTE_S: ("m", "min", "minute", "minutes"),
        _HOUR_S: ("h", "hour", "hours"),
        DAY_S: ("d", "day", "days"),
        7 * DAY_S: ("w", "week", "weeks"),
    }
)
_DAYS = _by_spelling({1: ("", "d", "day", "days"), 7: ("w", "week", "weeks")})
_KIB = _by_spelling(
    {
        1: ("k", "kb", "ki", "kib"),
        1024: ("m", "mb", "mi", "mib"),
        1024**2: ("g", "gb", "gi", "gib"),
    }
)
_MEMORY_MIB = _by_spelling({1024: ("g", "gb", "gi", "gib"), 1024**2: ("t", "tb", "ti", "tib")})
_GBPS = _by_spelling({1: ("", "g", "gb", "gb/s", "gb/sec", "gbps", "gbit/s")})


def _quantity(text: str, units: Mapping[str, int], what: str) -> float:
    """Return a number times the size of its unit. `what` completes the message "'text' is not ..."."""
    found = _QUANTITY.fullmatch(text.strip())
    if found and found["unit"].lower() in units:
        return float(Decimal(found["number"]) * units[found["unit"].lower()])
    message = f"'{text}' is not {what}"
    if re.search(r"\d[,' ]\d", text):
        message += "; use a decimal point and no thousands separator"
    raise ValueError(message)


def watts(text: str) -> float:
    """Return the watts in `500`, `500 W` or `4.2 kW`."""
    value = _quantity(text, _WATTS, "a power, such as 500 W or 4.2 kW")
    if value < LOWEST_WATTS:
        raise ValueError(f"'{text}' is under {LOWEST_WATTS} W; give the unit, as in 500 W or 4.2 kW")
    return value


def percent(text: str) -> float:
    """Return 70 for `70%`."""
    value = _quantity(text, {"%": 1}, "a share, such as 70%")
    if value <= 0:
        raise ValueError(f"'{text}' must be more than 0%")
    return value


def seconds(text: str) -> float:
    """Return the seconds in `90`, `36h` or `1w`, or in several units from the largest down, as in `1h30m`."""
    what = "a duration, such as 90s, 30m, 1h30m or 7d"
    parts = _BETWEEN_QUANTITIES.split(text.strip(), maxsplit=5)
    if len(parts) == 1:
        return _quantity(text, _SECONDS, what)
    total = 0.0
    previous_size = math.inf
    for part in parts:
        size = _time_unit_s(part)
        if size is None or size >= previous_size:
            raise ValueError(f"'{text}' is not {what}")
        total += _quantity(part, _SECONDS, what)
        previous_size = size
    return total


def _time_unit_s(text: str) -> int | None:
    """Return 60 for `30m`, and None if the text has no unit of time."""
    found = _QUANTITY.fullmatch(text)
    if not found or not found["unit"]:
        return None
    return _SECONDS.get(found["unit"].lower())


def max_age_seconds(limit: str | timedelta) -> float:
    """Return the seconds in a limit for `--max-age`, such as `7d`.

    The text needs a unit, since a bare 7 would be seconds and is probably meant as days.
    """
    if isinstance(limit, timedelta):
        value = limit.total_seconds()
    else:
        limit = str(limit)  # a caller of the API may pass a number
        value = seconds(limit)
        if not limit.strip()[-1].isalpha():
            raise ValueError(f"'{limit}' needs a unit, as in 7d or 36h")
        if re.fullmatch(r"[0-9.\s]+M\s*", limit):
            raise ValueError(f"'{limit}' could be minutes or months; write 30m for minutes, or 30d for a month")
    if not 0 < value <= MAX_AGE_LIMIT_DAYS * DAY_S:
        raise ValueError(f"'{limit}' must be more than 0 and at most {MAX_AGE_LIMIT_DAYS}d")
    return value


def number(text: str) -> float:
    """Return a number without a sign or a unit, such as `1.3`."""
    return _quantity(text, {"": 1}, "a plain number, such as 1.3")


def days(text: str) -> float:
    """Return the days in `30`, `30d` or `4w`."""
    return _quantity(text, _DAYS, "a number of days, such as 30d or 4w")


def gigabits(text: str) -> float:
    """Return the Gb/s in `400` or `400 Gb/s`."""
    return _quantity(text, _GBPS, "a rate in Gb/s, such as 400")


def memory_mib(text: str) -> int:
    """Return the MiB in `512 GB` or `2 TB`. Memory is sold in powers of two, so GB is GiB and TB is TiB."""
    mib = round(_quantity(text, _MEMORY_MIB, "a size of memory, such as 512 GB or 2 TB"))
    if not 1024 <= mib <= 1024**3:
        raise ValueError(f"'{text}' must be from 1 GB to 1024 TB")
    return mib


def page_kib(text: str) -> int:
    """Return the KiB in a page size such as `2M` or `2048kB`."""
    kib = int(_quantity(text, _KIB, "a page size, such as 2M or 1G"))
    if kib.bit_count() != 1:
        raise ValueError(f"'{text}' is not a page size: it must be a power of two")
    return kib


def page_name(kib: int) -> str:
    """Return a page size in its largest whole unit: 2M for 2048."""
    for unit, size in (("G", 1024**2), ("M", 1024)):
        if kib % size == 0:
            return f"{kib // size}{unit}"
    return f"{kib}K"


def pci_address(text: str) -> str:
    """Return an address such as `00000000:3B:00.0` or `3b:00` as sysfs spells it: 0000:3b:00.0."""
    found = _PCI_ADDRESS.fullmatch(text.strip().lower())
    if not found:
        raise ValueError(f"'{text}' is not a PCI address, such as 0000:17:00.0")
    domain = int(found["domain"] or "0", 16)
    function = found["function"] or "0"
    return f"{domain:04x}:{found['bus']}:{found['device']}.{function}"


def is_moment(text: str) -> bool:
    """Say whether the text is a day or a time as reports write them: `2026-12-25` or `2026-12-25T06:00:00Z`."""
    if not _MOMENT.fullmatch(text):
        return False
    try:
        datetime.fromisoformat(text.removesuffix("Z"))
    except ValueError:
        return False
    return True


def timestamp(seconds: float) -> str:
    """Return seconds since 1970 as a time in UTC, such as 2026-12-25T06:00:00Z."""
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_since_1970(moment: str) -> int:
    """Return the seconds of a time for which `is_moment` holds. A day counts as its start, in UTC."""
    parsed = datetime.fromisoformat(moment.removesuffix("Z"))
    return int(parsed.replace(tzinfo=timezone.utc).timestamp())


def show_watts(value: float) -> str:
    """Return a power such as `500 W`, with at most two decimals."""
    return f"{round(value, 2):g} W"


def show_number(value: float) -> str:
    """Return a number such as `412.5` or `1200000`, with at most ten digits."""
    return f"{value:.10g}"


def count_of(number: int, noun: str) -> str:
    """Return `1 host` or `2 hosts`."""
    if number == 1:
        return f"{number} {noun}"
    return f"{number} {noun}s"


def show_age(age_s: int) -> str:
    """Return an age such as `36 hours`, in the largest unit of which it has at least two."""
    for unit, size in (("day", DAY_S), ("hour", _HOUR_S), ("minute", _MINUTE_S)):
        if age_s >= 2 * size:
            return count_of(age_s // size, unit)
    return count_of(age_s, "second")


def show_seconds(value: float) -> str:
    """Return a duration as a policy would write it, in its largest whole unit: `4h` or `90s`."""
    for unit, size in (("d", DAY_S), ("h", _HOUR_S), ("m", _MINUTE_S)):
        if value and value % size == 0:
            return f"{value / size:g}{unit}"
    return f"{value:g}s"
