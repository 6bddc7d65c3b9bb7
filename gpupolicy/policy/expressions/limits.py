"""Limits on the work of one site check. Each step is charged before it runs, by the size of what it is given."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import GeneratorType
from typing import Any

WORK_LIMIT = 2_000_000  # characters and list items that one evaluation may read or build
DIGIT_LIMIT = 2000
STEP_COST = 20  # what a step costs beside its values
_SEARCH_SPEED = 100  # pairs of characters or items that are compared for the cost of one
_DICT_VIEWS: tuple[Any, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_COLLECTIONS = (list, tuple, set, frozenset, *_DICT_VIEWS)
_TOO_LARGE = 10**DIGIT_LIMIT
_work_left: ContextVar[int] = ContextVar("work_left")


class LimitError(ValueError):
    """An expression asks for more than a limit allows."""


@contextmanager
def budget() -> Iterator[None]:
    """Start a budget of WORK_LIMIT, which everything that is evaluated inside the `with` block shares."""
    token = _work_left.set(WORK_LIMIT)
    try:
        yield
    finally:
        _work_left.reset(token)


def charge(cost: int) -> None:
    """Take the cost from the budget. Raises LimitError if the budget does not cover it."""
    left = _work_left.get() - cost
    if left < 0:
        raise LimitError(f"it handles more than {WORK_LIMIT} characters and list items, which is the limit")
    _work_left.set(left)


def charge_size(value: Any) -> int:
    """Charge for the characters, digits and items in a value, and return their number."""
    before = _work_left.get()
    if isinstance(value, str):
        charge(1 + len(value))
    elif isinstance(value, int):
        if abs(value) >= _TOO_LARGE:
            raise LimitError(f"it has a number of more than {DIGIT_LIMIT} digits, which is the limit")
        charge(1 + value.bit_length() // 3)  # about its decimal digits
    elif isinstance(value, dict):
        charge_size(value.items())
    elif isinstance(value, _COLLECTIONS):
        charge(1)
        for item in value:
            charge_size(item)
    else:
        charge(1)
    return before - _work_left.get()


def charge_search(size: int, other_size: int) -> None:
    """Charge for a step that may compare every part of one value with every part of another."""
    charge(size * other_size // _SEARCH_SPEED)


def check_precision(precision: Any) -> None:
    """Raise LimitError for too many places. Rounding to N places computes 10 to the power of N."""
    if isinstance(precision, int | float) and abs(precision) > DIGIT_LIMIT:
        raise LimitError(f"it rounds to more than {DIGIT_LIMIT} digits, which is the limit")


def metered(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function, charged for its arguments and its result. A lazy result becomes a list."""

    @functools.wraps(function)  # which also keeps Jinja's marks on a filter
    def charged(*arguments: Any, **options: Any) -> Any:
        charge(STEP_COST)
        for argument in (*arguments, *options.values()):
            charge_size(argument)
        result = function(*arguments, **options)
        if isinstance(result, GeneratorType):
            result = list(result)
        charge_size(result)
        return result

    return charged
