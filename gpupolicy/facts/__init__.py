"""Pure parsers from a snapshot to vendor-neutral facts.

`parse` is the entry point. What differs between vendors is in `vendors`, whose docstring explains how to add one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gpupolicy.facts import devices, drivers, pci_scan, vendors
from gpupolicy.facts.boot import next_boot
from gpupolicy.facts.devices import Bus
from gpupolicy.facts.host import (
    chassis,
    containers,
    exposure,
    hardware_errors,
    host_load,
    kernel_log,
    rdma,
    schedulers,
    site_stack,
    software,
    system,
)
from gpupolicy.knowledge.vendors import Vendor
from gpupolicy.model.fabric import Fabric
from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import IGNORED, Gpu, OtherDevice
from gpupolicy.model.reading import Reading, Reason, Unread, lacks
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.vfio import is_vfio

_NO_ACCELERATOR = Unread(Reason.NO_DEVICE, "", "there is no accelerator")


def parse(snapshot: Snapshot, ignore: Sequence[str] = (), expected: Sequence[Vendor] = ()) -> Facts:
    """Return the facts about one host.

    `ignore` names the devices that the policy leaves out, by address or by PCI id. `expected` has the entries of
    the vendor table that the policy may be for. Only an image needs them, because it has no devices to show a vendor.
    """
    guest = system.is_guest(snapshot)
    bus = pci_scan.scan(snapshot, guest)
    gpus, ignored = _accelerators(snapshot, bus, ignore)
    packages = software.packages(snapshot)
    runtimes = software.runtimes(snapshot, packages)
    kernel = system.kernel(snapshot)
    boot = next_boot.parse(snapshot, packages)
    in_use = drivers.parse(snapshot, bus, gpus, kernel, boot, packages)
    facts = Facts(
        os=system.operating_system(snapshot),
        kernel=kernel,
        bios=snapshot.word("/sys/class/dmi/id/bios_version"),
        bmc=site_stack.bmc_firmware(snapshot),
        chassis=chassis.parse(snapshot),
        guest=guest,
        numa_nodes=system.count_list(snapshot, "/sys/devices/system/node/online"),
        gpus=gpus,
        bus_scanned=bus.scanned,
        other_devices=bus.others + ignored,
        driver=drivers.main_driver(in_use, _NO_ACCELERATOR),
        drivers=in_use,
        runtime=runtimes,
        packages=packages,
        package_details=software.package_details(snapshot),
        containers=containers.parse(snapshot, runtimes),
        fabric=_fabric(snapshot, bus, packages),
        nics=rdma.nics(snapshot),
        daemons=rdma.daemons(snapshot),
        docker_unlimits_memlock=containers.docker_unlimits_memlock(snapshot),
        boot=boot,
        log=kernel_log.parse(snapshot),
        hardware_errors=hardware_errors.parse(snapshot),
        load=host_load.parse(snapshot),
        stack=site_stack.parse(snapshot),
        device_nodes=system.device_nodes(snapshot),
        schedulers=schedulers.parse(snapshot),
        exposure=exposure.parse(snapshot),
        rack=snapshot.rack,
    )
    if snapshot.is_image:
        from gpupolicy.facts import image  # a node's audit starts sooner without it

        return image.as_it_would_boot(snapshot, bus, facts, expected)
    return facts


def _accelerators(
    snapshot: Snapshot, bus: Bus, ignore: Sequence[str]
) -> tuple[tuple[Gpu, ...], tuple[OtherDevice, ...]]:
    """Return the accelerators that count, with what their drivers report, and those that the policy ignores."""
    found: list[Gpu] = []
    for parser in vendors.parsers():
        found += parser.enrich(snapshot, bus.of(parser.entry.key))

    counted = []
    ignored = []
    for gpu in sorted(found, key=_by_address_then_index):
        pci_id = gpu.pci_id or ""
        if gpu.address in ignore or pci_id[:9] in ignore:
            ignored.append(
                OtherDevice(gpu.subject, pci_id, IGNORED, recognised=True, may_have_power_limit=_may_have_limit(gpu))
            )
        else:
            counted.append(devices.note_loss(snapshot, gpu))
    return tuple(counted), tuple(ignored)


def _may_have_limit(gpu: Gpu) -> bool:
    """Say whether a device may have a power limit. A limit that could not be read is not a missing limit."""
    if is_vfio(gpu.bound_driver):  # a guest runs it
        return True
    return not lacks(gpu.power.limit_w, Reason.UNSUPPORTED, Reason.NO_DRIVER)


def _by_address_then_index(gpu: Gpu) -> tuple[str, str]:
    return gpu.address or "", str(gpu.details.get("index")).zfill(9)


def _fabric(snapshot: Snapshot, bus: Bus, packages: Reading[Mapping[str, str]]) -> Fabric:
    """Return the switches between the accelerators, from the first vendor that may have some on this host."""
    for parser in vendors.parsers():
        if not parser.fabric:
            continue
        fabric = parser.fabric(snapshot, bus, packages)
        if fabric:
            return fabric
    return Fabric(switches={}, needs_manager=False, manager_version=None, manager_state="not needed")
