"""Finds the mistakes in a site check that show without a node, so that they are reported when the policy loads."""

from __future__ import annotations

import typing
from collections.abc import Collection
from dataclasses import is_dataclass
from functools import cache
from typing import Any

import jinja2
from jinja2 import nodes

from gpupolicy.model.errors import did_you_mean
from gpupolicy.model.facts import RUNTIMES, Facts
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Unread
from gpupolicy.model.version import Range
from gpupolicy.policy.expressions import limits, sandbox

LENGTH_LIMIT = 2000


def validate(text: str) -> None:
    """Raise ValueError for bad syntax, a fact that does not exist, or work that is sure to exceed a limit."""
    if len(text) > LENGTH_LIMIT:
        raise ValueError(f"is longer than {LENGTH_LIMIT} characters")
    if "{{" in text:
        raise ValueError("write the expression without {{ }}")
    try:
        tree = sandbox.tree(text)
        _check_filters_and_tests(tree)
        sandbox.compiled(text)
        for reference in tree.find_all((nodes.Name, nodes.Getattr)):
            _fact_class(reference)
        _check_version_ranges(tree)
        with limits.budget():
            _check_limits(sandbox.strict_tree(text))
    except jinja2.TemplateSyntaxError as error:
        raise ValueError(f"is not a valid expression: {error.message}") from None
    except (RecursionError, SyntaxError, MemoryError):
        raise ValueError("is nested too deeply") from None


def _check_exists(kind: str, name: str, names: Collection[str]) -> None:
    if name not in names:
        raise ValueError(f"there is no {kind} '{name}'{did_you_mean(name, names)}")


def _check_filters_and_tests(tree: nodes.Node) -> None:
    for node in tree.find_all((nodes.Filter, nodes.Test)):
        if isinstance(node, nodes.Filter):
            _check_exists("filter", node.name, sandbox.environment().filters)
        else:
            _check_exists("test", node.name, sandbox.environment().tests)


def _check_version_ranges(tree: nodes.Node) -> None:
    """Parse the range of each `is version('>=580')` and `is version('580', '>=')` that is written out."""
    for test in tree.find_all(nodes.Test):
        if test.name != "version":
            continue
        texts = [str(argument.value) for argument in test.args if isinstance(argument, nodes.Const)]
        if len(texts) == len(test.args):
            Range.parse("".join(reversed(texts)))


def _fact_class(node: nodes.Node) -> type | None:
    """Return the class of facts that a dotted name leads to, if any. Raises ValueError for a misspelt name."""
    if isinstance(node, nodes.Name):
        variables = {"gpu": Gpu, "facts": Facts, **_field_classes(Facts)}
        _check_exists("fact", node.name, variables)
        return variables[node.name]
    if isinstance(node, nodes.Getattr):
        owner = _fact_class(node.node)
        if owner:
            _check_exists("fact", node.attr, _field_classes(owner))
            return _field_classes(owner)[node.attr]
        if _last_name(node.node) == "runtime":
            _check_exists("fact", node.attr, (*RUNTIMES, *sandbox.METHODS))
        return None
    if isinstance(node, nodes.Getitem) and _last_name(node.node) == "gpus" and not isinstance(node.arg, nodes.Slice):
        return Gpu
    return None


def _last_name(node: nodes.Node) -> str | None:
    """Return `gpus` for both `gpus` and `facts.gpus`."""
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Getattr):
        return node.attr
    return None


@cache
def _field_classes(owner: type) -> dict[str, type | None]:
    """Return each field of a class of facts, with its own class of facts, or None if it is a simple value."""
    hints = typing.get_type_hints(owner)
    return {name: _dataclass_in(hint) for name, hint in hints.items()}


def _dataclass_in(hint: Any) -> type | None:
    """Return the class of facts in a type hint such as `Reading[Links]`."""
    options = (hint,)
    if typing.get_origin(hint) is typing.Union:
        options = typing.get_args(hint)
    for option in options:
        if isinstance(option, type) and is_dataclass(option) and option is not Unread:
            return option
    return None


def _check_limits(node: nodes.Node) -> None:
    """Raise LimitError if a part of an expression exceeds a limit whatever the facts are."""
    if isinstance(node, nodes.Const):
        return
    if _is_constant(node):
        _constant_value(node)
        return
    if isinstance(node, nodes.Filter) and node.name == "round":
        named_arguments = [option.value for option in node.kwargs]
        for precision in node.args[:1] + named_arguments:
            if _is_constant(precision):
                limits.check_precision(_constant_value(precision))
    for child in node.iter_child_nodes():
        _check_limits(child)


def _is_constant(node: nodes.Node) -> bool:
    """Say whether the node is an expression that uses no fact."""
    if not isinstance(node, nodes.Expr) or isinstance(node, nodes.Name | nodes.Slice):
        return False
    return node.find(nodes.Name) is None


def _constant_value(node: Any) -> Any:
    try:
        return sandbox.compile_tree(node)()
    except limits.LimitError:
        raise
    except Exception:  # any other mistake makes the check unknown when it runs, and is reported then
        return None
