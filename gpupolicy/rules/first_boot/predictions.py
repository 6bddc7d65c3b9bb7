"""The prediction of each rule."""

from __future__ import annotations

from gpupolicy.rules.base import Judge
from gpupolicy.rules.first_boot import fabric, kernel, memlock, modules, power_cap, stack

# By the id of each rule that has a `predicted_from`.
PREDICTIONS: dict[str, Judge] = {
    "boot.power_cap": power_cap.at_boot,
    "fabric.imex": fabric.imex,
    "fabric.ready": fabric.manager,
    "host.mounts": stack.mounts,
    "host.services": stack.services,
    "kernel.args": kernel.arguments,
    "kernel.hugepages": kernel.hugepages,
    "kernel.iommu": kernel.iommu,
    "kernel.module_parameters": modules.parameters,
    "kernel.modules": modules.loaded,
    "kernel.sysctl": kernel.sysctl,
    "rdma.memlock": memlock.limits,
}
