"""Google's TPUs. Opening a TPU claims it, so all that is known comes from PCI and from the device nodes."""

from __future__ import annotations

import posixpath
import re
from dataclasses import replace

from gpupolicy.facts.devices import (
    PciFunction,
    Unlisted,
    identify_by_class,
    is_driven,
    without_telemetry,
)
from gpupolicy.facts.pci import DEVICES
from gpupolicy.facts.vendors import Runtime, Versions
from gpupolicy.model import evidence
from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reason, Unread, attempt, known, need
from gpupolicy.model.snapshot import Snapshot

_TPU_CLASS = "ff00"  # "unassigned"
_ACCEL_NODE = re.compile(r"/dev/accel(?:/accel)?\d+")  # /dev/accel0 or /dev/accel/accel0
_ONLY_FOR_JOBS = Unread(Reason.UNSUPPORTED, "", "a TPU tells this only to the job that holds it")


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    """Return the chips. One counts as listed if it has a device node."""
    driven = [gpu for gpu in gpus if is_driven(gpu)]
    chips = []
    for gpu in gpus:
        if gpu in driven:
            chips.append(_chip(snapshot, gpu, driven.index(gpu)))
        else:
            chips.append(gpu)
    return chips


def _chip(snapshot: Snapshot, gpu: Gpu, position: int) -> Gpu:
    gpu = without_telemetry(gpu, _ONLY_FOR_JOBS)
    return replace(
        gpu,
        listed=attempt(_has_node, snapshot, gpu, position),
        partitioning=replace(gpu.partitioning, mode="disabled"),
    )


def _has_node(snapshot: Snapshot, gpu: Gpu, position: int) -> bool:
    paths = [node["path"] for node in need(snapshot.extract(evidence.DEVICE_NODES))]
    if gpu.bound_driver == "vfio-pci":
        group = need(snapshot.link(f"{DEVICES}/{gpu.address}/iommu_group"))
        return f"/dev/vfio/{posixpath.basename(group)}" in paths
    # These nodes do not name their chip. If there are too few, the last chips are taken to have none.
    accel_nodes = [path for path in paths if _ACCEL_NODE.fullmatch(path)]
    return position < len(accel_nodes)


def identify(snapshot: Snapshot, function: PciFunction) -> Unlisted | str:
    """Say what an unlisted function of Google is. One of the TPUs' class may be a new TPU."""
    if function.pci_class.startswith(_TPU_CLASS):
        return Unlisted.SUSPECT
    return identify_by_class(function)


def runtimes() -> dict[str, Runtime]:
    """Return how to find libtpu, which pip installs."""
    return {"libtpu": Runtime(in_use=_libtpu_versions)}


def _libtpu_versions(snapshot: Snapshot) -> Versions:
    """Return the version in each path such as `/usr/lib/python3/dist-packages/libtpu-0.0.17.dist-info`."""
    paths = need(snapshot.extract(evidence.LIBTPU))
    return tuple(re.sub(r".*-([^-]+)\.dist-info", r"\1", path) for path in paths)


def is_in_image(facts: Facts) -> bool:
    """Say whether an image has libtpu. A TPU needs no driver package."""
    return bool(known(facts.runtime["libtpu"]))
