"""A progress bar on standard error, and an interruption that keeps what was gathered."""

from __future__ import annotations

import itertools
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import click

from gpupolicy.cli.exits import END_SIGNALS
from gpupolicy.collector.source import Source


@contextmanager
def _stopping_on_signals(source: Source) -> Iterator[None]:
    """Within this, Ctrl-C, SIGTERM and SIGHUP stop the reading, and the command goes on with what it has.

    A further Ctrl-C ends the command at once. A further SIGTERM or SIGHUP does not: `timeout`, systemd and a closing
    terminal all send two signals for one request.
    """
    arrivals = itertools.count()
    has_stopped = False

    def stop(number: int, frame: Any) -> None:
        # A signal can interrupt this function too. While `set` holds the event's lock, it must do nothing.
        nonlocal has_stopped
        if next(arrivals) == 0:
            source.stop.set()
            has_stopped = True
        elif number == signal.SIGINT and has_stopped:
            raise KeyboardInterrupt

    numbers = [signal.SIGINT]
    if source.kind != "snapshots":  # a replay has nothing to lose, and its workers would not hear of the signal
        numbers += [number for number in END_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def watched(source: Source) -> Source:
    def progress(items: Iterable[Any], total: int) -> Iterator[Any]:
        with _stopping_on_signals(source):
            if total > 1 and sys.stderr.isatty():
                with click.progressbar(items, total, "Reading hosts", show_pos=True, file=sys.stderr) as bar:
                    yield from bar
            else:
                yield from items

    return replace(source, progress=progress)
