"""Tells which host and which device a Prometheus series is of."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from gpupolicy.energy.identity import real_uuid, short_name
from gpupolicy.energy.meter import Meter, Settings
from gpupolicy.energy.observed import ObservedDevice, ObservedHost
from gpupolicy.energy.sources.prometheus import exporters
from gpupolicy.energy.sources.prometheus.exporters import Labels
from gpupolicy.facts.values import address_or_none

DeviceKey = tuple[str, str]  # the host, and what tells the device from the others of that host

_SHORTEST_SERIAL = 8  # characters; a shorter text may be the same on many hosts


class SeriesDevices:
    """The hosts and devices that the series have named so far."""

    def __init__(self, settings: Settings, named_hosts: Sequence[str]) -> None:
        self.settings = settings
        self.by_key: dict[DeviceKey, ObservedDevice] = {}
        self._named = {short_name(host) for host in named_hosts}  # the user tells these apart
        self._main_names: dict[str, str] = {}  # for each host name, the one that its devices count under
        self._host_by_uuids: dict[frozenset[str], str] = {}
        self._first_serials: dict[DeviceKey, str] = {}  # the first that was seen at each index

    def add_hosts(self, all_labels: Iterable[Labels]) -> None:
        """Learn the hosts of these series. Call this before `add_device`.

        A new name with exactly the devices of a known host is that host again, as a second scraper
        or a pod names it.
        """
        uuids_by_host: dict[str, set[str]] = {}
        for labels in all_labels:
            uuids = uuids_by_host.setdefault(exporters.host_of(labels), set())
            uuid = real_uuid(exporters.uuid_of(labels))
            if uuid:
                uuids.add(uuid)

        for host, uuids in uuids_by_host.items():
            if host in self._main_names:
                continue
            self._main_names[host] = host
            if uuids:
                known_host = self._host_by_uuids.setdefault(frozenset(uuids), host)
                if not self._are_named_apart(host, known_host):
                    self._main_names[host] = known_host

    def add_device(self, metric_name: str, labels: Labels) -> DeviceKey | None:
        """Return the key of a series' device, and add the device if it is new.

        Return None for a series that is not of a device.
        """
        device_id = exporters.device_of(labels)
        if device_id is None:
            return None
        host = self._main_names[exporters.host_of(labels)]
        key = (host, device_id)
        serial = exporters.serial_of(labels)
        if serial and self._first_serials.setdefault(key, serial) != serial:
            key = (host, f"{device_id} {serial}")  # another board at the same index
        if key not in self.by_key:
            self.by_key[key] = self._new_device(key, metric_name, labels)
        return key

    def hosts(self) -> list[ObservedHost]:
        """Return the hosts, with the devices that were there within the window."""
        hosts: dict[str, ObservedHost] = {}
        for (name, _), device in self.by_key.items():
            assert device.meter
            if device.meter.last == -math.inf:  # it has no reading at all
                device.is_second_die = exporters.has_two_dies(device.model)
            elif device.meter.last < self.settings.since or device.meter.first > self.settings.until:
                continue  # it was seen only in the margin around the window
            hosts.setdefault(name, ObservedHost(name)).devices.append(device)

        for name, main_name in self._main_names.items():
            if name != main_name and main_name in hosts:
                hosts[main_name].aliases += (name,)
        for uuids, name in self._host_by_uuids.items():
            if name in hosts and _has_unrelated_alias(hosts[name]):
                # Its boards may have moved to another machine, and others have taken their place.
                hosts[name].is_mixed = any(device.uuid not in uuids for device in hosts[name].devices)
        return list(hosts.values())

    def _are_named_apart(self, one: str, other: str) -> bool:
        """Say whether the user named these as two different hosts."""
        short_names = {short_name(one), short_name(other)}
        return len(short_names) == 2 and short_names <= self._named

    def _new_device(self, key: DeviceKey, metric_name: str, labels: Labels) -> ObservedDevice:
        address = address_or_none(labels.get("pci_bus_id"))
        index = exporters.index_of(labels)
        if address:
            name = address
        elif index:
            name = f"GPU {index}"
        else:
            _, name = key

        uuid = exporters.uuid_of(labels)
        serial = exporters.serial_of(labels)
        if not uuid and len(serial) >= _SHORTEST_SERIAL:
            uuid = f"{serial} {index}"  # the dies of a board share its serial number

        meter = Meter(self.settings)
        meter.is_coarse = True  # an exporter repeats what it last read
        return ObservedDevice(
            name,
            meter,
            uuid=real_uuid(uuid),
            address=address,
            vendor=exporters.vendor_of(metric_name),
            model=exporters.model_of(labels),
        )


def _has_unrelated_alias(host: ObservedHost) -> bool:
    """Say whether a host has another name that differs by more than its domain."""
    return any(short_name(alias) != short_name(host.name) for alias in host.aliases)
