"""Small parsers that the others share. What does not parse is malformed, and never becomes 0."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import cache, lru_cache
from typing import Any, TypeVar

from gpupolicy.model.reading import Reading, Reason, Unread, most_telling
from gpupolicy.model.units import pci_address
from gpupolicy.model.version import is_version

T = TypeVar("T")

# A line that opens a JSON object, or a list of objects: `{"gpu_data": [` or `[{`.
_JSON_START = re.compile(r'^[ \t]*(\{\s*["}]|\[\s*[{\]])', re.MULTILINE)


def malformed(source: str, text: object) -> Unread:
    """Return the value for a text that could not be parsed."""
    return Unread(Reason.MALFORMED, source, f"cannot make sense of {str(text)[:60]!r}")


def unsupported(what: str, source: str = "") -> Unread:
    """Return the value for something that this kind of device never reports."""
    return Unread(Reason.UNSUPPORTED, source, f"the device does not report {what}")


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


def search(text: Reading[str], pattern: str, source: str) -> Reading[str]:
    """Return the first group of the pattern's first match. In the pattern, ^ and $ match at each line."""
    if isinstance(text, Unread):
        return text
    found = _compiled(pattern).search(text)
    if not found:
        return malformed(source, text)
    return found[1]


def choice(text: Reading[str], meanings: Mapping[str, T], source: str) -> Reading[T]:
    """Return the meaning of a word in any case. The keys of `meanings` are in lower case."""
    if isinstance(text, Unread):
        return text
    word = text.lower()
    if word not in meanings:
        return malformed(source, text)
    return meanings[word]


def version(text: Reading[str], source: str) -> Reading[str]:
    """Return a text that is a version, such as `580.178.04`. Any other text is malformed."""
    if isinstance(text, Unread) or is_version(text):
        return text
    return malformed(source, text)


def address_or_none(text: object) -> str | None:
    """Return a PCI address such as `00000000:1B:00.0` as sysfs writes it, or None for anything else."""
    if not isinstance(text, str):
        return None
    return _address_or_none(text)


@lru_cache(maxsize=1024)  # hosts of one model have the same addresses
def _address_or_none(text: str) -> str | None:
    try:
        return pci_address(text)
    except ValueError:
        return None


def json_document(text: Reading[str], source: str) -> Any:
    """Return the JSON value in a tool's output, or an `Unread`. Tools print warnings before and after their JSON."""
    if isinstance(text, Unread):
        return text
    start = _JSON_START.search(text)
    if not start:
        return malformed(source, text)
    try:
        document, _ = json.JSONDecoder().raw_decode(text, start.start(1))
    except (ValueError, RecursionError):
        return Unread(Reason.MALFORMED, source, "its JSON is cut short or damaged")
    return document


def mebibytes(size_bytes: Reading[float]) -> Reading[int]:
    """Return a size in bytes as whole MiB."""
    if isinstance(size_bytes, Unread):
        return size_bytes
    return int(size_bytes) >> 20


def difference(limit: Reading[float], value: Reading[float]) -> Reading[float]:
    """Return how far a value is below a limit."""
    if isinstance(limit, Unread):
        return limit
    if isinstance(value, Unread):
        return value
    return limit - value


def every(readings: Iterable[T | Unread]) -> Reading[tuple[T, ...]]:
    """Return all of the values, or the most telling reason why one is missing."""
    values = []
    unread = []
    for reading in readings:
        if isinstance(reading, Unread):
            unread.append(reading)
        else:
            values.append(reading)
    if unread:
        return most_telling(unread)
    return tuple(values)


def total(counts: Iterable[int | Unread]) -> Reading[int]:
    """Return the sum of error counters. Errors in one counter are reported even when another counter is unread."""
    errors = 0
    unread = []
    for count in counts:
        if isinstance(count, Unread):
            unread.append(count)
        else:
            errors += count
    if unread and not errors:
        return most_telling(unread)
    return errors


def exact_total(counts: Iterable[int | Unread]) -> Reading[int]:
    """Return the sum of counters only if all were read, so that it can be compared with a later sum."""
    values = every(counts)
    if isinstance(values, Unread):
        return values
    return sum(values)


def any_of(flags: Iterable[bool | Unread]) -> Reading[bool]:
    """Say whether any flag is set. The answer is False only if every flag was read."""
    count = total(flags)
    if isinstance(count, Unread):
        return count
    return bool(count)


def blank(group: Callable[..., T], why: Unread) -> T:
    """Return a group of readings, such as `Power`, in which every reading is unread."""
    return group(**dict.fromkeys(_names_of_readings(group), why))


@cache
def _names_of_readings(group: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(group) if field.name != "source")
