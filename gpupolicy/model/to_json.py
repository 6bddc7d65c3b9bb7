"""Converts model objects to JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from itertools import islice
from typing import Any

from gpupolicy.model.reading import Unread

_TOKENS_IN_A_PIECE = 10_000


def plain(value: object, unread: dict[str, Unread] | None = None, path: str = "") -> Any:
    """Return the value as dicts, lists and scalars.

    An unread value becomes None, and is recorded in `unread` under its dotted path, such as `gpus.0.model`.
    """
    if isinstance(value, Unread):
        if unread is not None:
            unread[path.removeprefix(".")] = value
        return None
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value):
        value = {item.name: getattr(value, item.name) for item in fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(item, unread, f"{path}.{key}") for key, item in value.items()}
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, tuple | list):
        return [plain(item, unread, f"{path}.{index}") for index, item in enumerate(value)]
    return value


def _shallow(value: object) -> Any:
    """Convert one object that the json module does not know. The module then converts its fields."""
    if isinstance(value, Unread):
        return None
    return vars(value)


def compact(value: object) -> str:
    """Return the value as JSON text without spaces. An unread value becomes null. It is much faster than `plain`."""
    return json.dumps(value, default=_shallow, separators=(",", ":"), allow_nan=False)


def indented(value: object, indent: int = 2) -> Iterator[str]:
    """Yield the text of `json.dumps(plain(value), indent=indent)` in pieces. Neither is ever in memory as a whole."""
    tokens = json.JSONEncoder(indent=indent, default=_outer_level).iterencode(value)
    while piece := "".join(islice(tokens, _TOKENS_IN_A_PIECE)):
        yield piece


def _outer_level(value: object) -> Any:
    """Convert a dataclass without its fields, and any other object that the json module does not know as a whole."""
    if is_dataclass(value) and not isinstance(value, Unread):
        return {item.name: getattr(value, item.name) for item in fields(value)}
    return plain(value)
