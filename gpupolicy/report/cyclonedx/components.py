"""Turns software and firmware into CycloneDX components. Equal things get equal references, on whichever host."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from gpupolicy.model.bill import Bill, InstalledPackage, KernelModule
from gpupolicy.model.host_summary import Inventory
from gpupolicy.report import summary
from gpupolicy.report.cyclonedx import purl

Component = dict[str, Any]
Properties = Iterable[tuple[str, str | None]]

_VERSION_LIMIT = 1024  # of CycloneDX's schema
_FIRMWARE_PACKAGE = re.compile(r"(?:^|-)(?:firmware|microcode|ucode)(?:$|[-_])|^intel-fw-")
# Trivy knows these distributions under other names than their ID, and scans no package of one that it does not know.
_OS_NAMES = {"rhel": "redhat", "almalinux": "alma", "amzn": "amazon", "ol": "oracle"}


def component(
    kind: str,
    reference: str,
    name: str,
    version: str | None = None,
    url: str | None = None,
    properties: Properties = (),
) -> Component:
    """Return a component of one of CycloneDX's types, without the fields and properties that have no value."""
    fields: Component = {"type": kind, "bom-ref": reference, "name": name}
    if version:
        fields["version"] = version[:_VERSION_LIMIT]
    if url:
        fields["purl"] = url
    listed = [{"name": key, "value": value} for key, value in properties if value]
    if listed:
        fields["properties"] = listed
    return fields


def _part(
    kind: str, part: str, name: str, version: str | None, url: str | None = None, properties: Properties = ()
) -> Component:
    """Return a component that its part of the bill, its name and its version identify."""
    reference = f"{part}:{name}@{version or ''}"
    return component(kind, reference, name, version, url, [("gpupolicy:part", part), *properties])


def of_software(bill: Bill) -> Iterator[Component]:
    """Yield the components of a bill."""
    if bill.os_id:
        name = _OS_NAMES.get(bill.os_id, bill.os_id)
        for_grype = [("syft:distro:id", bill.os_id), ("syft:distro:versionID", bill.os_version)]
        yield _part("operating-system", "os", name, bill.os_version, properties=for_grype)
    for release in bill.kernels:
        # Scanners expect only one component of the type operating-system.
        yield _part("application", "kernel", "linux-kernel", release, purl.generic("linux-kernel", release))
    for module in bill.modules:
        yield _module(module)
    for runtime in bill.runtimes:
        yield _part("application", "runtime", runtime.name, runtime.version)
    for file in bill.firmware_files:
        yield _part("firmware", "firmware-file", file.path, file.version)
    for package in bill.packages:
        # The package stays a library too, because Trivy passes over the type firmware.
        if _FIRMWARE_PACKAGE.search(package.name):
            yield _part("firmware", "firmware-package", package.name, package.version)
    for package in bill.packages:
        yield _package(package, bill)


def _module(module: KernelModule) -> Component:
    reference = f"module:{module.name}@{module.version or ''}:{module.path or module.kernel or ''}"
    properties = [("gpupolicy:part", "module"), ("gpupolicy:kernel", module.kernel), ("gpupolicy:path", module.path)]
    if module.loaded:
        reference += ":loaded"
        properties.append(("gpupolicy:loaded", "true"))
    url = purl.generic(module.name, module.version)
    return component("device-driver", reference, module.name, module.version, url, properties)


def _package(package: InstalledPackage, bill: Bill) -> Component:
    url = purl.of_package(package, bill)
    reference = url or f"package:{package.name}@{package.version}:{package.arch or ''}"
    source, source_version = purl.source_of(package)
    properties = [
        ("gpupolicy:part", "package"),
        ("aquasecurity:trivy:SrcName", source),
        ("aquasecurity:trivy:SrcVersion", source_version),
    ]
    if package.state != "installed":
        reference += f":{package.state}"
        properties.append(("gpupolicy:state", package.state))
    return component("library", reference, package.name, package.version, url, properties)


def of_devices(inventory: Inventory) -> Iterator[tuple[str, Component]]:
    """Yield the place of each device whose firmware was read, and that firmware."""
    server = None
    if "chassis" in inventory:
        server = inventory["chassis"]["model"]
    for place, version in (("BIOS", inventory["bios"]), ("BMC", inventory.get("bmc"))):
        if version:
            yield place, _part("firmware", "device-firmware", f"{server or 'Server'} {place}", version)
    for gpu in inventory["gpus"]:
        if gpu["firmware"]:
            name = summary.device_name(gpu["model"], gpu["vendor"], gpu["pci_id"])
            yield gpu["address"] or name, _part("firmware", "device-firmware", f"{name} firmware", gpu["firmware"])
    for nic in inventory["nics"] or ():
        if nic["firmware"]:
            yield nic["name"], _part("firmware", "device-firmware", "RDMA NIC firmware", nic["firmware"])
