"""Adds up the energy by rack and by policy, and finds each rack's peak."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from gpupolicy.energy import measurement
from gpupolicy.energy.host_totals import DevicePair, HostTotals
from gpupolicy.energy.meter import Meter
from gpupolicy.energy.observed import Observation
from gpupolicy.energy.sums import sum_of_known
from gpupolicy.model.budget import Budget
from gpupolicy.model.energy import JOULES_IN_A_KWH, Group, Host, RackGroup
from gpupolicy.model.units import count_of
from gpupolicy.model.version import natural_order

# A device's readings may fall this many of their intervals short of the window, and still cover it.
_INTERVALS_AT_THE_EDGES = 3


def by_policy(hosts: Sequence[HostTotals]) -> tuple[Group, ...]:
    """Return the energy of the hosts of each policy, and then of the hosts without one."""
    return tuple(_group(name, members) for name, members in _grouped(hosts, lambda host: host.policy).items())


def by_rack(hosts: Sequence[HostTotals], budgets: Sequence[Budget], observation: Observation) -> tuple[RackGroup, ...]:
    """Return the energy and the peak of each rack, and then the energy of the hosts without a rack."""
    budgets_by_name = {budget.name: budget for budget in budgets}
    racks = []
    for name, members in _grouped(hosts, lambda host: host.rack).items():
        if name is None:
            racks.append(RackGroup(**vars(_group(name, members))))
            continue
        size = max(host.provision.rack_size or 0 for host in members)
        group = _group(name, members, absent_count=max(0, size - len(members)))
        budget = budgets_by_name[name]
        rack = RackGroup(**vars(group), overhead_w=budget.overhead_w, budget_w=budget.budget_w)
        racks.append(_with_peak(rack, _boards(members), observation))
    return tuple(racks)


def _grouped(hosts: Sequence[HostTotals], name_of: Callable[[Host], str | None]) -> dict[str | None, list[HostTotals]]:
    """Return the hosts by the name of their group, in order. The group without a name comes last."""
    members: dict[str | None, list[HostTotals]] = {}
    for host in hosts:
        members.setdefault(name_of(host.entry), []).append(host)
    names = sorted(members, key=lambda name: (name is None, natural_order(name or "")))
    return {name: members[name] for name in names}


def _boards(hosts: Sequence[HostTotals]) -> list[DevicePair]:
    boards = []
    for host in hosts:
        boards += [(observed, device) for observed, device in host.devices if not observed.is_second_die]
    return boards


def _group(name: str | None, hosts: Sequence[HostTotals], absent_count: int = 0) -> Group:
    energy_j = sum_of_known(host.entry.energy_j for host in hosts)
    energy_kwh = None
    if energy_j is not None:
        energy_kwh = energy_j / JOULES_IN_A_KWH

    counts = [
        (absent_count, "host", "outside this run"),
        (sum(1 for host in hosts if host.entry.error), "host", "not assessed"),
        (sum(1 for host in hosts if host.entry.lacking), "host", "with missing devices"),
        (sum(1 for _, device in _boards(hosts) if device.energy_j is None), "device", "not measured"),
    ]
    lacking = ", ".join(f"{count_of(count, noun)} {state}" for count, noun, state in counts if count)
    return Group(name, len(hosts), energy_j, energy_kwh, lacking or None)


def _with_peak(rack: RackGroup, boards: Sequence[DevicePair], observation: Observation) -> RackGroup:
    """Add the highest power that the rack's boards drew together, and why the true peak may be higher."""
    meters = []
    untimed_count = 0
    for observed, device in boards:
        meter = measurement.meter_with_timeline(observed, device)
        if meter:
            meters.append(meter)
        elif device.energy_j is not None:
            untimed_count += 1
    reasons = [rack.lacking]
    if untimed_count:
        reasons.append(f"{count_of(untimed_count, 'device')} without readings over time")

    if meters:
        partial_count = _count_partly_measured(meters, _window_s(boards, observation))
        if partial_count:
            reasons.append(f"{count_of(partial_count, 'device')} measured for only a part of the time")
        step_s = max(meter.tally.timeline.step_s for meter in meters)
        start, watts = _highest_step(meters, step_s)
        rack = replace(
            rack,
            peak_w=round(watts, 1),
            peak_at=measurement.iso_time(start, observation.has_zone),
            peak_interval_s=round(max(step_s, *(meter.usual_s or 0 for meter in meters)), 3),
        )
    return replace(rack, peak_lacking=", ".join(filter(None, reasons)) or None)


def _highest_step(meters: Sequence[Meter], step_s: float) -> tuple[float, float]:
    """Return the start and the mean power of the first step in which the devices together drew the most."""
    joules_by_index: dict[int, float] = defaultdict(float)
    for meter in meters:
        for index, joules in meter.tally.timeline.steps(step_s):
            joules_by_index[index] += joules
    highest = max(sorted(joules_by_index), key=lambda index: round(joules_by_index[index] / step_s, 1))
    return highest * step_s, joules_by_index[highest] / step_s


def _window_s(boards: Sequence[DevicePair], observation: Observation) -> float:
    """Return the length of the time that spans the windows of all devices."""
    edges: list[float] = []
    for observed, _ in boards:
        edges += observation.window_of(observed) or ()
    return max(edges) - min(edges)


def _count_partly_measured(meters: Sequence[Meter], window_s: float) -> int:
    count = 0
    for meter in meters:
        unmeasured_s = window_s - meter.tally.seconds
        if meter.tally.gap_count or unmeasured_s > _INTERVALS_AT_THE_EDGES * (meter.usual_s or 0):
            count += 1
    return count
