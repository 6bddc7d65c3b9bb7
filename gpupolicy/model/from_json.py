"""Converts JSON text to model objects."""

from __future__ import annotations

import json
from typing import TypeVar

T = TypeVar("T")


def decoded(text: str, kind: type[T]) -> T:
    """Return JSON text as the given type. Raise msgspec.MsgspecError or ValueError if it has another form."""
    import msgspec  # deferred, so that the command line starts quickly

    if "\\ud" not in text:  # msgspec's own decoder is faster, but it refuses half a surrogate pair
        return msgspec.json.decode(text, type=kind)
    return msgspec.convert(json.loads(text), kind)
