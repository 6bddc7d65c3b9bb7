"""An HGX H100 node."""

import json
from xml.etree import ElementTree

from tests.support.nodes.machine import KERNEL, Machine

DRIVER = "580.178.04"
SMI = "/usr/bin/nvidia-smi"
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
SLOWDOWN_COUNTER = "clocks_event_reasons_counters/clocks_event_reasons_counters"
NO_CLUSTER = "00000000-0000-0000-0000-000000000000"
REASONS = (
    "gpu_idle",
    "applications_clocks_setting",
    "sw_power_cap",
    "hw_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
    "sw_thermal_slowdown",
)
COUNTERS = ("sram_uncorrectable_parity", "sram_uncorrectable_secded", "dram_uncorrectable")
CORRECTED = ("sram_correctable", "dram_correctable")
TAGS = {
    "product_name": "NVIDIA H100 80GB HBM3",
    "persistence_mode": "Enabled",
    "mig_mode/current_mig": "Disabled",
    "mig_mode/pending_mig": "Disabled",
    "vbios_version": "96.00.99.00.01",
    "c2c_mode": "Disabled",
    "gpu_virtualization_mode/virtualization_mode": "None",
    "gpu_recovery_action": "None",
    "pci/pci_device_id": "233010DE",
    "pci/pci_gpu_link_info/pcie_gen/max_link_gen": "5",
    "pci/pci_gpu_link_info/pcie_gen/current_link_gen": "5",
    "pci/pci_gpu_link_info/link_widths/max_link_width": "16x",
    "pci/pci_gpu_link_info/link_widths/current_link_width": "16x",
    "pci/replay_counter": "0",
    "performance_state": "P0",
    **{f"clocks_event_reasons/clocks_event_reason_{name}": "Not Active" for name in REASONS},
    f"{SLOWDOWN_COUNTER}_sw_power_cap": "7000000000 us",
    f"{SLOWDOWN_COUNTER}_sw_therm_slowdown": "0 us",
    f"{SLOWDOWN_COUNTER}_hw_therm_slowdown": "0 us",
    f"{SLOWDOWN_COUNTER}_hw_power_brake": "0 us",
    "compute_mode": "Default",
    "fb_memory_usage/total": "81559 MiB",
    "ecc_mode/current_ecc": "Enabled",
    "ecc_mode/pending_ecc": "Enabled",
    **{f"ecc_errors/{period}/{name}": "0" for period in ("volatile", "aggregate") for name in COUNTERS},
    **{f"ecc_errors/{period}/{name}": "0" for period in ("volatile", "aggregate") for name in CORRECTED},
    "retired_pages/pending_retirement": "N/A",
    "remapped_rows/remapped_row_corr": "0",
    "remapped_rows/remapped_row_unc": "0",
    "remapped_rows/remapped_row_pending": "No",
    "remapped_rows/remapped_row_failure": "No",
    "remapped_rows/row_remapper_histogram/row_remapper_histogram_none": "0 bank(s)",
    "temperature/gpu_temp": "41 C",
    "temperature/gpu_temp_tlimit": "46 C",
    "temperature/gpu_temp_slow_tlimit_threshold": "-2 C",
    "gpu_power_readings/average_power_draw": "312.50 W",
    "gpu_power_readings/instant_power_draw": "318.00 W",
    "gpu_power_readings/current_power_limit": "500.00 W",
    "gpu_power_readings/default_power_limit": "700.00 W",
    "gpu_power_readings/min_power_limit": "200.00 W",
    "gpu_power_readings/max_power_limit": "700.00 W",
    "module_power_readings/current_power_limit": "2500.00 W",
    "clocks/graphics_clock": "1980 MHz",
    "applications_clocks/graphics_clock": "1980 MHz",
    "applications_clocks/mem_clock": "2619 MHz",
    "default_applications_clocks/graphics_clock": "1980 MHz",
    "default_applications_clocks/mem_clock": "2619 MHz",
    "max_clocks/graphics_clock": "1980 MHz",
    "fabric/state": "Completed",
    "fabric/status": "Success",
    "fabric/cliqueId": "0",
    "fabric/clusterUuid": NO_CLUSTER,
    "processes/process_info/process_name": "python train.py --token hunter2",
}


class Nvidia(Machine):
    def __init__(self, count=2, name="node1", device="2330", driver=DRIVER):
        super().__init__(name)
        self.tags, self.nvlinks, self.mig, self.smi = {}, {}, {}, SMI
        self.link_counters = {"Replay Errors": 0, "Recovery Errors": 0, "CRC Errors": 0}  # of every link
        self.link_errors = {}  # (GPU's number, link, label): a value in place of that
        self.flavour = "Open Kernel Module for x86_64"
        for number in range(count):
            self.slot(number, f"10de:{device}", "030200", "nvidia")
            address, uuid = self.gpus[-1], f"GPU-0000000{number}-1111-2222-3333-444444444444"
            self.tags[address] = TAGS | {"pci/pci_bus_id": f"0000{address.upper()}"}
            self.nvlinks[address] = 18
            self.put({f"/dev/nvidia{number}": ""})
            self.tag("uuid", uuid, number)
            self.tag("serial", f"165292300000{number}", number)
        self.switch = self.pci("0000:f0:00.0", "10de:22a3", "068000", "nvidia-nvswitch")
        for module in ("nvidia", "nvidia_uvm", "nvidia_peermem"):
            self.module(module, driver, license="Dual MIT/GPL")
        self.install(driver)
        self.packages |= {"nvidia-container-toolkit": "1.20.0-1", "libnvidia-container1": "1.20.0-1"}
        self.manager("active")
        self.unit_is("nvidia-imex", "inactive")
        self.unit_is("nvidia-vgpu-mgr", "inactive")
        runtimes = {"nvidia": {"path": "nvidia-container-runtime"}}
        self.put(
            {
                "/dev/nvidiactl": "",
                "/usr/bin/nvidia-container-runtime": "#!/bin/sh",
                "/etc/docker/daemon.json": json.dumps(
                    {"runtimes": runtimes, "proxies": {"http-proxy": "http://u:hunter2@p"}}
                ),
                "/usr/local/cuda/version.json": json.dumps({"cuda": {"version": "13.0.2"}}),
            }
        )
        self.cap_unit("nvidia-smi -pl 500")
        self.daemon("slurmd")

    def install(self, version):
        """Puts a driver on disk, without loading it."""
        for name in ("nvidia", "nvidia_uvm", "nvidia_peermem"):
            self.kernels[KERNEL][name]["version"] = version
        for name in ("libnvidia-ml", "libcuda"):
            self.put({f"{LIBRARIES}/{name}.so.{version}": ""})
            self.links[f"{LIBRARIES}/{name}.so.1"] = f"{LIBRARIES}/{name}.so.{version}"
        self.packages |= dict.fromkeys(("nvidia-open", "nvidia-fabricmanager"), f"{version}-1")

    def manager(self, state):
        self.unit_is("nvidia-fabricmanager", state)

    def unit_is(self, name, state):
        answers = self.tools.setdefault("/usr/bin/systemctl", {})
        answers[f"is-active {name}"] = (state, 0 if state == "active" else 3)

    def cap_unit(self, command):
        self.put({"/etc/systemd/system/cap.service": f"[Service]\nExecStart={command}"})
        self.links["/etc/systemd/system/multi-user.target.wants/cap.service"] = "/etc/systemd/system/cap.service"

    def tag(self, path, text, only=None):
        for number, (address, tags) in enumerate(self.tags.items()):
            if only in (None, number):
                tags[path] = text
                information = f"Model: \t {tags['product_name']}\nVideo BIOS: \t {tags['vbios_version']}"
                self.put(
                    {f"/proc/driver/nvidia/gpus/{address}/information": f"{information}\nDevice Minor: \t {number}"}
                )

    def smi_says(self, text, status):
        self.tool(self.smi, {"-q -x": (text, status)})

    def forget(self, address):
        del self.tags[address]
        self.remove(f"/proc/driver/nvidia/gpus/{address}")

    def xml(self):
        root = ElementTree.Element("nvidia_smi_log")
        header = {"driver_version": self.loaded.get("nvidia"), "cuda_version": "13.0", "attached_gpus": len(self.tags)}
        for name, text in header.items():
            ElementTree.SubElement(root, name).text = str(text)
        for address, tags in self.tags.items():
            gpu = ElementTree.SubElement(root, "gpu", id=tags["pci/pci_bus_id"])
            instances = ElementTree.SubElement(gpu, "mig_devices")
            for _ in self.mig.get(address, ()):
                memory = ElementTree.SubElement(ElementTree.SubElement(instances, "mig_device"), "fb_memory_usage")
                ElementTree.SubElement(memory, "total").text = "9984 MiB"
            for path, text in tags.items():
                if text is not None:
                    element = gpu
                    for name in path.split("/"):
                        child = element.find(name)
                        element = ElementTree.SubElement(element, name) if child is None else child
                    element.text = text
        ElementTree.indent(root)
        return '<?xml version="1.0" ?>\n' + ElementTree.tostring(root, encoding="unicode")

    def nvlink_errors(self):
        """Return the output of `nvidia-smi nvlink -e`."""
        lines = []
        for number, (address, tags) in enumerate(self.tags.items()):
            lines.append(f"GPU {number}: {tags['product_name']} (UUID: {tags['uuid']})")
            for link in range(self.nvlinks[address]):
                for label, usual in self.link_counters.items():
                    lines.append(f"\t Link {link}: {label}: {self.link_errors.get((number, link, label), usual)}")
                lines.append("")
        return "\n".join(lines)

    def write(self, root):
        links, listing = [], []
        for number, (address, tags) in enumerate(self.tags.items()):
            title = f"GPU {number}: {tags['product_name']} (UUID: {tags['uuid']})"
            links += [
                title,
                *(f"\t Link {n}: {'26.562 GB/s' if n < self.nvlinks[address] else '<inactive>'}" for n in range(18)),
            ]
            listing += [
                title,
                *(f"  MIG {p}  Device  {n}: (UUID: MIG-{n})" for n, p in enumerate(self.mig.get(address, ()))),
            ]
        if self.smi:
            answers = {"-q -x": self.xml(), "nvlink -s": "\n".join(links), "-L": "\n".join(listing)}
            self.tools.setdefault(self.smi, answers | {"nvlink -e": self.nvlink_errors()})
        if version := self.loaded.get("nvidia"):
            banner = (
                f"NVRM version: NVIDIA UNIX {self.flavour}  {version}  Release Build\nGCC version:  gcc version 13.3.0"
            )
            self.files.setdefault("/proc/driver/nvidia/version", banner)
        super().write(root)
