"""Tells GPUs apart where no column names them.

nvidia-smi writes one row for each GPU, and then it pauses. We call those rows a round.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from gpupolicy.energy.sources.power_log.errors import LogError

UNEVEN_ROUNDS = "has rows of several GPUs that cannot be told apart by their order; record index or uuid too"
REPEATED_TIMESTAMPS = (
    "has several rows for each timestamp, and no column says whether they are different GPUs; "
    "record index or uuid too, or name such a column with --columns"
)
_MOST_GPUS = 16
_MOST_UNEXPECTED_ROUNDS = 30  # of one size, in a row


@dataclass(frozen=True)
class Round:
    """The shape of a log's rounds."""

    size: int  # so many rows come together
    pause_s: float  # a longer step than this begins the next round


def steps_between(moments: Sequence[float]) -> list[float]:
    """Return the seconds from each moment to the next."""
    return [after - before for before, after in pairwise(moments)]


def find_round(moments: Sequence[float]) -> Round | None:
    """Return the rounds in which one host's first rows come, or None if they are evenly spaced."""
    steps = steps_between(moments)
    largest_size = min(_MOST_GPUS, len(steps) // 2)
    for size in range(2, largest_size + 1):
        for first_pause in range(size):  # the log may begin in the middle of a round
            candidate = _try_round(steps, size, first_pause)
            if candidate is None:
                continue
            if all(moment % 1 == 0 for moment in moments):
                # With whole seconds, this may also be one GPU that is read several times a second.
                raise LogError(REPEATED_TIMESTAMPS)
            return candidate
    if steps.count(0) > len(steps) / 3:
        raise LogError(REPEATED_TIMESTAMPS)
    return None


def _try_round(steps: Sequence[float], size: int, first_pause: int) -> Round | None:
    """Return the round of this size, if nearly every such step is a pause and hardly any other is."""
    pauses = steps[first_pause::size]
    others = [step for index, step in enumerate(steps) if index % size != first_pause]
    pause_s = median(pauses) / 2
    if pause_s <= 2 * max(median(others), 0.001):
        return None
    if sum(step < pause_s for step in others) < 0.9 * len(others):
        return None
    if sum(step > pause_s for step in pauses) < 0.9 * len(pauses):
        return None
    return Round(size, pause_s)


class RoundCounter:
    """Numbers one host's rows within their rounds, and checks them against what the first rows showed."""

    def __init__(self, expected: Round | None) -> None:
        self._expected = expected  # None: the first rows were of one device
        self._last_moment = -math.inf
        self._last_step_s = 0.0
        self._place = 0
        self._last_size = 0
        self._same_size_count = 0

    def gpu_number(self, moment: float) -> int | None:
        """Return the number of the next row's GPU, or None if its round has no room for the row."""
        step_s = abs(moment - self._last_moment)
        self._last_moment = moment
        if self._expected is None:
            self._refuse_rounds(step_s)
            return 0

        if step_s < self._expected.pause_s:
            self._place += 1
        else:
            self._place = 0
        if self._place >= self._expected.size:
            return None
        return self._place

    def _refuse_rounds(self, step_s: float) -> None:
        """Raise LogError if rows that seemed to be of one device begin to come in rounds.

        The rows of one device may have pauses too, but not one after every few rows.
        """
        self._place += 1
        has_pause_ended = step_s < self._last_step_s / 2
        self._last_step_s = step_s
        if not has_pause_ended:
            return
        if self._place == self._last_size and self._place <= _MOST_GPUS:
            self._same_size_count += 1
        else:
            self._same_size_count = 0
        self._last_size = self._place
        self._place = 0
        if self._same_size_count >= _MOST_UNEXPECTED_ROUNDS:
            raise LogError(UNEVEN_ROUNDS)
