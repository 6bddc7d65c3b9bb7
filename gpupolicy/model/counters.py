"""A host's error counters, which a history compares between audits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class CounterGroup:
    """The counters that one device keeps in one place, without those that are 0."""

    id: str  # a checksum of the device, of its board's identity and of the names of all the counters that were read
    subject: str | None  # the device, as its findings name it. None: the host
    counts: Mapping[str, int]  # by names such as "corrected ECC errors" or "link_downed on mlx5_0/1"


@dataclass(frozen=True)
class Counters:
    """The error counters that one audit read on a host. Two audits give equal values if no counter has moved.

    A counter that is not listed is 0 only if the id of its group is in `groups` or in `all_zero`. A group has another
    id if one of its counters was not read, or if its board was replaced.
    """

    boot_id: str | None = None
    booted_at: int | None = None  # in seconds since 1970, rounded down to the hour
    groups: tuple[CounterGroup, ...] = ()
    all_zero: tuple[str, ...] = ()  # the ids of the groups in which every counter is 0


@dataclass(frozen=True)
class RisingCounter:
    """An error counter that grows faster than it did. It changes no verdict."""

    host: str
    subject: str | None  # the device, as its findings name it. None: the host
    counter: str  # such as "corrected ECC errors" or "link_downed on mlx5_0/1"
    rule: str  # the rule that judges these errors, or the nearest one
    value: int  # at `last_seen`
    per_day: float  # from `since` to `last_seen`
    earlier_per_day: float | None  # before `since`. None: no earlier rate is known
    since: str
    last_seen: str
