"""Tells GPUs apart where no column names them. nvidia-smi writes a row for each GPU, and then it pauses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from gpupolicy.energy.sources.power_log.cells import LogError

UNEVEN = "has rows of several GPUs that cannot be told apart by their order; record index or uuid too"
REPEATS = (
    "has several rows for each timestamp, and no column says whether they are different GPUs; "
    "record index or uuid too, or name such a column with --columns"
)
_MOST_GPUS = 16


@dataclass(frozen=True)
class Round:
    size: int  # so many rows come together
    pause_s: float  # a longer step than this begins the next round


def round_of(times: Sequence[float]) -> Round | None:
    """Returns the rounds in which one host's first rows come, or None if the rows are evenly spaced."""
    steps = [after - before for before, after in pairwise(times)]
    for size in range(2, min(_MOST_GPUS, len(steps) // 2) + 1):
        for first in range(size):
            pauses = steps[first::size]
            others = [step for index, step in enumerate(steps) if index % size != first]
            edge = median(pauses) / 2
            if (
                edge > 2 * max(median(others), 0.001)
                and sum(step < edge for step in others) >= 0.9 * len(others)
                and sum(step > edge for step in pauses) >= 0.9 * len(pauses)
            ):
                if not any(moment % 1 for moment in times):  # whole seconds: it may be one GPU that is read often
                    raise LogError(REPEATS)
                return Round(size, edge)
    if steps.count(0) > len(steps) / 3:
        raise LogError(REPEATS)
    return None


@dataclass
class Rounds:
    """Places one host's rows in their rounds, and checks them against what the first rows showed."""

    expected: Round | None
    _last: float = -math.inf
    _step: float = 0.0
    _place: int = 0
    _size: int = 0
    _alike: int = 0

    def place(self, moment: float) -> int | None:
        """Returns the number of a row's GPU, or None if its round has no room for the row."""
        step, self._last = abs(moment - self._last), moment
        if self.expected:
            self._place = self._place + 1 if step < self.expected.pause_s else 0
            return self._place if self._place < self.expected.size else None
        self._place += 1
        if step < self._step / 2:  # a pause has ended. One device's pauses do not come after every few rows
            self._alike = self._alike + 1 if self._place == self._size <= _MOST_GPUS else 0
            self._size, self._place = self._place, 0
            if self._alike >= 30:
                raise LogError(UNEVEN)
        self._step = step
        return 0
