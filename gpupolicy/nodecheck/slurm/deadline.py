"""The time that one check has. slurmd kills its health check after 60 seconds."""

from __future__ import annotations

import time

from gpupolicy.collector.transports import payload
from gpupolicy.model.errors import InputError

CHECK_S = 55.0  # the rest of the minute is for starting Python, and for ending a program that hangs
BOOT_CHECK_S = 175.0  # systemd starts the check at boot, so Slurm's minute does not apply
_FOR_SLURM_S = 10.0  # kept for Slurm, however long the probe takes
_BESIDE_THE_TOOLS_S = payload.STARTUP_TIMEOUT_S + _FOR_SLURM_S


def check_timeout(timeout_s: float | None) -> None:
    """Raise InputError if a check with this --timeout might not end in time."""
    most_s = CHECK_S - _BESIDE_THE_TOOLS_S
    if timeout_s is not None and timeout_s > most_s:
        raise InputError(
            f"--timeout: {timeout_s:g} s does not fit, because Slurm kills a health check after 60 s; "
            f"give at most {most_s:g}"
        )


class Deadline:
    """The end of the check that starts now."""

    def __init__(self, is_boot: bool = False) -> None:
        self._total_s = BOOT_CHECK_S if is_boot else CHECK_S
        self._started = time.monotonic()

    def elapsed_s(self) -> float:
        """Return how long the check has run."""
        return time.monotonic() - self._started

    def remaining_s(self) -> float:
        """Return how long the check may still run."""
        return max(0.0, self._total_s - self.elapsed_s())

    def tool_timeout_s(self, timeout_s: float | None) -> float:
        """Return the time for the probe's tools. It is less than `timeout_s` if the check started slowly."""
        available_s = max(1.0, round(self.remaining_s() - _BESIDE_THE_TOOLS_S))
        return min(timeout_s or payload.DEFAULT_TIMEOUT, available_s)

    def sleep(self, seconds: float) -> None:
        """Wait, but not beyond the end of the check."""
        time.sleep(min(seconds, self.remaining_s()))
