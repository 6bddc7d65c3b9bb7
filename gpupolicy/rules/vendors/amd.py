"""The checks that only AMD's GPUs need: ROCm, the xGMI hive and AMD's bulletins."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gpupolicy.knowledge import advisories, compatibility, devices
from gpupolicy.model.facts import Driver
from gpupolicy.model.reading import Reason, Unread, known, lacks, need
from gpupolicy.model.version import version_key
from gpupolicy.rules.context import Context
from gpupolicy.rules.cves.findings import check_version
from gpupolicy.rules.cves.standing import Installed
from gpupolicy.rules.cves.tools import concerns_any
from gpupolicy.rules.device_support import devices_of, intended_devices, is_always_linked
from gpupolicy.rules.findings import Finding, fail, guarded, missing, ok, skip, unique, warn
from gpupolicy.rules.vendors.common import major_minor, unknown_pair

_ROCM_FOLDER = "/opt/rocm"
NOT_COVERED_BY_BULLETINS = "the advisory table covers only AMD's Instinct devices"
IN_TREE_DRIVER = "the kernel's own amdgpu cannot be compared with AMD's bulletins"


def check_rocm(context: Context, driver: Driver, rocm: str) -> Iterator[Finding]:
    """Check that a ROCm release supports the devices, and that the driver supports that release."""
    for device in unique(devices_of(context.gpus_of(driver)) + intended_devices(context)):
        if device.min_rocm and version_key(rocm) < version_key(device.min_rocm):
            message = f"ROCm {rocm} is too old for the {device.model}"
            fix = f"Install ROCm {device.min_rocm} or later."
            yield fail(message, f">={device.min_rocm}", rocm, _ROCM_FOLDER, fix=fix)

    pair = "this pair of ROCm and driver"
    if lacks(driver.release, Reason.NOT_INSTALLED):
        yield unknown_pair(pair, f"ROCm {rocm} on the kernel's own amdgpu", _ROCM_FOLDER)
        return
    release = need(driver.release)
    observed = f"ROCm {rocm} on driver release {release}"
    supported = ok("the driver supports the host's ROCm", observed, _ROCM_FOLDER)
    drivers = compatibility.drivers_for_rocm_sdk(rocm)
    if drivers and _is_within(release, drivers):
        yield supported
        return
    window = compatibility.rocm_window(release)
    if not window or major_minor(rocm) > major_minor(compatibility.newest_rocm()):
        yield unknown_pair(pair, observed, _ROCM_FOLDER)
        return
    if _is_within(rocm, window):
        yield supported
    else:
        first, last = window
        message = f"driver release {release} does not support ROCm {rocm}"
        yield fail(message, f"ROCm {first} to {last}", observed, _ROCM_FOLDER)


def _is_within(version: str, window: list[str]) -> bool:
    first, last = window
    return major_minor(first) <= major_minor(version) <= major_minor(last)


def check_hive(context: Context, driver: Driver) -> Iterator[Finding]:
    """Check that the OAM devices share one xGMI hive."""
    if context.facts.is_image:
        return
    linked = [gpu for gpu in context.gpus_of(driver) if is_always_linked(gpu)]
    if len(linked) < 2:
        yield skip(Reason.UNSUPPORTED, "these devices have no xGMI fabric")
        return
    hives = Counter(gpu.details.get("hive") for gpu in linked)
    usual_hive, _count = hives.most_common(1)[0]
    for gpu in linked:
        hive = gpu.details.get("hive")
        if isinstance(gpu.links, Unread):
            yield missing(gpu.links, gpu.subject)
        elif hive is None:
            yield missing(Unread(Reason.MALFORMED, "KFD", "names no hive"), gpu.subject)
        elif hive == "0" or usual_hive not in (hive, None):
            yield fail(
                "the device is not in the node's xGMI hive",
                "one hive",
                f"hive {hive}",
                gpu.links.source,
                subject=gpu.subject,
                fix="Reboot. If the hive does not form, open a hardware ticket.",
            )
        else:
            yield ok("the devices share one xGMI hive", str(hive), gpu.links.source)


def check_advisories(context: Context, driver: Driver) -> Iterator[Finding]:
    """Check ROCm and the driver release against the bulletins for the node's models."""
    if not is_covered_by_bulletins(context, driver):
        yield skip(Reason.NOT_COVERED, NOT_COVERED_BY_BULLETINS)
        return
    yield from guarded(_check_rocm_fixes, context, driver)
    yield from guarded(_check_driver_fixes, context, driver)


def is_covered_by_bulletins(context: Context, driver: Driver) -> bool:
    """Say whether the table has the bulletins of the node's models."""
    models = _model_names(context, driver)
    for bulletin in advisories.all_bulletins():
        if any(concerns_any(flaw, models) for flaw in bulletin.flaws_of("amdgpu")):
            return True
    return False


def installed_rocm(context: Context, driver: Driver) -> list[Installed]:
    """Return each installed version of ROCm. Raises MissingError."""
    models = _model_names(context, driver)
    return [Installed("rocm", version, models=models) for version in need(context.facts.runtime["rocm"])]


def installed_driver(context: Context, driver: Driver) -> Installed:
    """Return the driver's release. Raises MissingError."""
    return Installed("amdgpu", need(driver.release), models=_model_names(context, driver))


def _model_names(context: Context, driver: Driver) -> tuple[str, ...]:
    """Return the names of the node's models, or of those on which an image could boot."""
    if context.facts.is_image:
        declared = tuple(f"Instinct {model}" for model in context.policy.gpus.model)
        return declared or ("Instinct MI210 MI300X",)
    names = []
    for gpu in context.gpus_of(driver):
        device = devices.lookup(gpu.pci_id)
        if device and device.model:
            names.append(device.model)
        else:
            names.append(known(gpu.model) or "")
    return tuple(unique(names))


def _check_rocm_fixes(context: Context, driver: Driver) -> Iterator[Finding]:
    for installed in installed_rocm(context, driver):
        yield from check_version(context, installed, "amd")


def _check_driver_fixes(context: Context, driver: Driver) -> Iterator[Finding]:
    if lacks(driver.release, Reason.NOT_INSTALLED):
        yield warn(
            IN_TREE_DRIVER,
            "amdgpu-dkms",
            "the in-tree module",
            subject="driver_release",
            fix="Follow the distribution's kernel advisories.",
        )
        return
    yield from check_version(context, installed_driver(context, driver), "amd")
