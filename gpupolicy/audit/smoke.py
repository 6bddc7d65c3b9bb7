"""smoke.<id>: the policy's own commands.

They run on a second visit to a host, because the host's policy is known only after the first.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

from gpupolicy.audit import engine, smoke_findings
from gpupolicy.audit.criteria import Criteria
from gpupolicy.audit.waivers import apply as apply_waivers
from gpupolicy.collector.source import Source, named_hosts, run_smoke
from gpupolicy.model.policy import Metrics, Policy, Smoke
from gpupolicy.model.report import HostReport, Result
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.waiver import Waiver
from gpupolicy.rules.base import Rule


def smoke_rules(policy: Policy) -> list[Rule]:
    """Return a rule for each of the policy's smoke commands."""
    return [_smoke_rule(smoke) for smoke in policy.smoke]


def _smoke_rule(smoke: Smoke) -> Rule:
    rule_id = f"smoke.{smoke.id}"
    return Rule(
        id=rule_id,
        judge=lambda _context: (),  # the result comes from the command, not from facts
        title=f"The smoke command {smoke.id} succeeds",
        why="Versions and settings can all be right on a node that cannot run a job.",
        fix="Read the command's output, and run it by hand on the node.",
        reads="the command's exit status, its metric and the end of its output",
        confirm=f"gpupolicy audit -p POLICY --smoke --only {rule_id}",
        controls=("CM-3",),
        keys=(rule_id,),
        on_request=True,
    )


def add_smoke_results(hosts: Sequence[HostReport], source: Source, criteria: Criteria) -> Iterator[HostReport]:
    """Yield each host with the results of the smoke commands of its own policy."""
    for host in hosts:
        if host.policy is None:
            yield host
    for policy in criteria.policies:
        by_name = {host.host: host for host in hosts if host.policy == policy.name}
        if not by_name:
            continue
        chosen = tuple(host for host in named_hosts(source) if host.name in by_name)
        own_source = replace(source, chosen=chosen)
        rules = criteria.rules[policy.name]
        for name, results in smoke_results(own_source, policy, rules, criteria.waivers, criteria.today):
            host = by_name[name]
            yield replace(host, results=host.results + results)


def smoke_results(
    source: Source,
    policy: Policy,
    rules: Sequence[Rule],
    waivers: Sequence[Waiver],
    today: date,
    before: Mapping[str, Metrics] | None = None,
) -> Iterator[tuple[str, tuple[Result, ...]]]:
    """Run the commands that `rules` select on every host, and yield each host's name and results.

    `before` has the metrics of the hosts that a rollout has changed, from before the change.
    """
    names = [host.name for host in named_hosts(source)] or [os.uname().nodename]
    turned_on = {rule.id for rule in rules if policy.rules.get(rule.id) != "off"}
    commands = [smoke for smoke in policy.smoke if f"smoke.{smoke.id}" in turned_on]
    snapshots: Iterable[Snapshot] = [Snapshot(name) for name in names]
    if commands:
        snapshots = run_smoke(source, commands)
    for snapshot in snapshots:
        results = _results_of(snapshot, policy, rules, commands, (before or {}).get(snapshot.host))
        yield snapshot.host, apply_waivers(waivers, [snapshot.host], results, today)


def _results_of(
    snapshot: Snapshot,
    policy: Policy,
    rules: Sequence[Rule],
    commands: Sequence[Smoke],
    before: Metrics | None,
) -> list[Result]:
    """Return a result for each smoke rule. A rule whose command did not run is turned off."""
    findings = {f"smoke.{smoke.id}": smoke_findings.finding(smoke, snapshot, before) for smoke in commands}
    results = []
    for rule in rules:
        if rule.id.startswith("smoke."):
            finding = findings.get(rule.id) or engine.turned_off(rule)
            results.append(engine.result_of(rule, finding, policy))
    return results
