"""A power budget, as both an audit and an energy report judge it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Compliance = Literal["pass", "fail", "unknown"]


@dataclass(frozen=True)
class Budget:
    """The sum of the power limits of a node or a rack, and whether it keeps to the budget.

    If `unknown` is set, `provisioned_w` is only a lower bound. `provisioned_w`, `mean_w` and
    `what_if_w` are of the boards alone. The budget must hold `provisioned_w` plus `overhead_w`.
    """

    name: str
    hosts: tuple[str, ...]
    provisioned_w: float | None
    budget_w: float | None
    status: Compliance | None  # None: the policy declares none
    unknown: str | None = None  # why the sum may be too low
    mean_w: float | None = None  # the sum of the devices' means, if all were measured
    what_if_w: float | None = None
    overhead_w: float | None = None  # the sum of the hosts' `power.host_overhead`
    highest_cap_w: int | None = None  # of a failed budget: the highest cap per device that would fit
    advice: str | None = None  # of a failed budget: that cap in words, or why there is none
    without_overhead: tuple[str, ...] = ()  # the hosts that declare no overhead, in a rack where others do
