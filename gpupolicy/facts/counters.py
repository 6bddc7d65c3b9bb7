"""Gathers a host's error counters from its facts, in the small form that a history stores."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from gpupolicy.facts.values import search
from gpupolicy.knowledge import error_counters
from gpupolicy.knowledge.error_counters import name_at
from gpupolicy.model.counters import HIGHEST_COUNT, CounterGroup, Counters
from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Gpu, Placement
from gpupolicy.model.host_summary import identifier
from gpupolicy.model.rdma import Nic
from gpupolicy.model.reading import Reading, Unread, known, then
from gpupolicy.model.snapshot import Snapshot

_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_STAT = "/proc/stat"
_NVLINK_NAMES = tuple(name for name in error_counters.KINDS if name.startswith("NVLink "))


@dataclass
class _Group:
    """Counters that are read together, with those that are 0 or unread."""

    subject: str | None
    owner: str  # tells the counters from those of another board in the same place
    counts: dict[str, Reading[int]]


def parse(snapshot: Snapshot, facts: Facts) -> Counters | None:
    """Return the error counters that were read on a host, or None if there is none, as in an image."""
    boot_id = known(search(snapshot.text(_BOOT_ID), r"\A([0-9a-f-]{1,36})\Z", _BOOT_ID))
    groups = []
    all_zero = []
    for group in _groups(facts, boot_id):
        names = []
        above_zero = {}
        for name, count in group.counts.items():
            if isinstance(count, int) and 0 <= count <= HIGHEST_COUNT:
                names.append(name)
                if count:
                    above_zero[name] = int(count)
        if above_zero:
            groups.append(CounterGroup(_id_of(group, names), group.subject, above_zero))
        elif names:
            all_zero.append(_id_of(group, names))
    if not groups and not all_zero:
        return None
    booted_at = then(search(snapshot.text(_STAT), r"^btime (\d{1,11})$", _STAT), int)
    return Counters(boot_id, known(booted_at), tuple(groups), " ".join(all_zero))


def _id_of(group: _Group, names: list[str]) -> str:
    """Return a group's id. Histories compare the ids that different releases made, so this must not change."""
    text = "\n".join([group.subject or "", group.owner, *names])
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _groups(facts: Facts, boot_id: str | None) -> Iterator[_Group]:
    """Yield the groups. Those of a GPU are apart, so that a vendor's tool that fails does not affect the others."""
    seen_ports: set[str] = set()
    for gpu in facts.gpus:
        # A board that has no identity is known to be the same only until the next boot.
        board = identifier(gpu.uuid) or identifier(gpu.serial) or boot_id or ""
        yield _Group(gpu.subject, board, _corrected_errors(gpu))
        yield _Group(gpu.subject, board, _pcie_errors(gpu.placement, seen_ports))
        if gpu.vendor == "nvidia" and not isinstance(gpu.links, Unread):
            # A link that goes down takes its errors out of the sums.
            yield _Group(gpu.subject, f"{board} {gpu.links.active}", _nvlink_errors(gpu))
    for nic in known(facts.nics) or ():
        yield _Group(nic.address or nic.name, "", _rdma_errors(nic) | _pcie_errors(nic.placement, seen_ports))
    by_controller = known(facts.hardware_errors.corrected_by_controller) or {}
    yield _Group(None, "", {name_at(error_counters.HOST_MEMORY, name): count for name, count in by_controller.items()})


def _corrected_errors(gpu: Gpu) -> dict[str, Reading[int]]:
    return {
        error_counters.ECC: gpu.corrected.ecc,
        error_counters.LIFETIME_ECC: gpu.corrected.ecc_lifetime,
        error_counters.ROWS: gpu.corrected.repairs,
        error_counters.PCIE_REPLAYS: gpu.corrected.pcie_replays,
        error_counters.XGMI: gpu.corrected.xgmi,
    }


def _pcie_errors(placement: Placement, seen_ports: set[str]) -> dict[str, Reading[int]]:
    """Return the corrected errors of each port on a path. A port that devices share is listed with the first."""
    counts = {}
    for port in known(placement.path) or ():
        if port.address not in seen_ports:
            seen_ports.add(port.address)
            counts[name_at(error_counters.PCIE, port.address)] = port.corrected_errors
    return counts


def _nvlink_errors(gpu: Gpu) -> dict[str, Reading[int]]:
    """Return the sum of each counter over a GPU's links, or nothing unless every link was read."""
    if isinstance(gpu.link_errors, Unread) or any(error.others_unread for error in gpu.link_errors):
        return {}
    sums = dict.fromkeys(_NVLINK_NAMES, 0)
    for error in gpu.link_errors:
        name = f"NVLink {error.counter}"
        if name in sums and error.value <= HIGHEST_COUNT:
            sums[name] += int(error.value)
    return dict(sums)


def _rdma_errors(nic: Nic) -> dict[str, Reading[int]]:
    counts = {}
    for port in known(nic.ports) or ():
        for name, count in port.errors.items():
            counts[name_at(name, port.name)] = count
    return counts
