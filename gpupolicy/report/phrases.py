"""Small helpers that put words and lists together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpupolicy.model.bulletins import covered_until
from gpupolicy.model.report import Report


def distinct(names: Iterable[str | None]) -> list[str]:
    """Return each name once, in the order of first appearance. Empty names are left out."""
    return [name for name in dict.fromkeys(names) if name]


def join_present(separator: str, *parts: str | None) -> str:
    """Join the parts that are neither None nor empty."""
    return separator.join(part for part in parts if part)


def first_few(names: Sequence[str], limit: int | None) -> str:
    """Return text such as "a, b and 3 more". With a limit of None, every name is listed."""
    if limit is None or len(names) <= limit:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit} more"


def paragraphs(blocks: Iterable[Iterable[str]]) -> str:
    """Join blocks of lines, with an empty line between blocks. Empty blocks are left out."""
    return "".join(paragraph_pieces(blocks))


def paragraph_pieces(blocks: Iterable[Iterable[str]]) -> Iterator[str]:
    """Yield the text of `paragraphs`, one block at a time."""
    separator = ""
    for lines in blocks:
        text = "\n".join(lines)
        if text:
            yield separator + text
            separator = "\n\n"
    yield "\n"


def bulletin_days(report: Report) -> str | None:
    """Return "2026-09-30", or "2026-11-20 for NVIDIA and 2026-09-30 for AMD" if the vendors' days differ.

    Return None if the audit did not check the bulletins, or the report does not have the day.
    """
    return days_by_vendor(covered_until(report))


def days_by_vendor(days: Mapping[str, str]) -> str | None:
    """Return the one day of all vendors, or else each vendor's day. Return None if there is no day."""
    if len(set(days.values())) <= 1:
        return next(iter(days.values()), None)
    return " and ".join(f"{day} for {vendor.upper()}" for vendor, day in days.items())


def bulletins_covered(report: Report) -> str | None:
    """Return "security bulletins are covered up to 2026-09-30", or None where `bulletin_days` does."""
    days = bulletin_days(report)
    if days is None:
        return None
    return f"security bulletins are covered up to {days}"
