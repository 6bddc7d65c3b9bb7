"""Caps, and the sums of limits by node and rack. The audit and the energy report judge them alike."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from gpupolicy.model.energy import Budget, Compliance
from gpupolicy.model.policy import Amount
from gpupolicy.model.report import Provision
from gpupolicy.model.units import count_of, show_watts
from gpupolicy.model.version import natural_order

TOLERANCE_W = 0.5  # a share of the default is applied in whole watts


def allowed_w(cap: Amount, default_w: float | None) -> float | None:
    return (default_w and cap.value * default_w / 100) if cap.is_share else cap.value


def within(limit_w: float, allowed: float, cap: Amount) -> bool:
    """A limit of 0 is switched off."""
    return 0 < limit_w <= allowed + TOLERANCE_W * cap.is_share


def at_once(spells: Iterable[Sequence[float]]) -> float:
    """The highest sum of limits that were in force together. Each spell is a start, an end and watts."""
    edges = sorted(edge for start, end, watts in spells for edge in ((start, False, watts), (end, True, -watts)))
    return round(max(accumulate(watts for _, _, watts in edges), default=0), 2)


def judged(
    name: str,
    parts: Sequence[tuple[str, Provision]],
    budget_w: float | None,
    absent: int = 0,
    together_w: float | None = None,
) -> Budget:
    """What is known can show a budget to be exceeded. Only the whole can show it to be kept.

    Where limits changed, the parts hold the highest, and `together_w` is the most that is known to have held at once.
    """
    highest = round(sum(part.watts for _, part in parts), 2)
    total = highest if together_w is None else min(highest, together_w)
    short = [host for host, part in parts if part.lacking]
    lacks = [f"{count_of(absent, 'host')} of it outside this run"] * bool(absent)
    if short:
        why = next(part.lacking for _, part in parts if part.lacking)
        lacks.append(
            f"{short[0]}{f' and {len(short) - 1} more' * (len(short) > 1)}: {why}" if name != short[0] else str(why)
        )
    is_over = budget_w is not None and (total > budget_w or any(part.is_unbounded for _, part in parts))
    is_kept = budget_w is not None and not lacks and highest <= budget_w
    status: Compliance | None = None if budget_w is None else "fail" if is_over else "pass" if is_kept else "unknown"
    if total < highest:
        lacks.append(f"the highest limits add up to {show_watts(highest)}, but were not seen in force together")
    return Budget(
        name,
        tuple(host for host, _ in parts),
        total or None if lacks else total,
        budget_w,
        status,
        "; ".join(lacks) or None,
    )


def _worst(parts: Sequence[Provision]) -> Provision:
    return replace(
        max(parts, key=lambda part: part.watts),
        lacking=next((part.lacking for part in parts if part.lacking), None),
        is_unbounded=any(part.is_unbounded for part in parts),
    )


def _rack(name: str, hosts: Mapping[str, Sequence[Provision]], together_w: float | None) -> Budget:
    every = [part for parts in hosts.values() for part in parts]
    if together_w is None:  # one host at its highest, while the others were at their lowest or above
        watts = [[part.watts for part in parts] for parts in hosts.values()]
        together_w = round(sum(map(min, watts)) + max(max(one) - min(one) for one in watts), 2)
    return judged(
        name,
        [(host, _worst(parts)) for host, parts in hosts.items()],
        min((part.rack_budget_w for part in every if part.rack_budget_w is not None), default=None),
        max(0, max(part.rack_size or 0 for part in every) - len(hosts)),
        together_w,
    )


def racks(hosts: Iterable[tuple[str, Provision]], together_w: Mapping[str, float] | None = None) -> list[Budget]:
    """A host that comes twice counts once. Where its hosts' policies differ, a rack has the lowest of their budgets."""
    members: dict[str, dict[str, list[Provision]]] = {}
    for host, part in hosts:
        if part.rack is not None:
            members.setdefault(part.rack, {}).setdefault(host, []).append(part)
    return [_rack(name, members[name], (together_w or {}).get(name)) for name in sorted(members, key=natural_order)]
