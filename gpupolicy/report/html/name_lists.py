"""Host names as HTML in which a line can end between two names, and never inside one."""

from __future__ import annotations

import re
from collections.abc import Container

from markupsafe import Markup

from gpupolicy.report.screen import escape_controls

# What stays on one line: a word, or its part up to a comma. gpu[01-03,07] has the pieces "gpu[01-03," and "07]".
_PIECE = re.compile(r"([^\s,]+,?)")
_LETTERS_AND_DIGITS = re.compile(r"\w+[,.:;]?", re.ASCII)


def unbroken(text: str, among: Container[str] | None = None) -> Markup:
    """Return a list of host names. A browser would break a name at a hyphen, and a list at no comma.

    If the text is a sentence, `among` has the names that it may mention. Its other words are left as they are.
    """
    parts = _PIECE.split(escape_controls(text))  # what is between the pieces and the pieces take turns
    for index in range(1, len(parts), 2):
        piece = parts[index]
        if among is not None and "[" not in text and piece.strip(",.:;()") not in among:
            continue
        is_in_a_list = piece.endswith(",") and not parts[index + 1]
        if is_in_a_list or not _LETTERS_AND_DIGITS.fullmatch(piece):
            parts[index] = Markup('<span class="name">{}</span>').format(piece)
    return Markup().join(parts)


def first_names(text: str, max_length: int) -> str:
    """Return the start of a long list of names, up to a comma. The first name is always whole."""
    if len(text) <= max_length:
        return text
    comma = text.rfind(",", 0, max_length)
    if comma < 0:
        comma = text.find(",")
    if comma < 0:
        return text
    return f"{text[: comma + 1]} ..."
