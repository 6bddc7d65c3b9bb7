"""The findings and the gaps of an energy report, grouped across hosts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpupolicy.model import power_budgets
from gpupolicy.model.budget import Budget
from gpupolicy.model.energy import Device, EnergyReport, Gap, Host, LowDraw, RackGroup
from gpupolicy.model.units import count_of
from gpupolicy.report.energy import figures
from gpupolicy.report.phrases import distinct
from gpupolicy.report.screen import fold_names

_STATUS_ORDER = ("fail", "unknown", "note")
_MAX_NAMED_DEVICES = 4


class _Finding(NamedTuple):
    status: str
    text: str
    device: str | None = None


@dataclass
class FindingGroup:
    """Findings that read alike."""

    status: str  # fail, unknown or note
    text: str
    hosts: set[str] = field(default_factory=set)
    devices: list[str] = field(default_factory=list)  # a name is repeated for each host

    @property
    def device_names(self) -> str:
        """Return the names of a few devices, or the number of many."""
        if len(self.devices) > _MAX_NAMED_DEVICES:
            return count_of(len(self.devices), "device")
        return ", ".join(distinct(self.devices))


def group_findings(report: EnergyReport) -> list[FindingGroup]:
    """Return the findings and notes about devices, hosts and racks, in groups, worst first."""
    groups: dict[tuple[str, str], FindingGroup] = {}
    for hosts, finding in _findings(report):
        key = (finding.status, finding.text)
        group = groups.setdefault(key, FindingGroup(finding.status, finding.text))
        group.hosts.update(hosts)
        if finding.device:
            group.devices.append(finding.device)
    return sorted(groups.values(), key=_rank)


def _rank(group: FindingGroup) -> tuple[int, int]:
    return _STATUS_ORDER.index(group.status), -len(group.hosts)


def _findings(report: EnergyReport) -> Iterator[tuple[tuple[str, ...], _Finding]]:
    """Yield each finding after the names of the hosts that it is about."""
    for host in report.hosts:
        for finding in _host_findings(host):
            yield (host.host,), finding
    for rack in report.racks:
        for finding in _budget_findings(rack, f"rack {rack.name}'s"):
            yield rack.hosts, finding
    hosts_by_rack = {rack.name: rack.hosts for rack in report.racks}
    for group in report.by_rack:
        if group.name is not None:
            for finding in _peak_findings(group):
                yield hosts_by_rack[group.name], finding
    for low_draw in report.low_draws:
        yield (low_draw.host,), _Finding("note", low_draw_note(low_draw), low_draw.device)


def low_draw_note(low_draw: LowDraw) -> str:
    """Return the note on a device that draws little. It has no readings, so that one note serves many devices."""
    text = "it drew much less than its peers at the same utilisation"
    if low_draw.cause == "limit":
        text += ", because its power limit is lower"
    else:
        text += "; check its clocks and its cooling, and whether it ran other work"
    if low_draw.model is None:
        text += " (the source names no model, so the host's devices are taken to be alike)"
    return text


def _peak_findings(rack: RackGroup) -> Iterator[_Finding]:
    if rack.peak_w and rack.budget_w and (rack.peak_with_overhead_w or 0) > rack.budget_w:
        peak = power_budgets.show_sum(rack.peak_w, rack.overhead_w, figures.power)
        budget = figures.power(rack.budget_w)
        yield _Finding("note", f"rack {rack.name}'s peak of {peak} is above its budget of {budget}")
    if rack.peak_lacking and rack.peak_w is None:
        yield _Finding("note", f"the rack's peak is not known: {rack.peak_lacking}")
    elif rack.peak_lacking:
        yield _Finding("note", f"the rack's peak is a lower bound: {rack.peak_lacking}")


def _host_findings(host: Host) -> Iterator[_Finding]:
    if host.error:
        yield _Finding("unknown", f"not assessed: {host.error}")
    elif host.lacking:
        yield _Finding("unknown", f"devices are missing: {host.lacking}")
    elif not host.gpus:
        yield _Finding("note", "it has no accelerator")
    if host.budget:
        yield from _budget_findings(host.budget, "the node's")
    for device in host.gpus:
        yield from _device_findings(device)
    for cpu in host.cpus:
        if cpu.energy_j is None:
            yield _Finding("note", f"CPU energy not measured: {cpu.reason}")


def _device_findings(device: Device) -> Iterator[_Finding]:
    if device.cap == "fail":
        yield _Finding("fail", device.cap_reason or _limit_above_cap(device), device.name)
    elif device.cap == "unknown":
        text = f"{device.cap_reason}, so the declared cap is not checked"
        yield _Finding("unknown", text, device.name)

    if device.energy_j is None:
        text = f"energy {device.method}: {device.reason}"
        if device.method == "not measured":
            yield _Finding("unknown", text, device.name)
        else:
            yield _Finding("note", text, device.name)
    for note in device.notes:
        yield _Finding("note", note, device.name)


def _limit_above_cap(device: Device) -> str:
    limit = figures.limit(device.limit_w)
    return f"its limit is {limit}, and the declared cap is {figures.power(device.declared_w)}"


def _budget_findings(budget: Budget, whose: str) -> Iterator[_Finding]:
    if budget.status and budget.without_overhead:
        hosts = fold_names(budget.without_overhead)
        yield _Finding("note", f"{whose} sum has no overhead for {hosts}: no power.host_overhead is declared there")
    if budget.status == "unknown":
        yield _Finding("unknown", f"{whose} budget is not checked: {budget.unknown}")
    elif budget.status == "fail":
        total = power_budgets.show_sum(budget.provisioned_w or 0, budget.overhead_w, figures.power)
        allowed = figures.power(budget.budget_w)
        if budget.unknown:
            sums = f"at least {total}, and its budget is {allowed} ({budget.unknown})"
        else:
            sums = f"{total}, and its budget is {allowed}"
        parts = power_budgets.what_adds_up(budget.overhead_w)
        yield _Finding("fail", f"{whose} {parts} add up to {sums}; {budget.advice}")


def group_gaps(report: EnergyReport) -> list[tuple[Gap, list[str]]]:
    """Return each gap, earliest first, with a host's name for each device that has the gap.

    The start and the end of a gap are in the form in which they are shown.
    """
    groups: dict[tuple[str, str, str], list[str]] = {}
    for host in report.hosts:
        for device in host.gpus:
            for gap in device.gaps:
                key = (figures.timestamp(gap.start), figures.timestamp(gap.end), gap.why)
                groups.setdefault(key, []).append(host.host)
    return [(Gap(start, end, why), hosts) for (start, end, why), hosts in sorted(groups.items())]
