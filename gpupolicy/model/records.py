"""A faster `dataclasses.replace`, for the code that copies records many times for each host."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

T = TypeVar("T")


def _replace(record: T, /, **changes: object) -> T:
    """Return a copy of a dataclass with some fields changed.

    It copies the attributes and does not call `__init__`, which sets the fields of a frozen class one by one. So it
    is not for a class that has `__post_init__`, slots or a cached property.
    """
    attributes = record.__dict__ | changes
    if len(attributes) != len(record.__dict__):
        raise TypeError(f"{type(record).__name__} lacks one of the fields {', '.join(changes)}")
    copy = object.__new__(type(record))
    object.__setattr__(copy, "__dict__", attributes)
    return copy


if TYPE_CHECKING:
    from dataclasses import replace  # mypy checks the names and the types of the changes only for this function
else:
    replace = _replace

__all__ = ["replace"]
