"""The ends of a command that are no verdict: bad input, a signal and a crash. None may exit with 0, 1 or 3."""

from __future__ import annotations

import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from gpupolicy.model.errors import InputError

BAD_INPUT = 2
CRASHED = 70  # EX_SOFTWARE of sysexits.h
INTERRUPTED = 128 + signal.SIGINT
END_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


def exit_on_signals() -> None:
    """Turn SIGTERM and SIGHUP into an exception, so that the probe is stopped too. Under nohup SIGHUP stays ignored."""
    for number in END_SIGNALS:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    os.register_at_fork(after_in_child=_die_on_signals)


def _die_on_signals() -> None:
    """A pool ends its workers with SIGTERM when one of them has died, and waits for them."""
    for number in END_SIGNALS:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def without_false_verdict() -> Iterator[None]:
    """Give each exception its own exit code. Python and click would exit with 1, which means non-compliant."""
    try:
        with _raising_crashes_of_threads():
            yield
    except (click.UsageError, click.exceptions.Exit):
        raise
    except (KeyboardInterrupt, click.Abort):
        sys.exit(INTERRUPTED)
    except InputError as error:
        for problem in error.problems:
            _say(problem)
        sys.exit(BAD_INPUT)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            _say(f"{error.filename or 'a temporary file'}: cannot write: {os.strerror(error.errno).lower()}")
            sys.exit(BAD_INPUT)
        try:
            _report_crash(error)
        finally:  # there may be no memory left to report it with
            sys.exit(CRASHED)


@contextmanager
def _raising_crashes_of_threads() -> Iterator[None]:
    """When the command ends, raise what a thread has died of. Its hosts would only look unanswered."""
    crashes: list[BaseException] = []

    def keep(crash: threading.ExceptHookArgs) -> None:
        crashes.append(crash.exc_value or crash.exc_type())

    earlier, threading.excepthook = threading.excepthook, keep
    try:
        yield
    finally:
        threading.excepthook = earlier
        if crashes:
            raise crashes[0]


def _say(line: str) -> None:
    from gpupolicy.report.screen import escape_controls

    if len(line) >= 600:
        line = f"{line[:400]} ... {line[-150:]}"
    click.echo(escape_controls(line), err=True)


def _report_crash(error: Exception) -> None:
    import traceback
    from concurrent.futures import BrokenExecutor

    traceback.clear_frames(error.__traceback__)  # which frees what the command held
    for line in "".join(traceback.format_exception(error)).splitlines():
        _say(line)
    if isinstance(error, MemoryError):
        _say("gpupolicy ran out of memory and gives no verdict. Unless memory is scarce here, this is a bug.")
    elif isinstance(error, BrokenExecutor):
        _say("A worker process was killed, so gpupolicy gives no verdict. Unless memory ran out, this is a bug.")
    else:
        _say("gpupolicy crashed and gives no verdict. This is a bug: please report it with the lines above.")
