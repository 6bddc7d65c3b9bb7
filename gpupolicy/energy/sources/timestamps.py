"""Reads timestamps as logs and people write them.

The result is in seconds since 1970. A time without a zone is read as if it were in UTC.
"""

from __future__ import annotations

import re
import zoneinfo
from collections.abc import Iterable
from datetime import datetime, timezone
from functools import lru_cache

SPREADSHEET = "excel"  # the time format of a spreadsheet's day numbers: days since 1899-12-30
_SPREADSHEET_DAY_OF_1970 = 25569
_PLAUSIBLE_YEARS = range(1990, 2201)
_LONGEST_TEXT = 80

# Tue Oct 13 11:30:00 AM UTC 2026, or 2026-10-13T06:00-05:30
# This only splits a timestamp. `strptime` reads the parts, once for each minute of a log.
_TIMESTAMP_PARTS = re.compile(
    r"""
    (?: (?P<day> .*? ) [T_,\s]+ )??
    (?P<clock> \d\d?:\d\d )
    (?: : (?P<second> [0-5]\d(?:[.,]\d+)? | 60(?:[.,]\d+)? ) )?
    \s? (?P<am_pm> [AaPp][Mm] )?
    \s? (?P<zone> Z | (?:UTC|GMT)?[+-]\d\d(?::?\d\d)? | UTC | [A-Z]{2,4}T | MSK | WIB )?
    (?P<year> \s\d{4} )?
    """,
    re.VERBOSE,
)
# 2026/10/13 11:30:00.123
_NVIDIA_SMI_TIMESTAMP = re.compile(r"\d{4}/\d\d/\d\d \d\d:\d\d:[0-5]\d\.\d{3}", re.ASCII)
# 1791891000.5, or the same in whole milliseconds, microseconds or nanoseconds
_EPOCH = re.compile(r"\d{9,10}(?:[.,]\d+)?|\d{13}|\d{16}|\d{19}", re.ASCII)
# 30:00.1, which is how a spreadsheet shows and saves nvidia-smi's timestamp
_MINUTES_AND_SECONDS = re.compile(r"\d\d?:\d\d[.,]\d+")
# 13.10.26, or 10/13/2026
_YEAR_LAST_DATE = re.compile(
    r"(?P<first>\d\d?)(?P<separator>[./-])(?P<second>\d\d?)(?P=separator)(?:\d{4}|\d\d)",
    re.ASCII,
)
# 46308.5
_DAY_NUMBER = re.compile(r"[3-9]\d{4}(?:[.,]\d+)?")
# 46308.47916809: a day of this century, with enough decimals for the seconds
_PRECISE_DAY_NUMBER = re.compile(r"[3-7]\d{4}[.,]\d{5,}")

_DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %b %d %Y", "%a %d %b %Y")
_YEAR_LAST_FORMATS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}


class AmbiguousError(ValueError):
    """A date such as 01/02/2024 may be in January or in February."""


class NoDateError(ValueError):
    """The text is only a time of day, or only minutes and seconds."""


def parse(
    text: str,
    order: str | None = None,
    needs_time: bool = True,
    time_format: str | None = None,
) -> tuple[float, bool]:
    """Return the moment of a text such as `2026/10/13 11:30:00.123`, and whether it has a zone.

    `order` is dmy or mdy. A date alone is accepted unless `needs_time` is set. `time_format` is a
    pattern for `strptime`, or SPREADSHEET. Raises ValueError if the text is not a timestamp.
    """
    text = text.strip()
    if len(text) > _LONGEST_TEXT:
        raise ValueError(text)
    if time_format == SPREADSHEET:
        return _parse_day_number(text), False
    if time_format:
        return _parse_with_format(text, time_format)

    # This is only a faster way to the same result, for logs with millions of rows.
    if _NVIDIA_SMI_TIMESTAMP.fullmatch(text):
        minute, _ = _parse_minute(text[:10], text[11:16], "", "", None)
        return minute + float(text[17:]), False

    parts = _TIMESTAMP_PARTS.fullmatch(text)
    if parts:
        day, clock, second, am_pm, zone, year = parts.groups("")
        if not day:
            raise NoDateError(text)
        minute, has_zone = _parse_minute(day + year, clock, am_pm, zone, order)
        return minute + _decimal(second or "0"), has_zone

    if _EPOCH.fullmatch(text):
        return _parse_epoch(text), True
    if _MINUTES_AND_SECONDS.fullmatch(text):
        raise NoDateError(text)
    if needs_time:
        raise ValueError(text)
    return _parse_date(text, order).timestamp(), False


def is_timestamp(text: str, time_format: str | None = None) -> bool:
    """Say whether a text is a date with a time, even if the order of day and month is unclear."""
    try:
        parse(text, time_format=time_format)
    except AmbiguousError:
        return True
    except ValueError:
        return False
    return True


def is_spreadsheet_day(text: str) -> bool:
    """Say whether a number such as `46308.47916809` looks like a spreadsheet's date and time."""
    return bool(_PRECISE_DAY_NUMBER.fullmatch(text))


def date_order(texts: Iterable[str]) -> str | None:
    """Return dmy or mdy, if one of these dates shows the order, as 13/10/2026 does."""
    for text in texts:
        date = _YEAR_LAST_DATE.match(text.strip())
        if date and int(date["first"]) > 12:
            return "dmy"
        if date and int(date["second"]) > 12:
            return "mdy"
    return None


def is_in_repeated_hour(moment: float) -> bool:
    """Say whether clocks in some time zone show this local time twice, because summer time ends."""
    start_of_quarter_hour = int(moment // 900) * 900  # so that the answer can be cached
    return _is_repeated(start_of_quarter_hour)


@lru_cache(maxsize=4096)
def _parse_minute(day: str, clock: str, am_pm: str, zone: str, order: str | None) -> tuple[float, bool]:
    """Return the start of a minute, and whether it has a zone.

    The name of a zone, such as CST, can mean several offsets, so it counts as no zone.
    """
    if am_pm:
        time = _strptime(clock + am_pm, ["%I:%M%p", "%H:%M%p"])
        if (time.hour >= 12) != (am_pm.upper() == "PM"):  # 13:00 AM
            raise ValueError(clock)
    else:
        time = _strptime(clock, ["%H:%M"])
    moment = _parse_date(day, order).replace(hour=time.hour, minute=time.minute)

    offset = zone.removeprefix("UTC").removeprefix("GMT")
    if offset.startswith(("+", "-")):
        offset = offset.ljust(5, "0")  # +03 is +0300
        moment = moment.replace(tzinfo=datetime.strptime(offset, "%z").tzinfo)
        return moment.timestamp(), True
    return moment.timestamp(), zone in ("Z", "UTC", "GMT")


@lru_cache(maxsize=1024)
def _parse_date(text: str, order: str | None) -> datetime:
    """Return the start of a day such as `2026-10-13`, `13.10.26` or `October 13, 2026`."""
    formats: Iterable[str] = _DATE_FORMATS
    year_last = _YEAR_LAST_DATE.fullmatch(text)
    if year_last:
        formats = _YEAR_LAST_FORMATS[order or _order_of_one(year_last)]
    words = re.sub(r"[\s,./-]+", " ", text.lower()).replace("sept ", "sep ")
    day = _strptime(words, formats)
    if day.year not in _PLAUSIBLE_YEARS:
        raise ValueError(text)
    return day


def _order_of_one(date: re.Match[str]) -> str:
    """Return dmy or mdy for one date, or raise AmbiguousError. With dots, the day comes first."""
    order = date_order([date.string])
    if order:
        return order
    if date["separator"] == "." or int(date["first"]) == int(date["second"]):
        return "dmy"
    raise AmbiguousError(date.string)


def _parse_epoch(text: str) -> float:
    """Return the seconds of `1791891000.5`, or of a whole number of smaller units."""
    extra_digits = len(text) - 10
    if text.isdigit() and extra_digits > 0:
        units_per_second: int = 10**extra_digits
        return int(text) / units_per_second
    return _decimal(text)


def _parse_day_number(text: str) -> float:
    """Return the moment of a spreadsheet's day number, such as `46308.47916809`."""
    if not _DAY_NUMBER.fullmatch(text):
        raise ValueError(text)
    return round((_decimal(text) - _SPREADSHEET_DAY_OF_1970) * 86400, 3)


def _parse_with_format(text: str, time_format: str) -> tuple[float, bool]:
    """Return the moment of a text in the user's `strptime` format, and whether it has a zone."""
    try:
        moment = datetime.strptime(text, time_format)  # noqa: DTZ007
    except re.error as error:  # the format repeats a directive
        raise ValueError(text) from error
    if moment.year not in _PLAUSIBLE_YEARS:
        raise NoDateError(text)
    if moment.tzinfo is None:
        return moment.replace(tzinfo=timezone.utc).timestamp(), False
    return moment.timestamp(), True


def _strptime(text: str, formats: Iterable[str]) -> datetime:
    """Parse a text with the first format that fits it."""
    for time_format in formats:
        try:
            return datetime.strptime(text, time_format).replace(tzinfo=timezone.utc)
        except ValueError:
            continue
    raise ValueError(text)


def _decimal(text: str) -> float:
    """Return the value of a number with a decimal point or a decimal comma."""
    return float(text.replace(",", "."))


@lru_cache(maxsize=256)
def _is_repeated(moment: int) -> bool:
    clock = datetime.fromtimestamp(moment, timezone.utc)
    for zone in _all_zones():
        first_time = clock.replace(tzinfo=zone)
        second_time = clock.replace(tzinfo=zone, fold=1)
        if second_time.timestamp() - first_time.timestamp() == 3600:
            return True
    return False


@lru_cache(maxsize=1)
def _all_zones() -> list[zoneinfo.ZoneInfo]:
    return [zoneinfo.ZoneInfo(name) for name in zoneinfo.available_timezones()]
