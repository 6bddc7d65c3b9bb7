from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from gpupolicy.collector import source
from tests.support.helpers import policy
from tests.support.nodes import Nvidia

CASES = []


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    rule: str
    status: str
    change: Callable
    policy: str
    base: Callable
    says: str  # in the message, expected, observed, subject or fix
    also: tuple  # the only other rules that may fail

    def __str__(self):
        return f"{self.rule}: {self.name}"


@cache
def evidence(found, changed=True):
    """The snapshot and the policy."""
    node, loaded = found.base(), policy(found.policy)
    if changed:
        found.change(node)
    return node.snapshot(**source.request_for([loaded])), loaded


def case(rule, status, says="", policy="version: 1", base=Nvidia, also=""):
    def register(change):
        CASES.append(Case(change.__name__, rule, status, change, policy, base, says, tuple(also.split())))
        return change

    return register


def as_built(name, *args, **options):
    """For a verdict that comes from the policy or from how the node is built, with no further change."""

    def unchanged(node):
        return node

    unchanged.__name__ = name
    case(*args, **options)(unchanged)
