"""Measures a device by its energy counter in several snapshots.

Only the counter is used, because two instants of power say nothing about the time between them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from gpupolicy.energy.meter import Meter, Reading, Settings
from gpupolicy.energy.observed import ObservedDevice
from gpupolicy.energy.sources.power_records import Record, are_of_one_boot, readings_of
from gpupolicy.model.reading import Unread
from gpupolicy.model.snapshot import Snapshot


class _Visit(NamedTuple):
    """What one snapshot has about a device."""

    snapshot: Snapshot
    record: Record
    reading: Reading | None  # the first in the record


def measure_between(
    device: ObservedDevice,
    snapshots: Sequence[Snapshot],
    records: Sequence[Record],
    most_w: float,
) -> ObservedDevice:
    """Return the device with a meter, from its record in each snapshot.

    `most_w` is more than the device can draw. It shows how soon the counter may wrap.
    """
    if len(snapshots) < 2:
        return replace(device, reason="there is only one snapshot of its host")
    visits = []
    for snapshot, record in zip(snapshots, records, strict=True):
        readings = readings_of(snapshot, record)
        visits.append(_Visit(snapshot, record, readings[0] if readings else None))

    meter = Meter(Settings())
    reason = None
    for earlier, later in pairwise(visits):
        reason = _add_difference(meter, earlier, later, most_w) or reason

    is_limit_partial = False
    for visit in visits:
        if visit is visits[-1]:  # the facts are those of the last snapshot
            limit_w = device.limit_w
        else:
            limit_w = visit.reading.limit_w if visit.reading else None
        if limit_w is None:
            is_limit_partial = True
        else:
            meter.add_limit(_collected_at(visit.snapshot), limit_w)

    window = None
    moments = [visit.reading.moment for visit in visits if visit.reading]
    if moments:
        window = (min(moments), max(moments))
    return replace(
        device,
        meter=meter,
        window=window,
        reason=reason,
        has_timeline=False,
        is_limit_partial=is_limit_partial,
    )


def _add_difference(meter: Meter, earlier: _Visit, later: _Visit, most_w: float) -> str | None:
    """Add the counter's difference between two snapshots to the meter, or return why that cannot be done."""
    if isinstance(earlier.record, Unread):
        return str(earlier.record)
    if isinstance(later.record, Unread):
        return str(later.record)
    if not are_of_one_boot(earlier.snapshot, later.snapshot):
        return "the snapshots are not of one boot"

    before = earlier.reading
    after = later.reading
    if before is None or after is None or before.joules is None or after.joules is None:
        return "it has no energy counter"
    wrap_j = later.record.get("wrap_j")
    range_j = later.record.get("range_j", wrap_j or math.inf)
    if (after.moment - before.moment) * most_w > range_j:
        return "its counter may have wrapped more than once between the snapshots"

    end_j = after.joules
    if wrap_j and end_j < before.joules:
        end_j += wrap_j
    meter.add_total(before.moment, after.moment, end_j - before.joules)
    return None


def _collected_at(snapshot: Snapshot) -> float:
    """Return the moment of a snapshot, or 0 if it has no date."""
    if not snapshot.collected_at:
        return 0.0
    return datetime.fromisoformat(snapshot.collected_at.replace("Z", "+00:00")).timestamp()
