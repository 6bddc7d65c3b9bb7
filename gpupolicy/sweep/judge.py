"""Chooses the best cap: the one of least energy whose time is close enough to that of the highest cap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from gpupolicy import __version__
from gpupolicy.model.energy import JOULES_IN_A_KWH
from gpupolicy.model.policy import PowerLimits
from gpupolicy.model.sweep import NOT_RUN, Basis, Best, CapResult, Choice, Measurements, Run, SweepReport
from gpupolicy.model.units import show_number, show_watts
from gpupolicy.sweep import conflicts, doubts
from gpupolicy.sweep.noise import ROUNDING, standard_deviation, within_noise


@dataclass
class _Repeats:
    """The runs at one cap. The lists have the figures of those that succeeded."""

    cap_w: float
    failed: int = 0
    seconds: list[float] = field(default_factory=list)
    board_j: list[float] = field(default_factory=list)

    def energies_j(self, overhead_w: float | None) -> list[float]:
        """Return the energy of each run, with what the host drew during it. None gives the boards' alone."""
        pairs = zip(self.board_j, self.seconds, strict=True)
        return [joules + (overhead_w or 0) * seconds for joules, seconds in pairs]


def judge(measurements: Measurements, max_slowdown: float, power: PowerLimits | None) -> SweepReport:
    """Return the report of a sweep. `max_slowdown` is in percent, and `power` is of the given policy."""
    power = power or PowerLimits()
    overhead_w = power.host_overhead
    caps = _by_cap(measurements.runs)
    allowed = [cap for cap in caps if _choice(cap, caps[0], max_slowdown) == "allowed"]

    report = SweepReport(
        **vars(measurements),
        tool_version=__version__,
        max_slowdown_percent=max_slowdown,
        host_overhead_w=overhead_w,
        caps=(),
        best=None,
        best_for_boards=None,
        why_no_best=None,
        policy_line=None,
        conflicts=(),
    )
    chosen = None
    if allowed:
        chosen = _least_energy(allowed, overhead_w)
        report = replace(
            report,
            best=_best(chosen, caps[0], overhead_w),
            best_for_boards=_best(_least_energy(allowed, None), caps[0], None),
            policy_line=f"power: {{cap: {show_number(chosen.cap_w)} W}}",
            conflicts=tuple(conflicts.conflicts(chosen.cap_w, power, measurements.devices)),
            notes=(*report.notes, *conflicts.not_checked(power, measurements.devices)),
        )
    else:
        report = replace(report, why_no_best=_why_no_best(measurements.runs, caps))
    report = replace(report, caps=tuple(_result(cap, caps[0], chosen, max_slowdown, overhead_w) for cap in caps))
    return replace(report, notes=(*report.notes, *doubts.doubts(report)))


def _by_cap(runs: Sequence[Run]) -> list[_Repeats]:
    """Return the repeats of each cap, from the highest cap down."""
    by_cap: dict[float, _Repeats] = {}
    for run in runs:
        repeats = by_cap.setdefault(run.cap_w, _Repeats(run.cap_w))
        if run.error is None and run.seconds and run.energy_j:
            repeats.seconds.append(run.seconds)
            repeats.board_j.append(run.energy_j)
        else:
            repeats.failed += 1
    return [by_cap[cap_w] for cap_w in sorted(by_cap, reverse=True)]


def _choice(cap: _Repeats, highest: _Repeats, max_slowdown: float) -> Choice:
    """Return "allowed" for a cap that may be chosen, or else why it may not."""
    if cap.failed:
        return "failed"
    if not highest.seconds:
        return "not compared"
    if fmean(cap.seconds) > fmean(_time_limits(highest, max_slowdown)) * (1 + ROUNDING):
        return "too slow"
    return "allowed"


def _time_limits(highest: _Repeats, max_slowdown: float) -> list[float]:
    """Return the time of each run at the highest cap, slowed down by as much as is allowed."""
    return [seconds * (1 + max_slowdown / 100) for seconds in highest.seconds]


def _least_energy(allowed: Sequence[_Repeats], overhead_w: float | None) -> _Repeats:
    """Return the cap of least energy. Of equal ones it returns the fastest, and then the highest."""
    least_j = min(fmean(cap.energies_j(overhead_w)) for cap in allowed)
    tied = [cap for cap in allowed if fmean(cap.energies_j(overhead_w)) <= least_j * (1 + ROUNDING)]
    return min(tied, key=lambda cap: (fmean(cap.seconds), -cap.cap_w))


def _best(cap: _Repeats, highest: _Repeats, overhead_w: float | None) -> Best:
    basis: Basis = "boards"
    if overhead_w is not None:
        basis = "node"
    return Best(
        cap_w=cap.cap_w,
        basis=basis,
        slowdown_percent=_slowdown_percent(cap, highest),
        saving_percent=_saving_percent(cap, highest, overhead_w),
    )


def _slowdown_percent(cap: _Repeats, highest: _Repeats) -> float:
    return round(100 * (fmean(cap.seconds) / fmean(highest.seconds) - 1), 9)


def _saving_percent(cap: _Repeats, highest: _Repeats, overhead_w: float | None) -> float:
    return round(100 * (1 - fmean(cap.energies_j(overhead_w)) / fmean(highest.energies_j(overhead_w))), 9)


def _why_no_best(runs: Sequence[Run], caps: Sequence[_Repeats]) -> str:
    if all(run.error == NOT_RUN for run in runs):
        return "no run was measured"
    if not any(cap.seconds for cap in caps):
        return "every run failed"
    highest = show_watts(caps[0].cap_w)
    if not caps[0].seconds:
        return f"no run succeeded at the highest cap, {highest}, so there is no time to compare the others with"
    return f"a run failed at the highest cap, {highest}, and no other cap is both fast enough and free of failures"


def _result(
    cap: _Repeats,
    highest: _Repeats,
    chosen: _Repeats | None,
    max_slowdown: float,
    overhead_w: float | None,
) -> CapResult:
    """Return the figures of one cap, and how it compares with the highest cap and with the chosen one."""
    choice = _choice(cap, highest, max_slowdown)
    if cap is chosen:
        choice = "best"
    result = CapResult(cap_w=cap.cap_w, runs=len(cap.seconds) + cap.failed, failed_runs=cap.failed, choice=choice)
    if not cap.seconds:
        return result
    result = _with_means(result, cap, overhead_w)
    if not highest.seconds:
        return result

    result = replace(
        result,
        slowdown_percent=_slowdown_percent(cap, highest),
        saving_percent=_saving_percent(cap, highest, None),
    )
    if overhead_w is not None:
        result = replace(result, node_saving_percent=_saving_percent(cap, highest, overhead_w))
    if cap is not highest:
        is_near_limit = within_noise(cap.seconds, _time_limits(highest, max_slowdown))
        result = replace(result, slowdown_within_noise_of_limit=is_near_limit)
    if chosen and cap is not chosen:
        is_near_best = within_noise(cap.energies_j(overhead_w), chosen.energies_j(overhead_w))
        result = replace(result, energy_within_noise_of_best=is_near_best)
    return result


def _with_means(result: CapResult, cap: _Repeats, overhead_w: float | None) -> CapResult:
    """Return the result with the means and the spread of the cap's successful runs."""
    result = replace(
        result,
        seconds=fmean(cap.seconds),
        seconds_sd=standard_deviation(cap.seconds),
        mean_w=fmean(cap.board_j) / fmean(cap.seconds),
        energy_j=fmean(cap.board_j),
        energy_sd_j=standard_deviation(cap.board_j),
        runs_per_kwh=JOULES_IN_A_KWH / fmean(cap.board_j),
    )
    if overhead_w is None:
        return result
    node_j = cap.energies_j(overhead_w)
    return replace(
        result,
        node_energy_j=fmean(node_j),
        node_energy_sd_j=standard_deviation(node_j),
        node_runs_per_kwh=JOULES_IN_A_KWH / fmean(node_j),
    )
