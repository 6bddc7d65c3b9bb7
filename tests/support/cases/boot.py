"""Cases for the boot.* rules."""

from tests.support.cases.registry import as_built, case
from tests.support.nodes import KERNEL, Nvidia, amd, tpu

NEXT = "6.8.0-90-generic"
GRUB = "/boot/grub/grub.cfg"
ROW = "matrix: [{name: r580, kernel: 6.8.*, driver: 580.*, module: open}]"
ARGUMENTS = "kernel: {args: {require: [iommu=pt], forbid: [mitigations=off]}}"
KEY = {"sig_id": "PKCS#7", "signer": "Site module key", "sig_key": "12:34"}


@case("boot.driver", "fail", f"{NEXT}, which has no nvidia module")
@case("boot.driver", "fail", "no amdgpu module", base=amd)
@case("boot.driver", "fail", "no vfio_pci module", base=tpu)
@case("boot.matrix", "fail", "driver none", ROW, also="boot.driver")
def build_failed(node):
    node.new_kernel(modules=False)


@case("boot.driver", "pass", NEXT)
@case("boot.matrix", "pass", NEXT, ROW)
def build_succeeded(node):
    node.new_kernel()


@case("boot.driver", "pass", KERNEL)
def default_is_pinned(node):
    node.new_kernel(modules=False)
    node.put({GRUB: node.derived()[GRUB].replace('"0"', f"linux-{KERNEL}")})


@case("boot.driver", "fail", "a guess from the newest kernel")
def no_loader_configuration(node):
    node.new_kernel(modules=False)
    node.put({GRUB: None})


@case("boot.driver", "pass", "every installed kernel")
def no_loader_but_any_kernel_works(node):
    node.new_kernel()
    node.put({GRUB: None})


@case("boot.driver", "unknown", "6.5.0-1-generic")
def no_loader_and_an_old_kernel_lacks_it(node):
    node.new_kernel("6.5.0-1-generic", modules=False)
    node.put({GRUB: None})


@case("boot.driver", "fail", "no nvidia module")
def index_outlives_the_file(node):
    node.new_kernel()
    node.put({f"/lib/modules/{NEXT}/updates/nvidia.ko": None})


@case("boot.driver", "unknown", "not a kernel module")
def garbled_module_file(node):
    node.new_kernel()
    node.put({f"/lib/modules/{NEXT}/updates/nvidia.ko": b"\0"})


@case("boot.driver", "fail", "has no nvidia module")
def empty_module_file(node):
    node.new_kernel()
    node.put({f"/lib/modules/{NEXT}/updates/nvidia.ko": b""})


@case("boot.driver", "fail", "built for another kernel")
def copied_module(node):
    node.new_kernel()["nvidia"]["vermagic"] = f"{KERNEL} SMP"


@case("boot.driver", "pass")
def weak_update(node):
    node.new_kernel()["nvidia"]["vermagic"] = f"{KERNEL} SMP modversions"


@case("boot.driver", "fail", "not the libraries' version")
@case("boot.matrix", "fail", "driver 570.211.01", ROW, also="boot.driver")
def stale_module(node):
    node.new_kernel()["nvidia"]["version"] = "570.211.01"


@case("boot.matrix", "fail", "module proprietary", ROW)
def other_flavour(node):
    node.new_kernel()["nvidia"]["license"] = "NVIDIA"


@case("boot.matrix", "fail", "kernel 6.14.0-33-generic", ROW)
def kernel_outside_the_matrix(node):
    node.new_kernel("6.14.0-33-generic")


@case("boot.driver", "fail", "nvidia_uvm")
def no_uvm(node):
    del node.new_kernel()["nvidia_uvm"]


@case("boot.driver", "fail", "nvidia_peermem", "kernel: {modules: {require: nvidia-peermem}}")
def no_peermem(node):
    del node.new_kernel()["nvidia_peermem"]


@case("boot.driver", "fail", "only the kernel's own", base=amd)
def falls_back_to_the_in_tree_module(node):
    node.new_kernel()["amdgpu"] = {"intree": "Y"}


@case("boot.driver", "pass", "built in", base=tpu)
def built_in(node):
    node.new_kernel(modules=False)
    node.put({f"/lib/modules/{NEXT}/modules.builtin": "kernel/drivers/vfio/pci/vfio-pci.ko"})


@case("boot.driver", "fail", f"initrd.img-{NEXT}")
def no_initramfs(node):
    node.new_kernel()
    node.put({f"/boot/initrd.img-{NEXT}": None})


@case("boot.driver", "fail", "newly blacklist")
def blacklisted_by_argument(node):
    node.next_arguments += " modprobe.blacklist=nouveau,nvidia"


@case("boot.driver", "pass", base=amd)
def loaded_after_boot_as_amd_suggests(node):
    node.next_arguments += " modprobe.blacklist=amdgpu"
    node.put({"/proc/cmdline": node.next_arguments})


@case("boot.driver", "fail", "may not load")
def disabled_in_modprobe(node):
    node.put({"/etc/modprobe.d/off.conf": "blacklist nouveau\ninstall nvidia /bin/false"})


@case("boot.signature", "fail", "unsigned")
def unsigned_under_secure_boot(node):
    node.secure_boot()
    node.kernels[KERNEL]["nvidia"] |= KEY
    node.new_kernel()["nvidia"] = {"version": "580.178.04"}


@case("boot.signature", "fail", "unsigned")
def enforced_from_the_next_boot(node):
    node.next_arguments += " module.sig_enforce=1"


@case("boot.signature", "pass", "trusts")
@case("security.secure_boot", "pass", policy="security: {secure_boot: true}")
def same_key_as_the_loaded_module(node):
    node.secure_boot()
    node.kernels[KERNEL]["nvidia"] |= KEY
    node.new_kernel()


@case("boot.signature", "unknown", "Another key")
def signed_is_not_trusted(node):
    same_key_as_the_loaded_module(node)
    node.kernels[NEXT]["nvidia"]["signer"] = "Another key"


@case("boot.signature", "fail", "rejected", also="gpu.bound_driver gpu.count")
def key_rejected(node):
    same_key_as_the_loaded_module(node)
    node.loaded.clear()
    node.remove("/proc/driver/nvidia")
    for address in node.gpus:
        node.bind(address, None)
    node.log = ["Loading of module with unavailable key is rejected"]


@case("boot.kernel_args", "fail", "lacks iommu=pt", ARGUMENTS)
@case("kernel.args", "pass", policy=ARGUMENTS, also="boot.kernel_args")
def dropped_by_a_drop_in(node):
    node.put({"/etc/default/grub": 'GRUB_CMDLINE_LINUX="iommu=pt"'})
    node.next_arguments = "root=/dev/sda2 ro"


@case("boot.kernel_args", "fail", "forbidden mitigations=off", ARGUMENTS)
def forbidden_from_the_next_boot(node):
    node.next_arguments += " mitigations=off"


@case("boot.kernel_args", "unknown", policy=ARGUMENTS)
def arguments_are_never_guessed(node):
    node.put({GRUB: None})


@case("boot.power_cap", "warn", "nothing was found")
def unit_not_enabled(node):
    node.remove("/etc/systemd/system/multi-user.target.wants")


@case("boot.power_cap", "warn", "0000:23:00.0")
def unit_caps_one_device(node):
    node.cap_unit("/usr/bin/nvidia-smi -i 0 -pl 500")


@case("boot.power_cap", "warn", "600 W", "power: {cap: 500 W}")
def unit_sets_too_much(node):
    node.cap_unit("/usr/bin/nvidia-smi --power-limit=600")


@case("boot.power_cap", "pass", "/opt/cap.sh")
def unit_runs_a_script(node):
    node.cap_unit("/bin/sh /opt/cap.sh")
    node.put({"/opt/cap.sh": 'TOKEN=hunter2\nfor n in 0 1; do nvidia-smi -i "$n" -pl "$WATTS"; done'})


@case("boot.power_cap", "pass", "rc.local", "power: {cap: 700 W}", amd, "power.cap")
def written_to_sysfs(node):
    node.put({"/etc/rc.local": "#!/bin/sh\necho 700000000 | tee /sys/class/drm/card*/device/hwmon/*/power1_cap"})


as_built("default_limit", "boot.power_cap", "skipped", base=amd)


@case("boot.auto_updates", "warn", "linux-image-generic, nvidia-fabricmanager, nvidia-open")
def unattended_upgrades(node):
    node.packages["unattended-upgrades"] = "2.9.1"
    node.put({"/etc/apt/apt.conf.d/20auto-upgrades": 'APT::Periodic::Unattended-Upgrade "1";'})


@case("boot.auto_updates", "pass", "kept away")
def held_and_blacklisted(node):
    unattended_upgrades(node)
    node.held.add("linux-image-generic")
    node.put({"/etc/apt/apt.conf.d/50uu": 'Unattended-Upgrade::Package-Blacklist {\n  // "linux-";\n  "nvidia-";\n};'})


@case("boot.auto_updates", "warn", "nvidia-open")
def blacklist_in_a_file_that_apt_ignores(node):
    unattended_upgrades(node)
    node.put({"/etc/apt/apt.conf.d/50uu.dpkg-old": 'Unattended-Upgrade::Package-Blacklist { ".*"; };'})


@case("boot.auto_updates", "pass", "are off")
def a_later_file_turns_it_off(node):
    unattended_upgrades(node)
    node.put({"/etc/apt/apt.conf.d/99off": 'APT { Periodic { Unattended-Upgrade "0"; }; };'})


@case("boot.auto_updates", "warn", "kernel-core")
def dnf_automatic(node):
    query = "-qa --queryformat %{NAME} %{VERSION}-%{RELEASE}\\n"
    node.tool(
        "/usr/bin/rpm",
        {query: "kernel-core 5.14.0-570.el9\nnvidia-open 580.178.04-1\nnvidia-fabricmanager 580.178.04-1"},
    )
    node.put({"/var/lib/dpkg/status": None, "/etc/dnf/automatic.conf": "[commands]\napply_updates = yes"})
    node.put(
        {"/etc/dnf/dnf.conf": "exclude=*nvidia*", "/etc/systemd/system/timers.target.wants/dnf-automatic.timer": ""}
    )


@case("boot.auto_updates", "pass", "kept away")
def dnf_version_lock(node):
    dnf_automatic(node)
    node.put({"/etc/dnf/plugins/versionlock.list": "# Added lock\nkernel-core-0:5.14.0-570.el9.*"})


@case("boot.driver", "fail", "cannot drive the B200", base=lambda: Nvidia(device="2901"))
def proprietary_for_blackwell(node):
    other_flavour(node)


@case("boot.driver", "fail", "nvidia_uvm")
def index_outlives_uvm(node):
    node.put({f"/lib/modules/{KERNEL}/updates/nvidia-uvm.ko": None})


@case("boot.driver", "fail", "missing or empty")
def boot_partition_filled_up(node):
    node.put({f"/boot/initrd.img-{KERNEL}": b""})


@case("boot.driver", "fail", "its root device needs")
def lvm_without_an_initramfs(node):
    node.put({GRUB: f"menuentry a {{\nlinux /vmlinuz-{KERNEL} root=/dev/mapper/vg-root\n}}"})


@case("boot.driver", "fail", "nomodeset", base=amd)
@case("boot.driver", "fail", "vfio-pci.ids=10de:2330")
def arguments_that_take_the_devices(node):
    node.next_arguments += " nomodeset vfio_pci.ids=10de:2330"


@case("boot.driver", "fail", "built for another kernel")
def module_of_another_series(node):
    node.new_kernel()["nvidia"]["vermagic"] = "5.15.0-1-generic SMP modversions"


@case("boot.driver", "fail", NEXT)
def another_systems_leftover_on_the_efi_partition(node):
    node.put({"/boot/efi/EFI/centos/grub.cfg": node.derived()[GRUB]})
    node.new_kernel(modules=False)


@case("boot.kernel_args", "warn", "iommu=pt hugepages=64", "kernel: {iommu: passthrough, hugepages: {2M: 64}}")
def settings_lost_at_the_next_boot(node):
    node.next_arguments = "root=/dev/sda2 ro"
