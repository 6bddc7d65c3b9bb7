"""The site's own stack: units, mounts, memory, governors, module parameters, packages, the BMC and add-on modules."""

from tests.support.cases.registry import as_built, case, needs
from tests.support.cases.software import gpu_operator
from tests.support.nodes import KERNEL

NEXT = "6.8.0-90-generic"
SHOW = "show -p LoadState,Type,Result,ExecMainExitTimestampMonotonic"
LNET = "host: {services: [lnet]}"
SCRATCH = "host: {mounts: [/scratch]}"
GSP = "kernel: {modules: {parameters: {nvidia: {NVreg_EnableGpuFirmware: 1}}}}"
MODESET = "kernel: {modules: {parameters: {nvidia-drm: {modeset: 1}}}}"
OFED = "matrix: [{name: a, packages: {doca-ofed: '>=3.1'}}]"
CLIENT = "matrix: [{name: a, packages: {'lustre-client-modules-{kernel}': 2.15.*}}]"
TERABYTE = "host: {memory: 1 TB}"
PERFORMANCE = "host: {cpu_governor: performance}"

needs("command systemctl is-active nvidia-fabricmanager.service", "host.services")
needs("extract mount /", "host.mounts")
needs("file /sys/module/ext4/parameters/mballoc_debug", "kernel.module_parameters")
needs("extract module option ext4.mballoc_debug", "boot.kernel_args")
needs("extract out-of-tree modules", "boot.modules")
needs("extract memory without cpus", "host.memory")
needs("extract cpu governors", "host.cpu")
needs("extract bmc firmware", "matrix.supported", "boot.matrix")


def unit(node, name, state, **properties):
    """Give a unit a state, and the properties that `systemctl show` prints."""
    answers = node.tools.setdefault("/usr/bin/systemctl", {})
    answers[f"is-active {name}"] = (state, 0 if state == "active" else 3)
    answers[f"{SHOW} {name}"] = "\n".join(f"{key}={value}" for key, value in properties.items())


def mount(node, point, kind="lustre", options="rw", fstab=None):
    """Mount a file system, and give it a line in fstab if `fstab` has that line's options."""
    escaped = point.replace(" ", "\\040")
    node.files["/proc/mounts"] += f"\nuser:hunter2@server:/fs {escaped} {kind} {options},password=hunter2 0 0"
    node.put({f"{point}/file": ""})
    if fstab:
        node.put({"/etc/fstab": f"# a comment\nserver:/fs {escaped}/ {kind} {fstab},password=hunter2 0 0"})


def stat_fails(node, message):
    node.put({"/usr/bin/stat": f"#!/bin/sh\necho \"stat: cannot statx '/scratch': {message}\" >&2; exit 1"})


def add_on(node, name, version="2.15.6"):
    """Load an out-of-tree module that the running kernel has on disk."""
    node.module(name, version)
    node.put({f"/sys/module/{name}/taint": "OE"})


def move_module(node, release, name, path):
    """Put a kernel's module at another path in its index."""
    index = f"/lib/modules/{release}/modules.dep"
    files = node.derived() | node.files
    old = f"updates/{name.replace('_', '-')}.ko"
    node.put({index: files[index].replace(old, path), f"/lib/modules/{release}/{path}": f"vermagic: {release} SMP"})


def memory(node, kib):
    node.put({"/proc/meminfo": f"MemTotal:       {kib} kB\nMemAvailable:    {kib // 2} kB"})


def gpu_memory_as_numa_nodes(node, host_kib):
    """Online the memory of two GPUs, as on Grace."""
    gpu_kib = 184 << 20
    memory(node, host_kib + 2 * gpu_kib)
    for number, (cpus, kib) in enumerate([("0-71", host_kib), ("", gpu_kib), ("", 0), ("", gpu_kib)]):
        folder = f"/sys/devices/system/node/node{number}"
        node.put({f"{folder}/cpulist": cpus, f"{folder}/meminfo": f"Node {number} MemTotal:  {kib} kB"})


# host.services


@case("host.services", "pass", "lnet.service is active", LNET)
def unit_is_active(node):
    unit(node, "lnet.service", "active")


@case("host.services", "pass", "getty@tty1.service", "host: {services: [fstrim.timer, getty@tty1]}")
def timer_and_instance(node):
    unit(node, "fstrim.timer", "active")
    unit(node, "getty@tty1.service", "reloading")


@case("host.services", "fail", "has failed", LNET)
def unit_has_failed(node):
    unit(node, "lnet.service", "failed")


@case("host.services", "fail", "keeps restarting", LNET)
def unit_keeps_restarting(node):
    unit(node, "lnet.service", "activating")


@case("host.services", "fail", "is not installed", LNET)
def unit_is_missing(node):
    unit(node, "lnet.service", "inactive", LoadState="not-found")


@case("host.services", "fail", "systemctl unmask lnet.service", LNET)
def unit_is_masked(node):
    unit(node, "lnet.service", "inactive", LoadState="masked")


@case("host.services", "pass", "ran and succeeded", LNET)
def oneshot_has_run(node):
    unit(node, "lnet.service", "inactive", Type="oneshot", Result="success", ExecMainExitTimestampMonotonic=9000)


@case("host.services", "fail", "is not running", LNET)
def oneshot_never_ran(node):
    unit(node, "lnet.service", "inactive", Type="oneshot", Result="success", ExecMainExitTimestampMonotonic=0)


@case("host.services", "fail", "is not running", LNET)
def daemon_was_stopped(node):
    unit(node, "lnet.service", "inactive", Type="simple", Result="success", ExecMainExitTimestampMonotonic=9000)


@case("host.services", "unknown", "Failed to connect", LNET)
def systemd_does_not_answer(node):
    del node.tools["/usr/bin/systemctl"]
    node.put({"/usr/bin/systemctl": "#!/bin/sh\necho 'Failed to connect to bus' >&2; exit 1"})


# host.mounts


@case("host.mounts", "pass", "is mounted (lustre) and answers", SCRATCH)
def mounted(node):
    mount(node, "/scratch", fstab="defaults")


@case("host.mounts", "pass", "/my data", "host: {mounts: ['/my data/']}")
def mount_point_with_a_space(node):
    mount(node, "/my data")


@case("host.mounts", "fail", "a folder on /", SCRATCH)
def only_a_folder(node):
    node.put({"/scratch/file": ""})
    mount(node, "/scratch2")


as_built("no_such_folder", "host.mounts", "fail", "no such file", SCRATCH)


@case("host.mounts", "fail", "a folder on /data", "host: {mounts: [/data/sets]}")
def hidden_by_a_later_mount(node):
    mount(node, "/data/sets")
    mount(node, "/data", "xfs")


@case("host.mounts", "pass", "leads to /lustre/fs1/scratch", SCRATCH)
def link_into_a_shared_file_system(node):
    mount(node, "/lustre/fs1")
    node.put({"/lustre/fs1/scratch/file": ""})
    node.links["/scratch"] = "/lustre/fs1/scratch"


@case("host.mounts", "fail", "a folder on /mnt", SCRATCH)
def link_to_an_empty_mount_point(node):
    mount(node, "/mnt", "ext4")
    node.put({"/mnt/lustre/file": ""})
    node.links["/scratch"] = "/mnt/lustre"


@case("host.mounts", "fail", "stale file handle", SCRATCH)
def stale_handle(node):
    mount(node, "/scratch", "nfs4")
    stat_fails(node, "Stale file handle")


@case("host.mounts", "unknown", "permission denied", SCRATCH)
def mount_is_closed_to_the_user(node):
    mount(node, "/scratch", "nfs4")
    stat_fails(node, "Permission denied")


@case("host.mounts", "fail", "is read-only", SCRATCH)
def remounted_read_only(node):
    mount(node, "/scratch", "ext4", "ro", fstab="errors=remount-ro")


@case("host.mounts", "warn", "is read-only", SCRATCH)
def read_only_disk_outside_fstab(node):
    mount(node, "/scratch", "xfs", "ro")


@case("host.mounts", "pass", "read-only", SCRATCH)
def read_only_on_purpose(node):
    mount(node, "/scratch", "nfs4", "ro", fstab="ro")


@case("host.mounts", "unknown", "an audit mounts nothing", SCRATCH)
def idle_automount(node):
    mount(node, "/scratch", "autofs")


@case("host.mounts", "pass", "(nfs4)", SCRATCH)
def automount_in_use(node):
    mount(node, "/scratch", "autofs")
    mount(node, "/scratch", "nfs4")


# host.memory and host.cpu

as_built("memory_as_declared", "host.memory", "pass", "1007 GiB", TERABYTE)
as_built("more_memory_than_declared", "host.memory", "warn", "more than", "host: {memory: 768 GB}")


@case("host.memory", "warn", "DIMM", TERABYTE)
def one_dimm_of_32_lost(node):
    memory(node, 1056000000 * 31 // 32)


@case("host.memory", "fail", "3.2% under", TERABYTE + "\nrules: {host.memory: fail}")
def one_dimm_of_32_lost_with_64k_pages(node):
    memory(node, (991 << 20))


@case("host.memory", "pass", "15 GiB", "host: {memory: 16 GB}")
def small_guest(node):
    memory(node, 15_800_000)


@case("host.memory", "pass", "368 GiB on NUMA nodes without CPUs", "host: {memory: 480 GB}")
def gpu_memory_does_not_count(node):
    gpu_memory_as_numa_nodes(node, 478 << 20)


@case("host.memory", "warn", "640 GiB", TERABYTE)
def gpu_memory_hides_no_loss(node):
    gpu_memory_as_numa_nodes(node, 640 << 20)


as_built("governor_as_declared", "host.cpu", "pass", "2 CPUs is performance", PERFORMANCE)


@case("host.cpu", "warn", "powersave: cpu1", PERFORMANCE)
def one_cpu_saves_power(node):
    node.put({"/sys/devices/system/cpu/cpu1/cpufreq/scaling_governor": "powersave"})


@case("host.cpu", "pass", "1 CPU is performance", PERFORMANCE)
def offline_cpu(node):
    one_cpu_saves_power(node)
    node.put({"/sys/devices/system/cpu/cpu1/online": 0})


@case("host.cpu", "unknown", "no CPU has a governor", PERFORMANCE)
def no_cpufreq_driver(node):
    node.remove("/sys/devices/system/cpu/cpu")


@case("host.cpu", "pass", "steal", PERFORMANCE)
def guest_without_governors(node):
    node.guest()
    no_cpufreq_driver(node)


# kernel.module_parameters, and their next boot


def nvidia_parameters(node, firmware=1):
    lines = [f"EnableGpuFirmware: {firmware}", "RmProfilingAdminOnly: 0", "DeviceFileMode: 438", 'RmMsg: "hunter2"']
    node.put({"/proc/driver/nvidia/params": "\n".join([*lines, 'RegistryDwords: "PeerMappingOverride=1;"'])})


def modeset(node, value="Y"):
    node.module("nvidia_drm", "580.178.04")
    node.put({"/sys/module/nvidia_drm/parameters/modeset": value})


@case(
    "kernel.module_parameters",
    "pass",
    "NVreg_DeviceFileMode is 438",
    "kernel: {modules: {parameters: {nvidia: {NVreg_EnableGpuFirmware: 0x1, NVreg_DeviceFileMode: 0666,"
    " NVreg_RestrictProfilingToAdminUsers: 0, NVreg_RegistryDwords: 'PeerMappingOverride=1;'}}}}",
)
def nvidias_parameters_as_declared(node):
    nvidia_parameters(node)


@case("kernel.module_parameters", "fail", "NVreg_EnableGpuFirmware is 18", GSP)
def nvidias_parameter_at_its_default(node):
    nvidia_parameters(node, 18)


@case("kernel.module_parameters", "pass", "modeset is Y", MODESET)
def switch_is_on(node):
    modeset(node)


@case("kernel.module_parameters", "fail", "modeset is N", MODESET)
def switch_is_off(node):
    modeset(node, "N")


as_built("module_is_not_loaded", "kernel.module_parameters", "fail", "nvidia_drm is not loaded", MODESET)


@case("kernel.module_parameters", "unknown", "hides modeset", MODESET)
def hidden_parameter(node):
    modeset(node, None)


@case("boot.kernel_args", "warn", "zz.conf", MODESET)
def later_modprobe_file_contradicts(node):
    modeset(node)
    node.put({"/etc/modprobe.d/a.conf": "options nvidia_drm modeset=1"})
    node.put({"/usr/lib/modprobe.d/zz.conf": "options nvidia-current-drm fbdev=1 \\\n  modeset=0"})


@case("boot.kernel_args", "pass", "sets nvidia_drm.modeset to 1", MODESET)
def command_line_outranks_modprobe(node):
    later_modprobe_file_contradicts(node)
    node.next_arguments += " nvidia-drm.modeset=Y"


@case("boot.kernel_args", "warn", "loses nvidia_drm.modeset", MODESET)
def parameter_leaves_the_command_line(node):
    modeset(node)
    node.files["/proc/cmdline"] += " nvidia-drm.modeset=1"


# The matrix

as_built("bmc_as_ipmitool_prints_it", "matrix.supported", "pass", policy="matrix: [{bmc: ['11.01', '12.00']}]")
as_built(
    "other_bmc", "matrix.supported", "fail", "bmc from 11.01 to 11.10", "matrix: [{bmc: 11.10}]", also="boot.matrix"
)
as_built("row_package_missing", "matrix.supported", "fail", "Install package doca-ofed", OFED, also="boot.matrix")


@case("matrix.supported", "unknown", "shows no BMC", "matrix: [{bmc: 11.01}]")
def no_ipmi_driver(node):
    node.remove("/sys/devices/platform/ipmi_bmc")


@case("matrix.supported", "pass", policy=OFED)
def row_package_fits(node):
    node.packages["doca-ofed"] = "1:3.1.0-091000"


@case("matrix.supported", "fail", "Upgrade package doca-ofed from 2.9.1-018000", OFED, also="boot.matrix")
def row_package_too_old(node):
    node.packages["doca-ofed"] = "2.9.1-018000"


@case("matrix.supported", "fail", "which is half-configured", OFED, also="boot.matrix")
def row_package_half_configured(node):
    status = "\nPackage: doca-ofed\nStatus: install ok half-configured\nVersion: 3.1.0-1\n"
    node.put({"/var/lib/dpkg/status": node.derived()["/var/lib/dpkg/status"] + status})


@case("boot.matrix", "fail", f"Install package lustre-client-modules-{NEXT}", CLIENT)
def package_only_for_the_running_kernel(node):
    node.packages[f"lustre-client-modules-{KERNEL}"] = "2.15.6-ddn12-1"
    node.new_kernel()


# boot.modules


@case("boot.modules", "pass", "has lnet, lustre")
def next_kernel_has_lustre(node):
    add_on(node, "lustre")
    add_on(node, "lnet")
    node.new_kernel()


@case("boot.modules", "warn", "lacks lnet, lustre")
def next_kernel_lacks_lustre(node):
    node.new_kernel()
    add_on(node, "lustre")
    add_on(node, "lnet")


@case("boot.modules", "warn", "lacks mmfs26")
def taint_only_in_proc_modules(node):
    node.new_kernel()
    node.module("mmfs26", "5.2")
    node.put({"/proc/modules": node.derived()["/proc/modules"] + " (POE)"})


@case("boot.modules", "warn", "only the kernel's own mlx5_core")
def next_kernel_has_only_the_inbox_driver(node):
    add_on(node, "mlx5_core")
    node.new_kernel()
    move_module(node, NEXT, "mlx5_core", "kernel/drivers/net/ethernet/mellanox/mlx5/core/mlx5_core.ko")


@case("boot.modules", "pass", "has zfs")
def add_on_that_the_distribution_ships(node):
    add_on(node, "zfs")
    node.new_kernel()
    move_module(node, NEXT, "zfs", "kernel/zfs/zfs.ko")


@case("boot.modules", "warn", "lacks lustre")
def dangling_weak_update(node):
    add_on(node, "lustre")
    node.new_kernel()
    node.put({f"/lib/modules/{NEXT}/updates/lustre.ko": None})
    node.links[f"/lib/modules/{NEXT}/updates/lustre.ko"] = "/lib/modules/gone/extra/lustre.ko"


@case("boot.modules", "warn", "built for another kernel")
def module_copied_from_another_kernel(node):
    add_on(node, "lustre")
    node.new_kernel()["lustre"]["vermagic"] = f"{KERNEL} SMP"


@case("boot.modules", "pass", "has wireguard")
def built_into_the_next_kernel(node):
    node.new_kernel()
    add_on(node, "wireguard")
    node.put({f"/lib/modules/{NEXT}/modules.builtin": "kernel/drivers/net/wireguard/wireguard.ko"})


@case("boot.modules", "pass", "no out-of-tree module")
def live_patch_belongs_to_the_running_kernel(node):
    add_on(node, "lkp_Ubuntu_6_8_0_85_generic_116")
    node.put({"/sys/module/lkp_Ubuntu_6_8_0_85_generic_116/taint": "OEK"})
    del node.kernels[KERNEL]["lkp_Ubuntu_6_8_0_85_generic_116"]


@case("boot.modules", "warn", "no such file either")
def module_from_elsewhere(node):
    add_on(node, "wekafsio")
    del node.kernels[KERNEL]["wekafsio"]


def taint_the_driver(node):
    node.put({f"/sys/module/{name}/taint": "OE" for name in node.loaded if name.startswith("nvidia")})


@case("boot.modules", "pass", "boot.driver checks", also="boot.driver")
def missing_driver_is_reported_once(node):
    taint_the_driver(node)
    node.new_kernel(modules=False)


@case("boot.modules", "pass", "", "kernel: {modules: {require: [lustre]}}", also="boot.driver")
def required_module_is_reported_once(node):
    node.new_kernel()
    add_on(node, "lustre")


@case("boot.modules", "warn", "lacks nvidia_peermem")
def next_kernel_lacks_an_add_on_of_the_driver(node):
    taint_the_driver(node)
    del node.new_kernel()["nvidia_peermem"]


@case("boot.modules", "pass", "only out-of-tree modules")
def helper_that_only_the_driver_uses(node):
    node.new_kernel()
    add_on(node, "compat")
    node.put({"/proc/modules": node.derived()["/proc/modules"].replace("compat 4096 0 -", "compat 4096 1 nvidia,")})


@case("boot.modules", "pass", "only out-of-tree modules")
def operator_loads_the_driver(node):
    gpu_operator(node)
    taint_the_driver(node)
