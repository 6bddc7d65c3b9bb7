"""The IOMMU mode that a kernel chooses from its arguments and its build options.

This follows drivers/iommu and arch/x86/kernel/pci-dma.c of Linux 6.12. It assumes that the firmware enables the IOMMU.
"""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.facts.first_boot.build import Build
from gpupolicy.model import kernel_args
from gpupolicy.model.reading import Reading, need


def modes(arguments: Reading[tuple[str, ...]], build: Reading[Build]) -> dict[str, frozenset[str]]:
    """Return the modes that the machines of each maker of CPUs can get. Without build options there may be several.

    AMD has no mode if the kernel is built without its IOMMU, as Debian's cloud kernel is.
    """
    given = need(arguments)
    options = need(build).options
    is_arm = need(build).is_arm
    when_on = _modes_when_on(given, options, is_arm)
    if is_arm:
        return {"Arm": when_on}

    off = frozenset(["off"])
    if "off" in kernel_args.values(given, "iommu"):
        return {"Intel": off, "AMD": off}
    amd = when_on
    if "off" in kernel_args.values(given, "amd_iommu"):
        amd = off
    if options is not None and "AMD_IOMMU" not in options:
        amd = frozenset()
    intel_is_on = _intel_is_on(given, options)
    if intel_is_on is None:
        return {"Intel": when_on | off, "AMD": amd}
    if intel_is_on:
        return {"Intel": when_on, "AMD": amd}
    return {"Intel": off, "AMD": amd}


def _intel_is_on(arguments: Sequence[str], options: frozenset[str] | None) -> bool | None:
    if options is not None and "INTEL_IOMMU" not in options:
        return False
    for value in reversed(kernel_args.values(arguments, "intel_iommu")):
        if value in ("on", "off"):
            return value == "on"
    if options is None:
        return None
    return "INTEL_IOMMU_DEFAULT_ON" in options


def _modes_when_on(arguments: Sequence[str], options: frozenset[str] | None, is_arm: bool) -> frozenset[str]:
    """Return the default domain. The last argument about it wins, and only x86 knows `iommu=`."""
    for argument in reversed(arguments):
        name = kernel_args.name_of(argument)
        for value in reversed(kernel_args.values([argument], name)):
            is_x86_option = name == "iommu" and not is_arm
            if (is_x86_option and value == "pt") or (name == "iommu.passthrough" and _is_yes(value)):
                return frozenset(["passthrough"])
            if (is_x86_option and value == "nopt") or (name == "iommu.passthrough" and _is_no(value)):
                return frozenset(["translated"])
    if options is None:
        return frozenset(["passthrough", "translated"])
    if "IOMMU_DEFAULT_PASSTHROUGH" in options:
        return frozenset(["passthrough"])
    return frozenset(["translated"])


def _is_yes(value: str) -> bool:
    return value.lower().startswith(("1", "y", "t", "on"))


def _is_no(value: str) -> bool:
    return value.lower().startswith(("0", "n", "f", "of"))
