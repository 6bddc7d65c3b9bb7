"""TPUs. Opening one claims it, so all that is known comes from PCI and the device nodes."""

from __future__ import annotations

import posixpath
import re
from dataclasses import replace

from gpupolicy.facts.devices import is_driven, without_telemetry
from gpupolicy.facts.pci import DEVICES
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, Unread, attempt, need
from gpupolicy.model.snapshot import Snapshot


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    driven = list(filter(is_driven, gpus))
    return [_chip(snapshot, gpu, driven.index(gpu)) if gpu in driven else gpu for gpu in gpus]


def _chip(snapshot: Snapshot, gpu: Gpu, position: int) -> Gpu:
    def has_node() -> bool:
        nodes = [node["path"] for node in need(snapshot.extract("device nodes"))]
        if gpu.bound_driver != "vfio-pci":
            # These nodes do not name their chip, so a shortfall is put down to the last ones.
            return position < sum(bool(re.fullmatch(r"/dev/accel(?:/accel)?\d+", path)) for path in nodes)
        return f"/dev/vfio/{posixpath.basename(need(snapshot.link(f'{DEVICES}/{gpu.address}/iommu_group')))}" in nodes

    gpu = replace(
        gpu, **without_telemetry(Unread(Reason.UNSUPPORTED, "", "a TPU tells this only to the job that holds it"))
    )
    return replace(gpu, listed=attempt(has_node), partitioning=replace(gpu.partitioning, mode="disabled"))
