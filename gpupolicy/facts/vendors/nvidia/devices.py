"""NVIDIA's GPUs. Joins the PCI bus, /proc, and whichever of nvidia-smi and NVML answered."""

from __future__ import annotations

from gpupolicy.facts.devices import PciFunction, Unlisted, enrich_driven, off_bus, without_telemetry
from gpupolicy.facts.values import address_or_none, search
from gpupolicy.facts.vendors.nvidia import nvml, smi
from gpupolicy.knowledge.devices import NVSWITCH
from gpupolicy.model import evidence
from gpupolicy.model.gpu import Gpu, Health
from gpupolicy.model.reading import Reading, Reason, Unread, first, known, lacks, then
from gpupolicy.model.records import replace
from gpupolicy.model.snapshot import Snapshot

PROC_GPUS = "/proc/driver/nvidia/gpus"
_NVSWITCH_CLASS = "0680"  # "other bridge"


def enrich(snapshot: Snapshot, gpus: list[Gpu]) -> list[Gpu]:
    """Return the GPUs with what the driver reports. For nvidia-smi's saved output, return the GPUs in it."""
    if snapshot.is_tool_output:
        return _of_the_tool_alone(snapshot)
    if not gpus:
        return []
    answer = _ask_driver(snapshot)
    return enrich_driven(gpus, lambda gpu: _join(snapshot, gpu, answer))


def identify(snapshot: Snapshot, function: PciFunction) -> Unlisted | str:
    """Say what an unlisted function of NVIDIA is. Every GPU counts."""
    if function.pci_class.startswith(_NVSWITCH_CLASS):
        return NVSWITCH
    if function.can_compute:
        return Unlisted.ACCELERATOR
    return Unlisted.UNRELATED


def _ask_driver(snapshot: Snapshot) -> Reading[list[Gpu]]:
    """Return the GPUs as nvidia-smi describes them, or as NVML does where nvidia-smi is not installed."""
    if lacks(snapshot.output(smi.QUERY), Reason.ABSENT):
        return nvml.devices(snapshot)
    return smi.devices(snapshot)


def _of_the_tool_alone(snapshot: Snapshot) -> list[Gpu]:
    """Return the GPUs that a saved output describes, and those that it calls lost."""
    gpus = known(smi.devices(snapshot)) or []
    why = Unread(Reason.DEVICE_LOST, smi.QUERY)
    seen = {gpu.address for gpu in gpus}
    for address in smi.lost_devices(snapshot):
        if address not in seen:
            seen.add(address)
            gpus.append(_lost(off_bus(address, "nvidia", None, why)))
    for _ in range(smi.lost_without_address(snapshot)):
        gpus.append(_lost(off_bus(None, "nvidia", None, why)))
    return gpus


def _lost(gpu: Gpu) -> Gpu:
    why = Unread(Reason.DEVICE_LOST, smi.QUERY, "cannot reach the device")
    health = Health("is lost: the driver cannot get a handle for it", smi.QUERY)
    return replace(without_telemetry(gpu, why), listed=False, health=health)


def _join(snapshot: Snapshot, gpu: Gpu, answer: Reading[list[Gpu]]) -> Gpu:
    """Return a GPU of the bus with what the tool says about it. /proc fills in what the tool does not say."""
    described = _at_address(known(answer) or [], gpu.address)
    if described is None:
        described = _not_described(snapshot, gpu, answer)
    firmware_in_proc = then(_from_proc(snapshot, gpu, "Video BIOS"), str.upper)
    return replace(
        described,
        pci_id=gpu.pci_id,
        table_model=gpu.table_model,
        bound_driver=gpu.bound_driver,
        placement=gpu.placement,
        model=first(described.model, _from_proc(snapshot, gpu, "Model"), gpu.model),
        uuid=_or_else(described.uuid, _from_proc(snapshot, gpu, "GPU UUID")),
        firmware=_or_else(described.firmware, firmware_in_proc),
        c2c=gpu.c2c is True or described.c2c is True,
    )


def _at_address(gpus: list[Gpu], address: str | None) -> Gpu | None:
    for gpu in gpus:
        if gpu.address == address:
            return gpu
    return None


def _from_proc(snapshot: Snapshot, gpu: Gpu, label: str) -> Reading[str]:
    """Return a value of the GPU's file in /proc, which has lines such as `Video BIOS:      96.00.74.00.01`.

    A device that is not initialised shows question marks, which are no value.
    """
    path = f"{PROC_GPUS}/{gpu.address}/information"
    return search(snapshot.raw(path), rf"^{label}:\s+(?!Unknown|N/A)([^?\s][^?\n]*?)\s*\n", path)


def _or_else(preferred: Reading[str], fallback: Reading[str]) -> Reading[str]:
    """Return the first value that was read. If neither was, keep the reason of `preferred`."""
    if isinstance(preferred, Unread) and not isinstance(fallback, Unread):
        return fallback
    return preferred


def _not_described(snapshot: Snapshot, gpu: Gpu, answer: Reading[list[Gpu]]) -> Gpu:
    """Return a GPU that the nvidia driver is bound to, and that the tool said nothing about."""
    gpu = replace(gpu, model=Unread(Reason.NOT_LISTED))
    denial = _denial(snapshot, gpu)
    if denial is not None:
        return _unanswered(snapshot, gpu, denial)
    lost = smi.lost_devices(snapshot)
    if gpu.address in lost:
        return _lost(gpu)

    if isinstance(answer, Unread):
        gpu = _unanswered(snapshot, gpu, answer)
        stopped_at_unnamed_gpu = answer.reason is Reason.DEVICE_LOST and not lost
        if answer.reason is Reason.TIMEOUT or stopped_at_unnamed_gpu:
            fault = f"does not answer: {answer.source} {answer.detail}"
            return replace(gpu, health=Health(fault, answer.source))
        return gpu

    if smi.lost_without_address(snapshot):
        return _lost(gpu)  # the report has all the others
    if snapshot.is_capture and _is_cut_short(snapshot, answer):
        why = Unread(Reason.TRUNCATED, smi.QUERY, "its saved output stops before this device")
        return _unanswered(snapshot, gpu, why)
    why = Unread(Reason.NOT_LISTED, "", "the driver does not list the device")
    return replace(without_telemetry(gpu, why), listed=False)


def _denial(snapshot: Snapshot, gpu: Gpu) -> Unread | None:
    """Return why the probe's user may not use the GPU, or None if nothing shows that."""
    nodes = known(snapshot.extract(evidence.DEVICE_NODES)) or []
    inaccessible = [node["path"] for node in nodes if not node["accessible"]]
    minor = known(_from_proc(snapshot, gpu, "Device Minor"))
    for path in (f"/dev/nvidia{minor}", "/dev/nvidiactl"):
        if path in inaccessible:
            return Unread(Reason.DENIED, path, "this user or job may not use the device")
    return nvml.denial(snapshot)


def _unanswered(snapshot: Snapshot, gpu: Gpu, why: Unread) -> Gpu:
    """Return a GPU about which the tool could not be asked.

    /proc also lists a device that failed to initialise. So /proc can show that one is missing, but not that it works.
    """
    listed: Reading[bool] = why
    names = snapshot.names(PROC_GPUS)
    if not isinstance(names, Unread) and gpu.address not in [address_or_none(name) for name in names]:
        listed = False
    return replace(without_telemetry(gpu, why), listed=listed)


def _is_cut_short(snapshot: Snapshot, described: list[Gpu]) -> bool:
    """Say whether nvidia-smi counts more devices than its output describes."""
    header = smi.header(snapshot)
    if not header or not header.attached_gpus:
        return False
    return header.attached_gpus > len(described)
