"""Chooses the rules that an audit runs, from the policy, `--only` and `--smoke`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpupolicy.audit.policy_keys import asked_keys
from gpupolicy.audit.smoke import smoke_rules
from gpupolicy.collector.request import request_for
from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.model.policy import Policy
from gpupolicy.model.rule_patterns import selects
from gpupolicy.rules import RULES
from gpupolicy.rules.base import Rule
from gpupolicy.rules.site.checks import site_rules


def rules_of(policy: Policy, only: Sequence[str], smoke: bool = False) -> list[Rule]:
    """Return the rules to run under a policy. If `only` has patterns, a rule must match one."""
    candidates = list(RULES.values()) + site_rules(policy)
    if smoke:
        candidates += smoke_rules(policy)
    selected = []
    for rule in candidates:
        if rule.on_request and not asked_keys(rule, policy):
            continue
        if only and not any(selects(pattern, rule.id) for pattern in only):
            continue
        selected.append(rule)
    return selected


def check_selection(policies: Sequence[Policy], only: Sequence[str], smoke: bool = False) -> None:
    """Raise InputError if `--smoke` or a pattern of `--only` selects nothing."""
    if smoke and not any(policy.smoke for policy in policies):
        raise InputError("--smoke: the policy has no `smoke` commands")
    active = set()
    for policy in policies:
        for rule in rules_of(policy, (), smoke):
            active.add(rule.id)
    for pattern in only:
        if not any(selects(pattern, rule_id) for rule_id in active):
            raise InputError(f"--only: '{pattern}' selects no rule{_hint(pattern, active, smoke)}")


def _hint(pattern: str, active: set[str], smoke: bool) -> str:
    """Return the likely reason why a pattern selects no rule, to end the error message with."""
    if pattern.startswith("smoke") and not smoke:
        return "; smoke commands run only with --smoke"
    if any(selects(pattern, rule_id) for rule_id in RULES):
        return "; it runs only when the policy asks for it"
    return did_you_mean(pattern, active | set(RULES))


def with_other_rules_off(policy: Policy, selected: Sequence[Rule]) -> Policy:
    """Return the policy with every rule turned off that is not selected.

    The probe's request is made from this, so that the probe sends no request to a server for the
    sake of a rule that `--only` leaves out.
    """
    selected_ids = {rule.id for rule in selected}
    levels = dict(policy.rules)
    for rule_id in RULES:
        if rule_id not in selected_ids:
            levels[rule_id] = "off"
    return replace(policy, rules=levels)


def probe_request(policies: Sequence[Policy], only: Sequence[str]) -> dict[str, Any]:
    """Return the probe's request for an audit of these policies with `--only`."""
    return request_for([with_other_rules_off(policy, rules_of(policy, only)) for policy in policies])
