"""Finds what a site check asks about kernel arguments.

The probe withholds arguments that may be secrets. With these questions it can keep what the check needs, and a replay
can tell whether it did.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TypeGuard

import jinja2
from jinja2 import nodes
from jinja2.parser import Parser

_EQUALITY_TESTS = ("eq", "equalto", "==")


@dataclass(frozen=True)
class Question:
    """One thing that a check asks about a command line."""

    about: str | None  # "kernel" for the running one, "entry" for the next boot, None if it may be either
    argument: str | None  # a whole argument, `*text*` for text inside any of them, None if it may be anything


@cache
def questions(assertion: str) -> tuple[Question, ...]:
    """Return the questions in an expression such as `'nosmt' in kernel.args`."""
    tree = Parser(jinja2.Environment(), assertion, state="variable").parse_expression()
    return tuple(_questions_below(tree))


def _questions_below(node: nodes.Node) -> Iterator[Question]:
    exact = _exact_questions(node)
    if exact is not None:
        yield from exact
    elif _is_arguments(node):
        yield _question(node, None)
    elif isinstance(node, nodes.Const) and re.search(r"(?:^|\.)args\b", str(node.value)):
        yield Question(None, None)  # as in map(attribute='args')
    else:
        for child in node.iter_child_nodes():
            yield from _questions_below(child)


def _exact_questions(node: nodes.Node) -> list[Question] | None:
    """Return the questions whose answers decide this node's value, or None if it has no form that we know."""
    if isinstance(node, nodes.Compare) and len(node.ops) == 1 and node.ops[0].op in ("in", "notin"):
        return _membership_questions(node.expr, node.ops[0].expr)
    if isinstance(node, nodes.Test) and node.name == "in" and len(node.args) == 1:
        return _membership_questions(node.node, node.args[0])
    if isinstance(node, nodes.Filter):
        return _filter_questions(node)
    return None


def _membership_questions(item: nodes.Node, container: nodes.Node) -> list[Question] | None:
    """Return the question in `'nosmt' in kernel.args` or in `'iommu' in kernel.args | join(' ')`."""
    text = _quoted_text(item)
    if text is None:
        return None
    if _is_arguments(container):
        return [_question(container, text)]
    if not isinstance(container, nodes.Filter) or container.name != "join" or len(container.args) != 1:
        return None
    if not _is_arguments(container.node) or not re.fullmatch(r"[\w.,:=/-]+", text):
        return None
    separator = _quoted_text(container.args[0])
    if not separator or set(separator) & set(text):  # the text could then span two arguments
        return None
    return [_question(container.node, f"*{text}*")]


def _filter_questions(node: nodes.Filter) -> list[Question] | None:
    """Return the questions in `kernel.args | length`, `| select('eq', 'nosmt')` or `| select('in', [...])`."""
    arguments = node.node
    if not _is_arguments(arguments):
        return None
    if node.name in ("length", "count"):
        return []  # a withheld argument keeps its place
    if node.name != "select" or len(node.args) != 2:
        return None
    test, wanted = node.args
    if _quoted_text(test) in _EQUALITY_TESTS:
        return [_question(arguments, _quoted_text(wanted))]
    if _quoted_text(test) == "in" and isinstance(wanted, nodes.List | nodes.Tuple):
        return [_question(arguments, _quoted_text(item)) for item in wanted.items]
    return None


def _is_arguments(node: nodes.Node | None) -> TypeGuard[nodes.Getattr | nodes.Getitem]:
    """Say whether the node is `something.args` or `something['args']`."""
    return isinstance(node, nodes.Getattr | nodes.Getitem) and _last_name(node) == "args"


def _question(arguments: nodes.Getattr | nodes.Getitem, argument: str | None) -> Question:
    """Return a question about the command line that a node such as `kernel.args` stands for."""
    owner = _last_name(arguments.node)
    if owner in ("kernel", "entry"):
        return Question(owner, argument)
    return Question(None, argument)


def _quoted_text(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.Const) and isinstance(node.value, str):
        return node.value
    return None


def _last_name(node: nodes.Node) -> str | None:
    """Return the last name in `a`, `a.b` or `a['b']`."""
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Getattr):
        return node.attr
    if isinstance(node, nodes.Getitem):
        return _quoted_text(node.arg)
    return None
