"""An unbooted image: its kernel and driver are those that its first boot would load."""

from __future__ import annotations

import re
from dataclasses import replace

from gpupolicy.facts import drivers
from gpupolicy.facts.values import version
from gpupolicy.facts.vendors import nvidia
from gpupolicy.model.facts import Driver, Facts, ModuleFile
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, known, lacks, need, then
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.version import is_version, version_key

_MODULES = {
    "nvidia": ("nvidia",),
    "amd": ("amdgpu",),
    "intel": ("xe", "i915"),
    "aws": ("neuron",),
    "google": ("vfio_pci",),
}
# A stock kernel has amdgpu, xe and vfio-pci, so those modules say nothing about what the image is for.
_PACKAGES = {
    "nvidia": r"nvidia-(?:open|driver|dkms|kernel|headless).*|libnvidia-(?:compute|ml).*|kmod-nvidia.*|cuda-drivers.*",
    "amd": r"amdgpu-dkms|rocm-core.*|amdrocm.*",
    "intel": r"intel-i915-dkms|libze-intel-gpu1|intel-level-zero-gpu",
    "aws": r"aws-neuronx-.*",
}


def as_it_would_boot(snapshot: Snapshot, facts: Facts, vendor: str | None) -> Facts:
    boot = facts.boot
    if not known(boot.images) and not isinstance(boot.kernels, Unread):  # /boot is often a partition of its own
        boot = replace(boot, images=tuple(sorted(filter(is_version, boot.kernels), key=version_key, reverse=True)))
    release: Reading[str] = then(boot.entry, lambda entry: entry.release)
    if not known(facts.boot.images) and lacks(boot.entry, Reason.ABSENT):
        unseen = Unread(Reason.UNDETERMINED, "/boot", "holds no kernel; if it is a partition, mount it too")
        boot = replace(boot, entry=unseen)
    if lacks(release, Reason.ABSENT):
        release = next(iter(known(boot.images) or ()), Unread(Reason.ABSENT, "/boot", "holds no kernel"))
    kernel = replace(facts.kernel, release=release, args=then(boot.entry, lambda entry: entry.args))
    facts = replace(facts, kernel=kernel, boot=boot, is_image=True)
    found = tuple(_driver(snapshot, facts, name) for name in ([vendor] if vendor else _vendors(facts)))
    nothing = Unread(Reason.NOT_INSTALLED, "", "the image holds no vendor's driver")
    return replace(facts, drivers=found, driver=found[0] if found else drivers.none(nothing))


def _vendors(facts: Facts) -> list[str]:
    packages = known(facts.packages) or {}
    modules = {
        name
        for kernel in (known(facts.boot.kernels) or {}).values()
        if not isinstance(kernel, Unread)
        for name in kernel.modules
    }
    vendors = [
        name for name, pattern in _PACKAGES.items() if any(re.fullmatch(pattern, package) for package in packages)
    ]
    vendors += [name for name in ("nvidia", "aws") if _MODULES[name][0] in modules]
    return list(dict.fromkeys(vendors + ["google"] * bool(known(facts.runtime["libtpu"]))))


def _driver(snapshot: Snapshot, facts: Facts, vendor: str) -> Driver:
    names = ("i915",) if vendor == "intel" and "intel-i915-dkms" in (known(facts.packages) or ()) else _MODULES[vendor]
    files = {name: attempt(drivers.on_disk, name, facts.kernel, facts.boot) for name in names}
    module = next((name for name, file in files.items() if file is not None), names[0])
    source = f"/lib/modules/{known(facts.kernel.release)}"

    def file() -> ModuleFile:
        found = files[module]
        return need(Unread(Reason.NO_DRIVER, source, f"has no {module} module") if found is None else found)

    other = Unread(Reason.UNSUPPORTED, "", f"does not apply to {vendor}")
    in_tree = Unread(Reason.UNSUPPORTED, source, "the kernel's own module has no version")
    return Driver(
        vendor=vendor,
        module=module,
        loaded=Unread(Reason.NEEDS_NODE, "", "it needs a running node"),
        version=attempt(lambda: version(drivers.plain_version(file().version or need(in_tree)), file().path)),
        flavour=attempt(lambda: file().flavour or other),
        release=then(facts.packages, drivers.amd_release) if vendor == "amd" else other,
        on_disk=files[module],
        libraries=then(snapshot.extract("nvidia libraries"), nvidia.library_versions) if vendor == "nvidia" else other,
        source=source,
    )
