"""Trainium and Inferentia. sysfs knows devices by number only; neuron-ls gives each number's PCI address."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from gpupolicy.facts.devices import is_driven, without_telemetry
from gpupolicy.facts.health import from_sysfs
from gpupolicy.facts.values import address_or_none, json_document, total, unsupported
from gpupolicy.knowledge import devices as table
from gpupolicy.model.gpu import Gpu, Health
from gpupolicy.model.reading import Reading, Reason, Unread, first, known, lacks, then
from gpupolicy.model.snapshot import Snapshot

_DEVICES = "/sys/devices/virtual/neuron_device"
_LS = "neuron-ls --json-output"


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    folders = snapshot.names(_DEVICES)
    listing = known(json_document(snapshot.stdout(_LS), _LS)) or []
    told = {address_or_none(entry.get("bdf")): entry for entry in listing}
    driven = [gpu.address for gpu in gpus if is_driven(gpu)]
    # Devices that neuron-ls does not place take the remaining numbers in order.
    placed = {f"neuron{told[address]['neuron_device']}" for address in driven if address in told}
    spare = sorted(set(known(folders) or ()) - placed, key=lambda name: name[6:].zfill(9))
    assumed = dict(zip((address for address in driven if address not in told), spare, strict=False))

    def one(gpu: Gpu) -> Gpu:
        entry = told.get(gpu.address, {})
        name = f"neuron{entry['neuron_device']}" if entry else assumed.get(gpu.address)
        if isinstance(folders, Unread):
            return replace(gpu, listed=folders, **without_telemetry(folders))
        if name not in folders:
            why = Unread(Reason.NOT_LISTED, _DEVICES, "the driver does not list the device")
            return replace(gpu, listed=False, **without_telemetry(why))
        return _gpu(snapshot, gpu, f"{_DEVICES}/{name}", entry)

    return [one(gpu) if is_driven(gpu) else gpu for gpu in gpus]


def _gpu(snapshot: Snapshot, gpu: Gpu, base: str, told: dict[str, Any]) -> Gpu:
    device = table.lookup(gpu.pci_id)
    source = base if told else f"{base} (neuron-ls did not give its address, which is assumed from the order)"
    gpu = replace(gpu, **without_telemetry(unsupported("this through the Neuron driver")))

    def counter(name: str, optional: bool = False) -> Reading[int]:
        found = first(
            *(snapshot.number(f"{base}/{at}/{name}") for at in ("health_status/ecc_counters", "stats/hardware"))
        )
        old = lacks(found, Reason.ABSENT) and (optional or not (device and device.ecc))
        return unsupported(name) if old else found

    memory, sram = counter("mem_ecc_uncorrected"), counter("sram_ecc_uncorrected")
    # On Trainium2 and later the driver counts errors as repairable for as long as their repair is pending.
    pending = counter("mem_ecc_repairable_uncorrected", optional=True)
    firmware = first(snapshot.word(f"{base}/info/fw_build"), snapshot.word(f"{base}/fw_build"))
    size = told.get("memory_size")
    return replace(
        gpu,
        uuid=snapshot.word(f"{base}/info/serial_number"),
        firmware=unsupported("its firmware") if lacks(firmware, Reason.ABSENT) else firmware,
        memory_mib=size >> 20 if isinstance(size, int) else Unread(Reason.ABSENT, _LS, "gave no memory size"),
        health=_health(snapshot, base, source, memory),
        ecc=replace(
            gpu.ecc,
            enabled=then(memory, lambda _: True),
            uncorrectable=total([memory, sram, *([] if lacks(pending, Reason.UNSUPPORTED) else [pending])]),
            source=source,
        ),
        repair=replace(gpu.repair, pending=then(pending, bool), source=source),
        partitioning=replace(gpu.partitioning, mode="disabled"),
        details={"index": int(base.rpartition("neuron")[2]), "cores": told.get("nc_count")},
    )


def _health(snapshot: Snapshot, base: str, source: str, sign_of_life: Reading[int]) -> Reading[Health]:
    folders = ("health_status", "stats/hardware/health_status")
    unhealthy = first(*(snapshot.text(f"{base}/{folder}/unhealthy_components") for folder in folders))
    if isinstance(unhealthy, str) and unhealthy:
        return Health(f"reports unhealthy components: {unhealthy}", source)
    return from_sysfs(snapshot, base, _LS, sign_of_life if lacks(unhealthy, Reason.ABSENT) else unhealthy)
