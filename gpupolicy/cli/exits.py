"""How a command ends without a verdict: by bad input, a signal or a crash.

None of these may exit with 0, 1 or 3, which are the exit codes of the verdicts.
"""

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

_LONGEST_LINE = 600


def exit_on_signals() -> None:
    """Turn SIGTERM and SIGHUP into SystemExit, so that a running probe is stopped too.

    Under nohup, SIGHUP stays ignored.
    """
    for number in END_SIGNALS:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _exit_by_signal)
    os.register_at_fork(after_in_child=_die_on_signals)


def _exit_by_signal(number: int, frame: object) -> None:
    sys.exit(128 + number)


def _die_on_signals() -> None:
    """Let SIGTERM and SIGHUP kill a forked worker at once.

    When one worker of a pool has died, the pool sends SIGTERM to the others and waits for them.
    """
    for number in END_SIGNALS:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def without_false_verdict() -> Iterator[None]:
    """Turn each kind of exception into its own exit code.

    Python and click would exit with 1, which here means non-compliant.
    """
    try:
        with _raising_crashes_of_threads():
            yield
    except (click.UsageError, click.exceptions.Exit):
        raise
    except (KeyboardInterrupt, click.Abort):
        sys.exit(INTERRUPTED)
    except InputError as error:
        for problem in error.problems:
            _print_error(problem)
        sys.exit(BAD_INPUT)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            path = error.filename or "a temporary file"
            _print_error(f"{path}: cannot write: {os.strerror(error.errno).lower()}")
            sys.exit(BAD_INPUT)
        try:
            _report_crash(error)
        finally:  # there may be no memory left to report it with
            sys.exit(CRASHED)


@contextmanager
def _raising_crashes_of_threads() -> Iterator[None]:
    """When the command ends, raise the exception that killed one of its threads, if any did.

    Otherwise the hosts of that thread would only look as if they had not answered.
    """
    crashes: list[BaseException] = []

    def keep(crash: threading.ExceptHookArgs) -> None:
        crashes.append(crash.exc_value or crash.exc_type())

    previous_hook = threading.excepthook
    threading.excepthook = keep
    try:
        yield
    finally:
        threading.excepthook = previous_hook
        if crashes:
            raise crashes[0]


def _print_error(line: str) -> None:
    """Print a line on standard error. A very long line loses its middle."""
    from gpupolicy.report.screen import escape_controls

    if len(line) >= _LONGEST_LINE:
        line = f"{line[:400]} ... {line[-150:]}"
    click.echo(escape_controls(line), err=True)


def _report_crash(error: Exception) -> None:
    """Print the traceback, and what the user should make of it."""
    import traceback
    from concurrent.futures import BrokenExecutor

    traceback.clear_frames(error.__traceback__)  # frees the memory that the command used
    for line in "".join(traceback.format_exception(error)).splitlines():
        _print_error(line)
    if isinstance(error, MemoryError):
        _print_error(
            "gpupolicy ran out of memory and gives no verdict. Unless this machine is short of memory, this is a bug."
        )
    elif isinstance(error, BrokenExecutor):
        _print_error(
            "A worker process was killed, so gpupolicy gives no verdict. "
            "Unless this machine ran out of memory, this is a bug."
        )
    else:
        _print_error(
            "gpupolicy crashed and gives no verdict. This is a bug: please report it, and include the lines above."
        )
