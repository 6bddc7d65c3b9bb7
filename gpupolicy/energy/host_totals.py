"""Adds up the devices of a host and the hosts of a rack, and checks their power budgets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpupolicy.energy import caps, figures, measurement
from gpupolicy.energy.observed import Observation, ObservedDevice, ObservedHost
from gpupolicy.energy.sums import sum_of_all, sum_of_known
from gpupolicy.model import fitting_cap, power_budgets
from gpupolicy.model.budget import Budget
from gpupolicy.model.energy import Cpu, Device, Host
from gpupolicy.model.policy import Amount, Policy, PowerLimits
from gpupolicy.model.power_budgets import Period
from gpupolicy.model.report import LimitRange, Provision
from gpupolicy.model.units import count_of
from gpupolicy.model.version import natural_order

DevicePair = tuple[ObservedDevice, Device]  # a device as it was observed, and its entry in the report


@dataclass(frozen=True)
class HostTotals:
    """A host's entry in the report, with what the sums for its rack and the fleet need."""

    entry: Host
    provision: Provision
    devices: list[DevicePair]


def host_totals(
    host: ObservedHost,
    policy: Policy | None,
    observation: Observation,
    what_if_w: float | None,
) -> HostTotals:
    """Return a host's figures, and check its cap and its node budget."""
    power = PowerLimits()
    policy_name = None
    missing_count = 0
    if policy:
        power = policy.power
        policy_name = policy.name
        missing_count = max(0, (policy.gpus.count or 0) - len(host.devices))

    pairs = []
    for observed in sorted(host.devices, key=_device_order):
        pairs.append((observed, figures.device_figures(observed, observation, power.cap, what_if_w, power.floor)))
    board_pairs = [(observed, device) for observed, device in pairs if not observed.is_second_die]
    devices = tuple(device for _, device in pairs)
    boards = [device for _, device in board_pairs]

    has_every_device = not (host.error or host.lacking or missing_count)
    was_device_replaced = len({board.name for board in boards}) < len(boards)
    ranges = None
    if has_every_device and not was_device_replaced and not host.is_mixed:
        ranges = _limit_ranges(board_pairs, power.floor)
    limits_w = [board.limit_w for board in boards]
    provision = Provision(
        watts=sum_of_known(limits_w) or 0,
        lacking=_why_sum_is_incomplete(host, board_pairs, missing_count),
        is_unbounded=0 in limits_w,
        rack=host.rack,
        rack_size=host.rack_size,
        rack_budget_w=power.rack_budget,
        overhead_w=power.host_overhead or 0,
        ranges=ranges,
    )
    together_w = power_budgets.highest_at_once(_limit_periods(host, observation))
    budget = power_budgets.check(host.name, [(host.name, provision)], power.node_budget, together_w=together_w)
    if has_every_device and not was_device_replaced:
        budget = _with_sums(budget, boards)

    lacking = host.lacking
    if missing_count and not host.error:
        lacking = provision.lacking
    cpus = []
    for cpu in host.cpus:
        cpus.append(Cpu(name=cpu.name, **vars(measurement.measure(cpu, observation))))
    entry = Host(
        host=host.name,
        error=host.error,
        policy=policy_name,
        rack=host.rack,
        energy_j=sum_of_known(device.energy_j for device in devices),
        coverage=_mean_coverage(devices),
        budget=budget,
        gpus=devices,
        cpus=tuple(cpus),
        lacking=lacking,
    )
    return HostTotals(entry, provision, pairs)


def rack_totals(hosts: Sequence[HostTotals], observation: Observation) -> tuple[Budget, ...]:
    """Return each rack's figures, and check its rack budget."""
    periods_by_rack: dict[str, list[Period]] = {}
    for observed in observation.hosts:
        if observed.rack is not None:
            periods = periods_by_rack.setdefault(observed.rack, [])
            periods += _limit_periods(observed, observation)
    together_w = {}
    for name, periods in periods_by_rack.items():
        together_w[name] = power_budgets.highest_at_once(periods)

    racks_with_overhead = {host.provision.rack for host in hosts if host.provision.overhead_w}
    provisions = []
    rack_sizes = {}
    node_budgets = {}  # a host without accelerators adds nothing, and leaves no sum unknown
    for host in hosts:
        provision = host.provision
        if host.entry.policy is None and provision.rack in racks_with_overhead and not provision.lacking:
            provision = replace(provision, lacking="it has no policy, so its overhead is not known")
        provisions.append((host.entry.host, provision))
        rack_sizes[host.provision.rack] = host.provision.rack_size or 0
        if host.entry.budget and (host.entry.gpus or host.entry.error):
            node_budgets[host.entry.host] = host.entry.budget

    racks = []
    for rack in power_budgets.racks(provisions, together_w):
        if len(rack.hosts) < rack_sizes[rack.name]:  # some of its hosts are outside this run
            racks.append(rack)
        else:
            members = [node_budgets[name] for name in rack.hosts if name in node_budgets]
            racks.append(_with_sums(rack, members))
    return tuple(racks)


def _with_sums(budget: Budget, parts: Sequence[Device] | Sequence[Budget]) -> Budget:
    """Add the sums of the parts' mean power and what-if limits to a budget."""
    return replace(
        budget,
        mean_w=sum_of_all(part.mean_w for part in parts),
        what_if_w=sum_of_all(part.what_if_w for part in parts),
    )


def _limit_ranges(boards: Sequence[DevicePair], floor: Amount | None) -> tuple[LimitRange, ...] | None:
    """Return the limits that the boards can be given, or None if the limit of one is in doubt."""
    ranges = []
    for observed, device in boards:
        if device.limit_w is None or caps.doubt_about_limit(observed, device):
            return None
        floor_w = power_budgets.lowest_allowed_w(floor, device.default_w)
        ranges.append(
            fitting_cap.limit_range(device.limit_w, device.min_w, device.max_w, floor_w, observed.can_be_capped)
        )
    return tuple(ranges)


def _device_order(device: ObservedDevice) -> tuple[object, ...]:
    return device.address or "", natural_order(device.name)


def _mean_coverage(devices: Sequence[Device]) -> float | None:
    """Return the mean coverage of the devices that can be measured."""
    shares = [device.coverage or 0 for device in devices if device.method != "not available"]
    if not any(shares):
        return None
    return round(sum(shares) / len(shares), 6)


def _why_sum_is_incomplete(
    host: ObservedHost,
    boards: Sequence[DevicePair],
    missing_count: int,
) -> str | None:
    """Return why the host may draw more than the sum of the limits that were read."""
    if host.error:
        return "it was not assessed"
    if host.lacking:
        return host.lacking
    if missing_count:
        return f"the policy expects {count_of(missing_count, 'more device')}"
    limits_w = [device.limit_w for _, device in boards]
    if None in limits_w:
        return "a device's limit is not known"
    if 0 in limits_w:
        return "a device has no power limit"
    if host.ignored_count:
        return power_budgets.why_ignored_devices_matter(host.ignored_count)
    for observed, device in boards:
        doubt = caps.doubt_about_limit(observed, device)
        if doubt:
            return f"a device {doubt}"
    return None


def _limit_periods(host: ObservedHost, observation: Observation) -> list[Period]:
    """Return when each limit of the host's devices was in force.

    A history shows a limit only while it has readings. On a node that was read, the first limit is
    taken to be in force before the readings too, and the last limit after them.
    """
    if host.is_mixed:  # its devices may never have been in one machine
        return []
    all_periods = []
    for device in host.devices:
        periods = []
        if device.meter:
            for period in device.meter.limit_periods:
                periods.append(Period(period.start, period.end, period.watts))
        if not observation.is_history:
            if not periods:
                periods.append(Period(0, 0, device.limit_w or 0))
            periods[0] = periods[0]._replace(start=-math.inf)
            periods[-1] = periods[-1]._replace(end=math.inf)
        all_periods += periods
    return all_periods
