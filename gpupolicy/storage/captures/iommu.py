"""Records each accelerator's IOMMU group and mode, from lspci and the kernel's messages at boot."""

from __future__ import annotations

import re

from gpupolicy.model import kernel_args
from gpupolicy.model.reading import Reading, Reason, Unread, known
from gpupolicy.probe.pci import DEVICES
from gpupolicy.storage.captures.evidence import ABSENT, Evidence
from gpupolicy.storage.captures.kernel_log import Log
from gpupolicy.storage.captures.pci import Bus

_DOMAIN_TYPES = {"Passthrough": "identity", "Translated": "DMA"}


def record(evidence: Evidence, bus: Reading[Bus], dmesg: Reading[Log], cmdline: Reading[str]) -> None:
    """Only a whole boot log can show that the IOMMU is off, since an old lspci names no groups.

    [    0.322671] iommu: Default domain type: Translated
    [    0.388964] pci 0000:01:00.0: Adding to iommu group 9
    """
    if isinstance(bus, Unread):
        return
    if isinstance(dmesg, Unread):
        text, not_logged = "", dmesg
    elif dmesg.is_whole:
        text, not_logged = dmesg.text, ABSENT
    else:
        text, not_logged = (
            dmesg.text,
            Unread(Reason.TRUNCATED, "dmesg", "no longer reaches back to the start of this boot"),
        )
    groups = dict(re.findall(r" ([0-9a-f]{4,8}:\w\w:\w\w\.\d): Adding to iommu group (\d+)", text))
    groups.update(re.findall(r"iommu: Adding device (\S+) to group (\d+)", text))  # older kernels' words
    domain_type = _domain_type(text, known(cmdline) or "")
    for function in bus.accelerators():
        link = f"{DEVICES}/{function.address}/iommu_group"
        group = function.find(r"(?:Flags: .*)?IOMMU group:? (\d+)") or groups.get(function.address)
        if group:
            evidence.record("link", link, f"/sys/kernel/iommu_groups/{group}")
        elif function.is_lost:
            evidence.record("link", link, Unread(Reason.DEVICE_LOST, "lspci", "names no group for a lost device"))
        else:
            evidence.record("link", link, not_logged)
        evidence.file(f"{link}/type", domain_type or not_logged)


def _domain_type(dmesg: str, cmdline: str) -> str | None:
    if default := re.search(r"iommu: Default domain type: (Passthrough|Translated)", dmesg):
        return _DOMAIN_TYPES[default[1]]
    arguments = kernel_args.split_arguments(cmdline)
    if any(kernel_args.in_effect(arguments, argument) for argument in ("iommu=pt", "iommu.passthrough=1")):
        return _DOMAIN_TYPES["Passthrough"]
    return None
