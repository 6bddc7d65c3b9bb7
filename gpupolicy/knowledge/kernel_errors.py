"""What Xids, SXids and other kernel log events mean."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpupolicy.knowledge import derived, table


@dataclass(frozen=True)
class Meaning:
    """What an event means, the status that it gives the host, and what to do about it."""

    status: str
    meaning: str
    action: str | None


_UNLISTED = Meaning("warn", "a code that the table does not classify", "Look the code up in NVIDIA's catalogue.")


@derived
def _meanings() -> dict[tuple[str, int | None], Meaning]:
    """Return the meanings by kind and code. An event that a pattern matches has the pattern's name and no code."""
    data = table("kernel_errors")
    meanings: dict[tuple[str, int | None], Meaning] = {}
    for entry in data["patterns"]:
        if "status" in entry:
            meanings[entry["name"], None] = _meaning_of(entry)
    for kind in ("Xid", "SXid"):
        for entry in data[kind]:
            for code in _codes(entry["codes"]):
                meanings[kind, code] = _meaning_of(entry)
    return meanings


def _meaning_of(entry: dict[str, str]) -> Meaning:
    return Meaning(entry["status"], entry.get("meaning") or entry["name"], entry.get("action"))


def _codes(text: str) -> list[int]:
    """Return every code in a list of codes and ranges, such as `74 144-150`."""
    codes: list[int] = []
    for span in text.split():
        low, _, high = span.partition("-")
        codes += range(int(low), int(high or low) + 1)
    return codes


def classify(kind: str, code: int | None) -> Meaning | None:
    """Return what an event means, or None for a pattern that is only evidence for other rules."""
    if code is None:
        return _meanings().get((kind, None))
    return _meanings().get((kind, code), _UNLISTED)


def name_line(line: str) -> str | None:
    """Return the name of the first pattern that matches a line of the kernel log, or None."""
    patterns: list[dict[str, str]] = table("kernel_errors")["patterns"]
    for entry in patterns:
        if re.search(entry["match"], line, re.IGNORECASE):
            return entry["name"]
    return None
