"""OSCAL's small values: strings, Markdown, times, properties and identifiers."""

from __future__ import annotations

import hashlib
import re
import uuid
from collections.abc import Mapping
from typing import Any

from gpupolicy.model.units import is_moment
from gpupolicy.report.screen import escape_controls

Json = dict[str, Any]

# Tools select our properties by this name, so it must never change. A URN claims no domain.
NAMESPACE = "urn:uuid:a3f1c6de-52b7-4e09-9c48-7d0b61e5f2a4"
_YEARS = range(1900, 3000)  # OSCAL's pattern for a time takes no other
# CommonMark's inline syntax, and OSCAL's additions: ~sub~, ^sup^, tables and {{ insert: param, id }}.
# The underscore in "max_age" is not syntax, but "_a_" has two.
_INLINE_SYNTAX = re.compile(r"[\\`*\[\]~^|{}]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# The place before the sign that makes a line a heading, a list or a rule: "# a", "- a", "1. a".
_BLOCK_SYNTAX = re.compile(r"^(?:(?=[#+-])|\d+(?=[.)]))")
_NOT_IN_A_TOKEN = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9._-]|^\Z")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def string(text: str) -> str:
    """Return the text on one line and without outer white space, as OSCAL wants a plain string."""
    return escape_controls(text).strip()


def token(text: str) -> str:
    """Return a name with an underscore for each character that OSCAL's tokens may not have there."""
    return _NOT_IN_A_TOKEN.sub("_", text)


def markdown(text: str) -> str:
    """Return one line of Markdown that shows the text as it is."""
    text = _INLINE_SYNTAX.sub(r"\\\g<0>", string(text))
    text = _BLOCK_SYNTAX.sub(r"\g<0>\\", text)
    return text.translate(_ENTITIES)


def paragraphs(*texts: str | None) -> str:
    """Return Markdown with a paragraph for each text that is not empty."""
    lines = [markdown(text) for text in texts if text]
    return "\n\n".join(line for line in lines if line)


def sentence(text: str | None) -> str | None:
    """Return one of our own phrases with a capital letter and a full stop."""
    if not text:
        return None
    return f"{text[0].upper()}{text[1:]}."


def time_of(moment: str | None) -> str | None:
    """Return a report's time, or the start of its day, as OSCAL writes it. Return None if OSCAL cannot."""
    if not moment or not moment.isascii() or not is_moment(moment) or int(moment[:4]) not in _YEARS:
        return None
    if "T" not in moment:
        return f"{moment}T00:00:00Z"
    return moment


def props(values: Mapping[str, str | None]) -> list[Json]:
    """Return a property in our namespace for each value that is not empty."""
    return [{**prop, "ns": NAMESPACE} for prop in standard_props(values)]


def standard_props(values: Mapping[str, str | None]) -> list[Json]:
    """Return a property for each value that is not empty. OSCAL itself must define these names."""
    found = []
    for name, value in values.items():
        text = string(value or "")
        if text:
            found.append({"name": name, "value": text})
    return found


def without_empty(fields: Json) -> Json:
    """Return the fields that have a value. OSCAL allows no null and no empty list."""
    return {name: value for name, value in fields.items() if value}


def identifier(*names: str | int) -> str:
    """Return the UUID that follows from these names.

    It is marked as version 4, although its bits are a hash: compliance-trestle follows no link to a version 5.
    """
    digest = hashlib.sha256(ascii((NAMESPACE, *names)).encode()).digest()
    return str(uuid.UUID(bytes=digest[:16], version=4))


TOOL_UUID = identifier("tool")
BY_THE_TOOL = {"actors": [{"type": "tool", "actor-uuid": TOOL_UUID}]}
