"""The error counters and the states of the host's own hardware."""

from __future__ import annotations

from gpupolicy.facts.values import total
from gpupolicy.model.hardware_errors import HardwareErrors
from gpupolicy.model.reading import Reading, then, unless_absent
from gpupolicy.model.snapshot import Snapshot

_MEMORY_CONTROLLERS = "/sys/devices/system/edac/mc"
_NVME_CONTROLLERS = "/sys/class/nvme"
_NETWORK_TRANSPORTS = ("tcp", "rdma", "fc", "loop")


def parse(snapshot: Snapshot) -> HardwareErrors:
    """Return what the host's hardware has counted in this boot."""
    controllers = _names(snapshot, _MEMORY_CONTROLLERS)
    corrected = then(controllers, _memory_errors, snapshot, "ce_count")
    return HardwareErrors(
        uncorrectable_memory=then(controllers, _memory_errors, snapshot, "ue_count"),
        corrected_by_controller=corrected,
        corrected_memory=then(corrected, lambda counts: total(counts.values())),
        nvme_states=then(_names(snapshot, _NVME_CONTROLLERS), _nvme_states, snapshot),
    )


def _names(snapshot: Snapshot, folder: str) -> Reading[list[str]]:
    """Return the controllers in a folder. A kernel that has no driver for any has no such folder."""
    none: list[str] = []
    return unless_absent(snapshot.since(2, snapshot.names(folder)), none)


def _memory_errors(controllers: list[str], snapshot: Snapshot, file: str) -> dict[str, Reading[int]]:
    return {name: snapshot.number(f"{_MEMORY_CONTROLLERS}/{name}/{file}") for name in controllers}


def _nvme_states(controllers: list[str], snapshot: Snapshot) -> dict[str, Reading[str]]:
    states = {}
    for name in controllers:
        if snapshot.text(f"{_NVME_CONTROLLERS}/{name}/transport") not in _NETWORK_TRANSPORTS:
            states[name] = snapshot.word(f"{_NVME_CONTROLLERS}/{name}/state")
    return states
