"""Which driver versions support which devices, by the device table.

The running driver and the driver that boots next are both checked with these functions.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpupolicy.knowledge import devices
from gpupolicy.knowledge.devices import Device
from gpupolicy.model.facts import Driver, ModuleFile
from gpupolicy.model.gpu import Gpu
from gpupolicy.model.version import Version, is_version, version_key
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, fail


def devices_of(gpus: Iterable[Gpu]) -> list[Device]:
    """Return the device table's entries for these devices, each entry once."""
    found = []
    for gpu in gpus:
        device = devices.lookup(gpu.pci_id)
        if device and device not in found:
            found.append(device)
    return found


def intended_devices(context: Context) -> list[Device]:
    """Return the device table's entries for the models that an image is meant for."""
    found = []
    for model in context.intended_models:
        device = devices.named(model)
        if device:
            found.append(device)
    return found


def is_always_linked(gpu: Gpu) -> bool:
    """Say whether this model is always joined to its peers by NVLink or xGMI."""
    device = devices.lookup(gpu.pci_id)
    return device is not None and device.links


def is_too_old_for(device: Device, version: str) -> bool:
    """Say whether a driver version is older than the first that supports the device."""
    if not device.min_driver:
        return False
    return version_key(version) < version_key(device.min_driver)


def has_dropped(device: Device, version: str) -> bool:
    """Say whether a driver version is of a later branch than the last that supports the device.

    A branch can have several numbers: 580.95 is in branch 580, and 2.24.7 is in branch 2.24.
    """
    if not device.max_branch:
        return False
    last_branch = Version.parse(device.max_branch).segments
    return Version.parse(version).segments[: len(last_branch)] > last_branch


def check_image_module(context: Context, driver: Driver, file: ModuleFile) -> Iterator[Finding]:
    """Check the version of an image's module against the devices that the image is meant for."""
    version = file.version
    if not version or not is_version(version):
        return
    for device in intended_devices(context):
        if device.vendor != driver.vendor:
            continue
        if is_too_old_for(device, version):
            message = f"whose module is too old for the {device.model}"
            yield fail(message, f">={device.min_driver}", version, file.path)
        if has_dropped(device, version):
            message = f"whose module has dropped the {device.model}"
            yield fail(message, f"<={device.max_branch}.*", version, file.path)


def same_version(one: str, other: str) -> bool:
    """Say whether two versions are equal by their numbers, or as text if one is not a version."""
    if is_version(one) and is_version(other):
        return version_key(one) == version_key(other)
    return one == other
