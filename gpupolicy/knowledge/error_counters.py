"""The error counters that a history compares between audits, and when one counts as rising.

No vendor says what a rising rate is, so these numbers are our own. The counters' names are in stored reports and
histories, so they must not change.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gpupolicy.model.units import DAY_S

# A counter is rising if a recent period has this many times the errors that its earlier rate would give, and the
# counter's `margin` on top.
RISE_FACTOR = 3
# The recent periods, which end at the last audit. The longer one holds two weekly audits.
RECENT_PERIODS_S = (DAY_S, 8 * DAY_S)
LOOK_BACK_S = 30 * DAY_S
# An earlier rate is known only if it was seen for this share of the recent period, or longer.
LEAST_EARLIER_SHARE = 1 / 3
# A counter that has stood still for this long is not rising. One quiet daily audit does not end a rise.
STOPPED_AFTER_S = 1.5 * DAY_S
# Links flap and count errors while a host starts.
BRING_UP_S = 15 * 60

ECC = "corrected ECC errors"
LIFETIME_ECC = "lifetime corrected ECC errors"
ROWS = "memory repairs for corrected errors"
HOST_MEMORY = "corrected memory errors"
PCIE = "corrected PCIe errors"
PCIE_REPLAYS = "PCIe replays"
XGMI = "corrected xGMI errors"
_PLACE = " on "


@dataclass(frozen=True)
class Kind:
    """How one kind of counter behaves."""

    rule: str  # the rule that judges these errors, or the nearest one
    margin: int  # fewer new errors than this never count as a rise
    # memory: a boot resets it. link: a boot resets it, and adds errors of its own. lifetime: a boot leaves it alone.
    behaviour: Literal["memory", "link", "lifetime"]
    stops_at: int | None = None


_FEW = 3  # for events that interrupt a link or use up spare memory
_SOME = 10
_NVLINK_ERRORS = Kind("fabric.errors", _SOME, "link")
_NVLINK_EVENTS = Kind("fabric.errors", _FEW, "link")

KINDS = {
    ECC: Kind("gpu.ecc", _SOME, "memory"),
    LIFETIME_ECC: Kind("gpu.ecc", _SOME, "lifetime"),
    ROWS: Kind("gpu.memory_repair", _FEW, "lifetime"),
    HOST_MEMORY: Kind("host.hardware_errors", _SOME, "memory"),
    PCIE: Kind("pcie.errors", _SOME, "link"),
    PCIE_REPLAYS: Kind("pcie.errors", 100, "link"),  # working H100s show more than a hundred since their reset
    XGMI: Kind("fabric.errors", _SOME, "link"),
    # "NVLink" and a label of NVLINK_COUNTERS. Bit error rates are not counts, and overruns come from congestion.
    "NVLink replay errors": _NVLINK_ERRORS,
    "NVLink crc errors": _NVLINK_ERRORS,
    "NVLink crc flit errors": _NVLINK_ERRORS,
    "NVLink crc data errors": _NVLINK_ERRORS,
    "NVLink recovery errors": _NVLINK_EVENTS,
    "NVLink malformed packet errors": _NVLINK_ERRORS,
    "NVLink rx errors": _NVLINK_ERRORS,
    "NVLink rx remote errors": _NVLINK_ERRORS,
    "NVLink rx general errors": _NVLINK_ERRORS,
    "NVLink local link integrity errors": _NVLINK_EVENTS,
    "NVLink effective errors": _NVLINK_ERRORS,
    "NVLink symbol errors": _NVLINK_ERRORS,
    "NVLink link recovery successful events": _NVLINK_EVENTS,
    "NVLink link recovery failed events": _NVLINK_EVENTS,
    # Those of RDMA_COUNTERS. Their widths are in Linux's drivers/infiniband/core/sysfs.c.
    "link_downed": Kind("rdma.errors", _FEW, "link", stops_at=255),
    "link_error_recovery": Kind("rdma.errors", _FEW, "link", stops_at=255),
    "local_link_integrity_errors": Kind("rdma.errors", _FEW, "link", stops_at=15),
    "port_rcv_errors": Kind("rdma.errors", _SOME, "link", stops_at=65535),
    "symbol_error": Kind("rdma.errors", _SOME, "link", stops_at=65535),
}


def name_at(counter: str, place: str) -> str:
    """Return the name of a counter that a device has several of, such as `link_downed on mlx5_0/1`."""
    return f"{counter}{_PLACE}{place}"


def kind_of(name: str) -> Kind | None:
    """Return the kind of a counter, with or without its place. Return None for one that is not compared."""
    return KINDS.get(name.partition(_PLACE)[0])
