"""Power caps, and the sums of power limits by node and by rack.

The audit and the energy report both use these functions, so they agree.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpupolicy.model import fitting_cap
from gpupolicy.model.budget import Budget, Compliance
from gpupolicy.model.policy import Amount
from gpupolicy.model.report import LimitRange, Provision
from gpupolicy.model.units import count_of, show_watts
from gpupolicy.model.version import natural_order

TOLERANCE_W = 0.5  # a cap that is a share of the default is applied in whole watts


class Period(NamedTuple):
    """A time in which one device had one power limit."""

    start: float
    end: float
    watts: float


def allowed_w(cap: Amount, default_w: float | None) -> float | None:
    """Return a cap in watts. A cap such as 80% needs the device's default limit."""
    if not cap.is_share:
        return cap.value
    if default_w is None:
        return None
    return cap.value * default_w / 100


def within(limit_w: float, allowed: float, cap: Amount) -> bool:
    """Say whether a limit keeps to a cap of `allowed` watts. A limit of 0 is switched off."""
    if cap.is_share:
        allowed += TOLERANCE_W
    return 0 < limit_w <= allowed


def lowest_allowed_w(floor: Amount | None, default_w: float | None) -> float | None:
    """Return the lowest limit that keeps to a floor, or None if that depends on a default that is not known."""
    if floor is None:
        return 0
    floor_w = allowed_w(floor, default_w)
    if not floor_w:
        return None
    if floor.is_share:
        return _in_whole_watts(floor_w)
    return floor_w


def _in_whole_watts(watts: float) -> int:
    """Return the limit that the roles set for a share of the default. They round down."""
    return int(watts + 1e-6)


def show_sum(boards_w: float, overhead_w: float | None, show: Callable[[float], str] = show_watts) -> str:
    """Return "4000 W", or with an overhead "7000 W (4000 W boards + 3000 W overhead)"."""
    if not overhead_w:
        return show(boards_w)
    return f"{show(boards_w + overhead_w)} ({show(boards_w)} boards + {show(overhead_w)} overhead)"


def what_adds_up(overhead_w: float | None) -> str:
    """Return the words for what a budget must hold."""
    if overhead_w:
        return "limits and overhead"
    return "limits"


def why_ignored_devices_matter(count: int) -> str:
    """Return why a sum is not whole if the policy ignores devices that have a power limit."""
    return f"the sum lacks {count_of(count, 'device')} that `gpus.ignore` leaves out, which can still draw power"


def highest_at_once(periods: Iterable[Period]) -> float:
    """Return the highest sum of limits that were in force at the same time."""
    changes = []
    for period in periods:
        # The flag makes a start sort before an end at the same moment.
        changes.append((period.start, False, period.watts))
        changes.append((period.end, True, -period.watts))
    highest_w: float = 0
    current_w: float = 0
    for _, _, change_w in sorted(changes):
        current_w += change_w
        highest_w = max(highest_w, current_w)
    return round(highest_w, 2)


def check(
    name: str,
    hosts: Sequence[tuple[str, Provision]],
    budget_w: float | None,
    absent_count: int = 0,
    together_w: float | None = None,
) -> Budget:
    """Add up the limits and the overhead of a node or a rack, and check them against its budget.

    The limits that are known can show that a budget is exceeded. Only all limits can show that it
    is kept. `absent_count` is the number of a rack's hosts that are not among `hosts`.

    If limits changed over time, `hosts` have the highest ones, and `together_w` is the highest sum
    that is known to have been in force at one time. A failure needs that sum to be too high.
    """
    highest_w = round(sum(provision.watts for _, provision in hosts), 2)
    certain_w = highest_w
    if together_w is not None:
        certain_w = min(highest_w, together_w)
    is_unbounded = any(provision.is_unbounded for _, provision in hosts)
    unknowns = _unknowns(name, hosts, absent_count)
    overhead_w = round(sum(provision.overhead_w for _, provision in hosts), 2)

    without_overhead: tuple[str, ...] = ()
    if overhead_w:  # a host that was not read is among the unknowns
        without_overhead = tuple(host for host, one in hosts if not one.overhead_w and not one.lacking)

    highest_cap_w = advice = None
    status: Compliance | None
    if budget_w is None:
        status = None
    elif round(certain_w + overhead_w, 2) > budget_w or is_unbounded:
        status = "fail"
        highest_cap_w, advice = fitting_cap.highest_cap(_all_ranges(hosts, absent_count), overhead_w, budget_w)
    elif round(highest_w + overhead_w, 2) <= budget_w and not unknowns:
        status = "pass"
    else:
        status = "unknown"

    if certain_w < highest_w:
        unknowns.append(f"the highest limits add up to {show_watts(highest_w)}, but were not seen in force together")
    provisioned_w: float | None = certain_w
    if unknowns and not certain_w:
        provisioned_w = None
    return Budget(
        name=name,
        hosts=tuple(host for host, _ in hosts),
        provisioned_w=provisioned_w,
        budget_w=budget_w,
        status=status,
        unknown="; ".join(unknowns) or None,
        overhead_w=overhead_w or None,
        highest_cap_w=highest_cap_w,
        advice=advice,
        without_overhead=without_overhead,
    )


def racks(
    hosts: Iterable[tuple[str, Provision]],
    together_w: Mapping[str, float] | None = None,
) -> list[Budget]:
    """Return the checked budget of each rack. `together_w` is as in `check`, for each rack.

    A host that comes twice, from two snapshots, counts once. If the policies of a rack's hosts
    differ, the rack has the lowest of their budgets.
    """
    members_by_rack: dict[str, dict[str, list[Provision]]] = {}
    for host, provision in hosts:
        if provision.rack is not None:
            members = members_by_rack.setdefault(provision.rack, {})
            members.setdefault(host, []).append(provision)

    together_w = together_w or {}
    budgets = []
    for name in sorted(members_by_rack, key=natural_order):
        budgets.append(_check_rack(name, members_by_rack[name], together_w.get(name)))
    return budgets


def _all_ranges(hosts: Sequence[tuple[str, Provision]], absent_count: int) -> list[LimitRange] | None:
    """Return the ranges of all devices, or None if a host or a device may be missing from them."""
    if absent_count:
        return None
    ranges: list[LimitRange] = []
    for _, provision in hosts:
        # A limit that is switched off leaves the sum open, but a cap would close it.
        if provision.ranges is None or (provision.lacking and not provision.is_unbounded):
            return None
        ranges += provision.ranges
    return ranges


def _unknowns(name: str, hosts: Sequence[tuple[str, Provision]], absent_count: int) -> list[str]:
    """Return the reasons why the sum of the hosts' limits may be too low."""
    unknowns = []
    if absent_count:
        unknowns.append(f"the rack has {count_of(absent_count, 'host')} outside this run")

    lacking = [(host, provision.lacking) for host, provision in hosts if provision.lacking]
    if not lacking:
        return unknowns
    host, why = lacking[0]
    if host == name:  # a node's own budget
        unknowns.append(why)
    elif len(lacking) == 1:
        unknowns.append(f"{host}: {why}")
    else:
        unknowns.append(f"{host} and {len(lacking) - 1} more: {why}")
    return unknowns


def _check_rack(
    name: str,
    members: Mapping[str, Sequence[Provision]],
    together_w: float | None,
) -> Budget:
    """Check one rack. `members` has the provisions of each host, one for each of its snapshots."""
    budgets_w = []
    size = len(members)
    for provisions in members.values():
        for provision in provisions:
            size = max(size, provision.rack_size or 0)
            if provision.rack_budget_w is not None:
                budgets_w.append(provision.rack_budget_w)
    if together_w is None:
        together_w = _certainly_together_w(members.values())
    hosts = [(host, _worst(provisions)) for host, provisions in members.items()]
    return check(name, hosts, min(budgets_w, default=None), size - len(members), together_w)


def _certainly_together_w(hosts: Iterable[Sequence[Provision]]) -> float:
    """Return the highest sum that must have occurred, if the times of the snapshots are not known.

    While one host was at its highest, the others were at least at their lowest.
    """
    lowest_w = []
    rises_w = []
    for provisions in hosts:
        watts = [provision.watts for provision in provisions]
        lowest_w.append(min(watts))
        rises_w.append(max(watts) - min(watts))
    return round(sum(lowest_w) + max(rises_w), 2)


def _worst(provisions: Sequence[Provision]) -> Provision:
    """Return the highest of one host's provisions, with the doubts of all of them."""
    worst = max(provisions, key=lambda provision: provision.watts)
    reasons = [provision.lacking for provision in provisions if provision.lacking]
    if reasons:
        worst = replace(worst, lacking=reasons[0])
    if any(provision.ranges != worst.ranges for provision in provisions):
        worst = replace(worst, ranges=None)
    return replace(
        worst,
        is_unbounded=any(provision.is_unbounded for provision in provisions),
        overhead_w=max(provision.overhead_w for provision in provisions),
    )
