"""The pod's unprivileged half: checks the node at its start, at an interval, and when its ConfigMap changes.

A new policy does not wait for a rolling update, which a few dead nodes can block. So a wrong one can always be undone.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import NoReturn

from gpupolicy.model.units import timestamp
from gpupolicy.nodecheck import metrics
from gpupolicy.nodecheck.kubernetes import condition, names, probe_socket, settings
from gpupolicy.nodecheck.kubernetes.api import ApiError
from gpupolicy.nodecheck.kubernetes.metrics_server import MetricsServer
from gpupolicy.nodecheck.kubernetes.node_check import NodeCheck
from gpupolicy.nodecheck.kubernetes.pace import Pace
from gpupolicy.nodecheck.metrics import Outcome

_CONFIG_POLL_S = 2
_STANDING_WORDS = {
    "new": "new, waiting for a pass",
    "in_service": "in service",
    "held": "held back",
    None: "not updated",
}


def run(check: NodeCheck, log: Callable[[str], None]) -> NoReturn:
    """Check the node until a signal ends the process. Raises InputError for a ConfigMap that cannot be loaded."""
    server = MetricsServer(names.METRICS_PORT)
    server.start()
    pace = Pace()
    try:
        while True:
            started = time.monotonic()
            revision = settings.revision(names.CONFIG_FOLDER)
            with settings.mounted(names.CONFIG_FOLDER) as (chosen, node_audit):
                snapshot = probe_socket.ask(names.PROBE_SOCKET, check.node_name, chosen.timeout_s)
                outcome = check.run(snapshot, chosen, node_audit)
            ended = time.monotonic()

            server.metrics = metrics.render(outcome, ended - started, chosen.interval_s)
            if outcome.scheduler_error is None and snapshot.error is None:
                server.is_ready = True
            log(_describe(outcome))
            spread = random.uniform(0.9, 1)  # nodes that started together come apart
            _wait_for_next_check(ended + spread * pace.wait_s(outcome, ended, chosen.interval_s), revision)
    finally:
        try:
            check.withdraw_pass()
        except ApiError as error:
            log(f"The condition stays as it is: {error}")


def _wait_for_next_check(due: float, revision: str) -> None:
    while settings.revision(names.CONFIG_FOLDER) == revision:
        remaining_s = due - time.monotonic()
        if remaining_s <= 0:
            return
        time.sleep(min(remaining_s, _CONFIG_POLL_S))


def _describe(outcome: Outcome) -> str:
    """Return a check's line for the log: `2026-12-01T06:00:00Z held back: FAIL gpu.ecc 0000:23:00.0: ...`."""
    message = condition.of_report(outcome.report, outcome.limit_reached).message
    line = f"{timestamp(time.time())} {_STANDING_WORDS[outcome.standing]}: {message}"
    if outcome.scheduler_error:
        line += f"; Kubernetes: {outcome.scheduler_error}"
    return line
