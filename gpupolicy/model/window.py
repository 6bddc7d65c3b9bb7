"""The hours of the week in which a rollout may start a host, such as `Mon-Thu 09:00-16:00 Europe/Zurich`."""

from __future__ import annotations

import re
import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from gpupolicy.model.errors import did_you_mean

ALWAYS = "always"
LENGTH_LIMIT = 200

_EXAMPLE = "Mon-Thu 09:00-16:00 Europe/Zurich"
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_EVERY_DAY = frozenset(range(7))
_DAY_MINUTES = 24 * 60
_SEARCHED_MINUTES = 15 * _DAY_MINUTES  # a change of the clocks can skip a short weekly window once
_DASHES = str.maketrans("\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}", "---")
_WINDOW = re.compile(
    r"(?P<days>[A-Za-z][A-Za-z ,-]*)?(?P<start>[0-9]{1,2}:[0-9]{2}) ?- ?(?P<end>[0-9]{1,2}:[0-9]{2})(?: (?P<zone>\S+))?"
)


@dataclass(frozen=True)
class Window:
    """One window. It follows the wall clock of its time zone, so it moves with summer time."""

    days: frozenset[int]  # on which it opens. Monday is 0
    start: int  # minutes after midnight
    end: int  # if it is before `start`, the window closes on the next day
    zone: zoneinfo.ZoneInfo

    def is_open(self, at: float) -> bool:
        """Say whether the window is open at a time, in seconds since 1970."""
        local = datetime.fromtimestamp(at, self.zone)
        minute = local.hour * 60 + local.minute
        if self.start < self.end:
            return local.weekday() in self.days and self.start <= minute < self.end
        if minute >= self.start:
            return local.weekday() in self.days
        yesterday = (local.weekday() - 1) % 7
        return minute < self.end and yesterday in self.days

    def next_opening(self, at: float) -> float:
        """Return the first time from `at` on when the window is open.

        It tries each minute, which is also right for the hour that summer time skips, and for the one it repeats.
        """
        if self.is_open(at):
            return at
        first_minute = int(at // 60) + 1
        minutes = range(first_minute, first_minute + _SEARCHED_MINUTES)
        return next(minute * 60 for minute in minutes if self.is_open(minute * 60))

    def local_time(self, at: float) -> str:
        """Return a time as the window's clock shows it: Mon 2027-01-04 09:00 CET."""
        return datetime.fromtimestamp(at, self.zone).strftime("%a %Y-%m-%d %H:%M %Z")


def is_open(texts: Sequence[str], at: float) -> bool:
    """Say whether any of these windows is open. Without a window, every time is allowed."""
    return not texts or any(parse(text).is_open(at) for text in texts)


def first_to_open(texts: Sequence[str], at: float) -> tuple[float, str]:
    """Return when the first of these windows opens: in seconds since 1970, and as its own clock shows it."""
    openings = []
    for text in texts:
        window = parse(text)
        opens_at = window.next_opening(at)
        openings.append((opens_at, window.local_time(opens_at)))
    return min(openings)


def checked(text: str) -> str:
    """Return a window's text with plain dashes and single spaces. Raise ValueError if it is not a window."""
    if len(text) > LENGTH_LIMIT:
        raise ValueError(f"'{text[:40]}...' is longer than {LENGTH_LIMIT} characters")
    text = " ".join(text.translate(_DASHES).split())
    if text.lower() == ALWAYS:
        return ALWAYS
    parse(text)
    return text


@cache
def parse(text: str) -> Window:
    """Parse `Mon-Thu 09:00-16:00 Europe/Zurich`, `Sat,Sun 22:00-06:00 UTC`, `09:00-16:00 UTC` or `always`."""
    if text == ALWAYS:
        return Window(_EVERY_DAY, 0, _DAY_MINUTES, zoneinfo.ZoneInfo("UTC"))
    found = _WINDOW.fullmatch(text)
    if not found:
        raise ValueError(f"'{text}' is not days, hours and a time zone, as in {_EXAMPLE}")
    if not found["zone"]:
        raise ValueError(f"'{text}' needs a time zone, as in {_EXAMPLE}")
    start = _minutes(found["start"])
    end = _minutes(found["end"])
    if start in (end, _DAY_MINUTES):
        raise ValueError(f"'{text}' has no hours; a whole day is 00:00-24:00")
    return Window(_days(found["days"] or "daily"), start, end, _zone(found["zone"]))


def _minutes(text: str) -> int:
    hours, minutes = (int(part) for part in text.split(":"))
    if minutes > 59 or hours * 60 + minutes > _DAY_MINUTES:
        raise ValueError(f"'{text}' is not a time from 00:00 to 24:00")
    return hours * 60 + minutes


def _days(text: str) -> frozenset[int]:
    """Return the days in `Mon-Wed,Fri`. A range may go over the end of the week, as `Fri-Mon` does."""
    if text.strip().lower() == "daily":
        return _EVERY_DAY
    days = set()
    for part in re.sub(" *- *", "-", text).replace(",", " ").split():
        first_name, dash, last_name = part.partition("-")
        first = last = _day(first_name)
        if dash:
            last = _day(last_name)
        for offset in range((last - first) % 7 + 1):
            days.add((first + offset) % 7)
    return frozenset(days)


def _day(text: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(text) >= 3 and name.startswith(text.lower()):
            return number
    raise ValueError(f"'{text}' is not a day, such as Mon or Monday")


def _zone(text: str) -> zoneinfo.ZoneInfo:
    """Return a zone by its name in any letter case. Names such as EST and Etc/GMT+1 do not mean what they seem to."""
    names = {"utc": "UTC", "etc/utc": "UTC"}
    for name in zoneinfo.available_timezones():
        if "/" in name and not name.startswith("Etc/"):
            names[name.lower()] = name
    if text.lower() not in names:
        hint = did_you_mean(text, names.values())
        raise ValueError(f"'{text}' is not UTC or the time zone of a place, such as Europe/Zurich{hint}")
    return zoneinfo.ZoneInfo(names[text.lower()])
