"""The audit page's section on power caps and budgets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from gpupolicy.model.host_summary import Inventory, typed_summary
from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.report import results


@dataclass(frozen=True)
class CapGroup:
    """What the devices in one row of the table of caps have in common."""

    policy: str
    model: str
    limit_w: float | None
    default_w: float | None
    status: str | None  # of power.cap; None if the rule was not checked
    floor_status: str | None = None  # the same, of power.floor


def caps(report: Report) -> dict[CapGroup, list[str]]:
    """Return the groups of devices, each with a host's name for each of its devices."""
    groups: dict[CapGroup, list[str]] = {}
    for host in report.hosts:
        inventory = typed_summary(host.inventory)
        if inventory and host.policy:
            for group in _group_of_each_device(host, host.policy, inventory):
                groups.setdefault(group, []).append(host.host)
    order = sorted(groups, key=lambda group: (group.policy, group.model, -len(groups[group])))
    return {group: groups[group] for group in order}


def _group_of_each_device(
    host: HostReport,
    policy: str,
    inventory: Inventory,
) -> Iterator[CapGroup]:
    cap_statuses = _statuses_by_subject(host, "power.cap")
    floor_statuses = _statuses_by_subject(host, "power.floor")
    for index, gpu in enumerate(inventory["gpus"]):
        limit_w = gpu["power"]["limit_w"]
        subject = gpu["address"] or f"device {index}"
        status = _status_of_device(cap_statuses, subject, limit_w)
        floor_status = _status_of_device(floor_statuses, subject, limit_w)
        model = gpu["model"] or gpu["vendor"]
        yield CapGroup(policy, model, limit_w, gpu["power"]["default_w"], status, floor_status)


def _statuses_by_subject(host: HostReport, rule_id: str) -> dict[str | None, str]:
    """Return a rule's statuses on a host. The subject None stands for every device without its own."""
    statuses: dict[str | None, str] = {}
    for result in host.results:
        if result.rule == rule_id:
            statuses[result.subject] = result.status
    if statuses:
        statuses.setdefault(None, "pass")  # if some devices have a finding, the others passed
    return statuses


def _status_of_device(statuses: Mapping[str | None, str], subject: str, limit_w: float | None) -> str | None:
    status = statuses.get(subject, statuses.get(None))
    if status == "pass" and not limit_w:
        return None
    return status


def budgets(report: Report) -> dict[Result, list[str]]:
    """Return the results of power.budget with their hosts, worst first."""
    hosts: dict[Result, list[str]] = {}
    for host in report.parts:
        for result in host.results:
            if result.rule == "power.budget":
                hosts.setdefault(replace(result, evidence=()), []).append(host.host)
    return {result: hosts[result] for result in sorted(hosts, key=results.rank)}
