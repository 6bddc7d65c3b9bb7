"""Compiles a site check in Jinja2's sandbox, with stricter comparisons and with limits on its work.

Using a fact that is unread or null ends the check as unknown at once. An "undefined" object would not do, because
`is none`, `default` and `in` all turn such an object into an answer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache, reduce
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.environment import TemplateExpression
from jinja2.exceptions import SecurityError
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from gpupolicy.model.errors import did_you_mean
from gpupolicy.model.facts import Selection
from gpupolicy.model.reading import MissingError, Reason, Unread, need
from gpupolicy.model.version import natural_order
from gpupolicy.policy.expressions import functions, limits

PART_LIMIT = 5000  # names, values and operators, as they are compiled
METHODS = ("startswith", "endswith", "lower", "upper", "strip", "split", "keys", "values", "items")
_EXPONENT_LIMIT = 64
_BASE_LIMIT = 1e18


def exposed(value: Any, name: object) -> Any:
    """Return a fact as an expression may see it. Raises MissingError if the fact is unread or null."""
    if value is None:
        raise MissingError(Unread(Reason.ABSENT, str(name), "has no value on this node"))
    if isinstance(value, Mapping):
        return _Entries(value)
    if isinstance(value, tuple):
        return tuple(exposed(item, name) for item in value)
    return need(value)


class _Entries(Mapping[str, Any]):
    """A mapping of facts that raises MissingError for an entry that is unread, absent or was not collected."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries = entries

    def __getitem__(self, key: str) -> Any:
        value = None
        if key in self:
            value = self._entries[key]
        return exposed(value, key)

    def __contains__(self, key: object) -> bool:
        if key in self._entries:
            return True
        if isinstance(self._entries, Selection) and key not in self._entries.asked:
            raise MissingError(Unread(Reason.NOT_COLLECTED, str(key), "was not collected"))
        return False

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


class _Sandbox(ImmutableSandboxedEnvironment):
    """An environment with only the facts, a few methods, and our own filters and tests."""

    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        # The optimizer would evaluate constant parts outside the limits.
        super().__init__(undefined=jinja2.StrictUndefined, optimized=False)
        self.globals.clear()
        self.filters = functions.filters()
        self.tests.clear()
        self.tests.update(functions.tests())

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Return `obj.attribute`: a fact, one of METHODS, or an entry of a mapping."""
        fact_names = []
        if is_dataclass(obj):
            fact_names = [field.name for field in fields(obj)]
        if attribute in fact_names:
            return exposed(getattr(obj, attribute), attribute)
        if isinstance(obj, str | Mapping) and attribute in METHODS and hasattr(obj, attribute):
            return getattr(obj, attribute)
        if isinstance(obj, Mapping):
            return obj[attribute]
        raise SecurityError(f"there is no fact '{attribute}'{did_you_mean(attribute, fact_names)}")

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Return `obj[argument]`. `gpu['model']` is the same as `gpu.model`."""
        limits.charge(limits.STEP_COST)
        if isinstance(argument, str) and not isinstance(obj, Mapping):
            return self.getattr(obj, argument)
        return obj[argument]

    def call(self, context: Any, method: Any, /, *arguments: Any, **options: Any) -> Any:
        """Call a method, charged as a search of its arguments in its object."""
        object_size = limits.charge_size(getattr(method, "__self__", None))
        arguments_size = limits.charge_size([arguments, options])
        limits.charge_search(object_size, arguments_size)
        return limits.metered(super().call)(context, method, *arguments, **options)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        """Apply an operator that could otherwise build a huge value, as `'a' * 10000000000` would."""
        are_numbers = isinstance(left, int | float) and isinstance(right, int | float)
        if operator != "+" and not are_numbers:
            raise SecurityError(f"'{operator}' takes numbers")
        if operator == "**" and (abs(right) > _EXPONENT_LIMIT or abs(left) > _BASE_LIMIT):
            raise SecurityError(f"the power is too large; the limit is {_BASE_LIMIT:g} ** {_EXPONENT_LIMIT}")
        return limits.metered(super().call_binop)(context, operator, left, right)


class _StrictOperators(NodeTransformer):
    """Turns the operators that the sandbox cannot intercept into its tests and filters."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Expr:
        """Turn `a < b < c` into two calls of our comparison test, joined by `and`."""
        sides = [self.visit(node.expr)]
        for operand in node.ops:
            sides.append(self.visit(operand.expr))
        if _asks_for_the_same_items(node, sides):
            for side in sides:
                if _is_plain_sort(side):
                    side.name = functions.SORT_TO_COMPARE
        tests: list[nodes.Expr] = []
        for index, operand in enumerate(node.ops):
            arguments = [sides[index + 1], nodes.Const(operand.op)]
            tests.append(nodes.Test(sides[index], functions.COMPARE, arguments, [], None, None))
        return reduce(nodes.And, tests)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:
        """Turn `a ~ b` into `[a, b] | join`, which is charged for its work."""
        parts = [self.visit(part) for part in node.nodes]
        return nodes.Filter(nodes.List(parts), "join", [], [], None, None)


def _asks_for_the_same_items(comparison: nodes.Compare, sides: Sequence[nodes.Node]) -> bool:
    """Say whether it is like `names | sort == ['a', 'b']`. There the order means nothing, so text may be sorted."""
    for operand in comparison.ops:
        if operand.op not in ("eq", "ne"):
            return False
    return all(_is_plain_sort(side) or _is_sorted_list(side) for side in sides)


def _is_plain_sort(node: nodes.Node) -> bool:
    """Say whether the node is `... | sort`, without arguments."""
    if not isinstance(node, nodes.Filter) or node.name != "sort":
        return False
    return len(list(node.iter_child_nodes())) == 1


def _is_sorted_list(node: nodes.Node) -> bool:
    """Say whether the node is a list of quoted texts that are in order both as text and as versions."""
    if not isinstance(node, nodes.List):
        return False
    texts = []
    for item in node.items:
        if not isinstance(item, nodes.Const) or not isinstance(item.value, str):
            return False
        texts.append(item.value.lower())
    return texts == sorted(texts) == sorted(texts, key=natural_order)


@cache
def environment() -> jinja2.Environment:
    """Return the one sandbox."""
    return _Sandbox()


def _parse(text: str) -> nodes.Expr:
    return Parser(environment(), text, state="variable").parse_expression()


@cache
def tree(text: str) -> nodes.Template:
    """Return the expression as it was written, inside a template so that `find_all` also finds its root."""
    return nodes.Template([nodes.Output([_parse(text)])])


def strict_tree(text: str) -> nodes.Expr:
    """Return the expression with strict operators. Raises LimitError if it has too many parts."""
    expression: nodes.Expr = _StrictOperators().visit(_parse(text))
    # The middle of `a < b < c` is compiled twice, so each level of such comparisons doubles the parts.
    for count, _ in enumerate(expression.find_all(nodes.Node), 1):
        if count > PART_LIMIT:
            raise limits.LimitError(f"it has more than {PART_LIMIT} parts, which is the limit")
    return expression


def compile_tree(expression: nodes.Expr) -> Callable[..., Any]:
    """Return a function that evaluates the tree, and takes its variables as keyword arguments."""
    template = nodes.Template([nodes.Assign(nodes.Name("result", "store"), expression)])
    template.set_lineno(1).set_environment(environment())
    return TemplateExpression(environment().from_string(template), undefined_to_none=False)


@cache
def compiled(text: str) -> Callable[..., Any]:
    """Return a function that evaluates the expression. Call the function within `limits.budget()`."""
    environment().compile_expression(text)  # only for its syntax errors
    return compile_tree(strict_tree(text))
