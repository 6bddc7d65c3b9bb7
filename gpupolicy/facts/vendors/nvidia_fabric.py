"""NVSwitches and the fabric manager. What the node needs follows from its hardware, never from a product name."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gpupolicy.facts.devices import Bus
from gpupolicy.facts.values import any_of, every, search, version
from gpupolicy.model.facts import Fabric
from gpupolicy.model.gpu import GpuFabric
from gpupolicy.model.reading import Reading, Reason, attempt, known, lacks, need, then, unless_absent
from gpupolicy.model.snapshot import Snapshot

SERVICE = "systemctl is-active nvidia-fabricmanager"
_VERSION = "nv-fabricmanager --version"


def parse(snapshot: Snapshot, bus: Bus, packages: Reading[Mapping[str, str]]) -> Fabric:
    if bus.scanned is True and not bus.of("nvidia"):
        return Fabric({}, False, None, "not needed")
    drivers = then(bus.scanned, lambda _: every(bus.switches.values()))
    signs = (
        then(bus.scanned, lambda _: bool(bus.switches)),
        then(unless_absent(snapshot.names("/proc/driver/nvidia-nvswitch/devices"), []), bool),
        then(snapshot.extract("nvlink management ports"), bool),
    )
    return Fabric(
        switches=then(drivers, lambda found: dict(zip(bus.switches, found, strict=True))),
        needs_manager=any_of(signs),
        manager_version=attempt(_version, snapshot, packages),
        manager_state=attempt(_state, snapshot),
    )


def joined(
    state: str, source: str, *, unhealthy: bool, reduced: bool, recovering: bool, misconfigured: bool
) -> GpuFabric:
    """A GPU that has registered with the fabric, by the health that it reports."""
    lesser = {"reduced bandwidth": reduced, "recovering": recovering, "incorrect configuration": misconfigured}
    words = (state, "unhealthy" * unhealthy, *(name for name, holds in lesser.items() if holds))
    return GpuFabric(not unhealthy, any(lesser.values()), ", ".join(filter(None, words)), source)


def _version(snapshot: Snapshot, packages: Reading[Mapping[str, str]]) -> Reading[str | None]:
    for name, number in (known(packages) or {}).items():
        if re.fullmatch(r"nvidia-fabric-?manager(?:-\d+)?", name):
            return version(number, name)
    if snapshot.is_image:
        return then(packages, lambda _: None)
    said = search(snapshot.stdout(_VERSION), r"version is\s*:\s*(\d+(?:\.\d+)+)", _VERSION)
    return then(packages, lambda _: None) if lacks(said, Reason.ABSENT) else said


def _state(snapshot: Snapshot) -> Reading[str]:
    """A running process counts too: under the GPU Operator there is no unit."""
    output = snapshot.output(SERVICE)
    state = search(then(output, lambda found: found.stdout), r"\A(\w+)\n", SERVICE)
    daemons = snapshot.extract("daemons")
    if state == "active" or any(daemon["name"] == "nv-fabricmanage" for daemon in known(daemons) or ()):
        return "active"
    # A saved file lists no processes. There a unit that exists speaks for the manager.
    if state not in ("failed", "activating") and not lacks(daemons, Reason.NOT_IN_SOURCE):
        need(daemons)
    return unless_absent(state, "not running")
