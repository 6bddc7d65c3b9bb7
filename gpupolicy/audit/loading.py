"""Loads the inputs of an audit: policies, waivers, earlier reports and a site's tables."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

from gpupolicy import knowledge
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import Report
from gpupolicy.model.waiver import Waiver
from gpupolicy.policy import loader, search, waivers
from gpupolicy.rules import RULES
from gpupolicy.rules.findings import unique


def load_policies(sources: Sequence[str], distinct: bool = True) -> list[Policy]:
    """Load policies from files, folders or shipped names. Without a source, load the baseline.

    The mistakes of all sources are raised together. A report knows policies by name, so two
    different policies may have the same name only if `distinct` is false.
    """
    if not sources:
        sources = [str(search.shipped()["baseline"])]
    policies: dict[str, Policy] = {}
    problems: list[str] = []
    for source in sources:
        try:
            files = search.locate(source)
        except InputError as error:
            problems += error.problems
            continue
        for file in files:
            try:
                policy = loader.load(file, RULES)
            except InputError as error:
                problems += error.problems
                continue
            key = policy.name if distinct else file
            earlier = policies.setdefault(key, policy)
            if earlier.sha256 != policy.sha256:
                place = policy.origin_of("name") or file
                problems.append(f"{place}: name: '{policy.name}' is also used by {earlier.path}")
    if problems:
        raise InputError(*unique(problems))
    return list(policies.values())


def load_policy(source: str) -> Policy:
    """Load exactly one policy from a file, a folder or a shipped name."""
    policies = load_policies([source])
    if len(policies) > 1:
        raise InputError(f"{source}: holds {len(policies)} policies; name one file")
    return policies[0]


def load_waivers(paths: Sequence[str]) -> list[Waiver]:
    """Load the waivers in these files."""
    return waivers.load(paths, RULES)


def load_report(path: str) -> Report:
    """Load a stored report."""
    from gpupolicy.storage import reports

    return reports.load(path)


def site_tables(paths: Sequence[str]) -> AbstractContextManager[None]:
    """Return a context in which the knowledge tables include these files or folders."""
    if not paths:
        return knowledge.using(())
    from gpupolicy.knowledge.site_tables import load

    return knowledge.using(load(paths))
