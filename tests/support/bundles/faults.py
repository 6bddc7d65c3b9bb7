"""Faults that a bundle can show, each with the rule that must fail, and a policy that asks about all of them."""

from tests.support.nodes import Nvidia
from tests.support.nodes.machine import config_space

POLICY = """
gpus: {count: 2, ecc: on, links: 18, pcie: {acs: off}}
kernel:
  iommu: passthrough
  hugepages: {2M: 64}
  args: {require: [iommu=pt]}
  sysctl: {kernel.numa_balancing: 0}
  modules: {require: [nvidia_peermem], forbid: [nouveau]}
matrix: [{os: ubuntu 24.04, kernel: 6.8.*, driver: 580.*, bios: ["1.4.2"]}]
rdma: {ports: 2, rate: 400}
power: {cap: 500}
"""
XID_79 = "NVRM: Xid (PCI:0000:23:00): 79, pid=41, name=hunter2, GPU has fallen off the bus."


def acs_on(node):
    node.set("0000:22:00.0", {"config": config_space(acs=True)})


def vanished(node):
    node.unplug(node.gpus[1])
    del node.tags[node.gpus[1]]


def no_driver(node):
    node.bind(node.gpus[1], None)
    node.forget(node.gpus[1])


def no_peermem(node):
    del node.loaded["nvidia_peermem"]


FAULTS = {
    "ecc": ("gpu.ecc", lambda node: node.tag("ecc_errors/volatile/sram_uncorrectable_secded", "2", 1)),
    "remap": ("gpu.memory_repair", lambda node: node.tag("remapped_rows/remapped_row_pending", "Yes", 1)),
    "brake": (
        "gpu.throttling",
        lambda node: node.tag("clocks_event_reasons/clocks_event_reason_hw_power_brake_slowdown", "Active", 1),
    ),
    "hot": ("gpu.temperature", lambda node: node.tag("temperature/gpu_temp_tlimit", "-1 C", 1)),
    "reset": ("gpu.responsive", lambda node: node.tag("gpu_recovery_action", "Reset", 1)),
    "off-bus": ("gpu.responsive", lambda node: node.set(node.gpus[1], {"config": b"\xff" * 512})),
    "vanished": ("gpu.count", vanished),
    "no-driver": ("gpu.bound_driver", no_driver),
    "cap": ("power.cap", lambda node: node.tag("gpu_power_readings/current_power_limit", "700.00 W", 1)),
    "xid": ("gpu.kernel_errors", lambda node: node.log.append(XID_79)),
    "narrow-gpu": ("pcie.link", lambda node: node.train(node.gpus[1], 32, 8)),
    "narrow-switch": ("pcie.link", lambda node: node.train("0000:21:00.0", 32, 4)),
    "narrow-nic": ("pcie.link", lambda node: node.train(node.nics[1], 32, 8)),
    "acs": ("pcie.acs", acs_on),
    "nvlink": ("fabric.links", lambda node: node.nvlinks.update({node.gpus[1]: 17})),
    "manager-stopped": ("fabric.ready", lambda node: node.manager("inactive")),
    "manager-version": ("fabric.ready", lambda node: node.packages.update({"nvidia-fabricmanager": "580.65.06-1"})),
    "port": ("rdma.ports", lambda node: node.put({"/sys/class/infiniband/mlx5_1/ports/1/state": "1: DOWN"})),
    "argument": ("kernel.args", lambda node: node.put({"/proc/cmdline": "ro iommu=off"})),
    "sysctl": ("kernel.sysctl", lambda node: node.put({"/proc/sys/kernel/numa_balancing": 1})),
    "module": ("kernel.modules", no_peermem),
    "os": ("matrix.supported", lambda node: node.put({"/etc/os-release": 'ID=ubuntu\nVERSION_ID="22.04"'})),
}


def faulty(*names):
    node = Nvidia()
    for name in names:
        FAULTS[name][1](node)
    return node
