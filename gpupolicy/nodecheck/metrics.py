"""The metrics of one node check: those of its audit, and what became of the node."""

from __future__ import annotations

from dataclasses import dataclass

from gpupolicy.model.report import Report
from gpupolicy.nodecheck.decision import Standing
from gpupolicy.nodecheck.hold_limit import LimitReached
from gpupolicy.report import prometheus
from gpupolicy.report.prometheus import Gauge


@dataclass(frozen=True)
class Outcome:
    """What one check found, and what it did about it."""

    report: Report
    standing: Standing | None  # after the check. None: the scheduler could not be asked
    limit_reached: LimitReached | None = None
    scheduler_error: str | None = None


def render(outcome: Outcome, duration_s: float, interval_s: float | None = None) -> str:
    """Return the metrics as Prometheus text. `interval_s` is the time between checks, if the caller decides it."""
    host = outcome.report.hosts[0].host

    held_back = Gauge("node_held_back", "1 if gpupolicy keeps new jobs off the node, as a new or as a failed one.")
    if outcome.standing is not None:
        held_back.add(int(outcome.standing == "new"), host=host, why="new")
        held_back.add(int(outcome.standing == "held"), host=host, why="failed")
    limit_reached = Gauge("node_hold_limit_reached", "1 if the node fails, and stays in service because of the limit.")
    limit_reached.add(int(outcome.limit_reached is not None), host=host)
    scheduler_ok = Gauge("node_scheduler_ok", "0 if the last check could not read or change the node in its scheduler.")
    scheduler_ok.add(int(outcome.scheduler_error is None), host=host)
    duration = Gauge("node_check_duration_seconds", "How long the last check took.")
    duration.add(round(duration_s, 3), host=host)
    interval = Gauge("node_check_interval_seconds", "The time from one check to the next.")
    if interval_s is not None:
        interval.add(interval_s, host=host)

    lines = list(prometheus.render(outcome.report))
    for gauge in (held_back, limit_reached, scheduler_ok, duration, interval):
        lines += gauge.lines()
    return "".join(lines)
