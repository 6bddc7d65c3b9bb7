"""Timestamps as logs and people write them. Seconds since 1970; a time without a zone is taken as it stands."""

from __future__ import annotations

import contextlib
import re
import zoneinfo
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone
from functools import lru_cache

SPREADSHEET = "excel"  # as a time format: days since 1899-12-30
_SPREADSHEET_DAY_OF_1970 = 25569
_YEARS = range(1990, 2201)
_LONGEST = 80

# Only splits a timestamp. `strptime` reads the parts, once for each minute of a log.
_PARTS = re.compile(
    r"(?:(?P<day>.*?)[T_,\s]+)??(?P<clock>\d\d?:\d\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?|60(?:[.,]\d+)?))?"
    r"\s?(?P<half>[AaPp][Mm])?\s?(?P<zone>Z|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|UTC|[A-Z]{2,4}T|MSK|WIB)?(?P<year>\s\d{4})?"
)
_NVIDIA_SMI = re.compile(r"\d{4}/\d\d/\d\d \d\d:\d\d:[0-5]\d\.\d{3}", re.ASCII)
_EPOCH = re.compile(r"\d{9,10}(?:[.,]\d+)?|\d{13}|\d{16}|\d{19}", re.ASCII)
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)([./-])(\d\d?)\2(?:\d{4}|\d\d)", re.ASCII)
_DAY_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %b %d %Y", "%a %d %b %Y")
_ORDERED_FORMATS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}


class AmbiguousError(ValueError):
    """01/02/2024 may be in January or in February."""


class NoDateError(ValueError):
    """The text is only a time of day, or only minutes and seconds."""


def parse(
    text: str, order: str | None = None, needs_time: bool = True, time_format: str | None = None
) -> tuple[float, bool]:
    """Returns the moment of a text such as `2026/10/13 11:30:00.123`, and whether it has a zone.

    `order` is dmy or mdy. `time_format` is a pattern of `strptime`, or SPREADSHEET. Raises ValueError.
    """
    text = text.strip()
    if len(text) > _LONGEST:
        raise ValueError(text)
    if time_format:
        return _by_format(text, time_format)
    if _NVIDIA_SMI.fullmatch(text):  # a shorter way to the same result, for logs of millions of rows
        return _minute(text[:10], text[11:16], "", "", None)[0] + float(text[17:]), False
    if parts := _PARTS.fullmatch(text):
        day, clock, second, half, zone, year = parts.groups("")
        if not day:
            raise NoDateError(text)
        minute, has_zone = _minute(day + year, clock, half, zone, order)
        return minute + float(second.replace(",", ".") or 0), has_zone
    if _EPOCH.fullmatch(text):
        if text.isdigit() and len(text) > 10:  # milliseconds, microseconds or nanoseconds
            return int(text) / 10 ** (len(text) - 10), True
        return float(text.replace(",", ".")), True
    if re.fullmatch(r"\d\d?:\d\d[.,]\d+", text):  # how a spreadsheet shows, and saves, nvidia-smi's timestamp
        raise NoDateError(text)
    if needs_time:
        raise ValueError(text)
    return _day(text, order).timestamp(), False


def _strptime(text: str, formats: Iterable[str]) -> datetime:
    for pattern in formats:
        with contextlib.suppress(ValueError):
            return datetime.strptime(text, pattern).replace(tzinfo=timezone.utc)
    raise ValueError(text)


@lru_cache(maxsize=1024)
def _day(text: str, order: str | None) -> datetime:
    formats: Sequence[str] = _DAY_FORMATS
    if found := _DAY_OR_MONTH_FIRST.fullmatch(text):
        order = order or order_of([text])
        if not order and found[2] != "." and int(found[1]) != int(found[3]):
            raise AmbiguousError(text)
        formats = _ORDERED_FORMATS[order or "dmy"]
    words = re.sub(r"[\s,./-]+", " ", text.lower()).replace("sept ", "sep ")
    day = _strptime(words, formats)
    if day.year not in _YEARS:
        raise ValueError(text)
    return day


@lru_cache(maxsize=4096)
def _minute(day: str, clock: str, half: str, zone: str, order: str | None) -> tuple[float, bool]:
    """Returns the start of a minute. A zone's name, such as CST, can mean several offsets, so it counts as no zone."""
    time = _strptime(f"{clock}{half}", ("%I:%M%p", "%H:%M%p") if half else ("%H:%M",))
    if half and (time.hour >= 12) != (half.upper() == "PM"):
        raise ValueError(clock)
    moment = _day(day, order).replace(hour=time.hour, minute=time.minute)
    offset = zone.removeprefix("UTC").removeprefix("GMT")
    if offset.startswith(("+", "-")):
        moment = moment.replace(tzinfo=datetime.strptime(offset.ljust(5, "0"), "%z").tzinfo)
        return moment.timestamp(), True
    return moment.timestamp(), zone in ("Z", "UTC", "GMT")


def _by_format(text: str, time_format: str) -> tuple[float, bool]:
    if time_format == SPREADSHEET:
        if not re.fullmatch(r"[3-9]\d{4}(?:[.,]\d+)?", text):
            raise ValueError(text)
        return round((float(text.replace(",", ".")) - _SPREADSHEET_DAY_OF_1970) * 86400, 3), False
    try:
        moment = datetime.strptime(text, time_format)  # noqa: DTZ007
    except re.error as error:  # the format repeats a directive
        raise ValueError(text) from error
    if moment.year not in _YEARS:
        raise NoDateError(text)
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp(), moment.tzinfo is not None


def is_moment(text: str, time_format: str | None = None) -> bool:
    try:
        parse(text, time_format=time_format)
    except ValueError as error:
        return isinstance(error, AmbiguousError)
    return True


def is_spreadsheet_day(text: str) -> bool:
    """Says whether a number such as `46308.47916809` is a date of this century, with decimals down to the second."""
    return bool(re.fullmatch(r"[3-7]\d{4}[.,]\d{5,}", text))


def order_of(texts: Iterable[str]) -> str | None:
    """Returns dmy or mdy, if one of these dates shows it."""
    for text in texts:
        if found := _DAY_OR_MONTH_FIRST.match(text.strip()):
            if int(found[1]) > 12:
                return "dmy"
            if int(found[3]) > 12:
                return "mdy"
    return None


def is_in_repeated_hour(moment: float) -> bool:
    """Says whether clocks in some time zone show this local time twice, because summer time ends."""
    return _is_repeated(int(moment // 900) * 900)


@lru_cache(maxsize=256)
def _is_repeated(moment: int) -> bool:
    clock = datetime.fromtimestamp(moment, timezone.utc)
    for zone in _zones():
        first, second = clock.replace(tzinfo=zone), clock.replace(tzinfo=zone, fold=1)
        if second.timestamp() - first.timestamp() == 3600:
            return True
    return False


@lru_cache(maxsize=1)
def _zones() -> list[zoneinfo.ZoneInfo]:
    return [zoneinfo.ZoneInfo(name) for name in zoneinfo.available_timezones()]
