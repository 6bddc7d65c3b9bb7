"""A node's capabilities as a feature file for Node Feature Discovery.

A value that was not read gets no label.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reading, Unread, known, then
from gpupolicy.report.facts_view import active_ports

PREFIX = "gpupolicy.feature.node.kubernetes.io/"
_MAX_VALUE_LENGTH = 63  # Kubernetes' limit
_NOT_ALLOWED_IN_A_VALUE = re.compile(r"[^A-Za-z0-9_.]+")


def render(facts: Facts) -> str:
    """Return lines such as "gpupolicy.feature.node.kubernetes.io/gpu.count=8"."""
    lines = []
    for name, reading in _readings(facts):
        value = _label_value(known(reading))
        if value:
            lines.append(f"{PREFIX}{name}={value}\n")
    return "".join(lines)


def _label_value(value: object) -> str:
    """Return a value in the form that Kubernetes accepts for a label."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    text = _NOT_ALLOWED_IN_A_VALUE.sub("-", str(value))
    return text[:_MAX_VALUE_LENGTH].strip("-_.")


def _readings(facts: Facts) -> Iterator[tuple[str, Any]]:
    """Yield the name of each label, with its value or the reason why there is none."""
    gpus = facts.gpus
    if not isinstance(facts.bus_scanned, Unread):
        yield "gpu.count", len(gpus)
    yield "gpu.vendor", _shared(gpu.vendor for gpu in gpus)
    yield "gpu.model", _shared(_models(gpus))
    yield "gpu.memory-mib", _least(gpu.memory_mib for gpu in gpus)
    yield "gpu.firmware", _shared(gpu.firmware for gpu in gpus)
    yield "gpu.ecc", _shared(gpu.ecc.enabled for gpu in gpus)
    yield "gpu.partitioning", _shared(gpu.partitioning.mode for gpu in gpus)
    yield "gpu.links", _least(then(gpu.links, lambda links: links.active) for gpu in gpus)
    yield "gpu.power-limit-w", _least(gpu.power.limit_w for gpu in gpus)
    yield "iommu", _shared(gpu.placement.iommu for gpu in gpus)

    yield "driver.version", facts.driver.version
    yield "driver.module", facts.driver.flavour
    yield "driver.release", facts.driver.release
    yield "driver.max-cuda", facts.driver.max_cuda
    for name, versions in facts.runtime.items():
        yield f"runtime.{name.replace('_', '-')}", _shared(known(versions) or ())

    if not isinstance(facts.nics, Unread):
        ports = active_ports(facts.nics)
        yield "rdma.ports", len(ports)
        yield "rdma.rate-gbps", _least(port.rate_gbps for port in ports)
    yield "secure-boot", facts.kernel.secure_boot


def _models(gpus: tuple[Gpu, ...]) -> list[Reading[str]]:
    """Return the model of each device, in the driver's spelling if it lists a device of that kind.

    The device table and the driver spell the same model differently.
    """
    listed_models = {}
    for gpu in gpus:
        if gpu.pci_id and gpu.listed is True:
            listed_models[gpu.pci_id] = gpu.model
    return [listed_models.get(gpu.pci_id or "", gpu.model) for gpu in gpus]


def _shared(readings: Iterable[Any]) -> Any:
    """Return the value that every device has, "mixed", or None if one value was not read."""
    values = {known(reading) for reading in readings}
    if not values or None in values:
        return None
    if len(values) > 1:
        return "mixed"
    return values.pop()


def _least(readings: Iterable[Any]) -> int | None:
    """Return the smallest value as a whole number, or None if one value was not read."""
    values: list[Any] = [known(reading) for reading in readings]
    if not values or None in values:
        return None
    return int(min(values))
