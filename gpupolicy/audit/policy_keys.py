"""Reads a policy by dotted key, such as `power.cap`, which is how rules name what they enforce."""

from __future__ import annotations

from functools import lru_cache
from operator import attrgetter

from gpupolicy.model.policy import Policy
from gpupolicy.rules.base import Rule

# These keys say which devices are checked, and whose driver an image must have.
ABOUT_EVERY_RULE = (
    "gpus.ignore",
    "gpus.bound_driver",
    "gpus.vendor",
    "gpus.model",
    "gpus.count",
    "match",
    "gpus.driver_from",
)
_FIELDS = {"kernel.modules.parameters": "kernel.module_parameters"}  # the keys whose fields have other names
_EMPTY_POLICY = Policy("")


def field_of(key: str) -> str:
    """Return the dotted name of a key's field in `Policy`."""
    return _FIELDS.get(key, key)


def value_of(policy: Policy, key: str) -> object:
    """Return the policy's value for a dotted key, such as `power.cap` or `checks.hbm`."""
    section, _, name = key.partition(".")
    if section not in ("checks", "smoke"):
        return attrgetter(field_of(key))(policy)
    for entry in getattr(policy, section):
        if entry.id == name:
            return entry
    return None


@lru_cache(maxsize=1024)
def _default_of(key: str) -> object:
    return value_of(_EMPTY_POLICY, key)


def is_set(policy: Policy, key: str) -> bool:
    """Say whether the policy gives a key another value than its default."""
    return value_of(policy, key) != _default_of(key)


def asked_keys(rule: Rule, policy: Policy) -> list[str]:
    """Return those of the rule's keys that the policy sets."""
    return [key for key in rule.keys if is_set(policy, key)]
