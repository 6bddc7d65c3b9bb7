"""A survey: what works on a host, apart from what any policy asks. A rollout takes one before and after a change."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

# A unit that is inactive, or that comes and goes by design, is not in a survey.
UnitState = Literal[
    "running",  # and it starts at boot
    "finished",  # the same, but it has done its work and has no process left
    "by_hand",  # it is active, but nothing starts it at boot
    "on_demand",  # it is active, and may stop without harm
    "restarting",
    "skipped",  # one of its conditions does not hold
    "failed",
]


@dataclass(frozen=True)
class Mount:
    """A mounted file system."""

    type: str
    read_only: bool = False
    problem: str | None = None  # why it does not answer


@dataclass(frozen=True)
class Link:
    """A network interface, or a port of an RDMA NIC."""

    is_up: bool
    gbps: float | None = None  # None: its driver does not say
    device: str | None = None  # the same after the link is renamed


@dataclass(frozen=True)
class Survey:
    """The units, mounts, out-of-tree modules and links of one host, each by its name."""

    units: Mapping[str, UnitState] = field(default_factory=dict)
    mounts: Mapping[str, Mount] = field(default_factory=dict)
    modules: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each with the modules that use it
    links: Mapping[str, Link] = field(default_factory=dict)
    error: str | None = None  # why it could not be taken
