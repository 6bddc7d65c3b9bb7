"""The kernel driver behind one vendor's devices."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping

from gpupolicy.facts.devices import is_driven
from gpupolicy.facts.pci import DEVICES
from gpupolicy.facts.values import any_of, version
from gpupolicy.facts.vendors import amd_tools
from gpupolicy.knowledge import devices as table
from gpupolicy.model.facts import Boot, Driver, Kernel, ModuleFile
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, lacks, need, then
from gpupolicy.model.snapshot import Snapshot


def none(why: Unread) -> Driver:
    return Driver("", why, why, why, why, why, why, why)


def parse(
    snapshot: Snapshot, gpus: list[Gpu], kernel: Kernel, boot: Boot, packages: Reading[Mapping[str, str]]
) -> Driver:
    vendor = gpus[0].vendor
    module = _module(snapshot, gpus)
    lists = (kernel.modules, kernel.builtin_modules)
    loaded = any(map(is_driven, gpus)) or then(
        module, lambda name: any_of(then(m, lambda found: name in found) for m in lists)
    )
    source = f"/sys/module/{module}/version"
    number = then(module, lambda _: snapshot.word(source))
    if snapshot.is_tool_output:
        number, loaded, source = amd_tools.driver_version(snapshot), True, gpus[0].source
    elif loaded is False:
        number = Unread(Reason.NO_DRIVER, "/proc/modules", f"{module} is not loaded")
    elif lacks(number, Reason.ABSENT):
        number = Unread(Reason.UNSUPPORTED, source, "the kernel's own module has no version")
    only = Unread(Reason.UNSUPPORTED, "", f"does not apply to {vendor}")
    unsaid = packages if snapshot.is_tool_output and isinstance(packages, Unread) else only
    return Driver(
        vendor=vendor,
        module=module,
        loaded=loaded,
        version=version(then(number, plain_version), source),
        flavour=unsaid,
        release=then(packages, amd_release) if vendor == "amd" else only,
        on_disk=attempt(on_disk, module, kernel, boot),
        libraries=unsaid,
        source=source,
    )


def plain_version(text: str) -> str:
    """Intel's out-of-tree i915 says "backported to ... from (...) using backports I915_23.10.54_..."."""
    found = re.search(r"I915[_-](\d+(?:\.\d+)+)", text)
    return found[1] if found else text


def _module(snapshot: Snapshot, gpus: list[Gpu]) -> Reading[str]:
    """Where two drivers can hold a device, the one that does."""
    device = table.lookup(gpus[0].pci_id)
    if device and len(device.drivers) != 1:
        for gpu in filter(is_driven, gpus):
            link = then(snapshot.link(f"{DEVICES}/{gpu.address}/driver/module"), posixpath.basename)
            return gpu.bound_driver if lacks(link, Reason.ABSENT) else link  # type: ignore[return-value]
    if device and device.module:
        return device.module
    return Unread(Reason.NOT_IN_SOURCE if snapshot.is_capture else Reason.NO_DRIVER, "", "the module is not known")


def on_disk(module: Reading[str], kernel: Kernel, boot: Boot) -> Reading[ModuleFile | None]:
    installed = need(boot.kernels).get(need(kernel.release))
    return None if installed is None else need(installed).files.get(need(module))


def amd_release(packages: Mapping[str, str]) -> Reading[str]:
    """The firmware package starts with the release. amdgpu-dkms ends with it: 30100100 is 30.10.1, 60401 is 6.4.1."""
    if found := re.match(r"([3-9]\d\.\d+\.\d+)", packages.get("amdgpu-dkms-firmware", "")):
        return found[1]
    code = packages.get("amdgpu-dkms", "").rpartition(".")[2]
    if found := re.fullmatch(r"(\d\d)(\d\d)(\d\d)\d\d", code) or re.fullmatch(r"(\d)(\d\d)(\d\d)", code):
        return ".".join(str(int(part)) for part in found.groups())
    if "amdgpu-dkms" in packages:
        return Unread(Reason.UNDETERMINED, "amdgpu-dkms", f"version {packages['amdgpu-dkms']} does not name a release")
    return Unread(Reason.NOT_INSTALLED, "amdgpu-dkms", "is not installed")
