"""What the PCIe rules share: which devices have a path to check."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from gpupolicy.model.gpu import Gpu, Placement
from gpupolicy.model.reading import Reason, lacks, need
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, about, guarded

GUEST_HAS_NO_TOPOLOGY = "a guest does not see its host's topology"

# It is given a device's placement, and the GPU if the device is not a NIC.
PathCheck = Callable[[Placement, Gpu | None], Iterable[Finding]]


def each_endpoint(context: Context, check: PathCheck) -> Iterator[Finding]:
    """Run a check on the path of each accelerator, and of each RDMA NIC that is on the PCI bus."""
    for gpu in context.gpus:
        yield from about(gpu.subject, guarded(check, gpu.placement, gpu))
    for nic in need(context.facts.nics):
        if nic.address or not lacks(nic.placement.path, Reason.UNSUPPORTED):
            yield from about(nic.address or nic.name, guarded(check, nic.placement, None))
