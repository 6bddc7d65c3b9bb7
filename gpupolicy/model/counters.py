"""A host's error counters, which a history compares between audits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

HIGHEST_COUNT = 2**64 - 1
_ID_LENGTH = 8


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
    booted_at: int | None = None  # in seconds since 1970
    groups: tuple[CounterGroup, ...] = ()
    all_zero: str = ""  # the ids of the groups in which every counter is 0, with spaces between them

    @property
    def boot(self) -> str | int | None:
        """Return a value that differs from one boot to the next, or None if the evidence has none."""
        return self.boot_id or self.booted_at

    @property
    def is_sound(self) -> bool:
        """Say whether an audit could have written these values. Those of a stored report cannot be trusted."""
        numbers = [self.booted_at or 0]
        ids = self.all_zero.split()
        for group in self.groups:
            numbers += group.counts.values()
            ids.append(group.id)
        in_range = all(0 <= number <= HIGHEST_COUNT for number in numbers)
        return in_range and all(len(group_id) == _ID_LENGTH for group_id in ids)

    def counts_of(self, group_id: str) -> Mapping[str, int] | None:
        """Return a group's counters that are not 0, or None if the group was not read."""
        for group in self.groups:
            if group.id == group_id:
                return group.counts
        if group_id in self.all_zero:  # all ids have the same length
            return {}
        return None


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
