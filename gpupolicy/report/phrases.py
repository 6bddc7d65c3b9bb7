"""Small helpers that put words and lists together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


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
    texts = ["\n".join(lines) for lines in blocks]
    return join_present("\n\n", *texts) + "\n"
