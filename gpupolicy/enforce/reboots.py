"""`enforce --reboot`: no host is rebooted into a kernel that lacks a module which it uses."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from gpupolicy import audit
from gpupolicy.collector.source import Source, named_hosts
from gpupolicy.enforce import events, run
from gpupolicy.model.changes import Changes, HostChanges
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
    due = {host.host for host in first.hosts if host.reboot and not host.error}
    if not due or source.stop.is_set():
        return first
    objections = _objections(source, assignment, due, waivers)
    cleared = {host: policy for host, policy in assignment.policies.items() if host in due and host not in objections}
    second = {host.host: host for host in run.run(source, run.Assignment(cleared, {}), options, listener).hosts}
    hosts = []
    for host in first.hosts:
        if host.host in objections:
            hosts.append(replace(host, error=f"it was not rebooted: {objections[host.host]}"))
        elif host.host in second:
            hosts.append(_joined(host, second[host.host]))
        else:
            hosts.append(host)
    return Changes(tuple(hosts))


def _objections(
    source: Source, assignment: run.Assignment, hosts: Collection[str], waivers: Sequence[Waiver]
) -> dict[str, str]:
    """Return why each host must not be rebooted, for those that must not."""
    objections = {}
    for policy in {policy.name: policy for policy in assignment.policies.values()}.values():
        chosen = tuple(
            host
            for host in named_hosts(source)
            if host.name in hosts and assignment.policies[host.name].name == policy.name
        )
        if not chosen or policy.rules.get(_RULE) == "off":
            continue
        report = audit.evaluate(
            replace(source, chosen=chosen), [replace(policy, match=None)], only=[_RULE], waivers=waivers
        )
        for host in report.hosts:
            objection = _objection(host)
            if objection:
                objections[host.host] = objection
    return objections


def _objection(host: HostReport) -> str | None:
    for result in host.results:
        if result.status in ("fail", "warn"):
            return f"{_RULE}: {result.message}"
    return host.error


def _joined(first: HostChanges, second: HostChanges) -> HostChanges:
    settings = tuple(sorted({*first.settings, *second.settings}))
    changes = first.changes + second.changes
    return replace(first, error=second.error, reboot=second.reboot, changes=changes, settings=settings)
