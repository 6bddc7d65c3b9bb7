"""The filters and tests of site checks.

They are Jinja's own, without those that would hide a missing value, and with stricter comparisons. Each is charged
for its work. A replacement keeps Jinja's parameter names, such as `d` and `num`, because a check may use them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import jinja2
from jinja2.filters import FILTERS, make_attrgetter, make_multi_attrgetter
from jinja2.tests import TESTS

from gpupolicy.model.version import Range
from gpupolicy.policy.expressions import limits

COMPARE = "_compare"  # the test that a comparison is compiled to
SORT_TO_COMPARE = "_sort_to_compare"  # the filter for a `sort` whose order does not matter
_ADVICE = "see `| int` and `is version(...)`"
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}
# An operator, and the names of the tests that apply it.
_COMPARISON_TESTS = {
    "eq": ("eq", "==", "equalto"),
    "ne": ("ne", "!="),
    "lt": ("lt", "<", "lessthan"),
    "lteq": ("le", "<="),
    "gt": ("gt", ">", "greaterthan"),
    "gteq": ("ge", ">="),
    "in": ("in",),
}
# These hide no missing value, and give nothing that is much larger than what they were given.
_PLAIN_FILTERS = (
    "abs",
    "count",
    "first",
    "last",
    "length",
    "list",
    "lower",
    "map",
    "reject",
    "rejectattr",
    "select",
    "selectattr",
    "string",
    "unique",
    "upper",
)
_TESTS_THAT_HIDE_A_MISSING_VALUE = ("defined", "undefined", "none")


def _kind(value: Any) -> str:
    """Return the kind of a value, in the words of the messages."""
    if isinstance(value, str):
        return "text"
    if isinstance(value, int | float):
        return "a number"
    if isinstance(value, tuple | list | frozenset):
        return "a list"
    return "a group of facts"


def _compare(left: Any, right: Any, name: str) -> bool:
    """Compare two values of one kind. Python says that "0" != 0 and that "6.8" >= "6.14"; here both are errors."""
    if name == "in":
        return _is_in(left, right)
    if name == "notin":
        return not _is_in(left, right)
    if _kind(left) != _kind(right):
        raise TypeError(f"it compares {_kind(left)} with {_kind(right)}; {_ADVICE}")
    if name not in ("eq", "ne"):
        _check_has_order(left)
    if isinstance(left, frozenset) or isinstance(right, frozenset):
        left, right = sorted(left), sorted(right)
    elif _kind(left) == "a list":  # a tuple of facts equals a list that is written out
        left, right = list(left), list(right)
    return bool(_OPERATORS[name](left, right))


def _is_in(item: Any, container: Any) -> bool:
    if _kind(container) == "a list" and container:
        kinds = {_kind(other) for other in container}
        if _kind(item) not in kinds:
            raise TypeError(f"it looks for {_kind(item)} in a list of something else")
    if isinstance(item, str) and isinstance(container, str):
        limits.charge_search(len(item), len(container))
    return item in container


def _check_has_order(value: Any) -> None:
    if _kind(value) != "a number":
        raise TypeError(f"{_kind(value)} has no order; {_ADVICE}")


def _is_version(value: str | tuple[str, ...], wanted: str, comparison: str = "") -> bool:
    """Say whether each version is in the range. Ansible's spelling works too: `is version('580', '>=')`."""
    versions = (value,) if isinstance(value, str) else value
    text = f"{comparison}{wanted}"
    limits.charge(limits.STEP_COST * len(text) * len(versions))
    if not versions:
        return False
    allowed = Range.parse(text)
    return all(allowed.accepts(version) for version in versions)


def _is_even(value: Any) -> bool:
    return _remainder(value, 2) == 0


def _is_odd(value: Any) -> bool:
    return _remainder(value, 2) == 1


def _is_divisible(value: Any, num: Any) -> bool:
    return _remainder(value, num) == 0


def _remainder(value: Any, divisor: Any) -> float:
    if not isinstance(value, int | float):  # on text, Python's % would format it, to any width
        raise TypeError(f"it divides {_kind(value)}; see `| int`")
    return value % divisor  # type: ignore[no-any-return]


def _is_lower(value: Any) -> bool:
    return _as_text(value).islower()


def _is_upper(value: Any) -> bool:
    return _as_text(value).isupper()


def _as_text(value: Any) -> str:
    text = str(value)
    limits.charge(len(text))
    return text


def _check_order(environment: jinja2.Environment, items: Iterable[Any], attribute: Any) -> None:
    """Raise TypeError unless the items, or their named attributes, are all numbers."""
    keys_of = make_multi_attrgetter(environment, attribute)
    for item in items:
        for key in keys_of(item):
            _check_has_order(key)


def _extreme(name: str) -> Callable[..., Any]:
    """Return Jinja's `max` or `min`, for numbers only."""

    @jinja2.pass_environment
    def extreme(
        environment: jinja2.Environment, value: Any, case_sensitive: bool = False, attribute: Any = None
    ) -> Any:
        _check_order(environment, value, attribute)
        return FILTERS[name](environment, value, case_sensitive, attribute)

    return extreme


@jinja2.pass_environment
def _sort(
    environment: jinja2.Environment,
    value: Any,
    reverse: bool = False,
    case_sensitive: bool = False,
    attribute: Any = None,
) -> Any:
    """Sort as Jinja does, but only by numbers."""
    _check_order(environment, value, attribute)
    return FILTERS["sort"](environment, value, reverse, case_sensitive, attribute)


def _picked(environment: jinja2.Environment, items: Iterable[Any], attribute: Any) -> list[Any]:
    """Return each item's attribute, or the items themselves if no attribute is named."""
    pick = make_attrgetter(environment, attribute)
    return [pick(item) for item in items]


@jinja2.pass_environment
def _join(environment: jinja2.Environment, value: Any, d: Any = "", attribute: Any = None) -> str:
    separator = str(d)
    texts = []
    for item in _picked(environment, value, attribute):
        text = str(item)
        limits.charge(len(text) + len(separator))
        texts.append(text)
    return separator.join(texts)


@jinja2.pass_environment
def _sum(environment: jinja2.Environment, iterable: Any, attribute: Any = None, start: Any = 0) -> Any:
    items = _picked(environment, iterable, attribute)
    if _kind(start) == "a list":  # each addition copies all that came before
        limits.charge_search(len(items), limits.charge_size([start, items]))
    return sum(items, start)


def _round(value: Any, precision: Any = 0, method: str = "common") -> Any:
    limits.check_precision(precision)
    return FILTERS["round"](value, precision, method)


def _trim(value: Any, chars: Any = None) -> str:
    text = str(value)
    limits.charge_search(len(text), len(chars or ""))
    return text.strip(chars)


def filters() -> dict[str, Callable[..., Any]]:
    """Return the filters that a check may use, by name."""
    functions: dict[str, Callable[..., Any]] = {name: FILTERS[name] for name in _PLAIN_FILTERS}
    functions |= {
        # Jinja's own int and float give 0 for what they cannot convert.
        "int": int,
        "float": float,
        "join": _join,
        "max": _extreme("max"),
        "min": _extreme("min"),
        "round": _round,
        "sort": _sort,
        "sum": _sum,
        "trim": _trim,
        SORT_TO_COMPARE: FILTERS["sort"],
    }
    return _metered(functions)


def tests() -> dict[str, Callable[..., Any]]:
    """Return the tests that a check may use, by name."""
    functions: dict[str, Any] = dict(TESTS)
    for name in _TESTS_THAT_HIDE_A_MISSING_VALUE:
        del functions[name]
    functions |= {
        "version": _is_version,
        "divisibleby": _is_divisible,
        "even": _is_even,
        "odd": _is_odd,
        "lower": _is_lower,
        "upper": _is_upper,
        COMPARE: _compare,
    }
    for name, spellings in _COMPARISON_TESTS.items():
        for spelling in spellings:
            functions[spelling] = partial(_compare, name=name)
    return _metered(functions)


def _metered(functions: dict[str, Any]) -> dict[str, Callable[..., Any]]:
    return {name: limits.metered(function) for name, function in functions.items()}
