"""The pod's unprivileged half: checks the node at its start and at an interval, and serves the last metrics."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import NoReturn

from gpupolicy.model.units import timestamp
from gpupolicy.nodecheck import metrics
from gpupolicy.nodecheck.kubernetes import condition, names, probe_server
from gpupolicy.nodecheck.kubernetes.api import ApiError
from gpupolicy.nodecheck.kubernetes.metrics_server import MetricsServer
from gpupolicy.nodecheck.kubernetes.node_check import NodeCheck
from gpupolicy.nodecheck.kubernetes.settings import Settings
from gpupolicy.nodecheck.metrics import Outcome

_SHORTEST_WAIT_S = 10
_STANDING_WORDS = {
    "new": "new, waiting for a pass",
    "in_service": "in service",
    "held": "held back",
    None: "not updated",
}


def run(check: NodeCheck, node_name: str, settings: Settings, log: Callable[[str], None]) -> NoReturn:
    """Check the node until a signal ends the process."""
    server = MetricsServer(names.METRICS_PORT)
    server.start()
    settled_at = time.monotonic()
    try:
        while True:
            started = time.monotonic()
            outcome = check.run(probe_server.ask(names.PROBE_SOCKET, node_name, settings.timeout_s))
            now = time.monotonic()
            server.metrics = metrics.render(outcome, now - started, settings.interval_s)
            if outcome.scheduler_error is None and outcome.report.hosts[0].inventory is not None:
                server.is_ready = True
            log(describe(outcome))

            if is_settled(outcome):
                wait_s = settings.interval_s
                settled_at = now + wait_s
            else:
                wait_s = retry_wait_s(now - settled_at, settings.interval_s)
            time.sleep(wait_s * random.uniform(0.9, 1))  # nodes that started together come apart
    finally:
        try:
            check.withdraw_pass()
        except ApiError as error:
            log(f"The condition stays as it is: {error}")


def is_settled(outcome: Outcome) -> bool:
    """Say whether the next check can wait for the whole interval: the node is in service, and its verdict is known."""
    if outcome.scheduler_error or outcome.standing != "in_service":
        return False
    return outcome.report.verdict != "incomplete"


def retry_wait_s(unsettled_s: float, interval_s: float) -> float:
    """Return the wait before the next check of a node that has been unsettled for so long.

    A node whose driver is still loading is admitted soon, and a node that stays broken is not asked all the time.
    """
    return min(interval_s, max(_SHORTEST_WAIT_S, unsettled_s / 4))


def describe(outcome: Outcome) -> str:
    """Return a check's line for the log: `2026-12-01T06:00:00Z held back: FAIL gpu.ecc 0000:23:00.0: ...`."""
    message = condition.of_report(outcome.report, outcome.limit_reached).message
    line = f"{timestamp(time.time())} {_STANDING_WORDS[outcome.standing]}: {message}"
    if outcome.scheduler_error:
        line += f"; Kubernetes: {outcome.scheduler_error}"
    return line
