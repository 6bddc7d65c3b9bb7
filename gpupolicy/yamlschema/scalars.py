"""The general kinds of single value: text, words from a list, numbers, switches and dates."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from gpupolicy.model.errors import did_you_mean
from gpupolicy.yamlschema.shapes import Scalar, Schema

# An editor reads 550.120 as a number and `off` as a boolean, so most schemas must allow more than a string.
JSON_STRING = {"type": "string"}
JSON_STRING_OR_NUMBER = {"type": ["string", "number"]}
JSON_SCALAR = {"type": ["string", "number", "boolean"]}

SWITCH_WORDS = {
    "enabled": True,
    "on": True,
    "true": True,
    "yes": True,
    "disabled": False,
    "off": False,
    "false": False,
    "no": False,
}
# 2027-01-31 or 2027/1/31. Programs that rewrite YAML add the time of midnight: 2027-01-31T00:00:00Z.
_DAY = re.compile(
    r"(?P<year>\d{4})(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator)(?P<day>\d\d?)"
    r"(?:[T ]00:00:00(?:\.0+)? ?(?:Z|\+00:00)?)?",
    re.ASCII,
)


def choice(*words: str, aliases: Mapping[str, Any] | None = None) -> Scalar:
    """Return a shape for one of these words, in any letter case.

    `aliases` maps more spellings, in lower case, to their values. Messages and the documentation leave them out.
    """
    meanings: dict[str, Any] = {word.lower(): word for word in words}
    meanings.update(aliases or {})

    def parse(text: str) -> Any:
        if text.lower() not in meanings:
            raise ValueError(f"'{text}' is not one of {', '.join(words)}{did_you_mean(text, words)}")
        return meanings[text.lower()]

    options: list[Schema] = [{"enum": list(words)}, {"type": "string", "pattern": _in_any_case(meanings)}]
    if "off" in meanings:
        options.append({"type": "boolean"})
    return Scalar(parse, {"anyOf": options}, choices=words)


def _in_any_case(words: Iterable[str]) -> str:
    """Return a pattern such as `^([oO][nN]|[oO][fF][fF])$`. JSON Schema has no flag to ignore case."""

    def both_cases(letter: re.Match[str]) -> str:
        return f"[{letter[0]}{letter[0].upper()}]"

    alternatives = re.sub("[a-z]", both_cases, "|".join(words))
    return f"^({alternatives})$"


def integer(low: int, high: int = 10**9) -> Scalar:
    """Return a shape for a whole number from `low` to `high`, written as 8 or 8.0."""

    def parse(text: str) -> int:
        if re.fullmatch(r"[0-9]{1,12}(?:\.0)?", text):
            number = int(float(text))
            if low <= number <= high:
                return number
        raise ValueError(f"'{text}' is not a whole number from {low} to {high}")

    schema = {"type": ["integer", "string"], "minimum": low, "maximum": high, "pattern": r"^[0-9]+(\.0)?$"}
    return Scalar(parse, schema)


def matching(pattern: str, what: str, convert: Callable[[str], Any] = str) -> Scalar:
    """Return a shape for text that fits a regular expression in any letter case.

    `what` completes the message "'text' is not ...". `convert` makes the value from text that fits.
    """

    def parse(text: str) -> Any:
        if not re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII):
            raise ValueError(f"'{text}' is not {what}")
        return convert(text)

    return Scalar(parse, JSON_STRING_OR_NUMBER)


def refusing(shape: Scalar, pattern: str, why: str) -> Scalar:
    """Return the shape, but refusing text in which `pattern` is found.

    Use it for a spelling that would load, and mean something other than it seems to.
    """

    def parse(text: str) -> Any:
        if re.search(pattern, text):
            raise ValueError(f"'{text}' {why}")
        return shape.parse(text)

    return replace(shape, parse=parse)


def _parse_day(text: str) -> str:
    """Return a date such as `2027/1/31` in the form 2027-01-31."""
    found = _DAY.fullmatch(text)
    if not found:
        raise ValueError(f"'{text}' is not a date with the year first, such as 2027-01-31")
    try:
        return date(int(found["year"]), int(found["month"]), int(found["day"])).isoformat()
    except ValueError:
        raise ValueError(f"'{text}' is not a day of the calendar") from None


def spell_switch(is_on: bool) -> str:
    """Return `enabled` or `disabled`."""
    if is_on:
        return "enabled"
    return "disabled"


TEXT = Scalar(str, JSON_SCALAR)
PROSE = Scalar(str, JSON_SCALAR, may_be_blank=True)
VERBATIM = Scalar(str, JSON_SCALAR, may_be_blank=True, verbatim=True)
NAME = matching(r"\w[\w.-]{0,99}", "a name of letters, digits, '.', '_' and '-'")
SWITCH = replace(choice("enabled", "disabled", aliases=SWITCH_WORDS), spell=spell_switch)
DAY = Scalar(_parse_day, JSON_STRING)
