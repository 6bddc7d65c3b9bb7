"""Nodes with other jobs than computing with their own driver: hypervisors, guests, and an operator's nodes."""

from tests.support.cases.devices import passthrough_host
from tests.support.cases.registry import HEALTHY_NODES, as_built, case, needs
from tests.support.cases.software import gpu_operator
from tests.support.nodes import DRIVER, KERNEL, Gb200, intel
from tests.support.nodes.nvidia import LIBRARIES
from tests.support.nodes.vgpu import LICENSE, MODE, sriov_host, vgpu_guest, vgpu_host

PASSTHROUGH = "gpus: {bound_driver: vfio-pci}"
HEALTHY_NODES["gpu.licensed"] = vgpu_guest
needs("command nvidia-smi -q -x", "gpu.licensed", "gpu.compute_mode")


def bind_all(node, driver):
    for address in node.gpus:
        node.bind(address, driver)
    node.loaded.clear()
    node.remove("/proc/driver/nvidia")


def share_group(node, ids, kind, driver):
    """Add a function to the IOMMU group of the first GPU."""
    other = node.pci("0000:13:00.1", ids, kind, driver)
    group = node.links[f"{node.folders[node.gpus[0]]}/iommu_group"]
    node.links[f"{group}/devices/{other}"] = node.folders[other]


# Passthrough hosts


@case("gpu.bound_driver", "pass", "a passthrough host", PASSTHROUGH, Gb200)
@case("gpu.bound_driver", "pass", policy="gpus: {bound_driver: nvgrace-gpu-vfio-pci}", base=Gb200)
@case("fabric.imex", "skipped", "passed through", PASSTHROUGH, Gb200)
@case("gpu.bound_driver", "fail", "nvgrace_gpu_vfio_pci is bound", base=Gb200, also="gpu.count")
def grace_on_its_variant(node):
    bind_all(node, "nvgrace_gpu_vfio_pci")


@case("gpu.bound_driver", "fail", "nvgrace_gpu_vfio_pci", PASSTHROUGH, Gb200)
def grace_on_plain_vfio(node):
    bind_all(node, "vfio-pci")


@case("gpu.bound_driver", "pass", policy=PASSTHROUGH, base=intel)
@case("gpu.bound_driver", "pass", policy="gpus: {bound_driver: vfio_pci}", base=intel)
def variant_with_dashes(node):
    bind_all(node, "xe-vfio-pci")


@case("gpu.bound_driver", "fail", "snd_hda_intel holds 0000:13:00.1", PASSTHROUGH)
def audio_function_left_on_the_host(node):
    passthrough_host(node)
    share_group(node, "10de:22ba", "040300", "snd_hda_intel")


@case("gpu.bound_driver", "fail", "nvme", PASSTHROUGH)
def disk_in_the_same_group(node):
    passthrough_host(node)
    share_group(node, "144d:a80a", "010802", "nvme")


def harmless_member(name, ids, kind, driver):
    def change(node):
        passthrough_host(node)
        share_group(node, ids, kind, driver)

    change.__name__ = name
    case("gpu.bound_driver", "pass", policy=PASSTHROUGH)(change)


harmless_member("audio_on_vfio", "10de:22ba", "040300", "vfio-pci")
harmless_member("audio_on_the_stub", "10de:22ba", "040300", "pci-stub")
harmless_member("audio_without_a_driver", "10de:22ba", "040300", None)
harmless_member("bridge_in_the_group", "8086:352a", "060400", "pcieport")


@case("gpu.bound_driver", "fail", "no IOMMU group", PASSTHROUGH)
def passthrough_without_an_iommu(node):
    passthrough_host(node)
    del node.links[f"{node.folders[node.gpus[0]]}/iommu_group"]


@case("fabric.ready", "pass", policy=PASSTHROUGH)
def switches_kept_by_the_host(node):
    for address in node.gpus:
        node.bind(address, "vfio-pci")
        node.forget(address)


@case("fabric.ready", "fail", "not running", PASSTHROUGH)
def switches_kept_without_their_manager(node):
    switches_kept_by_the_host(node)
    node.manager("failed")


# vGPU and SR-IOV hosts

as_built("vgpu_host", "gpu.bound_driver", "pass", "a vGPU host", base=vgpu_host)
as_built("vgpu_host", "runtime.containers", "skipped", "a vGPU host", base=vgpu_host)
as_built("vgpu_host", "gpu.temperature", "pass", base=vgpu_host)
as_built("sriov_host", "gpu.bound_driver", "pass", "an SR-IOV host", base=sriov_host)
as_built("sriov_host", "gpu.kernel_errors", "skipped", "no log patterns", base=sriov_host)
as_built("sriov_host", "gpu.ecc", "skipped", "its guests", "gpus: {bound_driver: gim}", sriov_host)
as_built("sriov_host", "gpu.bound_driver", "fail", "gim", "gpus: {bound_driver: amdgpu}", sriov_host, "gpu.count")


@case("driver.consistent", "pass", base=vgpu_host)
def vgpu_host_known_by_its_module(node):
    node.tag(MODE, None)


@case("gpu.bound_driver", "fail", "vGPU manager is not running", base=vgpu_host)
def vgpu_manager_failed(node):
    node.unit_is("nvidia-vgpu-mgr", "failed")


@case("gpu.compute_mode", "fail", "refuses")
def compute_node_with_an_idle_vgpu_module(node):
    node.module("nvidia_vgpu_vfio")
    node.tag("compute_mode", "Prohibited", 0)


@case("boot.driver", "fail", "lacks nvidia_vgpu_vfio", base=vgpu_host)
def next_kernel_without_the_vgpu_module(node):
    del node.new_kernel()["nvidia_vgpu_vfio"]


@case("security.advisories", "warn", "vGPU manager may lack", base=vgpu_host)
def vgpu_manager_with_its_own_last_number(node):
    node.loaded["nvidia"] = "580.178.02"
    node.remove(f"{LIBRARIES}/libnvidia-ml")
    node.kernels[KERNEL]["nvidia"]["version"] = "580.178.02"


# Guests


def licence(name, status, verdict, says=""):
    def change(node):
        node.tag(LICENSE, status)

    change.__name__ = name
    case("gpu.licensed", verdict, says, base=vgpu_guest)(change)


licence("slowed_down", "Unlicensed (Restricted)", "fail", "Unlicensed (Restricted)")
licence("in_its_first_minutes", "Unlicensed (Unrestricted)", "fail")
licence("never_licensed", "Unlicensed", "fail")
licence("of_a_cloud", "Licensed (Expiry: N/A)", "pass")
licence("without_a_status", None, "unknown")
licence("status_not_available", "N/A", "unknown")
licence("strange_status", "Pending", "unknown", "Pending")
as_built("whole_gpu", "gpu.licensed", "skipped", "not a vGPU")
as_built("small_window_of_a_vgpu", "pcie.bar", "pass", base=vgpu_guest)


@case("gpu.licensed", "warn", "Unlicensed")
def whole_gpu_under_the_guest_driver(node):
    node.guest()
    node.tag(MODE, "Pass-Through")
    node.tag(LICENSE, "Unlicensed")


# Who owns the driver

FROM_OPERATOR = "gpus: {driver_from: operator}"
FROM_HOST = "gpus: {driver_from: host}"
case("driver.consistent", "pass", policy=FROM_OPERATOR)(gpu_operator)
case("driver.consistent", "fail", "an operator brings the driver", FROM_HOST)(gpu_operator)
as_built("hosts_driver", "driver.consistent", "pass", policy=FROM_HOST)
as_built("hosts_driver", "driver.consistent", "fail", "a driver of its own", FROM_OPERATOR)


@case("driver.consistent", "fail", "libcuda.so.1 is missing")
def operators_root_without_libcuda(node):
    gpu_operator(node)
    library = f"/run/nvidia/driver{LIBRARIES}/libnvidia-ml.so"
    node.remove(f"/run/nvidia/driver{LIBRARIES}")
    node.put({f"{library}.{DRIVER}": ""})
    node.links[f"{library}.1"] = f"{library}.{DRIVER}"


# Compute modes


@case("gpu.compute_mode", "fail", "refuses every compute context")
@case("gpu.compute_mode", "pass", policy="gpus: {compute_mode: [default, prohibited]}")
def prohibited(node):
    node.tag("compute_mode", "Prohibited", 1)


@case("gpu.compute_mode", "pass")
@case("gpu.compute_mode", "pass", policy="gpus: {compute_mode: Exclusive_Process}")
@case("gpu.compute_mode", "fail", "-c DEFAULT", "gpus: {compute_mode: default}")
def exclusive(node):
    node.tag("compute_mode", "Exclusive_Process")
