"""Nodes that share a GPU: a vGPU guest, its host, and an SR-IOV host."""

from tests.support.nodes.machine import KERNEL, resources
from tests.support.nodes.nvidia import DRIVER, LIBRARIES, Nvidia
from tests.support.nodes.others import amd

LICENSE = "vgpu_software_licensed_product/license_status"
MANAGER = "580.178.05"
MODE = "gpu_virtualization_mode/virtualization_mode"


def _a10(model, driver=DRIVER):
    node = Nvidia(1, device="2236", driver=driver)
    node.unplug(node.switch)
    node.tag("product_name", model)
    node.tag("pci/pci_device_id", "223610DE")
    node.tag("fb_memory_usage/total", "23028 MiB")
    for name in ("state", "status", "cliqueId", "clusterUuid"):
        node.tag(f"fabric/{name}", "N/A")
    node.nvlinks = dict.fromkeys(node.gpus, 0)
    return node


def vgpu_guest():
    """Return a virtual machine with a licensed share of an A10."""
    node = _a10("NVIDIA A10-24Q")
    node.guest()
    node.tag(MODE, "VGPU")
    node.tag(LICENSE, "Licensed (Expiry: 2027-6-13 5:53:6 GMT)")
    node.set(node.gpus[0], {"resource": resources(bar0=16, bar1=256, bar3=32)})
    return node


def vgpu_host():
    """Return a hypervisor with NVIDIA's vGPU manager, which comes without libcuda and nvidia_uvm."""
    node = _a10("NVIDIA A10", MANAGER)
    node.tag(MODE, "Host VGPU")
    node.module("nvidia_vgpu_vfio", MANAGER)
    node.unit_is("nvidia-vgpu-mgr", "active")
    del node.loaded["nvidia_uvm"], node.kernels[KERNEL]["nvidia_uvm"]
    for path in (f"{LIBRARIES}/libcuda", "/usr/bin/nvidia-container-runtime"):
        node.remove(path)
    virtual = node.pci("0000:13:00.4", "10de:2236", "030200", "nvidia")
    node.links[f"{node.folders[virtual]}/physfn"] = node.folders[node.gpus[0]]
    return node


def sriov_host():
    """Return a hypervisor on which AMD's gim holds two Instinct GPUs."""
    node = amd(2)
    for address in node.gpus:
        node.bind(address, "gim")
    del node.loaded["amdgpu"]
    node.module("gim")
    node.remove("/sys/class/kfd")
    node.remove("/dev/kfd")
    return node
