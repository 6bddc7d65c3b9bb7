"""Builds the energy report from an observation: the fleet's sums, its cost and its verdict."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from gpupolicy.energy import groups, peers
from gpupolicy.energy.charts import charts
from gpupolicy.energy.host_totals import DevicePair, host_totals, rack_totals
from gpupolicy.energy.observed import Observation
from gpupolicy.energy.sums import sum_of_known
from gpupolicy.model.budget import Budget
from gpupolicy.model.energy import (
    COVERS,
    JOULES_IN_A_KWH,
    Cpu,
    Device,
    EnergyReport,
    Factors,
    Host,
    Method,
    PolicyUsed,
    WhatIf,
)
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import Scope, Verdict
from gpupolicy.model.units import count_of, timestamp
from gpupolicy.model.version import natural_order

_MOST_UNCHECKED_NOTES = 20


def report(
    observation: Observation,
    policies: Mapping[str, Policy | str],
    scope: Scope,
    factors: Factors,
    what_if_w: float | None,
    version: str,
) -> EnergyReport:
    """Return the report. `policies` has each host's policy, or the reason why none applies."""
    chosen = {name: policy for name, policy in policies.items() if isinstance(policy, Policy)}
    totals = []
    for observed in sorted(observation.hosts, key=lambda host: natural_order(host.name)):
        totals.append(host_totals(observed, chosen.get(observed.name), observation, what_if_w))
    racks = rack_totals(totals, observation)

    hosts: list[Host] = []
    pairs: list[DevicePair] = []
    devices: list[Device] = []
    cpus: list[Cpu] = []
    for host in totals:
        hosts.append(host.entry)
        pairs += host.devices
        devices += host.entry.gpus
        cpus += host.entry.cpus

    unchecked = _what_was_not_checked(hosts, policies)
    energy_j = sum_of_known(device.energy_j for device in devices)
    energy_kwh = None
    if energy_j is not None:
        energy_kwh = energy_j / JOULES_IN_A_KWH
    facility_kwh, cost, co2e_kg = _apply_factors(energy_kwh, factors)
    what_if = None
    if what_if_w:
        what_if = _what_if(what_if_w, devices)
    start, end = _window(devices)
    comparison = peers.compare(totals)  # before the charts, which make the buckets wider
    compared_devices = not_compared = None
    if len(devices) > 1:
        compared_devices = comparison.compared_count
        not_compared = comparison.not_compared

    return EnergyReport(
        verdict=_verdict(hosts, racks, is_partial=bool(unchecked) or observation.is_partial),
        energy_j=energy_j,
        energy_kwh=energy_kwh,
        method=_method(devices),
        start=start,
        end=end,
        coverage=_coverage(pairs, observation),
        facility_kwh=facility_kwh,
        cost=cost,
        co2e_kg=co2e_kg,
        factors=factors,
        provisioned_w=_provisioned_w(hosts),
        headroom_w=sum_of_known(device.headroom_w for device in devices),
        what_if=what_if,
        cpu_energy_j=sum_of_known(cpu.energy_j for cpu in cpus),
        covers=COVERS,
        tool_version=version,
        started_at=timestamp(time.time()),
        scope=scope,
        policies=_policies_used(chosen),
        notes=(*observation.notes, *unchecked[:_MOST_UNCHECKED_NOTES]),
        racks=racks,
        charts=charts(pairs),
        hosts=tuple(hosts),
        overhead_w=sum_of_known(host.budget.overhead_w for host in hosts if host.budget),
        by_rack=groups.by_rack(totals, racks, observation),
        by_policy=groups.by_policy(totals),
        low_draws=comparison.low_draws,
        compared_devices=compared_devices,
        not_compared=not_compared,
    )


def _what_was_not_checked(hosts: Sequence[Host], policies: Mapping[str, Policy | str]) -> list[str]:
    """Return a note for each reason why a cap or a budget was not checked on some hosts."""
    reasons = [why for why in policies.values() if isinstance(why, str)]
    notes = list(dict.fromkeys(reasons))

    rackless_count = 0
    for host in hosts:
        policy = policies.get(host.host)
        if isinstance(policy, Policy) and policy.power.rack_budget and host.rack is None:
            rackless_count += 1
    if rackless_count:
        rackless = count_of(rackless_count, "host")
        notes.append(f"power.rack_budget is not checked on {rackless} without a rack in an inventory")
    return notes


def _verdict(hosts: Sequence[Host], racks: Sequence[Budget], is_partial: bool) -> Verdict:
    """Return the verdict. It is compliant only if everything was measured and checked."""
    devices: list[Device] = []
    statuses = {rack.status for rack in racks}
    for host in hosts:
        devices += host.gpus
        if host.budget:
            statuses.add(host.budget.status)
    statuses.update(device.cap for device in devices)

    if "fail" in statuses:
        return "noncompliant"
    if is_partial or "unknown" in statuses:
        return "incomplete"
    if any(host.error or host.lacking for host in hosts):
        return "incomplete"
    if any(device.method == "not measured" for device in devices):
        return "incomplete"
    if not any(device.energy_j for device in devices):
        return "incomplete"
    return "compliant"


def _method(devices: Sequence[Device]) -> Method:
    """Return the method of the devices that were measured, or else why none was."""
    measured = [device for device in devices if device.energy_j is not None]
    methods = {device.method for device in measured or devices}
    if len(methods) == 1:
        return methods.pop()
    if measured:
        return "counter and samples"
    return "not measured"


def _window(devices: Sequence[Device]) -> tuple[str | None, str | None]:
    """Return the earliest start and the latest end of the devices' windows."""

    def in_order_of_time(text: str) -> str:
        return text.rstrip("Z")  # or 11:30:00Z would sort after 11:30:00.500Z

    starts = [device.start for device in devices if device.start]
    ends = [device.end for device in devices if device.end]
    if not starts:
        return None, None
    return min(starts, key=in_order_of_time), max(ends, key=in_order_of_time)


def _coverage(pairs: Sequence[DevicePair], observation: Observation) -> float | None:
    """Return the measured share of the report's window, which spans the windows of all devices."""
    measurable_count = 0
    measured_s = 0.0
    starts = []
    ends = []
    for observed, device in pairs:
        if device.method == "not available":
            continue
        measurable_count += 1
        window = observation.window_of(observed)
        if window:
            start, end = window
            starts.append(start)
            ends.append(end)
            measured_s += (device.coverage or 0) * (end - start)
    if not measured_s:
        return None
    return round(measured_s / measurable_count / (max(ends) - min(starts)), 6)


def _apply_factors(
    energy_kwh: float | None,
    factors: Factors,
) -> tuple[float | None, float | None, float | None]:
    """Return the facility's kWh, the cost and the kg of CO2e. Each needs its factor."""
    facility_kwh = cost = co2e_kg = None
    if energy_kwh is not None:
        billed_kwh = energy_kwh
        if factors.pue:
            billed_kwh = facility_kwh = energy_kwh * factors.pue
        if factors.price_per_kwh is not None:
            cost = billed_kwh * factors.price_per_kwh
        if factors.carbon_g_per_kwh is not None:
            co2e_kg = billed_kwh * factors.carbon_g_per_kwh / 1000
    return facility_kwh, cost, co2e_kg


def _provisioned_w(hosts: Sequence[Host]) -> float | None:
    """Return the sum of the power limits of all hosts, or None if no limit is known."""
    return sum_of_known(host.budget.provisioned_w or None for host in hosts if host.budget)


def _what_if(cap_w: float, devices: Sequence[Device]) -> WhatIf:
    """Return what another cap would provision, and for what share of the time it would limit."""
    timed = [device for device in devices if device.what_if_limited_s is not None]
    measured_s = sum_of_known(device.seconds for device in timed)
    limited_s = sum_of_known(device.what_if_limited_s for device in timed) or 0
    limited_share = None
    if measured_s:
        limited_share = round(limited_s / measured_s, 6)
    return WhatIf(cap_w, sum_of_known(device.what_if_w for device in devices), limited_share)


def _policies_used(chosen: Mapping[str, Policy]) -> tuple[PolicyUsed, ...]:
    """Return each policy that applies to a host, once."""
    used = []
    for policy in chosen.values():
        entry = PolicyUsed(policy.name, policy.sha256)
        if entry not in used:
            used.append(entry)
    return tuple(used)
