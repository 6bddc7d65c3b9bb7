"""A device's power over time, in a bounded number of buckets. Charts are drawn from these."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

MOST_BUCKETS = 128


@dataclass
class Bucket:
    """The energy and the measured time within one stretch of time."""

    joules: float = 0.0
    seconds: float = 0.0


@dataclass
class Buckets:
    """Buckets of equal width. The width doubles as the measurement grows.

    The bucket with index `i` starts at the moment `i * width_s`.
    """

    width_s: float = 2.0**-6
    by_index: dict[int, Bucket] = field(default_factory=dict)

    def add(self, middle: float, seconds: float, joules: float) -> None:
        """Add an interval to the bucket in which its middle lies. Intervals must come in order."""
        if seconds > self.width_s:
            self.widen(2.0 ** math.ceil(math.log2(seconds * 1.1)))
        index = int(middle // self.width_s)
        bucket = self.by_index.get(index)
        if bucket is not None:
            bucket.joules += joules
            bucket.seconds += seconds
            return
        self.by_index[index] = Bucket(joules, seconds)
        while index - self._first_index() >= MOST_BUCKETS:
            self.widen(self.width_s * 2)
            index //= 2

    def widen(self, width_s: float) -> None:
        """Merge the buckets into wider ones. The new width must be a multiple of the old one."""
        factor = round(width_s / self.width_s)
        merged: dict[int, Bucket] = {}
        for index, bucket in self.by_index.items():
            wider = merged.setdefault(index // factor, Bucket())
            wider.joules += bucket.joules
            wider.seconds += bucket.seconds
        self.width_s = width_s
        self.by_index = merged

    def _first_index(self) -> int:
        return next(iter(self.by_index))
