"""What nvidia-smi answered: whether it ran, and the GPUs in `-q -x`, joined with `nvlink` and `-L`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from xml.etree import ElementTree

from gpupolicy.facts.devices import off_bus
from gpupolicy.facts.values import address_or_none, search, version
from gpupolicy.facts.vendors.nvidia import nvlink, smi_clocks, smi_xml
from gpupolicy.facts.vendors.nvidia.smi_xml import ENABLED, Tags
from gpupolicy.model.gpu import Gpu, Partitioning, PcieLink
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, known, lacks, then
from gpupolicy.model.records import replace
from gpupolicy.model.snapshot import Snapshot

QUERY = smi_xml.QUERY
_LIST = "nvidia-smi -L"
_ONLY_LISTED = off_bus(None, "nvidia", None, Unread(Reason.NOT_IN_SOURCE))

# Unable to determine the device handle for GPU2: 0000:68:00.0: Unknown Error
_LOST_WITH_ADDRESS = re.compile(
    r"Unable to determine the device handle for (?i:GPU) ?(?:\d+: )?([0-9A-Fa-f]{4,8}:\w\w:\w\w\.\d)"
)
# Unable to determine the device handle for GPU3: Unknown Error
_LOST_WITHOUT_ADDRESS = re.compile(r"(?m)^Unable to determine the device handle for GPU ?(\d{1,3}): (?!\w+:\w\w:)")
# GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-5fd2...)
_HEADING = re.compile(r"(?m)^GPU (\d+): .*\(UUID: ([^)\s]+)\)[ \t]*$")


@dataclass(frozen=True)
class Header:
    """What nvidia-smi says before it describes the GPUs."""

    driver_version: Reading[str]
    max_cuda: str | None
    attached_gpus: int | None


def refusal(snapshot: Snapshot) -> str | None:
    """Return the line `Failed to initialize NVML: Driver/library version mismatch`, if nvidia-smi printed it."""
    found = re.search(r"^.*Driver/library version mismatch", _messages(snapshot), re.MULTILINE)
    if not found:
        return None
    return f"nvidia-smi: {found[0]}"


def lost_devices(snapshot: Snapshot) -> list[str | None]:
    """Return the addresses in lines such as `Unable to determine the device handle for GPU0000:68:00.0: ...`."""
    output = snapshot.output(QUERY)
    if isinstance(output, Unread):
        return []
    addresses = _LOST_WITH_ADDRESS.findall(output.stdout + output.stderr)
    return [address_or_none(address) for address in addresses]


def lost_without_address(snapshot: Snapshot) -> int:
    """Count the GPUs in lines such as `Unable to determine the device handle for GPU3: Unknown Error`."""
    output = snapshot.output(QUERY)
    if isinstance(output, Unread):
        return 0
    indexes = _LOST_WITHOUT_ADDRESS.findall(f"{output.stdout}\n{output.stderr}")
    return len(set(indexes))


def header(snapshot: Snapshot) -> Header | None:
    """Return the versions and the count of GPUs, or None if nvidia-smi gave no report."""
    root = _report(snapshot)
    if isinstance(root, Unread):
        return None
    tags = Tags(root, snapshot)
    return Header(
        driver_version=_version(tags.text("driver_version", "kmd_version")),
        max_cuda=known(_version(tags.text("cuda_version", "cuda_umd_version"))),
        attached_gpus=known(tags.whole("attached_gpus")),
    )


def devices(snapshot: Snapshot) -> Reading[list[Gpu]]:
    """Return the GPUs that nvidia-smi describes."""
    root = _report(snapshot)
    if isinstance(root, Unread):
        return root
    return [_gpu(snapshot, index, element) for index, element in enumerate(root.findall("gpu"))]


def is_awake(performance_state: int) -> bool:
    """Say whether a GPU in this performance state keeps its PCIe link at full speed.

    The link's speed follows the performance state, and not the utilisation: an unused GPU in P0 keeps full speed.
    """
    return performance_state <= 2


def _messages(snapshot: Snapshot) -> str:
    """Return the parts of the output in which nvidia-smi may say why it gives no report."""
    output = snapshot.output(QUERY)
    if isinstance(output, Unread):
        return ""
    return output.stdout[:2000] + "\n" + output.stderr


def _report(snapshot: Snapshot) -> Reading[ElementTree.Element]:
    """Return the <nvidia_smi_log> element, or why there is none."""
    output = snapshot.output(QUERY)
    if isinstance(output, Unread):
        return output
    # The exit status can be non-zero with a whole report, as when an infoROM is corrupted.
    root = _parse(output.stdout)
    if root is not None:
        return root
    if refusal(snapshot):
        return Unread(Reason.DRIVER_MISMATCH, QUERY, "refuses to run: driver and library differ")
    if lost_devices(snapshot) or lost_without_address(snapshot) or "GPU is lost" in _messages(snapshot):
        return Unread(Reason.DEVICE_LOST, QUERY, "stops at a lost GPU")
    if "No devices were found" in _messages(snapshot):
        return ElementTree.Element("nvidia_smi_log")
    stdout = snapshot.stdout(QUERY)
    if isinstance(stdout, Unread):
        return stdout
    return Unread(Reason.MALFORMED, QUERY, "its XML is cut short or damaged")


@lru_cache(maxsize=1)
def _parse(text: str) -> ElementTree.Element | None:
    """Return the <nvidia_smi_log> element of a text, in which warnings may come before and after it."""
    start = text.find("<nvidia_smi_log")
    if start < 0:
        return None
    body, end_tag, _ = text[start:].partition("</nvidia_smi_log>")
    try:
        return ElementTree.fromstring(body + end_tag)
    except ElementTree.ParseError:
        return None


def _version(text: Reading[str]) -> Reading[str]:
    """Return the version at the start of a text. From R610, a deprecation notice follows it."""
    if isinstance(text, Unread):
        return text
    return version(text.split()[0], QUERY)


def _gpu(snapshot: Snapshot, index: int, element: ElementTree.Element) -> Gpu:
    """Return the GPU of an element such as `<gpu id="00000000:1B:00.0">`."""
    tags = Tags(element, snapshot)
    address = address_or_none(tags.text("pci/pci_bus_id")) or address_or_none(element.get("id"))
    links = then(_section(snapshot, nvlink.STATUS, index, tags), nvlink.links)
    power = smi_xml.power(tags)
    return replace(
        _ONLY_LISTED,
        address=address,
        pci_id=_pci_id(tags),
        model=tags.text("product_name"),
        uuid=tags.text("uuid"),
        serial=tags.text("serial"),
        firmware=tags.text("vbios_version"),
        memory_mib=tags.whole("fb_memory_usage/total"),
        health=smi_xml.health(tags, power.draw_w),
        power=power,
        ecc=smi_xml.ecc(tags),
        repair=smi_xml.repair(tags),
        sensors=smi_xml.sensors(tags),
        throttle=attempt(smi_clocks.throttle, tags),
        persistence=tags.choice(ENABLED, "persistence_mode"),
        partitioning=_mig(snapshot, index, tags),
        links=links,
        fabric=attempt(smi_xml.fabric, tags),
        pcie=_pcie_link(tags),
        busy=_is_busy(tags),
        c2c=tags.choice(ENABLED, "c2c_mode"),
        compute_mode=smi_xml.compute_mode(tags),
        license_status=smi_xml.license_status(tags),
        clocks=attempt(smi_clocks.clocks, tags),
        slowdown_s=attempt(smi_clocks.slowdown_seconds, tags),
        wear=smi_xml.wear(tags),
        corrected=smi_xml.corrected_errors(tags),
        link_errors=nvlink.errors(_link_counters(snapshot, index, tags), links),
        domain=attempt(smi_xml.domain, tags),
        details={
            "index": index,
            "minor_number": known(tags.whole("minor_number")),
            "architecture": known(tags.text("product_architecture")),
            "board_serial": known(tags.text("serial")),
            "board_part_number": known(tags.text("board_part_number")),
            "gsp_firmware": known(tags.text("gsp_firmware_version")),
            "virtualization_mode": known(tags.text("gpu_virtualization_mode/virtualization_mode")),
            "module_id": known(tags.whole("platformInfo/module_id", "gpu_module_id")),
            "chassis_serial": known(tags.text("platformInfo/chassis_serial_number")),
            "tray_index": known(tags.whole("platformInfo/tray_index")),
            "slot_number": known(tags.whole("platformInfo/slot_number")),
        },
        source=QUERY,
    )


def _pci_id(tags: Tags) -> str | None:
    """Return 10de:2330 for `<pci_device_id>233010DE</pci_device_id>`."""
    digits = search(tags.text("pci/pci_device_id"), r"\A(?:0x)?([0-9A-Fa-f]{8})\Z", QUERY)
    if isinstance(digits, Unread):
        return None
    return f"{digits[4:]}:{digits[:4]}".lower()


def _pcie_link(tags: Tags) -> PcieLink:
    block = "pci/pci_gpu_link_info"
    return PcieLink(
        generation=tags.whole(f"{block}/pcie_gen/current_link_gen"),
        max_generation=tags.whole(f"{block}/pcie_gen/max_link_gen"),
        width=tags.whole(f"{block}/link_widths/current_link_width"),
        max_width=tags.whole(f"{block}/link_widths/max_link_width"),
        source=QUERY,
    )


def _is_busy(tags: Tags) -> Reading[bool]:
    state = search(tags.text("performance_state"), r"\AP(\d+)\Z", QUERY)
    if isinstance(state, Unread):
        return state
    return is_awake(int(state))


def _section(snapshot: Snapshot, command: str, index: int, tags: Tags) -> Reading[str]:
    """Return the lines below a GPU's heading, such as `GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-5fd2)`.

    The UUID finds the heading. The index decides only where several headings have that UUID.
    """
    text = snapshot.stdout(command)
    if isinstance(text, Unread):
        return text
    if _is_blank(text):
        return Unread(Reason.UNSUPPORTED, command, "lists no link")

    sections = _sections_by_uuid(text).get(known(tags.text("uuid")), [])
    for number, lines in sections:
        if len(sections) == 1 or int(number) == index:
            return lines
    return Unread(Reason.TRUNCATED, command, "leaves the device out")


def _link_counters(snapshot: Snapshot, index: int, tags: Tags) -> Reading[str]:
    """Return a GPU's section of `nvidia-smi nvlink -e`.

    If the output names the GPUs and has no counter for any of them, the driver offers none.
    """
    text = snapshot.since(2, snapshot.stdout(nvlink.ERRORS))
    if isinstance(text, Unread):
        return text
    if _is_blank(text):
        return Unread(Reason.TRUNCATED, nvlink.ERRORS, "printed nothing")
    section = _section(snapshot, nvlink.ERRORS, index, tags)
    if isinstance(section, str) and _is_blank(section) and _is_blank(_HEADING.sub("", text)):
        return Unread(Reason.UNSUPPORTED, nvlink.ERRORS, "lists no counter")
    return section


def _is_blank(text: str) -> bool:
    return not text or text.isspace()


@lru_cache(maxsize=4)
def _sections_by_uuid(text: str) -> dict[str | None, list[tuple[str, str]]]:
    """Return the index and the lines of each heading that has a UUID."""
    parts = _HEADING.split(text)
    sections: dict[str | None, list[tuple[str, str]]] = {}
    for start in range(1, len(parts), 3):
        number, uuid, lines = parts[start : start + 3]
        sections.setdefault(uuid, []).append((number, lines))
    return sections


def _mig(snapshot: Snapshot, index: int, tags: Tags) -> Partitioning:
    """Return the MIG mode and instances."""
    count = sum(len(devices.findall("mig_device")) for devices in tags.element.findall("mig_devices"))
    instances: Reading[int] = count
    block = tags.text("mig_devices")
    if isinstance(block, Unread) and block.reason is Reason.DENIED:
        instances = block
    profiles: Reading[tuple[str, ...]] = ()
    if count:
        profiles = then(_section(snapshot, _LIST, index, tags), _mig_profiles, count)
    return Partitioning(
        mode=_mig_mode(tags, "mig_mode/current_mig"),
        mode_after_reset=_mig_mode(tags, "mig_mode/pending_mig"),
        memory_mode=Unread(Reason.UNSUPPORTED, "", "only AMD devices partition memory"),
        instances=instances,
        profiles=profiles,
        source=QUERY,
    )


def _mig_mode(tags: Tags, path: str) -> Reading[str]:
    mode = tags.choice({"enabled": "mig", "disabled": "disabled"}, path)
    if lacks(mode, Reason.UNSUPPORTED):
        return "disabled"
    return mode


def _mig_profiles(listing: str, instances: int) -> Reading[tuple[str, ...]]:
    """Return the profile of each instance, from lines such as `  MIG 3g.40gb     Device  0: (UUID: MIG-1c2d)`."""
    profiles = re.findall(r"(?m)^\s+MIG (\S+)\s+Device", listing)
    if len(profiles) != instances:
        return Unread(Reason.TRUNCATED, _LIST, f"names {len(profiles)} of {instances} MIG instances")
    return tuple(sorted(profiles))
