"""Finds the hosts and the rules of a history that a user's patterns name.

A pattern that names nothing is an error, since an empty answer would look like a healthy fleet.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence

from gpupolicy.history.documents import load_document
from gpupolicy.model import hostlist
from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.model.rule_patterns import selects
from gpupolicy.model.version import natural_order


def chosen_hosts(database: sqlite3.Connection, lists: Sequence[str], option: str) -> dict[int, str]:
    """Return the names of the hosts by their ids, sorted by name. Without a list, return all."""
    ids: dict[str, int] = dict(database.execute("SELECT name, id FROM hosts"))
    names = set() if lists else set(ids)
    for text in lists:
        if text in ids:  # the name of a saved file may have any character
            names.add(text)
            continue
        for pattern in hostlist.split_list(text) or [text]:
            names.update(_matching(pattern, list(ids), option))
    return {ids[name]: name for name in sorted(sorted(names), key=natural_order)}


def _matching(pattern: str, names: Sequence[str], option: str) -> list[str]:
    try:
        hostlist.check_pattern(pattern)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    found = [name for name in names if hostlist.matches(name, pattern)]
    if not found:
        raise InputError(f"{option}: the history has no host '{pattern}'{did_you_mean(pattern, names)}")
    return found


def chosen_rules(database: sqlite3.Connection, patterns: Sequence[str]) -> set[str]:
    """Return the rules that ever had a finding, and that a pattern selects. Without a pattern, return all."""
    with_findings = {rule for (rule,) in database.execute("SELECT DISTINCT rule FROM results")}
    if not patterns:
        return with_findings
    rules = set()
    for pattern in patterns:
        found = {rule for rule in with_findings if selects(pattern, rule)}
        if not found:
            _check_was_judged(database, pattern, with_findings)
        rules |= found
    return rules


def _check_was_judged(database: sqlite3.Connection, pattern: str, with_findings: set[str]) -> None:
    judged = set(with_findings)
    for (checks_id,) in database.execute("SELECT DISTINCT checks_id FROM states").fetchall():
        judged.update(check[0] for check in load_document(database, checks_id, list))
        if any(selects(pattern, rule) for rule in judged):
            return
    raise InputError(f"--rule: no audit in the history judged a rule '{pattern}'{did_you_mean(pattern, judged)}")
