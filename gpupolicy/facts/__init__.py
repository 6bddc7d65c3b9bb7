"""Pure parsers from a snapshot to vendor-neutral facts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gpupolicy.facts import devices, drivers, image
from gpupolicy.facts.boot import next_boot as boot
from gpupolicy.facts.host import containers, exposure, host_load, kernel_log, rdma, schedulers, software, system
from gpupolicy.facts.vendors import amd, intel, neuron, nvidia, nvidia_fabric, tpu
from gpupolicy.model.facts import Facts
from gpupolicy.model.gpu import OtherDevice
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.model.snapshot import Snapshot

_VENDORS = {
    "nvidia": nvidia.enrich,
    "amd": amd.enrich,
    "intel": intel.enrich,
    "aws": neuron.enrich,
    "google": tpu.enrich,
}


def parse(snapshot: Snapshot, ignore: Sequence[str] = (), vendor: str | None = None) -> Facts:
    """`ignore` names devices, by address or PCI id, that the policy leaves out. `vendor` is an image's."""
    guest = system.is_guest(snapshot)
    bus = devices.scan(snapshot, guest)
    found = [gpu for name, enrich in _VENDORS.items() for gpu in enrich(snapshot, bus.of(name))]
    found.sort(key=lambda gpu: (gpu.address or "", str(gpu.details.get("index")).zfill(9)))
    left_out = [gpu for gpu in found if gpu.address in ignore or (gpu.pci_id or "")[:9] in ignore]
    gpus = tuple(devices.note_loss(snapshot, gpu) for gpu in found if gpu not in left_out)
    ignored = (OtherDevice(gpu.subject, gpu.pci_id or "", "ignored by the policy", True) for gpu in left_out)
    packages = software.packages(snapshot)
    runtimes = software.runtimes(snapshot, packages)
    kernel = system.kernel(snapshot)
    next_boot = boot.parse(snapshot, packages)
    vendors = [vendor for vendor, _ in Counter(gpu.vendor for gpu in gpus).most_common()]
    in_use = tuple(
        drivers.parse(snapshot, [gpu for gpu in gpus if gpu.vendor == vendor], kernel, next_boot, packages)
        for vendor in vendors
    )
    in_use = tuple(replace(d, **nvidia.driver_details(snapshot, bus)) if d.vendor == "nvidia" else d for d in in_use)
    found_facts = Facts(
        os=system.operating_system(snapshot),
        kernel=kernel,
        bios=snapshot.word("/sys/class/dmi/id/bios_version"),
        guest=guest,
        numa_nodes=system.count_list(snapshot, "/sys/devices/system/node/online"),
        gpus=gpus,
        bus_scanned=bus.scanned,
        other_devices=(*bus.others, *ignored),
        driver=in_use[0] if in_use else drivers.none(Unread(Reason.NO_DEVICE, "", "there is no accelerator")),
        drivers=in_use,
        runtime=runtimes,
        packages=packages,
        containers=containers.parse(snapshot, runtimes),
        fabric=nvidia_fabric.parse(snapshot, bus, packages),
        nics=rdma.nics(snapshot),
        daemons=rdma.daemons(snapshot),
        docker_unlimits_memlock=containers.docker_unlimits_memlock(snapshot),
        boot=next_boot,
        log=kernel_log.parse(snapshot),
        load=host_load.parse(snapshot),
        device_nodes=system.device_nodes(snapshot),
        schedulers=schedulers.parse(snapshot),
        exposure=exposure.parse(snapshot),
        rack=snapshot.rack,
    )
    return image.as_it_would_boot(snapshot, found_facts, vendor) if snapshot.is_image else found_facts
