"""Which device and which host is which. A history may have one device twice, or two machines under one name."""

from __future__ import annotations

import re
from itertools import combinations

from gpupolicy.energy.observed import Observation, ObservedDevice, ObservedHost, Window

# GPU-00000000-0000, GPU-xxxxxxxx, <redacted>, [N/A], or nothing at all
_MASKED_UUID = re.compile(
    r"(?:GPU-)?(?:[\W0]*|.*(?:xxx|\*|redact|mask|N/A|unknown).*)|\[.*",
    re.IGNORECASE,
)
_IP_ADDRESS = re.compile(r"[\d.]+")
_MOST_NOTES = 20
_MOST_DEVICES_COMPARED = 50  # of one name on one host, since every pair is compared

_Record = tuple[ObservedHost, ObservedDevice]


def real_uuid(uuid: str) -> str | None:
    """Return the UUID, or None if it was masked or could not be read."""
    if _MASKED_UUID.fullmatch(uuid):
        return None
    return uuid


def short_name(host: str) -> str:
    """Return a host's name in lower case and without its domain. An IP address stays whole."""
    if _IP_ADDRESS.fullmatch(host):
        return host
    return host.lower().partition(".")[0]


def resolve_duplicates(observation: Observation) -> Observation:
    """Make each device of a history count once, and add notes on what was found.

    Of two records of one device at one time, only the longer counts. A device that was moved
    counts on each of its hosts in turn. The observation is changed in place, and returned.
    """
    notes = []
    for host in observation.hosts:
        if host.aliases:
            notes.append(
                f"{', '.join(host.aliases)} and {host.name} have the same devices, which count once, under {host.name}."
            )

    for records in _records_by_uuid(observation).values():
        dropped = _drop_overlapping(records)
        if dropped:
            observation.is_partial = True
            notes += dropped

    for host in observation.hosts:
        if _has_two_devices_in_one_place(host):
            host.is_mixed = True
            notes.append(f"{host.name} has two devices in one place at one time, so it may be several machines.")

    distinct_notes = list(dict.fromkeys(notes))
    observation.notes += distinct_notes[:_MOST_NOTES]
    observation.is_history = True
    return observation


def _records_by_uuid(observation: Observation) -> dict[str, list[_Record]]:
    records: dict[str, list[_Record]] = {}
    for host in observation.hosts:
        for device in host.devices:
            if device.uuid:
                records.setdefault(device.uuid, []).append((host, device))
    return records


def _drop_overlapping(records: list[_Record]) -> list[str]:
    """Remove each record of one device that overlaps a longer record, and return a note for each."""
    notes = []
    kept: list[_Record] = []
    for host, device in sorted(records, key=_length_s, reverse=True):
        owners = [kept_host for kept_host, kept_device in kept if _overlap(device, kept_device)]
        if not owners:
            kept.append((host, device))
            continue
        owner = owners[0]
        host.devices = [other for other in host.devices if other is not device]
        if owner is not host:
            host.lacking = f"one of its devices is counted under {owner.name}"
        notes.append(f"{host.name} repeats a device of {owner.name}. Only the longer record of that device counts.")
    return notes


def _has_two_devices_in_one_place(host: ObservedHost) -> bool:
    """Say whether two devices had the same address or index at the same time."""
    by_name: dict[str, list[ObservedDevice]] = {}
    for device in host.devices:
        if device.name:
            by_name.setdefault(device.name, []).append(device)
    for devices in by_name.values():
        for one, other in combinations(devices[:_MOST_DEVICES_COMPARED], 2):
            if _overlap(one, other):
                return True
    return False


def _span(device: ObservedDevice) -> Window:
    assert device.meter, "every device of a history has a meter"
    return device.meter.span()


def _length_s(record: _Record) -> float:
    _, device = record
    start, end = _span(device)
    return end - start


def _overlap(one: ObservedDevice, other: ObservedDevice) -> bool:
    """Say whether two devices have readings from the same time."""
    one_start, one_end = _span(one)
    other_start, other_end = _span(other)
    return max(one_start, other_start) < min(one_end, other_end)
