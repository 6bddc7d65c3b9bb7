"""Which hosts go first, and which go together."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from gpupolicy.model.policy import Amount
from gpupolicy.model.rollout import PlannedHost, Waves
from gpupolicy.model.version import natural_order


def count(amount: Amount, total: int) -> int:
    """Return an amount as a number of hosts, which is at least 1. A percentage of `total` is rounded down."""
    hosts = amount.value
    if amount.is_share:
        hosts = amount.value * total / 100 + 1e-9  # so that a rounding error does not lose a host
    return max(1, math.floor(hosts))


def arrange(hosts: Sequence[PlannedHost], canaries: Mapping[str, int], sizes: Collection[Sequence[Amount]]) -> Waves:
    """Return the canaries, and then the waves.

    `canaries` has each policy's number of canaries for a hardware class. `sizes` has each policy's list of wave sizes,
    of which the last one repeats. Where the policies differ, a wave takes the smallest size.
    """
    ordered = sorted(hosts, key=lambda host: natural_order(host.host))
    first = _canaries(ordered, canaries)
    chosen = set(first)
    rest = _spread_over_racks([host for host in ordered if host.host not in chosen])
    waves = [tuple(first)]
    start = 0
    while start < len(rest):
        size = min(_size_of_wave(len(waves), amounts, len(hosts)) for amounts in sizes)
        waves.append(tuple(rest[start : start + size]))
        start += size
    return tuple(waves)


def _size_of_wave(number: int, amounts: Sequence[Amount], total: int) -> int:
    if number > len(amounts):
        return count(amounts[-1], total)
    return count(amounts[number - 1], total)


def drawbacks(host: PlannedHost) -> tuple[int, ...]:
    """Return a sort key that puts the best canary first.

    The best canary gets the most of the change, can be rolled back, and is healthy and idle.
    """
    other_faults = [fault for fault in host.condition.faults if not fault.is_set]
    return not host.reboot, not host.packages, bool(host.irreversible), len(other_faults), host.busy


def _canaries(hosts: Sequence[PlannedHost], wanted: Mapping[str, int]) -> list[str]:
    """Return the best hosts of each hardware class. Among equals, a rack with fewer canaries comes first."""
    classes: dict[str, list[PlannedHost]] = defaultdict(list)
    for host in hosts:
        classes[host.hardware_class].append(host)
    chosen = []
    in_rack: Counter[str | None] = Counter()
    for members in classes.values():
        number = min(wanted[members[0].policy or ""], len(members))
        for _ in range(number):
            best = min(members, key=lambda host: (drawbacks(host), in_rack[host.rack]))
            members.remove(best)
            in_rack[best.rack] += 1
            chosen.append(best.host)
    return chosen


def _spread_over_racks(hosts: Sequence[PlannedHost]) -> list[str]:
    """Return the hosts in an order of which any stretch takes from each rack in proportion to the rack's size."""
    racks: dict[str | None, list[str]] = defaultdict(list)
    for host in hosts:
        racks[host.rack].append(host.host)
    position = {}  # from 0 to 1 in each rack
    for names in racks.values():
        for index, name in enumerate(names):
            position[name] = (index + 0.5) / len(names)
    return sorted(position, key=lambda name: position[name])


def narrowed(waves: Iterable[Sequence[str]], hosts: Collection[str], canaries: Sequence[str]) -> Waves:
    """Return the same waves with only these hosts, after new canaries. Waves that become empty are dropped."""
    rest = set(hosts) - set(canaries)
    result = [tuple(canaries)]
    for wave in waves:
        members = tuple(host for host in wave if host in rest)
        if members:
            result.append(members)
    return tuple(result)


def one_of_each_class(hosts: Iterable[str], classes: Mapping[str, str], covered: Iterable[str]) -> list[str]:
    """Return the first host of each hardware class that none of the `covered` hosts belongs to."""
    seen = {classes[host] for host in covered}
    chosen = []
    for host in hosts:
        if classes[host] not in seen:
            seen.add(classes[host])
            chosen.append(host)
    return chosen
