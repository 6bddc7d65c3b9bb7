"""Makes a plan from an audit, a check of the roles, the repositories and the scheduler. It changes nothing."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpupolicy import __version__, audit
from gpupolicy.collector.source import Source, named_hosts
from gpupolicy.enforce import run as enforce_run
from gpupolicy.model.changes import HostChanges
from gpupolicy.model.errors import InputError
from gpupolicy.model.host_summary import Inventory, typed_summary
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import HostReport, Report
from gpupolicy.model.rollout import Inputs, Plan, PlannedHost, PlannedPolicy, PolicyFile
from gpupolicy.model.units import timestamp
from gpupolicy.rollout import gate, inputs, remote_calls, settings, waves
from gpupolicy.rollout.drains import drain_for
from gpupolicy.rollout.irreversible import irreversible_changes
from gpupolicy.rollout.ports import Drain, SchedulerError

Hosts = dict[str, PlannedHost]  # by name


def make(given: Inputs, source: Source, overrides: settings.Overrides, say: Callable[[str], None]) -> Plan:
    """Return a plan. Every host starts as one to change, and each stage may leave it out or find it compliant."""
    policies = audit.load_policies(given.policies)
    waivers = audit.load_waivers(given.waivers)
    options = enforce_run.Options(check=True, extra_vars=given.extra_vars)
    enforce_run.validate(source, policies, options)
    plan_id = os.urandom(4).hex()
    planned_policies = [_planned_policy(policy, overrides) for policy in policies]
    source = replace(source, chosen=tuple(named_hosts(source)))
    digests = inputs.digests(given, named_hosts(source))

    strict_policies = [replace(gate.strict(policy), match=policy.match) for policy in policies]
    report = audit.evaluate(source, strict_policies, waivers=waivers)
    assignment = enforce_run.assignment_of(report, policies)
    hosts = _audited_hosts(report, assignment, source)
    _name_hardware_classes(hosts, report)
    for policy, planned in zip(policies, planned_policies, strict=True):
        _ask_scheduler(hosts, policy.name, drain_for(planned, policy, plan_id))
    say("Checking what the roles would change...")
    _check_roles(hosts, source, assignment, options)
    _check_old_packages(hosts, source)
    if source.stop.is_set():
        raise KeyboardInterrupt

    changing = _changing(hosts)
    names_in_use = {host.policy for host in changing}
    in_use = [policy for policy in policies if policy.name in names_in_use]
    canaries = {policy.name: settings.canary_count(policy, overrides) for policy in in_use}
    sizes = [settings.wave_sizes(policy, overrides) for policy in in_use]
    return Plan(
        id=plan_id,
        tool_version=__version__,
        created_at=timestamp(time.time()),
        settings=settings.overridden(settings.of_policies(in_use, len(hosts)), overrides, len(hosts)),
        waves=waves.arrange(changing, canaries, sizes),
        inputs=given,
        digests=digests,
        policies=tuple(planned_policies),
        hosts=tuple(hosts.values()),
    )


def _changing(hosts: Hosts) -> list[PlannedHost]:
    return [host for host in hosts.values() if host.action == "change"]


def _left_out(host: PlannedHost, why: str) -> PlannedHost:
    return replace(host, action="left_out", why=why)


def _planned_policy(policy: Policy, overrides: settings.Overrides) -> PlannedPolicy:
    files = tuple(PolicyFile(path, text) for path, text in policy.texts)
    rollout = policy.rollout
    drain = settings.drain_kind(policy, overrides)
    return PlannedPolicy(policy.name, drain, files, rollout.window, rollout.hooks, rollout.ignore)


def _audited_hosts(report: Report, assignment: enforce_run.Assignment, source: Source) -> Hosts:
    racks = {host.name: host.rack for host in named_hosts(source)}
    return {host.host: _audited_host(host, assignment, racks[host.host]) for host in report.hosts}


def _audited_host(host: HostReport, assignment: enforce_run.Assignment, rack: str | None) -> PlannedHost:
    planned = PlannedHost(host.host, "change", host.policy, rack=rack)
    if host.host in assignment.left_out:
        return _left_out(planned, assignment.left_out[host.host])
    planned = replace(planned, condition=gate.condition(host, assignment.policies[host.host]))
    if planned.condition.error:
        return _left_out(planned, planned.condition.error)
    if not host.privileged:
        return _left_out(planned, "a rollout needs root on it; give --become")
    return planned


def _name_hardware_classes(hosts: Hosts, report: Report) -> None:
    """Give each host a class, from all that decides what a change does: its devices, its system and its policy."""
    inventories = {}
    models = {}  # by PCI id, which a device has even without its driver
    for host in report.hosts:
        inventory = typed_summary(host.inventory)
        if not inventory:
            continue
        inventories[host.host] = inventory
        for gpu in inventory["gpus"]:
            if gpu["model"]:
                models[gpu["pci_id"]] = gpu["model"]
    policy_names = {host.policy for host in hosts.values() if host.policy}
    for name, inventory in inventories.items():
        parts = _describe_hardware(inventory, models)
        policy = hosts[name].policy
        if policy and len(policy_names) > 1:
            parts.append(policy)
        hosts[name] = replace(hosts[name], hardware_class=", ".join(parts))


def _describe_hardware(inventory: Inventory, models: Mapping[str | None, str]) -> list[str]:
    """Return parts such as "8 x NVIDIA H100 80GB HBM3 [10de:2330]" and "debian 12"."""
    counts = Counter(gpu["pci_id"] or "" for gpu in inventory["gpus"])
    parts = [f"{count} x {models.get(pci_id, 'device')} [{pci_id}]" for pci_id, count in sorted(counts.items())]
    if not parts:
        parts.append("no accelerator")
    system = [word for word in (inventory["os"]["id"], inventory["os"]["version"]) if word]
    if system:
        parts.append(" ".join(system))
    return parts


def _ask_scheduler(hosts: Hosts, policy_name: str, drain: Drain) -> None:
    """Leave out a policy's hosts that are out of service already, and note which of the others are busy."""
    names = [host.host for host in _changing(hosts) if host.policy == policy_name]
    if not names:
        return
    try:
        states = drain.states(dict.fromkeys(names, "none"))
    except SchedulerError as error:
        raise InputError(f"the scheduler cannot be asked: {error}; `rollout.drain` or --drain chooses it") from None
    for name in names:
        why = states[name].why or states[name].unready
        if why:
            hosts[name] = _left_out(hosts[name], why)
        else:
            hosts[name] = replace(hosts[name], busy=states[name].busy)


def _check_roles(
    hosts: Hosts, source: Source, assignment: enforce_run.Assignment, options: enforce_run.Options
) -> None:
    """Run the roles in check mode, and note for each host what they would change."""
    policies = {host.host: assignment.policies[host.host] for host in _changing(hosts)}
    candidates = replace(assignment, policies=policies, left_out={})
    for changes in enforce_run.run(source, candidates, options).hosts:
        hosts[changes.host] = _with_changes(hosts[changes.host], changes)


def _with_changes(host: PlannedHost, found: HostChanges) -> PlannedHost:
    if found.error:
        return _left_out(host, found.error)
    if found.changes or found.reboot:
        not_undone = irreversible_changes(found.settings)
        return replace(
            host,
            reboot=found.reboot,
            packages=found.packages,
            changes=found.changes,
            not_undone=not_undone,
            notes=found.notes,
            lacking_modules=found.lacking_modules,
        )
    unmet = gate.caused(host.condition, host.condition, "apply")
    if unmet:
        return _left_out(host, f"the roles would change nothing, and the gate would refuse it: {gate.summary(unmet)}")
    return replace(host, action="compliant")


def _check_old_packages(hosts: Hosts, source: Source) -> None:
    """Ask the hosts' repositories for the versions that a rollback would need, and note where one is missing."""
    host_names = set()
    package_names = set()
    for host in _changing(hosts):
        for move in host.packages:
            if move.old:
                host_names.add(host.host)
                package_names.add(move.name)
    chosen = replace(source, chosen=tuple(host for host in named_hosts(source) if host.name in host_names))
    answers = remote_calls.ask(chosen, remote_calls.PACKAGES_TIMEOUT_S, action="offers", names=sorted(package_names))
    for name, result in answers:
        hosts[name] = replace(hosts[name], irreversible=_why_irreversible(hosts[name], result))


def _why_irreversible(host: PlannedHost, result: Mapping[str, Any]) -> str | None:
    offers: Mapping[str, Sequence[str]] | None = result.get("offers")
    if not isinstance(offers, dict):
        return f"its repositories could not be asked: {result.get('lost') or result.get('error')}"
    gone = []
    for move in host.packages:
        if move.old and move.old not in offers.get(move.name, ()):
            gone.append(f"{move.name} {move.old}")
    if gone:
        return f"no repository has {', '.join(gone)}"
    return None
