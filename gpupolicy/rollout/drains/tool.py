"""A scheduler's command line tool."""

from __future__ import annotations

from collections.abc import Sequence
from threading import Event

from gpupolicy.collector.transports import process
from gpupolicy.rollout.ports import SchedulerError

_SECONDS, _LIMIT = 60, 512 << 20


def ask(argv: Sequence[str], stdin: str = "") -> str:
    answer = process.run(argv, stdin.encode(), _SECONDS, Event(), _LIMIT)
    if trouble := process.complaint(argv[0], answer):
        raise SchedulerError(trouble)
    return answer.stdout
