"""The smoke commands' metrics in a rollout's report, before and after the change."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpupolicy.model.rollout import HostStatus
from gpupolicy.model.units import count_of, show_number
from gpupolicy.report.rollout_parts import MARGIN
from gpupolicy.report.screen import Screen, escape_controls

_HOSTS_SHOWN = 10


class _Measured(NamedTuple):
    """One metric of one host."""

    host: str
    before: float | None
    after: float | None
    has_failed: bool

    def change(self) -> float:
        """Return the change as a share of the earlier number. Without both numbers, it sorts before all others."""
        if not self.before or self.after is None:
            return -math.inf
        return (self.after - self.before) / abs(self.before)


def lines(hosts: Sequence[HostStatus], screen: Screen) -> Iterator[str]:
    """Yield a section for each metric, with the largest drop first."""
    by_rule: dict[str, list[_Measured]] = {}
    for host in hosts:
        if host.before and host.after:
            failed = {fault.rule for fault in host.caused}
            for rule, after in host.after.metrics.items():
                measured = _Measured(host.host, host.before.metrics.get(rule), after, rule in failed)
                by_rule.setdefault(rule, []).append(measured)
    for rule, all_measured in by_rule.items():
        all_measured.sort(key=lambda one: (not one.has_failed, one.change()))
        shown = all_measured[: screen.limit(_HOSTS_SHOWN)]
        yield ""
        yield f"The metric of {escape_controls(rule)}, before and after:"
        for measured in shown:
            yield from _line(measured, screen)
        if len(shown) < len(all_measured):
            rest = count_of(len(all_measured) - len(shown), "more host")
            yield from screen.entry("", f"and {rest}; `rollout status --verbose` lists all", MARGIN)


def _line(measured: _Measured, screen: Screen) -> list[str]:
    text = f"{measured.host}: {_show(measured.before)} -> {_show(measured.after)}"
    is_compared = math.isfinite(measured.change())
    if is_compared:
        text += f" ({measured.change():+.1%})"
    if measured.has_failed:
        return screen.entry("FAIL", text, MARGIN, "fail")
    if not is_compared:
        return screen.entry("WARN", f"{text}; they could not be compared", MARGIN, "warn")
    return screen.entry("", text, MARGIN)


def _show(number: float | None) -> str:
    if number is None:
        return "no number"
    return show_number(number)
