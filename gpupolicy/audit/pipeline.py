"""Runs an audit: collects the evidence, assesses each host and puts the report together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone
from functools import partial
from operator import attrgetter
from pathlib import Path

from gpupolicy import __version__, knowledge
from gpupolicy.audit import assessment, demands, legacy_demands, racks, selection, trays, versions
from gpupolicy.audit.criteria import Criteria
from gpupolicy.audit.max_age import ID as MAX_AGE_ID
from gpupolicy.audit.max_age import TEXT as MAX_AGE_TEXT
from gpupolicy.audit.max_age import limit_s, mark_if_too_old
from gpupolicy.audit.smoke import add_smoke_results
from gpupolicy.audit.waivers import waiver_uses
from gpupolicy.collector.source import Source, each_host, named_hosts, numbering
from gpupolicy.files import shipped_folder
from gpupolicy.knowledge.digests import shipped_tables
from gpupolicy.model.bill import SharedBills
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import (
    HostReport,
    NotRead,
    PolicyRef,
    Previous,
    Report,
    RuleText,
    Scope,
)
from gpupolicy.model.sharing import SharedResults
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.units import timestamp
from gpupolicy.model.version import natural_order
from gpupolicy.model.waiver import Waiver
from gpupolicy.policy import loader
from gpupolicy.rules import RULES, controls


def evaluate(
    evidence: Source | Iterable[Snapshot],
    policies: Sequence[Policy],
    *,
    only: Sequence[str] = (),
    as_of: date | None = None,
    label: str | None = None,
    waivers: Sequence[Waiver] = (),
    smoke: bool = False,
    max_age: str | timedelta | None = None,
) -> Report:
    """Audit the hosts of a source, or snapshots that are already loaded, and return the report.

    Each snapshot of a source is assessed as it arrives, and is not kept.
    """
    max_age_s = limit_s(max_age, evidence)
    selection.check_selection(policies, only, smoke)
    if smoke and not _has_running_hosts(evidence):
        raise InputError("--smoke needs running hosts, and does not go with --image or --snapshots")
    now = datetime.now(timezone.utc)
    started_at = timestamp(now.timestamp())
    today = as_of or now.date()
    rules = {policy.name: selection.rules_of(policy, only, smoke) for policy in policies}
    # Snapshots that are already loaded have paid for their lists, and their report may be rendered in any format.
    with_bills = not isinstance(evidence, Source) or evidence.bill
    criteria = Criteria(policies, rules, waivers, today, with_bills)

    if isinstance(evidence, Source):
        assessed = _assess_source(evidence, criteria, smoke)
        scope = _scope_of_source(evidence, only, label)
    else:
        snapshots = list(evidence)
        assessed = (assessment.assess_host(snapshot, criteria=criteria) for snapshot in snapshots)
        scope = _scope_of_snapshots(snapshots, only, label)
    if max_age_s is not None:
        assessed = (mark_if_too_old(host, max_age_s, started_at, today) for host in assessed)
    hosts, original_names = _collect_hosts(assessed)

    rack_members = [replace(host, host=original_names[host.host]) for host in hosts]
    rack_results = racks.rack_results(rack_members, criteria) + trays.rack_results(rack_members, criteria)
    texts = _rule_texts(hosts, criteria)
    if max_age_s is not None:
        texts[MAX_AGE_ID] = MAX_AGE_TEXT
    return Report(
        tool_version=__version__,
        started_at=started_at,
        as_of=today.isoformat(),
        scope=scope,
        policies=tuple(_policy_reference(policy, criteria) for policy in policies),
        rules=texts,
        hosts=hosts,
        results=rack_results,
        knowledge=knowledge.dates(),
        bulletins_until=knowledge.bulletins_until(),
        site_tables=tuple(addition.ref for addition in knowledge.additions()),
        controls=controls.titles(texts.values()),
        waivers=waiver_uses(waivers, hosts, rack_results, today),
        versions=versions.spread(policies, hosts),
        locations=loader.in_repository(policies),
        not_read=_not_read(evidence),
        max_age_s=max_age_s,
        shipped_tables=shipped_tables(),
        shipped_policies=_shipped_policies(policies),
    )


def since(earlier: Report | None, report: Report) -> Report:
    """Return the report with what has changed since an earlier report, if there is one."""
    if earlier is None:
        return report
    from gpupolicy.compare.reports import changes  # most audits start sooner without it

    previous = Previous(earlier.started_at, earlier.verdict, tuple(changes(earlier, report)))
    return replace(report, previous=previous)


def _has_running_hosts(evidence: Source | Iterable[Snapshot]) -> bool:
    return isinstance(evidence, Source) and evidence.kind not in ("image", "snapshots")


def _assess_source(source: Source, criteria: Criteria, smoke: bool) -> Iterable[HostReport]:
    """Collect and assess the hosts of a source, and then run their smoke commands if asked."""
    if smoke:
        # Each host is visited twice, and both visits must go to the same hosts.
        source = replace(source, chosen=tuple(named_hosts(source)))
    requested = []
    for policy in criteria.policies:
        requested.append(selection.with_other_rules_off(policy, criteria.rules[policy.name]))
    source = replace(source, warm_up=assessment.warm_up)
    hosts = each_host(source, requested, partial(assessment.assess_host, criteria=criteria))
    if smoke:
        return add_smoke_results(list(hosts), source, criteria)
    return hosts


def _scope_of_source(source: Source, only: Sequence[str], label: str | None) -> Scope:
    scope = Scope(source.kind, tuple(only) or None, source.limited_to, source.over, source.target)
    if label:
        return replace(scope, source=label, target=None)
    return scope


def _scope_of_snapshots(snapshots: Sequence[Snapshot], only: Sequence[str], label: str | None) -> Scope:
    kind = "local"
    if any(snapshot.path for snapshot in snapshots):
        kind = "snapshots"
    return Scope(label or kind, tuple(only) or None)


def _collect_hosts(assessed: Iterable[HostReport]) -> tuple[tuple[HostReport, ...], dict[str, str]]:
    """Return the hosts sorted by name, and a map from each name to the host's original name.

    A name that comes twice gets a number. Equal results and equal bills become one object, to save memory.
    """
    distinct_name = numbering()
    shared_results = SharedResults()
    shared_bills = SharedBills()
    original_names = {}
    hosts = []
    for host in assessed:
        name = distinct_name(host.host)
        original_names[name] = host.host
        results = shared_results.share(host.results)
        hosts.append(replace(host, host=name, results=results, bill=shared_bills.share(host.bill)))
    hosts.sort(key=lambda host: natural_order(host.host))
    return tuple(hosts), original_names


def _rule_texts(hosts: Sequence[HostReport], criteria: Criteria) -> dict[str, RuleText]:
    """Return the text of each rule that some host's policy selects. Built-in rules come first."""
    used_policies = {host.policy for host in hosts}
    texts = {}
    for policy_name, rules in criteria.rules.items():
        if policy_name not in used_policies:
            continue
        for rule in rules:
            texts[rule.id] = RuleText(rule.title, rule.why, rule.fix, rule.controls, rule.confirm)
    built_in = {rule_id: texts[rule_id] for rule_id in RULES if rule_id in texts}
    return built_in | texts


def _policy_reference(policy: Policy, criteria: Criteria) -> PolicyRef:
    """Return what the report records of a policy."""
    rules = criteria.rules[policy.name]
    is_one_of_several = len(criteria.policies) > 1
    cap = policy.power.cap
    return PolicyRef(
        name=policy.name,
        path=policy.path,
        sha256=policy.sha256,
        extends=tuple({"path": path, "sha256": digest} for path, digest in policy.layers),
        ignored=is_one_of_several and not policy.match and not _is_extended(policy, criteria.policies),
        demands={rule.id: demands.fingerprint(rule, policy) for rule in rules},
        legacy_demands={rule.id: legacy_demands.fingerprint(rule, policy) for rule in rules},
        matrix=versions.matrix(policy),
        cap=cap.text if cap else None,
    )


def _is_extended(policy: Policy, policies: Sequence[Policy]) -> bool:
    for other in policies:
        for _path, digest in other.layers:
            if digest == policy.sha256:
                return True
    return False


def _shipped_policies(policies: Sequence[Policy]) -> tuple[str, ...]:
    """Return the paths of those policies, and of those files that they extend, which come with the release."""
    paths = set()
    for policy in policies:
        paths.add(policy.path)
        paths.update(path for path, _digest in policy.layers)
    folder = shipped_folder("policies")
    return tuple(sorted(path for path in paths if Path(path).is_relative_to(folder)))


def _not_read(evidence: Source | Iterable[Snapshot]) -> tuple[NotRead, ...]:
    """Return the files that a source left out. The list is whole only after its last host."""
    if not isinstance(evidence, Source):
        return ()
    return tuple(sorted(set(evidence.not_read), key=attrgetter("path", "reason")))
