"""The list of cases, and the functions that add to it."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.support.nodes import Nvidia

CASES = []
NEEDS = {}  # records of a snapshot: the rules that are unknown if those cannot be read
HEALTHY_NODES = {}  # a rule that does not apply to the HGX node: what builds a node on which it passes


@dataclass(frozen=True, eq=False)
class Case:
    """A node, a policy, and the status that one rule must give."""

    name: str
    rule: str
    status: str
    change: Callable  # changes the healthy node
    policy: str
    base: Callable  # builds the healthy node
    says: str  # text in the result's message, expected, observed, subject or fix
    also: tuple  # the other rules that must fail. No rule besides these may fail

    def __str__(self):
        return f"{self.rule}: {self.name}"


def case(rule, status, says="", policy="version: 1", base=Nvidia, also=""):
    """Return a decorator that adds a case. The decorated function changes the node from `base`."""

    def register(change):
        CASES.append(Case(change.__name__, rule, status, change, policy, base, says, tuple(also.split())))
        return change

    return register


def as_built(name, *args, **options):
    """Add a case whose verdict comes from the policy or from `base`, with no change to the node."""

    def unchanged(node):
        return node

    unchanged.__name__ = name
    case(*args, **options)(unchanged)


def needs(records, *rules):
    """Say that these rules are unknown on the healthy node without its `records`: "KIND NAME, KIND NAME"."""
    NEEDS.setdefault(records, []).extend(rules)
