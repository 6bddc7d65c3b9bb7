"""A node's devices with their power readings: from one measurement, or from several snapshots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpupolicy.energy.meter import Meter, Settings
from gpupolicy.energy.observed import ObservedDevice, ObservedHost
from gpupolicy.energy.sources import counters, power_records
from gpupolicy.energy.sources.power_records import Record
from gpupolicy.knowledge import vendors
from gpupolicy.knowledge.devices import can_be_capped, is_second_die
from gpupolicy.model.facts import Facts, ignored_with_limit, lost_devices
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, Unread, known
from gpupolicy.model.snapshot import Snapshot

_MOST_CPU_PACKAGE_W = 600.0
_ASSUMED_LIMIT_W = 1000


def snapshot_order(snapshot: Snapshot) -> tuple[bool, str]:
    """Return a key that sorts a host's snapshots by time.

    A snapshot with an error sorts last, so that its host is not taken as measured.
    """
    return bool(snapshot.error), snapshot.collected_at or ""


def observe_host(snapshots: Sequence[Snapshot], facts: Facts, settings: Settings | None) -> ObservedHost:
    """Return a host from its snapshots in order of time. `facts` are those of the last snapshot.

    With `settings`, the last snapshot has a measurement. Without, the counters are compared.
    """
    last = snapshots[-1]

    def with_meter(device: ObservedDevice, records: list[Record], most_w: float) -> ObservedDevice:
        if settings:
            return _measure(device, last, records[-1], settings)
        return counters.measure_between(device, snapshots, records, most_w)

    cpus = []
    not_collected = Unread(Reason.NOT_COLLECTED, "RAPL", "was not collected")
    for name in power_records.cpu_records(last):
        records = [power_records.cpu_records(snapshot).get(name, not_collected) for snapshot in snapshots]
        cpus.append(with_meter(ObservedDevice(name), records, _MOST_CPU_PACKAGE_W))

    devices = []
    for gpu in facts.gpus:
        device = _device_of(gpu, facts)
        if device.is_available and not device.is_second_die:
            records = [power_records.gpu_record(snapshot, gpu) for snapshot in snapshots]
            most_w = 1.2 * (device.default_w or device.limit_w or _ASSUMED_LIMIT_W)
            device = with_meter(device, records, most_w)
        devices.append(device)

    return ObservedHost(
        last.host,
        devices,
        cpus,
        lacking=_why_devices_may_be_missing(facts),
        ignored_count=ignored_with_limit(facts),
        groups=last.groups,
        rack=last.rack,
        rack_size=last.rack_size,
    )


def _device_of(gpu: Gpu, facts: Facts) -> ObservedDevice:
    """Return a device with its limits, but without a meter."""
    vendor = vendors.of_device(gpu.vendor, known(gpu.pci_id))
    device = ObservedDevice(
        gpu.subject,
        can_be_capped=can_be_capped(gpu),
        address=gpu.address,
        vendor=gpu.vendor,
        model=known(gpu.model),
        limit_w=known(gpu.power.limit_w),
        default_w=known(gpu.power.default_w),
        min_w=known(gpu.power.min_w),
        max_w=known(gpu.power.max_w),
    )
    if is_second_die(gpu, facts.gpus):
        return replace(device, is_second_die=True, limit_w=None)
    if not vendor.energy:
        reason = "gpupolicy cannot measure the energy of this kind of device"
        return replace(device, is_available=False, reason=reason)
    return device


def _measure(device: ObservedDevice, snapshot: Snapshot, record: Record, settings: Settings) -> ObservedDevice:
    """Return the device with a meter that has the readings of one measurement."""
    if isinstance(record, Unread):
        return replace(device, reason=str(record))
    readings = power_records.readings_of(snapshot, record)
    if all(reading.watts is None and reading.joules is None for reading in readings):
        return replace(device, reason="it gave neither its power nor an energy counter")

    wrap_j = record.get("wrap_j")
    meter = Meter(settings, float(wrap_j) if wrap_j else None)
    for moment, watts, joules, limit_w, load in readings:
        if limit_w is None:
            meter.add(moment, watts, joules, device.limit_w, load)
        else:
            meter.add(moment, watts, joules, limit_w, load)
    # If the readings stop early, the rest of the requested time is a gap.
    end = max(meter.last, meter.first + 0.99 * power_records.requested_seconds(snapshot))
    is_package = bool(record.get("package_only"))
    return replace(device, meter=meter, window=(meter.first, end), is_package=is_package)


def _why_devices_may_be_missing(facts: Facts) -> str | None:
    if isinstance(facts.bus_scanned, Unread):
        return str(facts.bus_scanned)
    if lost_devices(facts):
        return "a device is off the bus"
    return None
