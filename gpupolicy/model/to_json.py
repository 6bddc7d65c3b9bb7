"""Model objects as JSON values."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from gpupolicy.model.reading import Unread


def plain(value: object, unread: dict[str, Unread] | None = None, path: str = "") -> Any:
    """Unread values become None, and are noted in `unread` by their dotted path."""
    if isinstance(value, Unread):
        if unread is not None:
            unread[path[1:]] = value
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
    return None if isinstance(value, Unread) else vars(value)


def compact(value: object) -> str:
    """As `plain`, straight to JSON text and much faster."""
    return json.dumps(value, default=_shallow, separators=(",", ":"), allow_nan=False)
