"""A hash of what a policy asks of one rule, by which `diff` tells a fix from a loosened policy.

Reports store it, so it must stay the same from one release to the next. It is made of the values that differ from
their defaults, by their meaning: neither a new key nor another spelling changes it.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

from gpupolicy.audit.engine import ABOUT_EVERY_RULE, is_set, value_of
from gpupolicy.model.policy import Amount, Check, OsRange, Policy, Row
from gpupolicy.model.version import Range
from gpupolicy.rules.base import Rule

# Fields that only say how a demand was written, or how it is shown.
_WORDING: dict[type, tuple[str, ...]] = {
    Amount: ("text",),
    OsRange: ("text",),
    Row: ("name",),
    Check: ("why", "fix", "severity", "controls"),
}
_ORDERED_FIELDS = ("run",)  # a command's words. The order of every other list means nothing


def fingerprint(rule: Rule, policy: Policy) -> str:
    """A hash that changes when the policy asks something else of this rule."""
    keys = (*rule.keys, *rule.consults, *ABOUT_EVERY_RULE)
    asked = {key: _canonical(value_of(policy, key)) for key in keys if is_set(policy, key)}
    if rule.id in policy.rules:
        asked["rules"] = policy.rules[rule.id]
    return hashlib.sha256(_json(asked).encode()).hexdigest()[:16]


def has_default(owner: object, field: Field[Any]) -> bool:
    """Whether this field of a dataclass holds its default value."""
    if field.default_factory is not MISSING:
        return bool(getattr(owner, field.name) == field.default_factory())
    return bool(getattr(owner, field.name) == field.default)


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def _canonical(value: Any) -> Any:
    """The value in JSON's types, the same however it was written."""
    if isinstance(value, Range):
        return sorted(sorted(term.meaning for term in terms) for terms in value.alternatives)
    if is_dataclass(value):
        found = {}
        for field in fields(value):
            if field.name in _WORDING.get(type(value), ()) or has_default(value, field):
                continue
            item = getattr(value, field.name)
            found[field.name] = list(item) if field.name in _ORDERED_FIELDS else _canonical(item)
        return found
    if isinstance(value, Mapping):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return sorted(map(_canonical, value), key=_json)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value
