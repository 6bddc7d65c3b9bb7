"""Finds the versions and the parts of a host that changed.

Each is compared with what was last read, so an audit that could not read it neither shows a change nor hides one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpupolicy.compare.swaps import Machine, swaps
from gpupolicy.model.history import Event
from gpupolicy.model.host_summary import GpuSummary, Inventory, chassis_serial, typed_summary
from gpupolicy.model.report import HostReport
from gpupolicy.report.phrases import join_present

_IN_FIRST_EVENT = ("OS", "kernel", "driver")


class KnownHost:
    """What was last read of a host's versions and parts."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._was_audited = False
        self._error: str | None = None
        self._versions: dict[str, str] = {}
        self._machine: Machine | None = None
        self._last_inventory: object = None

    def update(self, hosts: Sequence[HostReport], error: str | None, at: str) -> list[Event]:
        """Take in the next audit, in each of the ways in which it was judged, and return what it changed."""
        events = []
        for host in hosts:
            if host.inventory == self._last_inventory:  # as when only a result has changed
                continue
            self._last_inventory = host.inventory
            inventory = typed_summary(host.inventory)
            if inventory:
                events += self._swaps(Machine(self._name, inventory, host.kind, host.origin), at)
                events += self._version_changes(inventory, at)

        if not self._was_audited:
            versions = [f"{name} {self._versions[name]}" for name in _IN_FIRST_EVENT if name in self._versions]
            events.append(Event(self._name, at, "first_audit", ", ".join(versions)))
        if error and not self._error:
            events.append(Event(self._name, at, "not_assessed", error))
        elif self._error and not error:
            events.append(Event(self._name, at, "assessed", "the host is assessed again"))
        self._was_audited = True
        self._error = error
        return events

    def _version_changes(self, inventory: Inventory, at: str) -> list[Event]:
        events = []
        for name, version in _versions(inventory).items():
            earlier = self._versions.get(name)
            if earlier and earlier != version:
                events.append(Event(self._name, at, "version", f"{name} {earlier} -> {version}"))
            self._versions[name] = version
        return events

    def _swaps(self, machine: Machine, at: str) -> list[Event]:
        if self._machine is None:
            self._machine = machine
        if all(machine.inventory.get(part) == self._machine.inventory.get(part) for part in ("gpus", "chassis")):
            return []
        events = []
        for swap in swaps(self._machine, machine):
            text = f"{swap.setting} {swap.old} -> {swap.new}: {swap.note}"
            events.append(Event(self._name, at, "swapped", text, subject=swap.subject))
        self._machine = replace(machine, inventory=_with_last_known_parts(machine.inventory, self._machine.inventory))
        return events


def _versions(inventory: Inventory) -> dict[str, str]:
    """Return each version that was read, by its name in the timeline."""
    versions = {
        "OS": join_present(" ", inventory["os"]["id"], inventory["os"]["version"]),
        "kernel": inventory["kernel"]["release"],
        "driver": inventory["driver"]["version"],
        "driver release": inventory["driver"]["release"],
        "BIOS": inventory["bios"],
        "BMC": inventory.get("bmc"),
        "GPU firmware": _all_of(gpu["firmware"] for gpu in inventory["gpus"]),
        "NIC firmware": _all_of(nic["firmware"] for nic in inventory["nics"] or ()),
    }
    for name, installed in (inventory["runtime"] | inventory.get("packages", {})).items():
        versions[name] = _all_of(installed)
    return {name: version for name, version in versions.items() if version}


def _all_of(versions: Iterable[str | None]) -> str:
    return " and ".join(sorted({version for version in versions if version}))


def _with_last_known_parts(inventory: Inventory, earlier: Inventory) -> Inventory:
    """Return a summary in which a board that is gone or silent is still the one that was last known there.

    A broken board is often so in the last audit before it is replaced.
    """
    identified = [gpu for gpu in inventory["gpus"] if _identity(gpu)]
    addresses = {gpu["address"] for gpu in identified}
    identities = {_identity(gpu) for gpu in identified}
    room = max(len(inventory["gpus"]), len(earlier["gpus"])) - len(identified)
    lost = [gpu for gpu in earlier["gpus"] if gpu["address"] not in addresses and _identity(gpu) not in identities]
    known = inventory.copy()
    known["gpus"] = identified + lost[:room]
    if not chassis_serial(inventory) and "chassis" in earlier:
        known["chassis"] = earlier["chassis"]
    return known


def _identity(gpu: GpuSummary) -> str | None:
    return gpu.get("uuid") or gpu.get("serial")
