"""A host's error counters, which a history compares between audits."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Counters:
    """The error counters that one audit read on a host."""


@dataclass(frozen=True)
class RisingCounter:
    """An error counter that grows faster than it did. It changes no verdict."""

    host: str
    subject: str | None  # the device or the port, as its findings name it
    counter: str  # such as "corrected PCIe errors" or "link_downed"
    rule: str  # the rule that judges these errors, or the nearest one
    value: int  # at `last_seen`
    per_day: float  # from `since` to `last_seen`
    earlier_per_day: float  # before `since`
    since: str
    last_seen: str
