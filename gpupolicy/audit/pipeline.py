"""The pipeline: load policies, then for each host parse, match and judge."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone
from fnmatch import fnmatchcase
from functools import partial
from typing import TypeVar

from gpupolicy import __version__, facts, knowledge
from gpupolicy.audit import demands, engine, legacy_demands, versions
from gpupolicy.audit import max_age as aging
from gpupolicy.audit import smoke as smoking
from gpupolicy.audit import waivers as waiving
from gpupolicy.collector.source import Source, each_host, named_hosts, numbering, run_smoke
from gpupolicy.compare.reports import changes
from gpupolicy.model import power_budgets, units
from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.model.facts import Facts
from gpupolicy.model.host_summary import inventory
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import HostReport, PolicyRef, Previous, Provision, Report, Result, RuleText, Scope
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.version import natural_order
from gpupolicy.model.waiver import Waiver
from gpupolicy.policy import loader, matching
from gpupolicy.policy import waivers as waiver_files
from gpupolicy.policy.vendor import vendor_of
from gpupolicy.rules import RULES, controls, power
from gpupolicy.rules.base import Context, Rule
from gpupolicy.rules.site import site_rules

T = TypeVar("T")
# What parsers raise on evidence that has the wrong structure, which the probe never writes.
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, AssertionError, RecursionError)


class NotAssessedError(Exception):
    """A host about which nothing can be said."""


def load_policies(sources: Sequence[str], distinct: bool = True) -> list[Policy]:
    """Each source is a file, a folder or a shipped name. The mistakes of all of them are raised together.

    A report knows policies by name, so those of one audit must be `distinct` in it.
    """
    policies: dict[str, Policy] = {}
    problems: list[str] = []
    for source in sources or [str(loader.shipped()["baseline"])]:
        try:
            files = loader.locate(source)
        except InputError as error:
            problems, files = [*problems, *error.problems], []
        for file in files:
            try:
                policy = loader.load(file, RULES)
            except InputError as error:
                problems += error.problems
                continue
            earlier = policies.setdefault(policy.name if distinct else file, policy)
            if earlier.sha256 != policy.sha256:
                problems.append(
                    f"{policy.origin_of('name') or file}: name: '{policy.name}' is also used by {earlier.path}"
                )
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return list(policies.values())


def load_policy(source: str) -> Policy:
    policies = load_policies([source])
    if len(policies) > 1:
        raise InputError(f"{source}: holds {len(policies)} policies; name one file")
    return policies[0]


def load_waivers(paths: Sequence[str]) -> list[Waiver]:
    return waiver_files.load(paths, RULES)


def load_report(path: str) -> Report:
    from gpupolicy.storage import reports

    return reports.load(path)


def since(earlier: Report | None, report: Report) -> Report:
    return (
        replace(report, previous=Previous(earlier.started_at, earlier.verdict, tuple(changes(earlier, report))))
        if earlier
        else report
    )


def site_tables(paths: Sequence[str]) -> AbstractContextManager[None]:
    """Within this, the tables hold what these files or folders add."""
    if not paths:
        return knowledge.using(())
    from gpupolicy.knowledge import site_tables as tables

    return knowledge.using(tables.load(paths))


def read_facts(snapshot: Snapshot, policy: Policy | None = None) -> Facts:
    if snapshot.error:
        raise NotAssessedError(snapshot.error)
    try:
        return facts.parse(snapshot, policy.gpus.ignore, vendor_of(policy)) if policy else facts.parse(snapshot)
    except _DAMAGE as error:
        raise NotAssessedError(f"its evidence is damaged: {error!r}"[:300]) from error


def with_facts(work: Callable[[Snapshot, Facts], T], snapshot: Snapshot) -> tuple[str, T | None, str | None]:
    """The host's name, and what `work` makes of its facts or why there is nothing."""
    try:
        return snapshot.host, work(snapshot, read_facts(snapshot)), None
    except NotAssessedError as error:
        return snapshot.host, None, str(error)
    except _DAMAGE as error:
        return snapshot.host, None, f"its evidence is damaged: {error!r}"[:300]


def rules_of(policy: Policy, only: Sequence[str], smoke: bool = False) -> list[Rule]:
    own = site_rules(policy) + smoking.smoke_rules(policy) * smoke
    rules = [rule for rule in (*RULES.values(), *own) if engine.applies(rule, policy)]
    return [rule for rule in rules if not only or any(selects(pattern, rule.id) for pattern in only)]


def selects(pattern: str, rule_id: str) -> bool:
    """A shell pattern, or the name of a family."""
    return fnmatchcase(rule_id.lower(), pattern.lower()) or rule_id.startswith(f"{pattern.lower()}.")


def check_selection(policies: Sequence[Policy], only: Sequence[str], smoke: bool = False) -> None:
    active = {rule.id for policy in policies for rule in rules_of(policy, (), smoke)}
    if smoke and not any(policy.smoke for policy in policies):
        raise InputError("--smoke: the policy has no `smoke` commands")
    for pattern in only:
        if not any(selects(pattern, rule_id) for rule_id in active):
            idle = any(selects(pattern, rule_id) for rule_id in RULES)
            hint = "; it runs only when the policy asks for it" if idle else did_you_mean(pattern, {*active, *RULES})
            hint = "; smoke commands run only with --smoke" if pattern.startswith("smoke") and not smoke else hint
            raise InputError(f"--only: '{pattern}' selects no rule{hint}")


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
    """Each snapshot is judged as it arrives, and is not kept."""
    max_age_s = _max_age_s(max_age, evidence)
    check_selection(policies, only, smoke)
    if smoke and (not isinstance(evidence, Source) or evidence.kind in ("image", "snapshots")):
        raise InputError("--smoke needs running hosts, and does not go with --image or --snapshots")
    now = datetime.now(timezone.utc)
    started_at, today = now.strftime("%Y-%m-%dT%H:%M:%SZ"), as_of or now.date()
    rules = {policy.name: rules_of(policy, only, smoke) for policy in policies}
    assess = partial(_assess, policies=policies, rules=rules, waivers=waivers, today=today)
    if isinstance(evidence, Source):
        source = replace(evidence, chosen=tuple(named_hosts(evidence))) if smoke else evidence
        judged = each_host(source, [_narrowed(policy, rules[policy.name]) for policy in policies], assess)
        judged = _with_smoke(list(judged), source, policies, rules, waivers, today) if smoke else judged
        scope = Scope(
            label or evidence.kind,
            tuple(only) or None,
            evidence.limit,
            evidence.over,
            None if label else evidence.target,
        )
    else:
        snapshots = list(evidence)
        judged = map(assess, snapshots)
        scope = Scope(label or ("snapshots" if any(s.path for s in snapshots) else "local"), tuple(only) or None)
    if max_age_s is not None:
        judged = (aging.apply(host, max_age_s, started_at, today.isoformat()) for host in judged)
    hosts, own_names = _gathered(judged)
    not_read = evidence.not_read if isinstance(evidence, Source) else []  # it is filled while the hosts are judged
    used = {host.policy for host in hosts}
    texts = {
        r.id: RuleText(r.title, r.why, r.fix, r.controls, r.confirm)
        for name in rules
        if name in used
        for r in rules[name]
    }
    if max_age_s is not None:
        texts[aging.ID] = aging.TEXT
    racks = tuple(
        _of_racks([replace(host, host=own_names[host.host]) for host in hosts], policies, rules, waivers, today)
    )
    return Report(
        tool_version=__version__,
        started_at=started_at,
        as_of=today.isoformat(),
        scope=scope,
        policies=tuple(_reference(policy, policies, rules[policy.name]) for policy in policies),
        rules={rule_id: texts[rule_id] for rule_id in (*RULES, *texts) if rule_id in texts},
        hosts=hosts,
        results=racks,
        knowledge=knowledge.dates(),
        site_tables=tuple(addition.ref for addition in knowledge.additions()),
        controls=controls.titles(control for text in texts.values() for control in text.controls),
        waivers=tuple(waiving.uses(waivers, hosts, racks, today)),
        versions=tuple(entry for policy in policies for entry in versions.spread(policy, hosts)),
        locations=loader.in_repository(policies),
        not_read=tuple(sorted(set(not_read), key=lambda entry: (entry.path, entry.reason))),
        max_age_s=max_age_s,
    )


def _max_age_s(max_age: str | timedelta | None, evidence: Source | Iterable[Snapshot]) -> float | None:
    """The limit in seconds. None also for hosts and images that are read now, whatever a node's clock says."""
    if max_age is None:
        return None
    try:
        seconds = units.max_age_seconds(max_age)
    except ValueError as error:
        raise InputError(f"--max-age: {error}") from None
    if isinstance(evidence, Source) and evidence.kind != "snapshots":
        return None
    return seconds


def _with_smoke(
    hosts: Sequence[HostReport],
    source: Source,
    policies: Sequence[Policy],
    rules: Mapping[str, Sequence[Rule]],
    waivers: Sequence[Waiver],
    today: date,
) -> Iterator[HostReport]:
    """A host gets the commands of its own policy only."""
    yield from (host for host in hosts if host.policy is None)
    for policy in policies:
        own = {host.host: host for host in hosts if host.policy == policy.name}
        narrowed = replace(source, chosen=tuple(host for host in named_hosts(source) if host.name in own))
        for name, results in smoke_results(narrowed, policy, rules[policy.name], waivers, today) if own else ():
            yield replace(own[name], results=own[name].results + results)


def smoke_results(
    source: Source, policy: Policy, rules: Sequence[Rule], waivers: Sequence[Waiver], today: date
) -> Iterator[tuple[str, tuple[Result, ...]]]:
    """Runs those of the policy's commands that `rules` select, on every host of the source."""
    names = [host.name for host in named_hosts(source)] or [os.uname().nodename]
    commands = smoking.to_run(policy, rules)
    for snapshot in run_smoke(source, commands) if commands else map(Snapshot, names):
        yield snapshot.host, waiving.apply(waivers, [snapshot.host], smoking.results(policy, rules, snapshot), today)


def _narrowed(policy: Policy, selected: Sequence[Rule]) -> Policy:
    """For the probe's request, so that no server is asked for the sake of a rule that `--only` leaves out."""
    left_out = set(RULES) - {rule.id for rule in selected}
    return replace(policy, rules={**policy.rules, **dict.fromkeys(left_out, "off")})


def _gathered(judged: Iterable[HostReport]) -> tuple[tuple[HostReport, ...], dict[str, str]]:
    """Sorted by name, and each one's name without a number, which a name gets when it comes twice.

    Results that are alike become one object.
    """
    shared: dict[Result, Result] = {}
    distinct, hosts, own_names = numbering(), [], {}
    for host in judged:
        own_names[name := distinct(host.host)] = host.host
        hosts.append(replace(host, host=name, results=tuple(shared.setdefault(r, r) for r in host.results)))
    return tuple(sorted(hosts, key=lambda host: natural_order(host.host))), own_names


def _reference(policy: Policy, policies: Sequence[Policy], rules: Sequence[Rule]) -> PolicyRef:
    is_base = any(digest == policy.sha256 for other in policies for _, digest in other.layers)
    return PolicyRef(
        name=policy.name,
        path=policy.path,
        sha256=policy.sha256,
        extends=tuple({"path": path, "sha256": digest} for path, digest in policy.layers),
        ignored=len(policies) > 1 and not policy.match and not is_base,
        demands={rule.id: demands.fingerprint(rule, policy) for rule in rules},
        legacy_demands={rule.id: legacy_demands.fingerprint(rule, policy) for rule in rules},
        matrix=versions.matrix(policy),
        cap=policy.power.cap.text if policy.power.cap else None,
    )


def _assess(
    snapshot: Snapshot,
    policies: Sequence[Policy],
    rules: Mapping[str, Sequence[Rule]],
    waivers: Sequence[Waiver],
    today: date,
) -> HostReport:
    host, provision = _judged(snapshot, policies, rules, today)
    in_rack = None if snapshot.rack is None else replace(provision, rack=snapshot.rack, rack_size=snapshot.rack_size)
    results = waiving.apply(waivers, [host.host], host.results, today)
    return replace(host, results=results, provision=in_rack, origin=snapshot.origin)


def _judged(
    snapshot: Snapshot, policies: Sequence[Policy], rules: Mapping[str, Sequence[Rule]], today: date
) -> tuple[HostReport, Provision]:
    unassessed = Provision(0, "it was not assessed")
    about = (snapshot.privileged, snapshot.kind, snapshot.collected_at)
    summary = None
    try:
        found = read_facts(snapshot)
        summary = inventory(found)
        alone = snapshot.is_image and len(policies) == 1  # an image has no hardware to match
        policy = policies[0] if alone else matching.select(policies, snapshot.host, found.gpus, snapshot.groups)
        if policy.gpus.ignore or snapshot.is_image:
            found = read_facts(snapshot, policy)
            summary = inventory(found)
    except (NotAssessedError, matching.NoPolicyError) as error:
        return HostReport(snapshot.host, None, str(error), *about, summary), unassessed
    except _DAMAGE as error:
        return HostReport(snapshot.host, None, f"its evidence is damaged: {error!r}"[:300], *about, None), unassessed
    context = Context(found, policy, today)
    of_facts = [rule for rule in rules[policy.name] if not rule.id.startswith("smoke.")]
    host = HostReport(snapshot.host, policy.name, None, *about, summary, engine.judge(of_facts, context))
    return host, unassessed if snapshot.rack is None else power.provision(context)


def _of_racks(
    hosts: Sequence[HostReport],
    policies: Sequence[Policy],
    rules: Mapping[str, Sequence[Rule]],
    waivers: Sequence[Waiver],
    today: date,
) -> Iterator[Result]:
    """Each is judged under the policy that gives it its budget."""
    judging = [p for p in policies if power.budget in rules[p.name] and p.rules.get(power.budget.id) != "off"]
    names = {policy.name for policy in judging}
    parts = [
        (host.host, host.provision if host.policy in names else replace(host.provision, rack_budget_w=None))
        for host in hosts
        if host.provision
    ]
    for rack in power_budgets.racks(parts):
        if rack.budget_w is not None:
            used = {host.policy for host in hosts if host.provision and host.provision.rack == rack.name}
            policy = next(p for p in judging if p.name in used and p.power.rack_budget == rack.budget_w)
            result = engine.result_of(power.budget, power.of_a_rack(rack), policy)
            yield from waiving.apply(waivers, rack.hosts, [result], today)
