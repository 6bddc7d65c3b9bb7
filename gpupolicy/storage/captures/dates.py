"""When a file was written, from the dates that `date`, `ls` and nvidia-smi print."""

from __future__ import annotations

import re
from datetime import datetime, timezone, tzinfo

# As `date` prints it in the C, American and British locales, without the weekday and the zone.
_FORMATS = (
    "%b %d %H:%M:%S %Y",
    "%b %d %I:%M:%S %p %Y",
    "%d %b %Y %I:%M:%S %p",
    "%d %b %H:%M:%S %Y",
    "%d %b %Y %H:%M:%S",
)
_ZONE = re.compile(r"(?![AP]M$)[A-Z]{2,5}|[+-]\d\d(?:\d\d)?")
_FULL_TIME = re.compile(r" (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\.\d+ ([+-]\d{4}) ")


def from_date_command(text: str, zone: tzinfo = timezone.utc) -> datetime | None:
    """Read `Wed Feb 14 03:05:25 PM EST 2024`. A zone's letters are ambiguous, so `zone` is used for all but UTC."""
    words = text.split()[1:]
    if "UTC" in words or "GMT" in words:
        zone = timezone.utc
    plain = " ".join(word for word in words if not _ZONE.fullmatch(word))
    for pattern in _FORMATS:
        try:
            return datetime.strptime(plain, pattern).replace(tzinfo=zone)
        except ValueError:
            continue
    return None


def from_ls(line: str) -> datetime | None:
    """Read `-r--r--r-- 1 root root 0 2024-02-14 15:05:15.929566039 -0500 /proc/version`."""
    found = _FULL_TIME.search(line)
    if not found:
        return None
    try:
        return datetime.strptime(f"{found[1]} {found[2]}", "%Y-%m-%d %H:%M:%S %z")
    except ValueError:
        return None


def as_collected_at(moment: datetime | None) -> str | None:
    """Return the moment as a snapshot states it. A year that no clock of a GPU node shows gives no date."""
    if moment is None or not 1970 <= moment.year <= 9000:
        return None
    return moment.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
