"""NVIDIA devices and driver: joins the bus, /proc, and whichever of nvidia-smi and NVML answered."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from gpupolicy.facts.devices import Bus, is_driven, off_bus, without_telemetry
from gpupolicy.facts.values import address_or_none, search, version
from gpupolicy.facts.vendors import nvidia_smi, nvml
from gpupolicy.model.gpu import Gpu, Health
from gpupolicy.model.reading import Reading, Reason, Unread, first, known, lacks, then, unless_absent
from gpupolicy.model.snapshot import Snapshot

_VERSION = "/proc/driver/nvidia/version"
_GPUS = "/proc/driver/nvidia/gpus"


def _ask_driver(snapshot: Snapshot) -> Reading[list[Gpu]]:
    if lacks(snapshot.output(nvidia_smi.QUERY), Reason.ABSENT):
        return nvml.devices(snapshot)
    return nvidia_smi.devices(snapshot)


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    if snapshot.is_tool_output:
        return _of_the_tool_alone(snapshot)
    answer = _ask_driver(snapshot) if gpus else []
    return [_join(snapshot, gpu, answer) if is_driven(gpu) else gpu for gpu in gpus]


def _of_the_tool_alone(snapshot: Snapshot) -> list[Gpu]:
    """Returns the devices that a saved output describes, and those that it calls lost."""
    gpus = known(nvidia_smi.devices(snapshot)) or []
    described = {gpu.address for gpu in gpus}
    lost = [address for address in dict.fromkeys(nvidia_smi.lost_devices(snapshot)) if address not in described]
    for address in lost + [None] * nvidia_smi.lost_without_address(snapshot):
        gpus.append(_lost(off_bus(address, "nvidia", None, Unread(Reason.DEVICE_LOST, nvidia_smi.QUERY))))
    return gpus


def _lost(gpu: Gpu) -> Gpu:
    why = Unread(Reason.DEVICE_LOST, nvidia_smi.QUERY, "cannot reach the device")
    health = Health("is lost: the driver cannot get a handle for it", nvidia_smi.QUERY)
    return replace(replace(gpu, **without_telemetry(why)), listed=False, health=health)


def _join(snapshot: Snapshot, gpu: Gpu, answer: Reading[list[Gpu]]) -> Gpu:
    path = f"{_GPUS}/{gpu.address}/information"

    def from_proc(label: str) -> Reading[str]:
        # An uninitialised device shows question marks.
        return search(snapshot.raw(path), rf"^{label}:\s+(?!Unknown|N/A)([^?\s][^?\n]*?)\s*\n", path)

    told = next((other for other in known(answer) or () if other.address == gpu.address), None)
    if told is None:
        told = _untold(snapshot, gpu, answer, known(from_proc("Device Minor")))
    return replace(
        told,
        pci_id=gpu.pci_id,
        table_model=gpu.table_model,
        bound_driver=gpu.bound_driver,
        placement=gpu.placement,
        model=first(told.model, from_proc("Model"), gpu.model),
        uuid=_or_else(told.uuid, from_proc("GPU UUID")),
        firmware=_or_else(told.firmware, then(from_proc("Video BIOS"), str.upper)),
        c2c=gpu.c2c is True or told.c2c is True,
    )


def _or_else(preferred: Reading[str], fallback: Reading[str]) -> Reading[str]:
    return fallback if isinstance(preferred, Unread) and not isinstance(fallback, Unread) else preferred


def _untold(snapshot: Snapshot, gpu: Gpu, answer: Reading[list[Gpu]], minor: str | None) -> Gpu:
    """A device that the nvidia driver holds, but that the tool said nothing about."""
    # /proc also lists a device that failed to initialise, so it can show only that one is missing.
    not_in_proc = then(snapshot.names(_GPUS), lambda names: gpu.address not in map(address_or_none, names)) is True
    gpu = replace(gpu, model=Unread(Reason.NOT_LISTED))
    closed = [node["path"] for node in known(snapshot.extract("device nodes")) or () if not node["accessible"]]
    if hidden := next((path for path in (f"/dev/nvidia{minor}", "/dev/nvidiactl") if path in closed), None):
        why = Unread(Reason.DENIED, hidden, "this user or job may not use the device")
        return replace(gpu, listed=False if not_in_proc else why, **without_telemetry(why))
    if (denial := nvml.denial(snapshot)) is not None:
        return replace(gpu, listed=False if not_in_proc else denial, **without_telemetry(denial))
    if gpu.address in nvidia_smi.lost_devices(snapshot):
        return _lost(gpu)
    if nvidia_smi.lost_without_address(snapshot) and not isinstance(answer, Unread):
        return _lost(gpu)  # the report has all the others
    if snapshot.is_capture and not isinstance(answer, Unread) and _is_cut_short(snapshot, answer):
        answer = Unread(Reason.TRUNCATED, nvidia_smi.QUERY, "its saved output stops before this device")
    if not isinstance(answer, Unread):
        why = Unread(Reason.NOT_LISTED, "", "the driver does not list the device")
        return replace(gpu, listed=False, **without_telemetry(why))
    gpu = replace(gpu, listed=False if not_in_proc else answer, **without_telemetry(answer))
    if answer.reason is Reason.TIMEOUT or (
        answer.reason is Reason.DEVICE_LOST and not nvidia_smi.lost_devices(snapshot)
    ):
        return replace(gpu, health=Health(f"does not answer: {answer.source} {answer.detail}", answer.source))
    return gpu


def _is_cut_short(snapshot: Snapshot, described: list[Gpu]) -> bool:
    """Whether nvidia-smi counts more devices than its output describes."""
    claimed: int = nvidia_smi.header(snapshot).get("claimed_devices") or 0
    return claimed > len(described)


def driver_details(snapshot: Snapshot, bus: Bus) -> dict[str, Any]:
    """The fields of `Driver` that only NVIDIA has, or that it reads in its own way."""
    header = nvidia_smi.header(snapshot)
    banner = snapshot.text(_VERSION)
    if snapshot.is_tool_output and isinstance(banner, Unread):
        return {**header, "loaded": True, "source": nvidia_smi.QUERY}
    found = snapshot.extract("nvidia libraries")
    answer = nvidia_smi.refusal(snapshot) or nvml.refusal(snapshot)
    on_bus = {gpu.address for gpu in bus.gpus}
    listed = then(bus.scanned, lambda _: unless_absent(snapshot.names(_GPUS), []))
    in_banner = search(banner, r"Kernel Module.*?\s(\d+\.\d+(?:\.\d+)?)\s", _VERSION)
    loaded = [in_banner, snapshot.word("/sys/module/nvidia/version")]
    if snapshot.is_capture and lacks(banner, Reason.ABSENT):
        loaded = [Unread(Reason.NO_DRIVER, _VERSION, "does not exist, so the driver is not loaded")]
    elif snapshot.is_capture and "version" in header:
        loaded.append(header["version"])
    return {
        **header,
        "version": version(first(*loaded), _VERSION),
        "flavour": then(in_banner, lambda _: "open" if "Open Kernel Module" in str(banner) else "proprietary"),
        "libraries": then(found, library_versions),
        "root": known(then(found, lambda libraries: libraries["root"])),
        "refusal": answer,
        "missing_devices": then(
            listed, lambda names: tuple(a for a in map(address_or_none, names) if a and a not in on_bus)
        ),
        "source": _VERSION,
    }


def library_versions(found: dict[str, Any]) -> Reading[dict[str, str]]:
    names = {target: re.search(r"\.so\.(\d+\.\d+(?:\.\d+)?)$", target) for target in found["libraries"].values()}
    versions = {target: name[1] for target, name in names.items() if name}
    return versions or Unread(Reason.ABSENT, "libnvidia-ml.so.1, libcuda.so.1", "are in no library folder")
