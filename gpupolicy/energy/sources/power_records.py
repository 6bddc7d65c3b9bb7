"""Finds the power readings that the probe left in a snapshot.

The probe writes one record for each device and each CPU package, such as
`{"readings": [[5231.2, 412.5, 81234567.0, 500.0, 97.0]], "wrap_j": null}`.
"""

from __future__ import annotations

from dataclasses import replace

from gpupolicy.energy.meter import Reading
from gpupolicy.facts.values import address_or_none
from gpupolicy.model import evidence
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, Unread, known
from gpupolicy.model.snapshot import Snapshot, failure

Record = evidence.PowerMeter | Unread

# The probe reads these vendors' devices through a library, and all others through sysfs.
_EVIDENCE_BY_VENDOR = {"nvidia": evidence.POWER_NVML}
_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_LATEST_MOMENT = 2**33  # in the year 2242


def gpu_record(snapshot: Snapshot, gpu: Gpu) -> Record:
    """Return a device's record, or the reason why the snapshot has none."""
    records = snapshot.extract(_EVIDENCE_BY_VENDOR.get(gpu.vendor, evidence.POWER_SYSFS))
    if not isinstance(records, Unread):
        for address, record in records.items():
            if address_or_none(address) == gpu.address:
                return record

    # If the device's limit could not be read either, that has the more exact reason.
    limit_w = gpu.power.limit_w
    if isinstance(limit_w, Unread) and limit_w.reason not in (Reason.UNSUPPORTED, Reason.ABSENT):
        why = limit_w
    else:
        why = Unread(Reason.NOT_LISTED, "", "its driver gave no readings of it")
    if isinstance(records, Unread) and why.reason is Reason.NOT_LISTED:
        return replace(records, source="its power")
    return why


def cpu_records(snapshot: Snapshot) -> dict[str, Record]:
    """Return the record of each CPU package, by the name of its RAPL zone."""
    records: dict[str, Record] = {}
    for name, record in (known(snapshot.extract(evidence.POWER_PACKAGES)) or {}).items():
        if "error" in record:
            records[str(name)] = failure(record, "RAPL")
        else:
            records[str(name)] = record
    return records


def readings_of(snapshot: Snapshot, record: Record) -> list[Reading]:
    """Return a record's readings. Their moments are turned from the node's uptime into real time.

    Raises ValueError or TypeError if the record is damaged.
    """
    if isinstance(record, Unread):
        return []
    offset = float(_clock(snapshot)["offset"])
    readings = []
    for uptime, watts, joules, limit_w, load in record["readings"]:
        moment = offset + uptime
        if not 0 < moment < _LATEST_MOMENT:
            raise ValueError("a reading's time is out of range")
        readings.append(Reading(moment, _number(watts), _number(joules), _number(limit_w), _number(load)))
    return readings


def requested_seconds(snapshot: Snapshot) -> float:
    """Return how long the probe was asked to measure."""
    return float(_clock(snapshot)["seconds"])


def are_of_one_boot(one: Snapshot, other: Snapshot) -> bool:
    """Say whether the node is known not to have rebooted between two snapshots."""
    boot_id = known(one.word(_BOOT_ID))
    return boot_id is not None and boot_id == other.word(_BOOT_ID)


def counters_only(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot without all the evidence that this module does not read."""
    kept = {}
    for kind, table in snapshot.evidence.items():
        kept[kind] = {name: value for name, value in table.items() if name.startswith(("power ", _BOOT_ID))}
    return replace(snapshot, evidence=kept)


def _clock(snapshot: Snapshot) -> evidence.PowerClock:
    clock = snapshot.extract(evidence.POWER_CLOCK)
    if isinstance(clock, Unread):
        raise ValueError("it has power readings, but not their clock")
    return clock


def _number(value: float | None) -> float | None:
    if value is None:
        return None
    return float(value)
