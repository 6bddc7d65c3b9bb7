"""Checks each rack's power budget. The result spans several hosts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpupolicy.audit import engine, waivers
from gpupolicy.audit.criteria import Criteria
from gpupolicy.model import power_budgets
from gpupolicy.model.budget import Budget
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import HostReport, Provision, Result
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.rules import power
from gpupolicy.rules.context import Context


def provision_of(snapshot: Snapshot, context: Context | None) -> Provision | None:
    """Return what a host adds to its rack's sum, or None if the host is in no rack.

    `context` is None for a host that was not assessed.
    """
    if snapshot.rack is None:
        return None
    provision = Provision(0, "it was not assessed")
    if context is not None:
        provision = power.provision(context)
    return replace(provision, rack=snapshot.rack, rack_size=snapshot.rack_size)


def rack_results(hosts: Sequence[HostReport], criteria: Criteria) -> tuple[Result, ...]:
    """Return a power.budget result for each rack that has a budget."""
    policies = criteria.policies_that_run(power.budget)
    policy_names = {policy.name for policy in policies}
    provisions = []
    for host in hosts:
        provision = host.provision
        if provision is None:
            continue
        if host.policy not in policy_names:
            provision = replace(provision, rack_budget_w=None)
        provisions.append((host.host, provision))

    results: list[Result] = []
    for rack in power_budgets.racks(provisions):
        if rack.budget_w is None:
            continue
        policy = _policy_that_sets_budget(rack, hosts, policies)
        result = engine.result_of(power.budget, power.rack_finding(rack), policy)
        results += waivers.apply(criteria.waivers, rack.hosts, [result], criteria.today)
    return tuple(results)


def _policy_that_sets_budget(rack: Budget, hosts: Sequence[HostReport], policies: Sequence[Policy]) -> Policy:
    """Return the policy that gives a rack its budget. The rack's result is under that policy."""
    used = set()
    for host in hosts:
        if host.provision and host.provision.rack == rack.name:
            used.add(host.policy)
    for policy in policies:
        if policy.name in used and policy.power.rack_budget == rack.budget_w:
            return policy
    raise AssertionError(f"no policy gives rack {rack.name} its budget")
