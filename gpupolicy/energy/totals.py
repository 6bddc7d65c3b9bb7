"""From what was observed to the report: devices, hosts, racks and the fleet. A sum of nothing is None."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone

from gpupolicy.energy import charts, figures
from gpupolicy.energy.observed import Observation, ObservedDevice, ObservedHost
from gpupolicy.model import energy as model
from gpupolicy.model import power_budgets
from gpupolicy.model.energy import Budget, Device, EnergyReport, Host
from gpupolicy.model.policy import Policy, PowerLimits
from gpupolicy.model.report import Provision, Scope, Verdict
from gpupolicy.model.units import count_of
from gpupolicy.model.version import natural_order

Pair = tuple[ObservedDevice, Device]


def _sum(values: Iterable[float | None]) -> float | None:
    """Of those that are known."""
    known = [value for value in values if value is not None]
    return round(sum(known), 3) if known else None


def _whole(values: Iterable[float | None]) -> float | None:
    """None unless all are known."""
    values = list(values)
    return None if None in values else _sum(values)


def _coverage(devices: Iterable[Device]) -> float | None:
    shares = [device.coverage or 0 for device in devices if device.method != "not available"]
    return round(sum(shares) / len(shares), 6) if any(shares) else None


def _fleet_coverage(pairs: Sequence[Pair], observation: Observation) -> float | None:
    """Of the window that the report gives, which spans those of all devices."""
    timed = [(seen, device) for seen, device in pairs if device.method != "not available"]
    windows = [window for seen, _ in timed if (window := figures.window_of(seen, observation))]
    seconds = sum(
        (device.coverage or 0) * (window[1] - window[0])
        for seen, device in timed
        if (window := figures.window_of(seen, observation))
    )
    if not seconds:
        return None
    return round(seconds / len(timed) / (max(end for _, end in windows) - min(start for start, _ in windows)), 6)


def _spells(host: ObservedHost, observation: Observation) -> Iterator[Sequence[float]]:
    """When each limit was in force. A node's first and last limits are taken to hold before and after its readings."""
    for device in () if host.is_mixed else host.devices:
        spells = [list(spell) for spell in device.meter.spells] if device.meter else []
        if not observation.is_history:
            spells = spells or [[0, 0, device.limit_w or 0]]
            spells[0][0], spells[-1][1] = -math.inf, math.inf
        yield from spells


def _provision(host: ObservedHost, boards: Sequence[Pair], policy: Policy | None) -> Provision:
    limits = [device.limit_w for _, device in boards]
    short = ((policy and policy.gpus.count) or 0) - len(host.devices)
    doubt = next(filter(None, (figures.doubt(*pair) for pair in boards)), None)
    lacks = {
        "it was not assessed": host.error,
        host.lacking or "": host.lacking,
        f"the policy expects {count_of(short, 'more device')}": short > 0,
        "a device's limit is not known": None in limits,
        "a device has no power limit": 0 in limits,
        f"a device {doubt}": doubt,
    }
    why = next((text for text, holds in lacks.items() if holds), None)
    return Provision(
        _sum(limits) or 0, why, 0 in limits, host.rack, host.rack_size, policy.power.rack_budget if policy else None
    )


def _host(
    host: ObservedHost, policy: Policy | None, observation: Observation, what_if_w: float | None
) -> tuple[Host, Provision, list[Pair]]:
    power = policy.power if policy else PowerLimits()
    ordered = sorted(host.devices, key=lambda device: (device.address or "", natural_order(device.name)))
    pairs = [(device, figures.figures(device, observation, power.cap, what_if_w)) for device in ordered]
    devices, boards = tuple(device for _, device in pairs), [device for seen, device in pairs if not seen.is_second_die]
    provision = _provision(host, [pair for pair in pairs if not pair[0].is_second_die], policy)
    together_w = power_budgets.at_once(_spells(host, observation))
    is_whole = not (host.error or host.lacking or len(devices) < ((policy and policy.gpus.count) or 0))
    is_one_set = len({device.name for device in boards}) == len(boards)  # no device took another's place
    budget = replace(
        power_budgets.judged(host.name, [(host.name, provision)], power.node_budget, 0, together_w),
        mean_w=_whole(device.mean_w for device in boards) if is_whole and is_one_set else None,
        what_if_w=_whole(device.what_if_w for device in boards) if is_whole and is_one_set else None,
    )
    cpus = tuple(model.Cpu(name=cpu.name, **vars(figures.measured(cpu, observation))) for cpu in host.cpus)
    energy = _sum(device.energy_j for device in devices)
    found = Host(
        host.name,
        host.error,
        policy.name if policy else None,
        host.rack,
        energy,
        _coverage(devices),
        budget,
        devices,
        cpus,
        host.lacking or (None if is_whole or host.error else provision.lacking),
    )
    return found, provision, pairs


def _racks(hosts: Sequence[Host], provisions: Sequence[Provision], observation: Observation) -> tuple[Budget, ...]:
    by_name = {host.host: host.budget for host in hosts if host.budget and (host.gpus or host.error)}
    sizes = {provision.rack: provision.rack_size or 0 for provision in provisions}

    def total(rack: Budget, name: str) -> float | None:
        return (
            None
            if len(rack.hosts) < sizes[rack.name]
            else _whole(getattr(by_name[h], name) for h in rack.hosts if h in by_name)
        )

    spells: dict[str, list[Sequence[float]]] = {}
    for seen in observation.hosts:
        if seen.rack is not None:
            spells.setdefault(seen.rack, []).extend(_spells(seen, observation))
    together_w = {rack: power_budgets.at_once(found) for rack, found in spells.items()}
    racks = power_budgets.racks(zip((host.host for host in hosts), provisions, strict=True), together_w)
    return tuple(replace(rack, mean_w=total(rack, "mean_w"), what_if_w=total(rack, "what_if_w")) for rack in racks)


def _verdict(hosts: Sequence[Host], racks: Sequence[Budget], has_gap: bool) -> Verdict:
    devices = [device for host in hosts for device in host.gpus]
    sums = [*racks, *(host.budget for host in hosts if host.budget)]
    statuses = {*(device.cap for device in devices), *(budget.status for budget in sums)}
    if "fail" in statuses:
        return "noncompliant"
    has_gap |= "unknown" in statuses or any(host.error or host.lacking for host in hosts)
    is_measured = any(device.energy_j for device in devices) and all(
        device.method != "not measured" for device in devices
    )
    return "compliant" if is_measured and not has_gap else "incomplete"


def _what_if(cap_w: float, devices: Sequence[Device]) -> model.WhatIf:
    timed = [device for device in devices if device.what_if_limited_s is not None]
    seconds, limited = _sum(device.seconds for device in timed), _sum(device.what_if_limited_s for device in timed)
    return model.WhatIf(
        cap_w, _sum(device.what_if_w for device in devices), round((limited or 0) / seconds, 6) if seconds else None
    )


def report(
    observation: Observation,
    policies: Mapping[str, Policy | str],
    scope: Scope,
    factors: model.Factors,
    what_if_w: float | None,
    version: str,
) -> EnergyReport:
    """`policies` gives each host its policy, or says why it has none."""
    chosen = {name: policy for name, policy in policies.items() if isinstance(policy, Policy)}
    ordered = sorted(observation.hosts, key=lambda host: natural_order(host.name))
    parts = [_host(host, chosen.get(host.name), observation, what_if_w) for host in ordered]
    hosts = tuple(host for host, _, _ in parts)
    racks = _racks(hosts, [provision for _, provision, _ in parts], observation)
    pairs = [pair for _, _, found in parts for pair in found]
    devices = [device for host in hosts for device in host.gpus]
    unjudged = [why for why in policies.values() if isinstance(why, str)]
    if rackless := [h.host for h in hosts if h.rack is None and h.host in chosen and chosen[h.host].power.rack_budget]:
        unjudged.append(
            f"power.rack_budget is not judged on {count_of(len(rackless), 'host')} without a rack in an inventory"
        )
    energy = _sum(device.energy_j for device in devices)
    kwh = energy and energy / model.JOULES_IN_A_KWH
    billed = kwh and kwh * (factors.pue or 1)
    methods = {device.method for device in devices if device.energy_j is not None} or {
        device.method for device in devices
    }
    starts, ends = ([text for device in devices if (text := getattr(device, edge))] for edge in ("start", "end"))
    return EnergyReport(
        verdict=_verdict(hosts, racks, bool(unjudged) or observation.is_partial),
        energy_j=energy,
        energy_kwh=kwh,
        method=methods.pop() if len(methods) == 1 else "counter and samples" if energy else "not measured",
        start=min(starts, key=lambda text: text.rstrip("Z"), default=None),
        end=max(ends, key=lambda text: text.rstrip("Z"), default=None),
        coverage=_fleet_coverage(pairs, observation),
        facility_kwh=billed if factors.pue else None,
        cost=None if billed is None or factors.price_per_kwh is None else billed * factors.price_per_kwh,
        co2e_kg=None
        if billed is None or factors.carbon_g_per_kwh is None
        else billed * factors.carbon_g_per_kwh / 1000,
        factors=factors,
        provisioned_w=_sum(host.budget.provisioned_w or None for host in hosts if host.budget),
        headroom_w=_sum(device.headroom_w for device in devices),
        what_if=_what_if(what_if_w, devices) if what_if_w else None,
        cpu_energy_j=_sum(cpu.energy_j for host in hosts for cpu in host.cpus),
        covers=model.COVERS,
        tool_version=version,
        started_at=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        scope=scope,
        policies=tuple(dict.fromkeys(model.PolicyUsed(policy.name, policy.sha256) for policy in chosen.values())),
        notes=(*observation.notes, *list(dict.fromkeys(unjudged))[:20]),
        racks=racks,
        charts=charts.charts(pairs),
        hosts=hosts,
    )
