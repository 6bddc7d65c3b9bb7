"""Reads a JSON file that gpupolicy wrote: a report or a plan."""

from __future__ import annotations

import json
import re
from typing import Any

from gpupolicy.files import decode
from gpupolicy.model.errors import InputError
from gpupolicy.storage import unpack

_LOOK_AHEAD = 1 << 10


def load_object(path: str, limit: int) -> dict[str, Any] | None:
    """Return the JSON object with which a file starts. A file that starts otherwise is not read any further."""
    with unpack.opened(path) as stream:
        stream.check_size(limit)
        start = stream.peek(_LOOK_AHEAD)
        if not start and stream.is_cut:
            raise InputError(f"{path}: is cut short")
        if not start:
            raise InputError(f"{path}: is empty")
        try:
            if not re.match(r'\s*\{\s*"', decode(start, path)):
                return None
        except InputError:
            return None
        text = decode(stream.read_all(limit), path)
    if stream.is_cut:
        raise InputError(f"{path}: is cut short")
    try:
        document, end = json.JSONDecoder().raw_decode(text, text.index("{"))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: is cut short or is not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: is nested too deeply or holds an enormous number") from None
    if text.find("{", end) >= 0:  # `2>&1` leaves notes there, which do no harm
        raise InputError(f"{path}: holds several documents, and one is needed here")
    return dict(document)
