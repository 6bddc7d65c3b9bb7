"""What nvidia-smi answered: whether it ran, and the devices in `-q -x`, joined with `nvlink -s` and `-L`."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

from gpupolicy.facts.devices import off_bus
from gpupolicy.facts.values import address_or_none, malformed, search, version
from gpupolicy.facts.vendors import nvidia_xml
from gpupolicy.facts.vendors.nvidia_xml import SWITCH, Tags
from gpupolicy.model.gpu import (
    Gpu,
    Links,
    Partitioning,
    PcieLink,
)
from gpupolicy.model.reading import Reading, Reason, Unread, attempt, known, lacks, then
from gpupolicy.model.snapshot import Snapshot

QUERY = nvidia_xml.QUERY
_NVLINK = "nvidia-smi nvlink -s"


@lru_cache(maxsize=1)
def _parse(text: str) -> ElementTree.Element | None:
    body, closed, _ = text[max(text.find("<nvidia_smi_log"), 0) :].partition("</nvidia_smi_log>")
    try:
        return ElementTree.fromstring(body + closed) if body.startswith("<nvidia_smi_log") else None
    except ElementTree.ParseError:
        return None


def _said(snapshot: Snapshot) -> str:
    output = known(snapshot.output(QUERY))
    return output.stdout[:2000] + "\n" + output.stderr if output else ""


def refusal(snapshot: Snapshot) -> str | None:
    found = re.search(r"^.*Driver/library version mismatch", _said(snapshot), re.MULTILINE)
    return f"nvidia-smi: {found[0]}" if found else None


def lost_devices(snapshot: Snapshot) -> list[str | None]:
    pattern = r"Unable to determine the device handle for (?i:GPU) ?(?:\d+: )?([0-9A-Fa-f]{4,8}:\w\w:\w\w\.\d)"
    output = known(snapshot.output(QUERY))
    return list(map(address_or_none, re.findall(pattern, output.stdout + output.stderr if output else "")))


def lost_without_address(snapshot: Snapshot) -> int:
    """Counts the lines such as `Unable to determine the device handle for GPU3: Unknown Error`."""
    output = known(snapshot.output(QUERY))
    said = f"{output.stdout}\n{output.stderr}" if output else ""
    return len(set(re.findall(r"(?m)^Unable to determine the device handle for GPU ?(\d{1,3}): (?!\w+:\w\w:)", said)))


def _document(snapshot: Snapshot) -> Reading[ElementTree.Element]:
    output = snapshot.output(QUERY)
    if isinstance(output, Unread):
        return output
    # The status can be non-zero with a whole report, as when an infoROM is corrupted.
    if (root := _parse(output.stdout)) is not None:
        return root
    if refusal(snapshot):
        return Unread(Reason.DRIVER_MISMATCH, QUERY, "refuses to run: driver and library differ")
    if lost_devices(snapshot) or lost_without_address(snapshot) or "GPU is lost" in _said(snapshot):
        return Unread(Reason.DEVICE_LOST, QUERY, "stops at a lost GPU")
    if "No devices were found" in _said(snapshot):
        return ElementTree.Element("nvidia_smi_log")
    failure = snapshot.stdout(QUERY)
    return (
        failure if isinstance(failure, Unread) else Unread(Reason.MALFORMED, QUERY, "its XML is cut short or damaged")
    )


def header(snapshot: Snapshot) -> dict[str, Any]:
    root = _document(snapshot)
    if isinstance(root, Unread):
        return {}
    tags = Tags(root, snapshot)

    def number(*paths: str) -> Reading[str]:
        # From R610 a deprecation notice follows the number.
        return version(then(tags.text(*paths), lambda text: text.split()[0]), QUERY)

    return {
        "version": number("driver_version", "kmd_version"),
        "max_cuda": known(number("cuda_version", "cuda_umd_version")),
        "claimed_devices": known(tags.whole("attached_gpus")),
    }


def devices(snapshot: Snapshot) -> Reading[list[Gpu]]:
    return then(_document(snapshot), lambda root: [_gpu(snapshot, *item) for item in enumerate(root.findall("gpu"))])


def _gpu(snapshot: Snapshot, index: int, element: ElementTree.Element) -> Gpu:
    tags = Tags(element, snapshot)
    address = address_or_none(known(tags.text("pci/pci_bus_id"))) or address_or_none(element.get("id"))
    ids = known(search(tags.text("pci/pci_device_id"), r"\A(?:0x)?([0-9A-Fa-f]{8})\Z", QUERY))
    link = "pci/pci_gpu_link_info"
    return replace(
        off_bus(address, "nvidia", ids and f"{ids[4:]}:{ids[:4]}".lower(), Unread(Reason.NOT_IN_SOURCE)),
        model=tags.text("product_name"),
        uuid=tags.text("uuid"),
        firmware=tags.text("vbios_version"),
        memory_mib=tags.whole("fb_memory_usage/total"),
        health=nvidia_xml.health(tags),
        power=nvidia_xml.power(tags),
        ecc=nvidia_xml.ecc(tags),
        repair=nvidia_xml.repair(tags),
        sensors=nvidia_xml.sensors(tags),
        throttle=attempt(nvidia_xml.throttle, tags),
        persistence=tags.choice(SWITCH, "persistence_mode"),
        partitioning=_mig(tags, _section(snapshot, "nvidia-smi -L", index, tags)),
        links=then(_section(snapshot, _NVLINK, index, tags), _links),
        fabric=attempt(nvidia_xml.fabric, tags),
        pcie=PcieLink(
            generation=tags.whole(f"{link}/pcie_gen/current_link_gen"),
            max_generation=tags.whole(f"{link}/pcie_gen/max_link_gen"),
            width=tags.whole(f"{link}/link_widths/current_link_width"),
            max_width=tags.whole(f"{link}/link_widths/max_link_width"),
            source=QUERY,
        ),
        busy=then(search(tags.text("performance_state"), r"\AP(\d+)\Z", QUERY), lambda state: is_awake(int(state))),
        c2c=tags.choice(SWITCH, "c2c_mode"),
        details={
            "index": index,
            "minor_number": known(tags.whole("minor_number")),
            "architecture": known(tags.text("product_architecture")),
            "board_serial": known(tags.text("serial")),
            "board_part_number": known(tags.text("board_part_number")),
            "gsp_firmware": known(tags.text("gsp_firmware_version")),
            "virtualization_mode": known(tags.text("gpu_virtualization_mode/virtualization_mode")),
        },
        source=QUERY,
    )


def is_awake(performance_state: int) -> bool:
    """The link's speed follows the performance state, not the utilisation: an unused GPU in P0 keeps full speed."""
    return performance_state <= 2


def _section(snapshot: Snapshot, command: str, index: int, tags: Tags) -> Reading[str]:
    """The lines under a device's `GPU n: name (UUID: ...)` heading."""
    text = snapshot.stdout(command)
    if isinstance(text, Unread):
        return text
    if not text.strip():
        return Unread(Reason.UNSUPPORTED, command, "lists no link")
    parts = re.split(r"(?m)^GPU (\d+): .*\(UUID: ([^)\s]+)\)[ \t]*$", text)
    sections = list(zip(parts[1::3], parts[2::3], parts[3::3], strict=True))
    own = known(tags.text("uuid"))
    same = [(number, body) for number, uuid, body in sections if uuid == own]
    bodies = [body for number, body in same if len(same) == 1 or int(number) == index]
    return bodies[0] if bodies else Unread(Reason.TRUNCATED, command, "leaves the device out")


def _links(section: str) -> Reading[Links]:
    states = re.findall(r"(?m)^\s*Link \d+: (.*)$", section)
    active = sum(bool(re.fullmatch(r"[\d.]+ GB/s\s*", state)) and float(state.split()[0]) > 0 for state in states)
    if any(not re.match(r"[\d.]+ GB/s|<inactive>|<sleep>", state, re.IGNORECASE) for state in states):
        return malformed(_NVLINK, section.strip())
    active += sum("sleep" in state.lower() for state in states)  # trained, and saving power
    if states or "all links are inactive" in section.lower():
        return Links(active, len(states) - active, _NVLINK)
    if not section.strip() or "support" in section:
        return Unread(Reason.UNSUPPORTED, _NVLINK, "lists no link")
    return malformed(_NVLINK, section.strip())


def _mig(tags: Tags, listing: Reading[str]) -> Partitioning:
    def mode(path: str) -> Reading[str]:
        found = tags.choice({"enabled": "mig", "disabled": "disabled"}, path)
        return "disabled" if lacks(found, Reason.UNSUPPORTED) else found

    instances = len(tags.element.findall("mig_devices/mig_device"))
    names = then(listing, lambda text: tuple(sorted(re.findall(r"(?m)^\s+MIG (\S+)\s+Device", text))))
    if not isinstance(names, Unread) and len(names) != instances:
        names = Unread(Reason.TRUNCATED, "nvidia-smi -L", f"names {len(names)} of {instances} MIG instances")
    block = tags.text("mig_devices")
    return Partitioning(
        mode=mode("mig_mode/current_mig"),
        mode_after_reset=mode("mig_mode/pending_mig"),
        memory_mode=Unread(Reason.UNSUPPORTED, "", "only AMD devices partition memory"),
        instances=block if isinstance(block, Unread) and block.reason is Reason.DENIED else instances,
        profiles=names if instances else (),
        source=QUERY,
    )
