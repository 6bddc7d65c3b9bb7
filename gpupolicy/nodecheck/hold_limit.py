"""How many nodes may be held back after they were in service, so that a wrong policy cannot take a cluster down."""

from __future__ import annotations

import re
from dataclasses import dataclass

DEFAULT = "10%"
_COUNT_OR_PERCENT = re.compile(r"([0-9]{1,6}) ?(%?)")


@dataclass(frozen=True)
class HoldLimit:
    """A number of nodes, or a percentage of them."""

    number: int
    is_percent: bool

    def __str__(self) -> str:
        if self.is_percent:
            return f"{self.number}%"
        return str(self.number)

    def among(self, nodes: int) -> int:
        """Return how many of so many nodes may be held back. A percentage above 0 rounds down, but not below 1."""
        if not self.is_percent or self.number == 0:
            return self.number
        return max(1, nodes * self.number // 100)


@dataclass(frozen=True)
class LimitReached:
    """Why a failing node stays in service."""

    held: int
    allowed: int

    def __str__(self) -> str:
        return f"not held back: the limit is reached, with {self.held} held back and {self.allowed} allowed"


def parse(text: str) -> HoldLimit:
    """Return the limit in `5` or `10%`. Raises ValueError."""
    found = _COUNT_OR_PERCENT.fullmatch(text.strip())
    if not found:
        raise ValueError(f"'{text}' is not a whole number of nodes, such as 5, or a whole percentage, such as 10%")
    limit = HoldLimit(int(found[1]), is_percent=bool(found[2]))
    if limit.is_percent and limit.number > 100:
        raise ValueError(f"'{text}' is more than 100%")
    return limit
