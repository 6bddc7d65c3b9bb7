"""Runs the probe in one privileged pod on each Node, through kubectl and the user's own kubeconfig.

`probe_run.py` makes the pods, reads them and removes them. It runs in a thread of its own, because a signal raises its
exception in the main thread, and so cannot cut the clean-up short.
"""

from __future__ import annotations

import contextlib
import queue
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.collector.transports.kubernetes.probe_run import ProbeRun
from gpupolicy.storage.answers import Answer


def run(fleet: Fleet) -> Iterator[tuple[str, Answer]]:
    """Run the probe on each host's Node, and yield each host's name and answer as it arrives."""
    answers: queue.SimpleQueue[tuple[str, Answer]] = queue.SimpleQueue()
    pool = ThreadPoolExecutor(1)
    work = pool.submit(ProbeRun(fleet, answers.put).run)
    try:
        while not (work.done() and answers.empty()):
            # `get` with a timeout can wait for ever, if a signal is handled after that timeout has run out.
            if answers.empty():
                time.sleep(0.05)
            else:
                yield answers.get()
        work.result()
    finally:
        pool.shutdown(wait=False)
        if not work.done():
            fleet.stop.set()
            _wait_despite_signals(work)


def _wait_despite_signals(work: Future[None]) -> None:
    """Wait until the pods are removed. The command is ending already, so a further signal changes nothing."""
    while not work.done():
        with contextlib.suppress(KeyboardInterrupt, SystemExit):
            time.sleep(0.05)
