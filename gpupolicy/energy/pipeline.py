"""The energy pipeline: observe a source, choose each host's policy, and add up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial

from gpupolicy import __version__, audit
from gpupolicy.audit import engine
from gpupolicy.collector import source as sources
from gpupolicy.collector.inventory import Host
from gpupolicy.collector.source import Source
from gpupolicy.energy import totals
from gpupolicy.energy.meter import Settings
from gpupolicy.energy.observed import Observation, ObservedHost
from gpupolicy.energy.sources import live as power
from gpupolicy.energy.sources.prometheus.history import short
from gpupolicy.facts.devices import off_bus
from gpupolicy.model.energy import EnergyReport, Factors
from gpupolicy.model.facts import Facts
from gpupolicy.model.policy import Policy
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.model.report import Scope
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.policy import matching
from gpupolicy.rules.base import Context, listing
from gpupolicy.rules.boot import persistence

Chosen = dict[str, Policy | str]  # for each host, its policy or why it has none
FORKS = 128  # more than for an audit, so that hosts are measured at the same time


def observe(
    snapshots: Sequence[Snapshot], policies: Sequence[Policy], settings: Settings | None
) -> tuple[ObservedHost, Policy | str | None]:
    def work(last: Snapshot, facts: Facts) -> tuple[ObservedHost, Policy | str]:
        try:
            policy = matching.select(policies, last.host, facts.gpus, last.groups)
        except matching.NoPolicyError as error:
            return power.observe(snapshots, facts, settings), f"Caps and budgets are not judged on a host that {error}"
        facts = audit.read_facts(last, policy) if policy.gpus.ignore else facts
        host = power.observe(snapshots, facts, settings)
        lenient = replace(policy, rules={})
        results = engine.judge([persistence.power_cap], Context(facts, lenient, datetime.now(timezone.utc).date()))
        statuses = {result.subject: result.status for result in results}
        for device in host.devices:
            status = statuses.get(device.name, statuses.get(None, "pass"))
            device.survives_reboot = {"pass": True, "warn": False}.get(status) if device.limit_w else None
        return host, policy

    last = snapshots[-1]
    _, found, error = audit.with_facts(work, last)
    return found or (ObservedHost(last.host, error=error, rack=last.rack, rack_size=last.rack_size), None)


def of_nodes(found: Iterable[tuple[ObservedHost, Policy | str | None]]) -> tuple[Observation, Chosen]:
    pairs = list(found)
    return Observation([host for host, _ in pairs]), {host.name: policy for host, policy in pairs if policy}


def live(source: Source, policies: Sequence[Policy], seconds: float, settings: Settings) -> tuple[Observation, Chosen]:
    source = replace(source, measure=seconds, forks=source.forks or FORKS)
    return of_nodes(sources.each_host(source, (), lambda snapshot: observe([snapshot], policies, settings)))


def between_snapshots(source: Source, policies: Sequence[Policy]) -> tuple[Observation, Chosen]:
    """Of all but a host's last snapshot only the counters are kept."""
    by_host: dict[str, list[Snapshot]] = {}
    for snapshot in sources.each_host(source, (), lambda snapshot: snapshot):
        earlier = sorted([*by_host.get(snapshot.host, ()), snapshot], key=power.taken_at)
        by_host[snapshot.host] = [*map(power.counters_only, earlier[:-1]), earlier[-1]]
    observation, chosen = of_nodes(map(partial(observe, policies=policies, settings=None), by_host.values()))
    observation.notes.append(
        "A counter restarts with its driver. A reload between two snapshots shows only if the count went down."
    )
    return observation, chosen


def _place(observation: Observation, named: Sequence[Host], is_limited: bool) -> None:
    exact = {name: host for host in observation.hosts for name in (host.name, *host.aliases)}
    counts = Counter(name for host in observation.hosts for name in set(map(short, (host.name, *host.aliases))))
    counts += Counter(short(host.name) for host in named)
    loose = {short(name): host for name, host in exact.items() if counts[short(name)] == 2}
    left, placed = {host.name: host for host in observation.hosts}, []
    for one in named:
        found = exact.get(one.name) or loose.get(short(one.name))
        if found is None:
            found = ObservedHost("", error="the history has no reading of it")
        elif left.pop(found.name, None) is None:
            found = ObservedHost("", error="its devices are those of another host")
        placed.append(replace(found, name=one.name, groups=one.groups, rack=one.rack, rack_size=one.rack_size))
    observation.hosts = placed
    if left:
        observation.notes.append(f"Left out, since not among the hosts named: {listing(list(left), 20)}.")
        observation.is_partial |= not is_limited and any(host.is_file for host in left.values())


def of_history(
    observation: Observation, named: Sequence[Host], policies: Sequence[Policy], is_limited: bool = False
) -> tuple[Observation, Chosen]:
    """An inventory or a host list says which hosts must be in it, and gives them their groups and racks."""
    if named:
        _place(observation, named, is_limited)
    chosen: Chosen = {}
    unread = Unread(Reason.NOT_IN_SOURCE)
    for host in (host for host in observation.hosts if not host.error):
        gpus = [replace(off_bus(d.address, d.vendor, None, unread), model=d.model or unread) for d in host.devices]
        try:
            chosen[host.name] = policy = matching.select(policies, host.name, gpus, host.groups)
            host.devices = [device for device in host.devices if device.address not in policy.gpus.ignore]
        except matching.NoPolicyError as error:
            chosen[host.name] = f"Caps and budgets are not judged on a host that {error}"
    return observation, chosen


def report(
    observed: tuple[Observation, Chosen], scope: Scope, factors: Factors, what_if_w: float | None
) -> EnergyReport:
    return totals.report(*observed, scope, factors, what_if_w, __version__)
