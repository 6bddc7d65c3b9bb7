"""Standard output and error that survive the loss of their reader.

Neither `| head` nor a closed terminal may end a command or change its exit code.
"""

from __future__ import annotations

import io
import os
import select
import sys
from typing import Any, TextIO

from gpupolicy.model.errors import InputError


def install() -> None:
    """Replace the process's standard output and error, to which click writes as well.

    A stream that a caller has already replaced, as a test does, stays as it is.
    """
    if sys.stdout is sys.__stdout__:
        sys.stdout = _tolerant(sys.stdout, carries_results=True)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _tolerant(sys.stderr, carries_results=False)


def _tolerant(stream: TextIO | None, carries_results: bool) -> TextIO:
    """Return a stream to the same place that drops its output once a write has failed."""
    if stream is None:  # it was closed when the program started
        return open(os.devnull, "w", encoding="utf-8", errors="backslashreplace")
    descriptor = _TolerantDescriptor(stream.fileno(), "w", closefd=False)
    # A write to a terminal fails only when the terminal has gone, and then nobody reads an error.
    descriptor.reports_errors = carries_results and not stream.isatty()
    buffered = io.BufferedWriter(descriptor)
    return io.TextIOWrapper(buffered, stream.encoding, "backslashreplace", line_buffering=True)


class _TolerantDescriptor(io.FileIO):
    """Drops all that is written once a write has failed."""

    reports_errors = False
    _has_failed = False

    def write(self, data: Any, /) -> int:
        """Write the data, and return how many bytes were written or dropped."""
        if self._has_failed:
            return len(data)
        try:
            return os.write(self.fileno(), data)
        except BlockingIOError:  # another program has made the pipe or the terminal non-blocking
            select.select([], [self], [])
            return 0
        except OSError as error:
            self._has_failed = True
            # A reader that has gone wants no more. Results lost to a full disk must be reported.
            if self.reports_errors and not isinstance(error, BrokenPipeError):
                why = (error.strerror or "").lower()
                raise InputError(f"standard output: cannot write: {why}") from None
            return len(data)
