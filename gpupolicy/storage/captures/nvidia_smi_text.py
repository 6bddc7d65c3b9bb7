"""Rewrites the text of `nvidia-smi -q` as the XML of `nvidia-smi -q -x`, which the facts are read from.

==============NVSMI LOG==============
Driver Version                            : 565.57.01
Attached GPUs                             : 8
GPU 00000000:18:00.0
    Product Name                          : NVIDIA H100 80GB HBM3
    ECC Mode
        Current                           : Enabled
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from xml.etree import ElementTree

BANNER = "==============NVSMI LOG=============="
_GPU_HEADING = re.compile(r"GPU ([0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d)")
_DEEPEST = 8

_CLOCKS = {"graphics": "graphics_clock", "memory": "mem_clock"}
# A tag is its label in lower case, with underscores. These are the exceptions, by the tag of the block above.
_TAGS = {
    "gpu": {
        "serial_number": "serial",
        "gpu_uuid": "uuid",
        "gpu_c2c_mode": "c2c_mode",
        "platform_info": "platformInfo",
        "module_id": "gpu_module_id",
    },
    "fabric": {"cliqueid": "cliqueId", "clusteruuid": "clusterUuid"},
    "row_remapper_histogram": {"none": "row_remapper_histogram_none"},
    "clocks": _CLOCKS,
    "max_clocks": _CLOCKS,
    "applications_clocks": _CLOCKS,
    "default_applications_clocks": _CLOCKS,
    "clocks_event_reasons": {"idle": "gpu_idle"},
    "clocks_throttle_reasons": {"idle": "gpu_idle"},
    "clocks_event_reasons_counters": {
        "sw_thermal_slowdown": "clocks_event_reasons_counters_sw_therm_slowdown",
        "hw_thermal_slowdown": "clocks_event_reasons_counters_hw_therm_slowdown",
        "hw_power_braking": "clocks_event_reasons_counters_hw_power_brake",
    },
    "mig_mode": {"current": "current_mig", "pending": "pending_mig"},
    "ecc_mode": {"current": "current_ecc", "pending": "pending_ecc"},
    "pci": {
        "device_id": "pci_device_id",
        "bus_id": "pci_bus_id",
        "sub_system_id": "pci_sub_system_id",
        "gpu_link_info": "pci_gpu_link_info",
        "replays_since_reset": "replay_counter",
    },
    "pci_gpu_link_info": {"pcie_generation": "pcie_gen", "link_width": "link_widths"},
    "pcie_gen": {"max": "max_link_gen", "current": "current_link_gen"},
    "link_widths": {"max": "max_link_width", "current": "current_link_width"},
    "volatile": {"sram_uncorrectable_sec_ded": "sram_uncorrectable_secded"},
    "aggregate": {"sram_uncorrectable_sec_ded": "sram_uncorrectable_secded"},
    "retired_pages": {
        "single_bit_ecc": "multiple_single_bit_retirement",
        "double_bit_ecc": "double_bit_retirement",
        "pending": "pending_retirement",
        "pending_page_blacklist": "pending_blacklist",
    },
    "remapped_rows": {
        "correctable_error": "remapped_row_corr",
        "uncorrectable_error": "remapped_row_unc",
        "pending": "remapped_row_pending",
        "remapping_failure_occurred": "remapped_row_failure",
        "bank_remap_availability_histogram": "row_remapper_histogram",
    },
    "temperature": {
        "gpu_current_temp": "gpu_temp",
        "gpu_t_limit_temp": "gpu_temp_tlimit",
        "gpu_current_t_limit_temp": "gpu_temp_tlimit",
        "gpu_slowdown_temp": "gpu_temp_slow_threshold",
        "gpu_slowdown_t_limit_temp": "gpu_temp_slow_tlimit_threshold",
        "gpu_slowdown_t_limit_temp_specification": "gpu_temp_slow_tlimit_threshold",
        "gpu_max_operating_temp": "gpu_temp_max_gpu_threshold",
        "memory_current_temp": "memory_temp",
        "memory_max_operating_temp": "gpu_temp_max_mem_threshold",
    },
    "gpu_power_readings": {"instantaneous_power_draw": "instant_power_draw"},
}
_PREFIXES = {"clocks_event_reasons": "clocks_event_reason_", "clocks_throttle_reasons": "clocks_throttle_reason_"}
# Of a GPU's other lines, such as its processes, only a value that reports an error is kept.
_KEPT_VALUES = (
    *("product_name", "product_brand", "product_architecture", "serial", "uuid", "minor_number", "vbios_version"),
    *("multigpu_board", "board_id", "board_part_number", "gsp_firmware_version", "persistence_mode", "c2c_mode"),
    *("gpu_recovery_action", "performance_state", "compute_mode", "gpu_module_id"),
)
_KEPT_BLOCKS = (
    *("mig_mode", "mig_device", "gpu_virtualization_mode", "gpu_reset_status", "pci", "fb_memory_usage", "fabric"),
    *("clocks_event_reasons", "clocks_throttle_reasons", "ecc_mode", "ecc_errors", "retired_pages", "remapped_rows"),
    *("temperature", "power_readings", "gpu_power_readings", "platformInfo", "clocks_event_reasons_counters"),
    *("clocks", "max_clocks", "applications_clocks", "default_applications_clocks"),
    *("vgpu_software_licensed_product", "grid_licensed_product"),
)
_ERRORS = ("gpu is lost", "gpu requires reset", "err!")


@dataclass
class _Line:
    """A label with its value, and the lines that are indented under it."""

    label: str
    value: str = ""
    children: list[_Line] = field(default_factory=list)

    def has(self, *labels: str) -> bool:
        """Say whether a line directly under this one has one of these labels."""
        return any(child.label in labels for child in self.children)

    def size(self) -> int:
        """Return the number of lines, counting this one and all that are under it."""
        return 1 + sum(child.size() for child in self.children)


@dataclass(frozen=True)
class Report:
    """One report as XML, and the signs that its text was damaged."""

    root: ElementTree.Element
    last_gpu_is_cut: bool
    has_lost_indentation: bool  # as when it is pasted into a web form, so that no block has its lines


def parse(text: str) -> Report:
    """Convert one report, from its banner on, with lines such as `Attached GPUs : 8`. Process lists are left out."""
    root = ElementTree.Element("nvidia_smi_log")
    gpus: list[_Line] = []
    for line in _tree(text).children:
        if heading := _GPU_HEADING.fullmatch(line.label):
            gpus.append(line)
            _add_gpu(ElementTree.SubElement(root, "gpu", id=heading[1]), line.children)
        elif not gpus and line.label.endswith(("Timestamp", " Version", "Attached GPUs", "Attached Units")):
            _add_blocks(root, [line])
    is_cut = bool(gpus) and _is_cut(gpus[-1], gpus[0])
    if is_cut:
        _drop_unfinished_block(root[-1], gpus[-1])
    return Report(root, is_cut, has_lost_indentation=any(map(_is_flat, gpus)))


def _tree(text: str) -> _Line:
    """Return the lines, nested by their indentation."""
    top = _Line("")
    open_lines = [(-1, top)]
    gpu_indent = -1
    is_other_output = False
    for row in text.expandtabs().split("\n"):
        if not row.strip():
            continue
        indent = len(row) - len(row.lstrip())
        label, _, value = f"{row} ".partition(" : ")
        line = _Line(label.strip(), value.strip())
        if _GPU_HEADING.fullmatch(line.label):
            del open_lines[1:]
            gpu_indent = indent
            is_other_output = False
        elif indent <= gpu_indent or is_other_output:
            # nvidia-smi warns in the middle of a GPU's lines. Other lines at the margin end the GPU.
            is_other_output = is_other_output or not row.lstrip().startswith(("WARNING", "Unable to"))
            continue
        while open_lines[-1][0] >= indent:
            open_lines.pop()
        open_lines[-1][1].children.append(line)
        if len(open_lines) < _DEEPEST:
            open_lines.append((indent, line))
    return top


def _tag(label: str, parent: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", label.lower()).strip("_")
    if not name[:1].isalpha():
        name = f"_{name}"
    return _PREFIXES.get(parent, "") + _TAGS.get(parent, {}).get(name, name)


def _add_gpu(gpu: ElementTree.Element, lines: list[_Line]) -> None:
    for line in lines:
        tag = _tag(line.label, gpu.tag)
        if tag in _KEPT_VALUES or tag in _KEPT_BLOCKS:
            _add_blocks(gpu, [line])
        elif not tag.endswith("processes"):
            for value in _errors(line):
                ElementTree.SubElement(gpu, "other").text = value


def _errors(line: _Line) -> set[str]:
    found = set()
    if line.value.strip("[]").lower() in _ERRORS:
        found.add(line.value)
    for child in line.children:
        found |= _errors(child)
    return found


def _is_flat(gpu: _Line) -> bool:
    """Say whether a block has neither a value nor lines under it. The last block may only have been cut."""
    for line in gpu.children[:-1]:
        if _tag(line.label, "gpu") in _KEPT_BLOCKS and not line.value and not line.children:
            return True
    return False


def _add_blocks(parent: ElementTree.Element, lines: list[_Line]) -> None:
    for line in lines:
        tag = _tag(line.label, parent.tag)
        element = ElementTree.SubElement(_container(parent, tag), tag)
        value = "".join(filter(str.isprintable, line.value))
        if parent.tag == "retired_pages" and tag.endswith("_bit_retirement"):
            ElementTree.SubElement(element, "retired_count").text = value
        else:
            element.text = value
        if parent.tag in _PREFIXES:  # the text indents the details of a slowdown, and the XML does not
            _add_blocks(parent, line.children)
        else:
            _add_blocks(element, line.children)


def _container(parent: ElementTree.Element, tag: str) -> ElementTree.Element:
    """Return the element that takes this tag. The XML gathers MIG devices in a list."""
    if tag != "mig_device":
        return parent
    instances = parent.find("mig_devices")
    if instances is None:
        instances = ElementTree.SubElement(parent, "mig_devices")
    return instances


def _is_cut(last: _Line, first: _Line) -> bool:
    """Say whether the text stops inside the last GPU.

    A full report lists processes near the end of each GPU. With `-d`, every GPU has the same lines.
    """
    if not last.children:
        return True
    if last.has("Product Name"):
        return not last.has("Processes", "Compute Processes")
    return last.size() < first.size() or first.has("Product Name")


def _drop_unfinished_block(gpu: ElementTree.Element, lines: _Line) -> None:
    """Remove the block in which the text stops, since a part of a number or of a list reads as another value."""
    if len(gpu) and gpu[-1].tag in (_tag(lines.children[-1].label, gpu.tag), "mig_devices"):
        del gpu[-1]
    if len(gpu) and gpu[-1].tag == "mig_mode":  # its instances would have followed
        del gpu[-1]
