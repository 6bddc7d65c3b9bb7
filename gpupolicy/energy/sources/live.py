"""A node's devices with their power readings: from one measurement, or from the counters of several snapshots."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from gpupolicy.energy.meter import Meter, Settings
from gpupolicy.energy.observed import ObservedDevice, ObservedHost
from gpupolicy.facts.values import address_or_none
from gpupolicy.model.facts import Facts, lost_devices
from gpupolicy.model.gpu import Gpu, is_second_die
from gpupolicy.model.reading import Reason, Unread, known
from gpupolicy.model.snapshot import Snapshot, failure

_BOOT = "/proc/sys/kernel/random/boot_id"
_PACKAGE_W = 600.0  # more than a CPU package draws
Record = Mapping[str, Any] | Unread


def taken_at(snapshot: Snapshot) -> tuple[bool, str]:
    """One that says why its host gave nothing sorts last, so that the host is not taken as measured."""
    return bool(snapshot.error), snapshot.collected_at or ""


def counters_only(snapshot: Snapshot) -> Snapshot:
    kept = {
        kind: {name: value for name, value in table.items() if name.startswith(("power ", _BOOT))}
        for kind, table in snapshot.evidence.items()
    }
    return replace(snapshot, evidence=kept)


def _record(snapshot: Snapshot, gpu: Gpu) -> Record:
    found = snapshot.extract("power nvml" if gpu.vendor == "nvidia" else "power sysfs")
    if isinstance(gpu.power.limit_w, Unread) and gpu.power.limit_w.reason not in (Reason.UNSUPPORTED, Reason.ABSENT):
        why = gpu.power.limit_w
    else:
        why = Unread(Reason.NOT_LISTED, "", "its driver gave no readings of it")
    if isinstance(found, Unread):
        return why if why.reason is not Reason.NOT_LISTED else replace(found, source="its power")
    return next((record for name, record in found.items() if address_or_none(name) == gpu.address), why)


def _packages(snapshot: Snapshot) -> dict[str, Record]:
    found = known(snapshot.extract("power packages")) or {}
    return {str(name): failure(record, "RAPL") if "error" in record else record for name, record in found.items()}


def _readings(snapshot: Snapshot, record: Mapping[str, Any]) -> list[list[Any]]:
    offset = float(snapshot.extract("power clock")["offset"])
    readings: list[list[Any]] = [
        [offset + moment, *(value if value is None else float(value) for value in rest)]
        for moment, *rest in record["readings"]
    ]
    if not all(0 < reading[0] < 2**33 for reading in readings):
        raise ValueError("a reading's time is out of range")
    return readings


def _measure(device: ObservedDevice, snapshot: Snapshot, record: Record, settings: Settings) -> ObservedDevice:
    if isinstance(record, Unread):
        return replace(device, reason=str(record))
    readings, meter = _readings(snapshot, record), Meter(settings, record.get("wrap_j") and float(record["wrap_j"]))
    for moment, watts, joules, limit, load in readings:
        meter.add(moment, watts, joules, device.limit_w if limit is None else limit, load)
    if not any(reading[1] is not None or reading[2] is not None for reading in readings):
        return replace(device, reason="it gave neither its power nor an energy counter")
    end = max(meter.last, meter.first + 0.99 * float(snapshot.extract("power clock")["seconds"]))
    return replace(device, meter=meter, window=(meter.first, end), is_package=bool(record.get("package_only")))


def _limit(snapshot: Snapshot, record: Record) -> float | None:
    readings = [] if isinstance(record, Unread) else _readings(snapshot, record)
    return readings[0][3] if readings else None


def _moment(snapshot: Snapshot) -> float:
    return datetime.fromisoformat((snapshot.collected_at or "1970-01-01T00:00:00Z").replace("Z", "+00:00")).timestamp()


def _between(device: ObservedDevice, records: Sequence[tuple[Snapshot, Record]], most_w: float) -> ObservedDevice:
    """Counters alone: two instants of power say nothing of the time between them."""
    if len(records) < 2:
        return replace(device, reason="there is only one snapshot of its host")
    meter, reason = Meter(Settings()), None
    for (earlier, before), (later, after) in pairwise(records):
        if isinstance(before, Unread) or isinstance(after, Unread):
            reason = str(before if isinstance(before, Unread) else after)
            continue
        (start, _, first, *_), (end, _, last, *_) = (
            (_readings(*pair) or [[0, None, None]])[0] for pair in ((earlier, before), (later, after))
        )
        if known(earlier.word(_BOOT)) is None or earlier.word(_BOOT) != later.word(_BOOT):
            reason = "the snapshots are not of one boot"
        elif first is None or last is None:
            reason = "it has no energy counter"
        elif (end - start) * most_w > after.get("range_j", after.get("wrap_j") or math.inf):
            reason = "its counter may have wrapped more than once between the snapshots"
        else:
            wrapped = last + (after.get("wrap_j") or 0) * (last < first)
            meter.add_total(start, end, wrapped - first)
    moments = [
        float(_readings(snapshot, record)[0][0])
        for snapshot, record in records
        if not isinstance(record, Unread) and record["readings"]
    ]
    window = (min(moments), max(moments)) if moments else None
    limits = [_limit(*pair) for pair in records[:-1]] + [device.limit_w]
    for (snapshot, _), limit in zip(records, limits, strict=True):
        if limit is not None:
            meter.add_limit(_moment(snapshot), limit)
    return replace(
        device, meter=meter, window=window, reason=reason, is_resolved=False, is_limit_partial=None in limits
    )


def observe(snapshots: Sequence[Snapshot], facts: Facts, settings: Settings | None) -> ObservedHost:
    """`facts` are the last snapshot's. With `settings` it holds a measurement; without, the counters are compared."""
    last = snapshots[-1]

    def metered(device: ObservedDevice, records: list[Record], most_w: float) -> ObservedDevice:
        if settings:
            return _measure(device, last, records[-1], settings)
        return _between(device, list(zip(snapshots, records, strict=True)), most_w)

    def of_gpu(gpu: Gpu) -> ObservedDevice:
        limits: dict[str, Any] = {
            name: known(getattr(gpu.power, name)) for name in ("limit_w", "default_w", "min_w", "max_w")
        }
        device = ObservedDevice(gpu.subject, address=gpu.address, vendor=gpu.vendor, model=known(gpu.model), **limits)
        if is_second_die(gpu, facts.gpus):
            return replace(device, is_second_die=True, limit_w=None)
        if gpu.vendor in ("aws", "google") or gpu.bound_driver == "habanalabs":
            return replace(device, is_available=False, reason="this kind of device reports neither power nor energy")
        return metered(
            device,
            [_record(snapshot, gpu) for snapshot in snapshots],
            1.2 * (device.default_w or device.limit_w or 1000),
        )

    absent = Unread(Reason.NOT_COLLECTED, "RAPL", "was not collected")
    cpus = [
        metered(ObservedDevice(name), [_packages(one).get(name, absent) for one in snapshots], _PACKAGE_W)
        for name in _packages(last)
    ]
    lost = lost_devices(facts)
    lacking = (
        str(facts.bus_scanned) if isinstance(facts.bus_scanned, Unread) else "a device is off the bus" if lost else None
    )
    return ObservedHost(
        last.host, list(map(of_gpu, facts.gpus)), cpus, None, lacking, last.groups, last.rack, last.rack_size
    )
