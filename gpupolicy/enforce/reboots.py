"""`enforce --reboot`: no host is rebooted into a kernel that lacks a module which it uses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpupolicy import audit
from gpupolicy.collector.source import Source, named_hosts
from gpupolicy.enforce import events, run
from gpupolicy.model.changes import Changes, HostChanges
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import HostReport
from gpupolicy.model.waiver import Waiver

_RULE = "boot.modules"


def run_and_reboot(
    source: Source,
    assignment: run.Assignment,
    options: run.Options,
    waivers: Sequence[Waiver],
    listener: events.Listener,
) -> Changes:
    """Run the roles without a reboot. Run them again, with one, on the hosts that need it and pass boot.modules."""
    first = run.run(source, assignment, replace(options, reboot=False), listener)
    results = {host.host: host for host in first.hosts}
    due = {host.host: assignment.policies[host.host] for host in first.hosts if host.reboot and not host.error}
    if not due or source.stop.is_set():
        return first
    for audited in _audit(source, due, waivers):
        objection = _objection(audited, results[audited.host])
        if objection:
            results[audited.host] = replace(results[audited.host], error=f"it was not rebooted: {objection}")
            del due[audited.host]
    for second in run.run(source, run.Assignment(due, {}), options, listener).hosts:
        earlier = results[second.host]
        changes = earlier.changes + second.changes
        results[second.host] = replace(earlier, error=second.error, reboot=second.reboot, changes=changes)
    return Changes(tuple(results.values()))


def _audit(source: Source, policies: Mapping[str, Policy], waivers: Sequence[Waiver]) -> list[HostReport]:
    """Check boot.modules on each host whose policy has not turned it off."""
    reports: list[HostReport] = []
    hosts = named_hosts(source)
    policies_by_name = {policy.name: policy for policy in policies.values()}
    for policy in policies_by_name.values():
        if policy.rules.get(_RULE) != "off":
            chosen = tuple(host for host in hosts if policies.get(host.name) is policy)
            own_source = replace(source, chosen=chosen)
            reports += audit.evaluate(own_source, [replace(policy, match=None)], only=[_RULE], waivers=waivers).hosts
    return reports


def _objection(audited: HostReport, changes: HostChanges) -> str | None:
    """Return why a host must not be rebooted. If the audit cannot tell, the roles' own forecast counts."""
    for result in audited.results:
        if result.status in ("fail", "warn"):
            return f"{_RULE}: {result.message}"
        if result.status == "unknown" and changes.lacking_modules:
            return f"{_RULE} is unknown, and {changes.lacking_modules[0]}"
    return audited.error
