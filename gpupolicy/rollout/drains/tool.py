"""Runs a scheduler's command line tool."""

from __future__ import annotations

from collections.abc import Sequence
from threading import Event

from gpupolicy.collector.transports import process
from gpupolicy.rollout.ports import SchedulerError

_TIMEOUT_S = 60
_OUTPUT_LIMIT = 512 << 20


def run_tool(argv: Sequence[str], stdin: str = "") -> str:
    """Return what a tool prints. Raise SchedulerError if it fails."""
    answer = process.run(argv, stdin.encode(), _TIMEOUT_S, Event(), _OUTPUT_LIMIT)
    error = process.complaint(argv[0], answer)
    if error:
        raise SchedulerError(error)
    return answer.stdout
