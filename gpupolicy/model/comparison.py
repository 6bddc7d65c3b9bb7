"""The outcomes of comparing hosts or reports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

NONE = "none"  # the value of something that a side is known to lack
PRESENT = "present"  # the value of something that has no version


@dataclass(frozen=True)
class Difference:
    """A setting that differs between two hosts, or that could not be compared."""

    setting: str
    subject: str | None  # the device, if the setting differs only for some devices
    old: str | None  # None: it could not be read
    new: str | None


@dataclass(frozen=True)
class Swap(Difference):
    """A part of one host that was replaced or moved."""

    note: str  # such as "the board was replaced"


@dataclass(frozen=True)
class ListedDifference(Difference):
    """An item of a list, such as a package, that was added, removed or changed. The item is the subject."""


@dataclass(frozen=True)
class NotCompared(Difference):
    """A setting or a list that an image, or what it is compared with, could not read."""

    note: str  # which side, and why


@dataclass(frozen=True)
class Outlier:
    """A value of a setting that some hosts have and most of their peers do not have."""

    setting: str
    value: str
    hosts: tuple[str, ...]
    usual: str | None  # None: no value is the commonest
    peers: int  # how many hosts have the usual value


@dataclass(frozen=True)
class HardwareClass:
    """Hosts with the same kind of accelerator, which are compared with each other."""

    name: str
    hosts: tuple[str, ...]
    outliers: tuple[Outlier, ...]
    unread: Mapping[str, tuple[str, ...]]  # setting: the hosts on which it could not be read


@dataclass(frozen=True)
class Change:
    """What became of a finding, of a whole host or of one of its parts between two reports."""

    state: Literal["new", "open", "fixed", "unconfirmed", "swapped"]
    host: str
    rule: str | None
    subject: str | None
    status: str
    message: str
    why: str | None  # why an unconfirmed change is not counted as fixed, or what is new about a finding of CVEs
