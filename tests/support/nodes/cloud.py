"""Rented NVIDIA machines, each with a shape that `nvidia-smi -q -x` has on real ones."""

from tests.support.nodes.nvidia import COUNTERS, Nvidia


def _drop(node, *prefixes):
    for path in list(node.tags[node.gpus[0]]):
        if path.startswith(prefixes):
            node.tag(path, None)


def passed_through(device, model, count=1, driver="580.178.04"):
    """A whole PCIe card in a virtual machine."""
    node = Nvidia(count, device=device, driver=driver)
    node.tag("product_name", model)
    node.tag("pci/pci_device_id", f"{device.upper()}10DE")
    node.tag("gpu_virtualization_mode/virtualization_mode", "Pass-Through")
    for path in ("fabric/state", "fabric/status", "mig_mode/current_mig", "mig_mode/pending_mig"):
        node.tag(path, "N/A")
    return node


def before_ampere(device, model, count=1, driver="580.178.04"):
    """It retires pages and remaps no rows, counts double-bit errors, and gives absolute temperature limits."""
    node = passed_through(device, model, count, driver)
    _drop(node, "ecc_errors", "remapped_rows", "temperature/gpu_temp_")
    for path, text in {
        "remapped_rows": "N/A",
        "retired_pages/pending_retirement": "No",
        "retired_pages/double_bit_retirement/retired_count": "0",
        "ecc_errors/volatile/double_bit/total": "0",
        "ecc_errors/aggregate/double_bit/total": "0",
        "temperature/gpu_temp_slow_threshold": "88 C",
        "clocks_event_reasons/clocks_event_reason_hw_thermal_slowdown": "N/A",
        "clocks_event_reasons/clocks_event_reason_hw_power_brake_slowdown": "N/A",
    }.items():
        node.tag(path, text)
    return node


def dual_gpu_boards(firmware, device="102d", model="Tesla K80", serials=True):
    """A GPU for each firmware version. Neighbours share a board, although a guest is told that they do not."""
    node = before_ampere(device, model, len(firmware), "470.256.02")
    node.tag("multigpu_board", "No")
    for number, version in enumerate(firmware):
        node.tag("vbios_version", version, number)
        node.tag("serial", f"032000000000{number // 2}" if serials else "N/A", number)
    return node


def vgpu_guest(driver, device="27b8", model="NVIDIA L4-6Q", count=1, counts_errors=True):
    """It sees no firmware, sensor, link, power or repair."""
    node = passed_through(device, model, count, driver)
    node.tag("gpu_virtualization_mode/virtualization_mode", "VGPU")
    node.tag("vgpu_software_licensed_product/license_status", "Licensed (Expiry: N/A)")
    node.tag("vbios_version", "00.00.00.00.00")
    _drop(node, "clocks_event_reasons", "remapped_rows", "temperature/gpu_temp_")
    hidden = ["clocks_event_reasons", "remapped_rows", "temperature/gpu_temp", "temperature/gpu_temp_slow_threshold"]
    hidden += [path for path in node.tags[node.gpus[0]] if "power_readings" in path or "link_info" in path]
    hidden += [f"ecc_errors/{period}/{name}" for period in ("volatile", "aggregate") for name in COUNTERS[:2]]
    if not counts_errors:
        hidden += ["ecc_mode/current_ecc", "ecc_errors/volatile/dram_uncorrectable"]
    for path in hidden:
        node.tag(path, "N/A")
    return node
