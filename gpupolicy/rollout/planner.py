"""Makes a plan from an audit, a check of the roles, the repositories and the scheduler. It changes nothing."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpupolicy import __version__, audit
from gpupolicy.collector.source import Source, named_hosts
from gpupolicy.enforce import run as enforcing
from gpupolicy.model.changes import HostChanges
from gpupolicy.model.errors import InputError
from gpupolicy.model.host_summary import checked
from gpupolicy.model.policy import DrainCommands, Policy
from gpupolicy.model.report import HostReport
from gpupolicy.model.rollout import Inputs, Plan, PlannedHost, PlannedPolicy, PolicyFile, Settings
from gpupolicy.rollout import gate, inputs, nodes, waves
from gpupolicy.rollout.drains import drain_for
from gpupolicy.rollout.ports import Drain, SchedulerError
from gpupolicy.rollout.status import moment


def make(given: Inputs, source: Source, overrides: Mapping[str, Any], say: Callable[[str], None]) -> Plan:
    """`overrides` has keys of a policy's `rollout`, and `rollback_on_halt`."""
    policies, waivers = audit.load_policies(given.policies), audit.load_waivers(given.waivers)
    options = enforcing.Options(check=True, extra_vars=given.extra_vars)
    enforcing.validate(source, policies, options)
    plan_id = os.urandom(4).hex()
    drains = {policy.name: _planned(policy, overrides.get("drain")) for policy in policies}
    source = replace(source, chosen=tuple(named_hosts(source)))
    digests = inputs.digests(given, named_hosts(source))
    report = audit.evaluate(source, [replace(gate.strict(p), match=p.match) for p in policies], waivers=waivers)
    racks, named = {host.name: host.rack for host in named_hosts(source)}, {policy.name: policy for policy in policies}
    assignment = enforcing.assignment_of(report, policies)
    hosts = {host.host: _audited(host, named, assignment, racks[host.host]) for host in report.hosts}
    _name_classes(hosts, report.hosts)
    for name, policy in named.items():
        own = [host for host in _changing(hosts) if host.policy == name]
        hosts |= dict(_as_scheduled(own, drain_for(drains[name], policy, plan_id)))
    say("Checking what the roles would change...")
    candidates = enforcing.Assignment({host.host: assignment.policies[host.host] for host in _changing(hosts)}, {})
    for changes in enforcing.run(source, candidates, options, lambda *_: None).hosts:
        hosts[changes.host] = _checked(hosts[changes.host], changes)
    hosts |= dict(_with_the_way_back(source, _changing(hosts)))
    if source.stop.is_set():
        raise KeyboardInterrupt
    used = [named[name] for name in dict.fromkeys(host.policy or "" for host in _changing(hosts))]
    canaries = {p.name: _first(overrides.get("canary"), p.rollout.canary, 1) for p in used}
    sizes = [overrides.get("waves") or policy.rollout.waves or waves.DEFAULT for policy in used]
    return Plan(
        id=plan_id,
        tool_version=__version__,
        created_at=moment(time.time()),
        settings=overridden(_settings(used, len(hosts)), overrides, len(hosts)),
        waves=waves.arrange(_changing(hosts), canaries, sizes),
        inputs=given,
        digests=digests,
        policies=tuple(drains.values()),
        hosts=tuple(hosts.values()),
    )


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)


def _changing(hosts: Mapping[str, PlannedHost]) -> list[PlannedHost]:
    return [host for host in hosts.values() if host.action == "change"]


def _left_out(host: PlannedHost, why: str | None) -> PlannedHost:
    return replace(host, action="left_out", why=why)


def _planned(policy: Policy, drain: str | None) -> PlannedPolicy:
    chosen = drain or policy.rollout.drain
    if chosen is None and len(policy.scheduler) > 1:
        raise InputError(f"{policy.origin_of('scheduler')}: scheduler: names two; say in rollout.drain how to drain")
    kind: Any = "commands" if isinstance(chosen, DrainCommands) else chosen or next(iter(policy.scheduler), "none")
    return PlannedPolicy(policy.name, kind, tuple(PolicyFile(*pair) for pair in policy.texts))


def _audited(
    host: HostReport, policies: Mapping[str, Policy], assignment: enforcing.Assignment, rack: str | None
) -> PlannedHost:
    planned = PlannedHost(host.host, "change", host.policy, rack=rack)
    if host.host in assignment.left_out:
        return _left_out(planned, assignment.left_out[host.host])
    planned = replace(planned, condition=gate.condition(host, policies[host.policy or ""]))
    lacking = None if host.privileged else "a rollout needs root on it; give --become"
    return _left_out(planned, why) if (why := planned.condition.error or lacking) else planned


def _name_classes(hosts: dict[str, PlannedHost], reports: Sequence[HostReport]) -> None:
    """By PCI id, which a device has even without its driver, and by all else that decides what a change does."""
    inventories = {host.host: found for host in reports if (found := checked(host.inventory))}
    models = {gpu["pci_id"]: gpu["model"] for found in inventories.values() for gpu in found["gpus"] if gpu["model"]}
    several = len({host.policy for host in hosts.values() if host.policy}) > 1
    for name, found in inventories.items():
        counts = sorted(Counter(gpu["pci_id"] or "" for gpu in found["gpus"]).items())
        devices = [f"{count} x {models.get(ids) or 'device'} [{ids}]" for ids, count in counts] or ["no accelerator"]
        system = " ".join(filter(None, found["os"].values()))  # type: ignore[arg-type]
        parts = [*devices, system, *[hosts[name].policy] * several]
        hosts[name] = replace(hosts[name], hardware_class=", ".join(filter(None, parts)))


def _as_scheduled(hosts: Sequence[PlannedHost], drain: Drain) -> Iterator[tuple[str, PlannedHost]]:
    try:
        standings = drain.standing({host.host: "none" for host in hosts}) if hosts else {}
    except SchedulerError as error:
        raise InputError(f"the scheduler cannot be asked: {error}; `rollout.drain` or --drain chooses it") from None
    for host in hosts:
        why = standings[host.host].why or standings[host.host].unready
        yield host.host, _left_out(host, why) if why else replace(host, busy=standings[host.host].busy)


def _checked(host: PlannedHost, found: HostChanges) -> PlannedHost:
    if found.error:
        return _left_out(host, found.error)
    if found.changes or found.reboot:
        lasting = tuple(nodes.lasting(found.changes))
        return replace(host, reboot=found.reboot, packages=found.packages, changes=found.changes, not_undone=lasting)
    if unmet := gate.caused(host.condition, host.condition, "apply"):
        return _left_out(host, f"the roles would change nothing, and the gate would refuse it: {gate.summary(unmet)}")
    return replace(host, action="compliant")


def _with_the_way_back(source: Source, hosts: Sequence[PlannedHost]) -> Iterator[tuple[str, PlannedHost]]:
    replacing = {host.host: host for host in hosts if any(move.old for move in host.packages)}
    names = sorted({move.name for host in hosts for move in host.packages if move.old})
    chosen = tuple(host for host in named_hosts(source) if host.name in replacing)
    for name, result in nodes.ask(replace(source, chosen=chosen), 900, action="offers", names=names) if chosen else ():
        offers, host = result.get("offers"), replacing[name]
        if not isinstance(offers, dict):
            why = f"its repositories could not be asked: {result.get('lost') or result.get('error')}"
            yield name, replace(host, irreversible=why)
        elif gone := [f"{m.name} {m.old}" for m in host.packages if m.old and m.old not in offers.get(m.name, ())]:
            yield name, replace(host, irreversible=f"no repository has {', '.join(gone)}")


def _settings(policies: Sequence[Policy], fleet: int) -> Settings:
    """Where policies differ, the most careful counts."""
    wanted, usual = [policy.rollout for policy in policies], Settings()
    limits = [waves.count(one.max_unavailable, fleet) for one in wanted if one.max_unavailable]
    times = {
        name: max(
            (getattr(one, name) for one in wanted if getattr(one, name) is not None), default=getattr(usual, name)
        )
        for name in ("soak", "drain_timeout", "reboot_timeout", "services_timeout")
    }
    return Settings(min(limits, default=usual.max_unavailable), pause=any(one.pause for one in wanted), **times)


def overridden(settings: Settings, overrides: Mapping[str, Any], fleet: int) -> Settings:
    given = {name: value for name, value in overrides.items() if value is not None and hasattr(settings, name)}
    if "max_unavailable" in given:
        given["max_unavailable"] = waves.count(given["max_unavailable"], fleet)
    return replace(settings, **given)
