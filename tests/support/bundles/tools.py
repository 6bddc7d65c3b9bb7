"""What nvidia-smi, lspci and ibstat print about a node of tests.support.nodes."""

import re
import struct

# Each line is a label and, after a bar, the tag of the node's XML that has its value.
GPU_LINES = """\
Product Name|product_name
Product Architecture|product_architecture
Persistence Mode|persistence_mode
MIG Mode
    Current|mig_mode/current_mig
    Pending|mig_mode/pending_mig
@mig
Serial Number|serial
GPU UUID|uuid
VBIOS Version|vbios_version
GPU C2C Mode|c2c_mode
GPU Virtualization Mode
    Virtualization Mode|gpu_virtualization_mode/virtualization_mode
GPU Recovery Action|gpu_recovery_action
PCI
    Device Id|pci/pci_device_id
    Bus Id|pci/pci_bus_id
    GPU Link Info
        PCIe Generation
            Max|pci/pci_gpu_link_info/pcie_gen/max_link_gen
            Current|pci/pci_gpu_link_info/pcie_gen/current_link_gen
        Link Width
            Max|pci/pci_gpu_link_info/link_widths/max_link_width
            Current|pci/pci_gpu_link_info/link_widths/current_link_width
    Replays Since Reset|pci/replay_counter
Performance State|performance_state
Clocks Event Reasons
    Idle|clocks_event_reasons/clocks_event_reason_gpu_idle
    Applications Clocks Setting|clocks_event_reasons/clocks_event_reason_applications_clocks_setting
    SW Power Cap|clocks_event_reasons/clocks_event_reason_sw_power_cap
    HW Slowdown|clocks_event_reasons/clocks_event_reason_hw_slowdown
        HW Thermal Slowdown|clocks_event_reasons/clocks_event_reason_hw_thermal_slowdown
        HW Power Brake Slowdown|clocks_event_reasons/clocks_event_reason_hw_power_brake_slowdown
    SW Thermal Slowdown|clocks_event_reasons/clocks_event_reason_sw_thermal_slowdown
Clocks Event Reasons Counters
    SW Thermal Slowdown|clocks_event_reasons_counters/clocks_event_reasons_counters_sw_therm_slowdown
    HW Thermal Slowdown|clocks_event_reasons_counters/clocks_event_reasons_counters_hw_therm_slowdown
    HW Power Braking|clocks_event_reasons_counters/clocks_event_reasons_counters_hw_power_brake
FB Memory Usage
    Total|fb_memory_usage/total
Compute Mode|compute_mode
ECC Mode
    Current|ecc_mode/current_ecc
    Pending|ecc_mode/pending_ecc
ECC Errors
    Volatile
        SRAM Correctable|ecc_errors/volatile/sram_correctable
        SRAM Uncorrectable Parity|ecc_errors/volatile/sram_uncorrectable_parity
        SRAM Uncorrectable SEC-DED|ecc_errors/volatile/sram_uncorrectable_secded
        DRAM Correctable|ecc_errors/volatile/dram_correctable
        DRAM Uncorrectable|ecc_errors/volatile/dram_uncorrectable
    Aggregate
        SRAM Correctable|ecc_errors/aggregate/sram_correctable
        SRAM Uncorrectable Parity|ecc_errors/aggregate/sram_uncorrectable_parity
        SRAM Uncorrectable SEC-DED|ecc_errors/aggregate/sram_uncorrectable_secded
        DRAM Correctable|ecc_errors/aggregate/dram_correctable
        DRAM Uncorrectable|ecc_errors/aggregate/dram_uncorrectable
Retired Pages
    Pending Page Blacklist|retired_pages/pending_retirement
Remapped Rows
    Correctable Error|remapped_rows/remapped_row_corr
    Uncorrectable Error|remapped_rows/remapped_row_unc
    Pending|remapped_rows/remapped_row_pending
    Remapping Failure Occurred|remapped_rows/remapped_row_failure
    Bank Remap Availability Histogram
        None|remapped_rows/row_remapper_histogram/row_remapper_histogram_none
Temperature
    GPU Current Temp|temperature/gpu_temp
    GPU T.Limit Temp|temperature/gpu_temp_tlimit
    GPU Slowdown T.Limit Temp|temperature/gpu_temp_slow_tlimit_threshold
GPU Power Readings
    Average Power Draw|gpu_power_readings/average_power_draw
    Instantaneous Power Draw|gpu_power_readings/instant_power_draw
    Current Power Limit|gpu_power_readings/current_power_limit
    Default Power Limit|gpu_power_readings/default_power_limit
    Min Power Limit|gpu_power_readings/min_power_limit
    Max Power Limit|gpu_power_readings/max_power_limit
Module Power Readings
    Current Power Limit|module_power_readings/current_power_limit
Clocks
    Graphics|clocks/graphics_clock
Applications Clocks
    Graphics|applications_clocks/graphics_clock
    Memory|applications_clocks/mem_clock
Default Applications Clocks
    Graphics|default_applications_clocks/graphics_clock
    Memory|default_applications_clocks/mem_clock
Max Clocks
    Graphics|max_clocks/graphics_clock
Fabric
    State|fabric/state
    Status|fabric/status
    CliqueId|fabric/cliqueId
    ClusterUUID|fabric/clusterUuid
Processes
    Process ID|performance_state
        Name|processes/process_info/process_name
"""
MIG_DEVICE = "    MIG Device\n        Index : 0\n        FB Memory Usage\n            Total : 9984 MiB\n"
BANNER = "\n==============NVSMI LOG==============\n\n"


def smi_header(driver, count, counted="GPUs"):
    return (
        f"{BANNER}Timestamp                                 : Wed Dec 23 15:05:32 2026\n"
        f"Driver Version                            : {driver}\nCUDA Version                              : 13.0\n\n"
        f"Attached {counted:33}: {count}\n"
    )


def smi_text(node):
    """`nvidia-smi -q`."""
    text = smi_header(node.loaded.get("nvidia"), len(node.tags))
    for address, tags in node.tags.items():
        text += f"GPU {tags['pci/pci_bus_id']}\n"
        for line in GPU_LINES.splitlines():
            label, _, tag = line.partition("|")
            if label == "@mig":
                text += MIG_DEVICE * len(node.mig.get(address, ()))
            elif not tag:
                text += f"    {label}\n"
            elif tags.get(tag) is not None:
                text += f"    {label:37} : {tags[tag]}\n"
        text += "\n"
    return text


def nvlink_status(node):
    text = ""
    for number, (address, tags) in enumerate(node.tags.items()):
        text += f"GPU {number}: {tags['product_name']} (UUID: {tags['uuid']})\n"
        for link in range(18):
            text += f"\t Link {link}: {'26.562 GB/s' if link < node.nvlinks[address] else '<inactive>'}\n"
    return text


def functions(node):
    return sorted(address for address in node.folders if f"/sys/bus/pci/devices/{address}" in node.links)


def sysfs(node, address, name):
    return node.files.get(f"{node.folders[address]}/{name}")


def children(node, address):
    return [other for other in functions(node) if node.folders[other].split("/")[-2] == address]


def driver(node, address):
    return node.links.get(f"{node.folders[address]}/driver", "").rpartition("/")[2]


def ids(node, address):
    return tuple(sysfs(node, address, name)[2:] for name in ("class", "vendor", "device"))


def is_lost(node, address):
    return sysfs(node, address, "config").startswith(b"\xff" * 16)


def heading(node, address, domain=False):
    kind, vendor, device = ids(node, address)
    revision = "ff" if is_lost(node, address) else "a1"
    shown = address if domain else address[5:]
    return f"{shown} Controller [{kind[:4]}]: Maker, Inc. [ABC] Chip [Model 9] [{vendor}:{device}] (rev {revision})\n"


def hex_dump(node, address):
    space = bytearray(sysfs(node, address, "config")[:64])
    if below := children(node, address):
        space[0x19] = int(below[0][5:7], 16)
    return "".join(f"{row:02x}: {space[row : row + 16].hex(' ')}\n" for row in range(0, 64, 16))


def details(node, address):
    """What `lspci -vv` adds under a heading."""
    if is_lost(node, address):
        return "\t!!! Unknown header type 7f\n" + in_use(node, address)
    text = "\tSubsystem: Maker Device [10de:16c1]\n\tControl: I/O+ Mem+ BusMaster+\n"
    text += f"\tNUMA node: {sysfs(node, address, 'numa_node')}\n\tIOMMU group: 7\n"
    if below := children(node, address):
        text += f"\tBus: primary={address[5:7]}, secondary={below[0][5:7]}, subordinate=ff, sec-latency=0\n"
    if sysfs(node, address, "max_link_width"):
        most, now = (float(sysfs(node, address, f"{name}_link_speed").split()[0]) for name in ("max", "current"))
        text += "\tCapabilities: [78] Express (v2) Endpoint, MSI 00\n"
        text += f"\t\tLnkCap:\tPort #0, Speed {most:g}GT/s, Width x{sysfs(node, address, 'max_link_width')}, ASPM L1\n"
        text += f"\t\tLnkSta:\tSpeed {now:g}GT/s (ok), Width x{sysfs(node, address, 'current_link_width')} (ok)\n"
        text += "\t\tLnkCap2: Supported Link Speeds: 2.5-64GT/s\n\t\tLnkCtl2: Target Link Speed: 8GT/s\n"
    capability, _, control = struct.unpack_from("<IHH", sysfs(node, address, "config"), 0x148)
    if capability:
        on = "+" if control else "-"
        text += "\t\tACSCap:\tSrcValid+ TransBlk+ ReqRedir+ CmpltRedir+\n"
        text += f"\t\tACSCtl:\tSrcValid{on} TransBlk- ReqRedir{on} CmpltRedir{on} UpstreamFwd{on} EgressCtrl-\n"
    return text + in_use(node, address)


def in_use(node, address):
    name = driver(node, address)
    return (f"\tKernel driver in use: {name}\n" if name else "") + "\tKernel modules: nouveau\n"


def lspci_short(node):
    return "".join(heading(node, address) for address in functions(node))


def lspci_verbose(node, domain=False, dump=False):
    text = ""
    for address in functions(node):
        text += heading(node, address, domain) + details(node, address) + (hex_dump(node, address) if dump else "")
        text += "\n"
    return text


def lspci_of_nvidia(node):
    """`lspci -d "10de:*" -v -xxx`, which has neither ids nor the state of links."""
    text = ""
    for address in functions(node):
        if ids(node, address)[1] == "10de":
            text += f"{address[5:]} 3D controller: NVIDIA Corporation GH100 [H100] (rev a1)\n"
            text += "\tFlags: bus master, fast devsel, latency 0, IRQ 102, NUMA node 0, IOMMU group 9\n"
            text += in_use(node, address) + hex_dump(node, address) + "\n"
    return text


def sysfs_dump(node):
    """What nvidia-bug-report.sh prints where lspci is missing."""
    text = ""
    for address in functions(node):
        kind, vendor, device = ids(node, address)
        text += f"\n{address} {kind}: Vendor {vendor} Device {device} (rev a1)\n{hex_dump(node, address)}"
    return text


def lspci_tree(node):
    def drawn(addresses):
        lines = []
        for address in addresses:
            own = ("\\-" if address == addresses[-1] else "+-") + address[8:]
            if below := children(node, address):
                buses = sorted({other[5:7] for other in below})
                own += f"-[{buses[0]}-ff]--"
                first, *rest = drawn(below)
                lines += [own + first, *("|".ljust(len(own)) + line for line in rest)]
            else:
                lines.append(f"{own}  Maker Chip [10de:2330]")
        return lines

    lines = []
    for address in functions(node):
        if node.folders[address].split("/")[-2].startswith("pci"):
            root = f" +-[{address[:7]}]-"
            first, *rest = drawn([address])
            lines += [root + first, *(" |".ljust(len(root)) + line for line in rest)]
    return "\n".join(lines) + "\n"


def ibstat(node):
    text = ""
    for path, firmware in node.files.items():
        if name := re.fullmatch(r"/sys/class/infiniband/(\w+)/fw_ver", path):
            state, rate = (node.files[path.replace("fw_ver", f"ports/1/{file}")] for file in ("state", "rate"))
            text += f"CA '{name[1]}'\n\tCA type: MT4129\n\tNumber of ports: 1\n\tFirmware version: {firmware}\n"
            text += (
                f"\tPort 1:\n\t\tState: {state[3:].title()}\n\t\tPhysical state: LinkUp\n\t\tRate: {rate.split()[0]}\n"
            )
    return text


def dmesg(messages):
    return "".join(f"[{number:5}.000001] {message}\n" for number, message in enumerate(messages))


def proc_files(node):
    """The node's files, with those that follow from its attributes."""
    files = {path: f"{text}\n" for path, text in (node.derived() | node.files).items() if isinstance(text, str | int)}
    files["/proc/meminfo"] += "HugePages_Total:      64\nHugepagesize:       2048 kB\nHugetlb:          131072 kB\n"
    if version := node.loaded.get("nvidia"):
        files["/proc/driver/nvidia/version"] = f"NVRM version: NVIDIA UNIX {node.flavour}  {version}  Release Build\n"
    return files


def systemctl_status(node):
    state, _ = node.tools["/usr/bin/systemctl"]["is-active nvidia-fabricmanager"]
    return f"* nvidia-fabricmanager.service\n     Loaded: loaded\n     Active: {state} (running) since Wed; 1h ago\n"


DMIDECODE = (
    "Handle 0x0000, DMI type 0, 26 bytes\nBIOS Information\n\tVendor: Maker\n\tVersion: 1.4.2\n\n"
    "Handle 0x0100, DMI type 1, 27 bytes\nSystem Information\n\tManufacturer: Maker\n\tProduct Name: Server\n"
    "\tVersion: Not Specified\n\tSerial Number: CHASSIS-7\n\tUUID: hunter2\n"
)
