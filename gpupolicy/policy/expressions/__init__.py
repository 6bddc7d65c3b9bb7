"""Evaluates site checks, which are Jinja2 expressions over the facts.

`sandbox` compiles an expression, `functions` has its filters and tests, `limits` bounds its work, and `validation`
finds its mistakes when the policy loads. Jinja2 is slow to import, so import this package only when there is a check.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from jinja2 import nodes
from jinja2.exceptions import SecurityError

from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import MissingError, Reason, Unread, need
from gpupolicy.policy.expressions import limits, sandbox


def evaluate(text: str, facts: Facts, gpu: Gpu | None) -> bool:
    """Say whether the expression is true. Raises MissingError when a fact is unread or the expression goes wrong."""
    try:
        outcome = _value(text, facts, gpu)
    except (MissingError, MemoryError):
        raise
    except Exception as error:  # an expression can raise anything
        raise _check_error(f"failed: {error}") from None
    if not isinstance(outcome, bool):
        raise _check_error("gives a value, not true or false; compare it")
    return outcome


def observed(text: str, facts: Facts, gpu: Gpu | None) -> str:
    """Return the simple facts that the expression names, with their values: `gpu.memory_mib = 81559`."""
    shown: dict[str, object] = {}
    for node in sandbox.tree(text).find_all((nodes.Name, nodes.Getattr)):
        name = _dotted_name(node)
        if not name:
            continue
        try:
            value = _value(name, facts, gpu)
        except (MissingError, SecurityError):
            continue
        if isinstance(value, str | int | float):
            shown[name] = value
        elif isinstance(value, tuple) and all(isinstance(item, str) for item in value):
            shown[name] = " ".join(value)
    return ", ".join(f"{name} = {value}" for name, value in shown.items())


def texts_in(text: str) -> set[str]:
    """Return the strings and attribute names in an expression. Any may name a package, module or sysctl to collect."""
    texts = set()
    for constant in sandbox.tree(text).find_all(nodes.Const):
        if isinstance(constant.value, str):
            texts.add(constant.value)
    for attribute in sandbox.tree(text).find_all(nodes.Getattr):
        texts.add(attribute.attr)
    return texts


def uses_gpu(text: str) -> bool:
    """Say whether the expression uses `gpu`, which only a check with `each: gpu` has."""
    return "gpu" in _variable_names(text)


def _check_error(detail: str) -> MissingError:
    return MissingError(Unread(Reason.CHECK_ERROR, "the expression", detail))


def _value(text: str, facts: Facts, gpu: Gpu | None) -> Any:
    with limits.budget():
        return sandbox.compiled(text)(**_variables(text, facts, gpu))


@lru_cache(maxsize=1024)
def _variable_names(text: str) -> frozenset[str]:
    return frozenset(node.name for node in sandbox.tree(text).find_all(nodes.Name))


def _variables(text: str, facts: Facts, gpu: Gpu | None) -> dict[str, Any]:
    """Return the values of the variables that the expression uses. Raises MissingError if one is unread."""
    names = _variable_names(text)
    if "gpus" in names:
        need(facts.bus_scanned)  # without it, the list may be short
    variables = {}
    for name in names:
        value: object
        if name == "facts":
            value = facts
        elif name == "gpu":
            value = gpu
        else:
            value = getattr(facts, name)
        variables[name] = sandbox.exposed(value, name)
    return variables


def _dotted_name(node: nodes.Node) -> str | None:
    """Return the text of a name such as `gpu.power.limit_w`, or None if the node is more than names and dots."""
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Getattr):
        owner = _dotted_name(node.node)
        if owner:
            return f"{owner}.{node.attr}"
    return None
