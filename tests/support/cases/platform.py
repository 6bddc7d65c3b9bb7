"""Cases for the kernel.*, pcie.*, topology.*, rdma.* and host.* rules."""

import json
from functools import partial

from tests.support.cases.registry import as_built, case
from tests.support.nodes import Nvidia, amd, intel, tpu
from tests.support.nodes.machine import QUIET, config_space
from tests.support.nodes.nvidia import TAGS

PAGES = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
PORT = "/sys/class/infiniband/mlx5_1/ports/1"
PASSTHROUGH = "kernel: {iommu: passthrough}"
NO_ACS = "gpus: {pcie: {acs: off}}"
PORTS = "rdma: {ports: 2, rate: 400}"


@case("kernel.iommu", "fail", "translated", PASSTHROUGH)
@case("kernel.iommu", "pass", policy="kernel: {iommu: [passthrough, translated]}")
def translated(node):
    node.iommu(node.gpus[1], "DMA-FQ")


@case("kernel.iommu", "fail", "is off", PASSTHROUGH)
@case("kernel.iommu", "pass", policy="kernel: {iommu: off}")
def no_groups(node):
    node.links = {path: target for path, target in node.links.items() if not path.endswith("iommu_group")}


@case("kernel.iommu", "unknown", "which mode", PASSTHROUGH)
@case("kernel.iommu", "fail", policy="kernel: {iommu: off}")
def old_kernel_has_no_type(node):
    node.iommu(node.gpus[0], None)


@case("kernel.iommu", "pass", policy=PASSTHROUGH)
def passthrough_by_default(node):
    node.put({"/proc/cmdline": "root=/dev/sda2"})


as_built("vfio_needs_it_on", "kernel.iommu", "fail", "vfio", "kernel: {iommu: off}", tpu)
as_built("short", "kernel.hugepages", "fail", "64 huge pages of 2M", "kernel: {hugepages: {2048kB: 128}}")
as_built("surplus", "kernel.hugepages", "warn", policy="kernel: {hugepages: {2M: 32}}")
as_built("none_wanted", "kernel.hugepages", "fail", policy="kernel: {hugepages: {2M: 0}}")
as_built("size_not_offered", "kernel.hugepages", "fail", "0 huge pages of 1G", "kernel: {hugepages: {1G: 4}}")
as_built("transparent", "kernel.hugepages", "fail", "madvise", "kernel: {transparent_hugepages: Always}")


@case("kernel.args", "fail", "iommu=pt iommu=off", "kernel: {args: {require: iommu=pt}}")
@case("kernel.args", "fail", "pci=realloc=on", "kernel: {args: {require: pci=realloc=off}}")
@case("kernel.args", "fail", "nokaslr", "kernel: {args: {forbid: nokaslr}}")
@case(
    "kernel.args",
    "pass",
    policy="kernel: {args: {require: [pci=bfsort, numa_balancing], forbid: single}}",
    also="boot.kernel_args",
)
def overridden(node):
    node.put(
        {"/proc/cmdline": "iommu=pt pci=realloc=off,bfsort nokaslr iommu=off pci=realloc=on numa-balancing=0 -- single"}
    )


as_built("other_value", "kernel.sysctl", "fail", "is 0", "kernel: {sysctl: {kernel.numa_balancing: 1}}")
as_built("no_such_setting", "kernel.sysctl", "fail", "not in this kernel", "kernel: {sysctl: {vm.nonesuch: 1}}")


@case(
    "kernel.sysctl",
    "pass",
    policy="kernel: {sysctl: {net.ipv4.tcp_rmem: 4096 87380, net/ipv4/conf/ib0.8001/rp_filter: 2}}",
)
def tabs_and_dots(node):
    node.put({"/proc/sys/net/ipv4/tcp_rmem": "4096\t87380", "/proc/sys/net/ipv4/conf/ib0.8001/rp_filter": 2})


@case("kernel.modules", "fail", "nvidia_peermem is not loaded", "kernel: {modules: {require: [nvidia-peermem]}}")
@case("kernel.modules", "fail", "nouveau is loaded", "kernel: {modules: {forbid: [nouveau]}}")
def wrong_modules(node):
    del node.loaded["nvidia_peermem"]
    node.loaded["nouveau"] = None


@case("pcie.link", "fail", "0000:22:00.0 to 0000:23:00.0 runs at x8")
@case("pcie.link", "fail", "x8", "gpus: {pcie: {width: 16}}")
def narrow(node):
    node.train(node.gpus[1], 32, 8)


@case("pcie.link", "pass")
def idle(node):
    node.tag("performance_state", "P8")
    node.train(node.gpus[0], 2.5, 16)


@case("pcie.link", "fail", "8 GT/s")
@case("pcie.link", "fail", "8 GT/s", base=amd)
def slow_while_awake(node):
    node.train(node.gpus[0], 8, 16)


@case("pcie.link", "pass")
def woken_by_the_query(node):
    node.tag("persistence_mode", "Disabled")
    node.train(node.gpus[0], 2.5, 16)


@case("pcie.link", "fail", "0000:10:01.0 to 0000:11:00.0 runs at 16 GT/s")
def slow_uplink_under_an_idle_gpu(node):
    idle(node)
    node.train("0000:11:00.0", 16, 16)


@case("pcie.link", "fail", "0000:14:00.0")
def narrow_nic(node):
    node.train(node.nics[0], 32, 4)


@case("pcie.link", "pass")
@case("pcie.link", "fail", "Gen4", "gpus: {pcie: {generation: Gen5}}")
def gen4_root_port(node):
    node.set("0000:10:01.0", {"max_link_speed": "16.0 GT/s PCIe"})
    node.train("0000:11:00.0", 16, 16)


@case("pcie.link", "skipped", "guest")
@case("topology.numa", "skipped", "guest")
@case("pcie.acs", "skipped", "guest", NO_ACS)
@case("pcie.link", "fail", "x8", "gpus: {pcie: {width: 16}}")
def cloud_guest(node):
    node.guest()
    node.train(node.gpus[0], 32, 8)
    node.tag("pci/pci_gpu_link_info/link_widths/current_link_width", "8x", 0)


@case("pcie.link", "pass")
def c2c(node):
    node.tag("c2c_mode", "Enabled")
    node.train(node.gpus[0], 16, 1)


@case("pcie.link", "fail", "0000:00:01.0 to 0000:03:00.0 runs at x4", base=intel)
def arc_in_a_bad_slot(node):
    node.train("0000:03:00.0", 32, 4)


@case("pcie.link", "pass", base=intel)
def arc_idle(node):
    node.train("0000:03:00.0", 2.5, 8)
    node.set(node.gpus[0], {"tile0/gt0/freq0/act_freq": 0})


as_built("arc_inner_link", "pcie.link", "pass", "x8", "gpus: {pcie: {width: 8}}", intel)


@case("pcie.errors", "fail", "0000:21:00.0 counted 1 uncorrected")
def uncorrected(node):
    node.set("0000:21:00.0", {"aer_dev_nonfatal": "CmpltTO 1\nTOTAL_ERR_NONFATAL 1"})


@case("pcie.errors", "warn", "5000")
def many_corrected(node):
    node.set(node.gpus[0], {"aer_dev_correctable": "TOTAL_ERR_COR 5000"})


@case("pcie.errors", "pass")
def a_few_corrected_and_errors_elsewhere(node):
    node.set(node.gpus[0], {"aer_dev_correctable": "TOTAL_ERR_COR 3"})
    node.set("0000:02:00.0", {"aer_dev_fatal": "TOTAL_ERR_FATAL 9"})


@case("pcie.acs", "fail", "bridge 0000:12:00.0", NO_ACS)
@case("pcie.acs", "fail", "bridge 0000:10:01.0", "gpus: {pcie: {acs: enabled}}")
def redirecting(node):
    node.set("0000:12:00.0", {"config": config_space(acs=True)})


@case("pcie.acs", "pass", policy=NO_ACS)
def acs_on_another_path(node):
    node.pci("0000:00:1c.0", "8086:1bbe", "060400", "pcieport", acs=True)


@case("pcie.acs", "unknown", "not shown", NO_ACS)
def short_configuration_space(node):
    node.set("0000:12:00.0", {"config": config_space(acs=True)[:64]})


@case("topology.numa", "warn", "NUMA node 1")
def all_nics_on_one_socket(node):
    node.set(node.nics[1], {"numa_node": 0})


@case("topology.numa", "unknown", "firmware")
def no_affinity(node):
    for address in node.gpus + node.nics:
        node.set(address, {"numa_node": -1})


@case("topology.numa", "skipped", "one NUMA node")
def no_affinity_on_one_socket(node):
    no_affinity(node)
    node.put({"/sys/devices/system/node/online": 0})


@case("rdma.ports", "fail", "mlx5_1/1 is DOWN", PORTS)
def port_down(node):
    node.put({f"{PORT}/state": "1: DOWN"})


@case("rdma.ports", "fail", "mlx5_1/1 runs at 200 Gb/s", PORTS)
@case("rdma.ports", "fail", "200 Gb/s", "rdma: {rate: 400 Gb/s}")
@case("rdma.ports", "pass", policy="rdma: {ports: 1, rate: 400}")
def port_slow(node):
    node.put({f"{PORT}/rate": "200 Gb/sec (2X NDR)"})


as_built("firmware", "rdma.ports", "fail", "28.43.1014", "rdma: {firmware: [28.44.1036]}")
as_built("no_nic", "rdma.ports", "fail", "0 ports", PORTS, intel)


@case("rdma.memlock", "fail", "64 KiB", base=amd)
def slurmd_ignores_limits_conf(node):
    node.put({"/etc/security/limits.conf": "* - memlock unlimited"})
    node.daemon("slurmd", 65536)


@case("rdma.memlock", "fail", "containerd")
def kubernetes_runtime(node):
    node.daemon("kubelet")
    node.daemon("containerd", 8 << 20)


@case("rdma.memlock", "warn", "containerd")
def docker_can_raise_it(node):
    node.daemon("dockerd", 8 << 20)
    node.daemon("containerd", 8 << 20)


@case("rdma.memlock", "pass", base=amd)
def docker_raises_it(node):
    docker_can_raise_it(node)
    node.put({"/etc/docker/daemon.json": json.dumps({"default-ulimits": {"memlock": {"Soft": -1, "Hard": -1}}})})


@case("rdma.memlock", "pass")
def a_users_own_daemon(node):
    node.daemon("containerd", 65536, uid=1000)


@case("host.memory", "warn", "0.9%")
def little_memory(node):
    node.put({"/proc/meminfo": "MemTotal: 1000000 kB\nMemAvailable: 9000 kB"})


@case("host.memory", "warn", "60.0%")
@case("host.cpu", "warn", "60.0%")
@case("host.disk", "warn", "60.0%")
def stalled(node):
    node.put({f"/proc/pressure/{name}": QUIET.replace("avg60=0.00", "avg60=60.00") for name in ("cpu", "io", "memory")})


@case("host.memory", "pass")
def pressure_accounting_off(node):
    node.remove("/proc/pressure")


@case("host.cpu", "warn", "steal is 20.0%")
def stolen(node):
    node.put({"/proc/stat": "cpu  400 0 0 400 0 0 0 200 0 0"})


@case("host.network", "warn", "eth0")
def interface_errors(node):
    node.put({"/sys/class/net/eth0/statistics/rx_errors": 9000})


@case("pcie.link", "pass")
def virtual_function(node):
    function = node.pci("0000:14:00.1", "15b3:101e", "020700", "mlx5_core", "0000:12:01.0", (32, 16))
    node.train(function, 0, 0)
    node.links[f"{node.folders[function]}/physfn"] = node.folders[node.nics[0]]
    node.links["/sys/class/infiniband/mlx5_9/device"] = node.folders[function]
    node.put(
        {
            "/sys/class/infiniband/mlx5_9/ports/1/state": "4: ACTIVE",
            "/sys/class/infiniband/mlx5_9/ports/1/rate": "400 Gb/sec",
        }
    )


@case("rdma.ports", "fail", "1 port active", PORTS)
def virtual_function_is_no_port(node):
    virtual_function(node)
    port_down(node)


@case("kernel.args", "pass", policy="kernel: {args: {require: intel_iommu=on}}", also="boot.kernel_args")
def options_that_add_up(node):
    node.put({"/proc/cmdline": "intel_iommu=on intel_iommu=sm_on"})


@case("pcie.link", "unknown", "NVLink-C2C", "gpus: {pcie: {width: 16}}")
def width_demanded_of_c2c(node):
    c2c(node)


@case("pcie.acs", "fail", "bridge 0000:12:01.0", NO_ACS)
def redirecting_above_a_nic(node):
    node.set("0000:12:01.0", {"config": config_space(acs=True)})


@case("gpu.count", "pass", "4 accelerators", base=partial(Nvidia, 0))
@case("topology.numa", "skipped", "guest", base=partial(Nvidia, 0))
def a_guest_with_a_pci_domain_for_each_device(node):
    node.guest()
    for number in range(4):
        address = node.pci(f"000{number + 1}:00:00.0", "10de:20b2", "030200", "nvidia", numa=-1)
        node.tags[address] = TAGS | {"pci/pci_bus_id": f"0000{address}"}
        node.nvlinks[address] = 18
        node.tag("uuid", f"GPU-{number}", number)
    node.pci("0005:00:00.0", "10de:1af1", "068000", "nvidia-nvswitch", numa=-1)
    node.links["/sys/class/infiniband/mlx5_0/device"] = node.folders[
        node.pci("0101:00:00.0", "15b3:101c", "020700", "mlx5_core", numa=-1)
    ]


@case("kernel.modules", "fail", "nvidia_peermem", "kernel: {modules: {require: nvidia_peermem}}")
@case("rdma.memlock", "skipped", "no RDMA NIC")
def no_rdma_and_no_peermem(node):
    node.remove("/sys/class/infiniband")
    del node.loaded["nvidia_peermem"]
