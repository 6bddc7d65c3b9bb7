"""AWS Trainium and Inferentia. sysfs knows the devices by number only, and neuron-ls gives each number's address."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from gpupolicy.facts import pci
from gpupolicy.facts.devices import (
    PciFunction,
    Unlisted,
    identify_by_class,
    is_driven,
    without_telemetry,
)
from gpupolicy.facts.health import from_sysfs
from gpupolicy.facts.values import address_or_none, exact_total, json_document, mebibytes, total, unsupported
from gpupolicy.knowledge import devices as device_table
from gpupolicy.knowledge import vendors
from gpupolicy.model.gpu import Gpu, Health
from gpupolicy.model.reading import Reading, Reason, Unread, first, known, lacks, then
from gpupolicy.model.snapshot import Snapshot

_DEVICES = "/sys/devices/virtual/neuron_device"
_NEURON_LS = "neuron-ls --json-output"
_NEURON_CLASS = "0880"  # "other system peripheral"

# What neuron-ls says about one device: {"neuron_device": 0, "bdf": "10:1c.0", "nc_count": 2, "memory_size": ...}
ListEntry = dict[str, Any]


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    """Return the devices with what their folders in sysfs and neuron-ls report."""
    folders = snapshot.names(_DEVICES)
    entries = _list_entries(snapshot)
    folder_names = _folder_names(gpus, entries, known(folders) or [])

    enriched = []
    for gpu in gpus:
        name = folder_names.get(gpu.address)
        if not is_driven(gpu):
            enriched.append(gpu)
        elif isinstance(folders, Unread):
            enriched.append(replace(without_telemetry(gpu, folders), listed=folders))
        elif name not in folders:
            why = Unread(Reason.NOT_LISTED, _DEVICES, "the driver does not list the device")
            enriched.append(replace(without_telemetry(gpu, why), listed=False))
        else:
            enriched.append(_device(snapshot, gpu, f"{_DEVICES}/{name}", entries.get(gpu.address, {})))
    return enriched


def addresses(snapshot: Snapshot) -> dict[str, str]:
    """Return the address of each device that neuron-ls lists, by a name such as neuron0."""
    found = {}
    for address, entry in _list_entries(snapshot).items():
        if address:
            found[f"neuron{entry.get('neuron_device')}"] = address
    return found


def _list_entries(snapshot: Snapshot) -> dict[str | None, ListEntry]:
    listing = known(json_document(snapshot.stdout(_NEURON_LS), _NEURON_LS)) or []
    return {address_or_none(entry.get("bdf")): entry for entry in listing}


def _folder_names(gpus: list[Gpu], entries: dict[str | None, ListEntry], folders: list[str]) -> dict[str | None, str]:
    """Return the name of each device's folder, such as neuron0, by the device's address.

    The devices that neuron-ls does not list take the remaining numbers in order.
    """
    names = {}
    not_listed = []
    for gpu in gpus:
        if not is_driven(gpu):
            continue
        if gpu.address in entries:
            names[gpu.address] = f"neuron{entries[gpu.address]['neuron_device']}"
        else:
            not_listed.append(gpu.address)
    remaining = sorted(set(folders) - set(names.values()), key=_by_number)
    names.update(zip(not_listed, remaining, strict=False))
    return names


def _by_number(folder_name: str) -> str:
    return folder_name.removeprefix("neuron").zfill(9)


def _device(snapshot: Snapshot, gpu: Gpu, base: str, entry: ListEntry) -> Gpu:
    source = base
    if not entry:
        source += " (neuron-ls did not give its address, which is assumed from the order)"
    model = device_table.lookup(gpu.pci_id)
    has_ecc = bool(model and model.ecc)

    memory_errors = _counter(snapshot, base, "mem_ecc_uncorrected", required=has_ecc)
    counters = [memory_errors, _counter(snapshot, base, "sram_ecc_uncorrected", required=has_ecc)]
    # On Trainium2 and later, the driver counts errors as repairable for as long as their repair is pending.
    repairable = _counter(snapshot, base, "mem_ecc_repairable_uncorrected", required=False)
    if not lacks(repairable, Reason.UNSUPPORTED):
        counters.append(repairable)

    # Older drivers lack these two files.
    corrected = [_counter(snapshot, base, f"{memory}_ecc_corrected", required=False) for memory in ("mem", "sram")]

    serial = snapshot.word(f"{base}/info/serial_number")
    gpu = without_telemetry(gpu, unsupported("this through the Neuron driver"))
    return replace(
        gpu,
        uuid=serial,  # the device has no other identity
        serial=serial,
        firmware=_firmware(snapshot, base),
        memory_mib=_memory_mib(entry),
        health=_health(snapshot, base, source, memory_errors),
        ecc=replace(
            gpu.ecc,
            enabled=then(memory_errors, lambda _: True),
            uncorrectable=total(counters),
            source=source,
        ),
        corrected=replace(gpu.corrected, ecc=exact_total(corrected)),
        repair=replace(gpu.repair, pending=then(repairable, bool), source=source),
        partitioning=replace(gpu.partitioning, mode="disabled"),
        details={"index": int(base.rpartition("neuron")[2]), "cores": entry.get("nc_count")},
    )


def _counter(snapshot: Snapshot, base: str, name: str, required: bool) -> Reading[int]:
    """Return an error counter from either place, because driver 2.31 moved most files."""
    count = first(
        snapshot.number(f"{base}/health_status/ecc_counters/{name}"),
        snapshot.number(f"{base}/stats/hardware/{name}"),
    )
    if lacks(count, Reason.ABSENT) and not required:
        return unsupported(name)
    return count


def _firmware(snapshot: Snapshot, base: str) -> Reading[str]:
    build = first(snapshot.word(f"{base}/info/fw_build"), snapshot.word(f"{base}/fw_build"))
    if lacks(build, Reason.ABSENT):
        return unsupported("its firmware")
    return build


def _memory_mib(entry: ListEntry) -> Reading[int]:
    size = entry.get("memory_size")
    if not isinstance(size, int):
        return Unread(Reason.ABSENT, _NEURON_LS, "gave no memory size")
    return mebibytes(size)


def _health(snapshot: Snapshot, base: str, source: str, sign_of_life: Reading[int]) -> Reading[Health]:
    """Return the device's health. The file unhealthy_components is empty on a healthy device."""
    unhealthy = first(
        snapshot.text(f"{base}/health_status/unhealthy_components"),
        snapshot.text(f"{base}/stats/hardware/health_status/unhealthy_components"),
    )
    if isinstance(unhealthy, str) and unhealthy:
        return Health(f"reports unhealthy components: {unhealthy}", source)
    if lacks(unhealthy, Reason.ABSENT):  # an older driver
        return from_sysfs(snapshot, base, _NEURON_LS, sign_of_life)
    return from_sysfs(snapshot, base, _NEURON_LS, unhealthy)


def identify(snapshot: Snapshot, function: PciFunction) -> Unlisted | str:
    """Say what an unlisted function of Amazon is. It is an accelerator if the Neuron driver is bound to it."""
    if pci.bound_driver(snapshot, function.address) in vendors.named("aws").pci_drivers:
        return Unlisted.ACCELERATOR
    if function.pci_class.startswith(_NEURON_CLASS):
        return Unlisted.SUSPECT
    return identify_by_class(function)
