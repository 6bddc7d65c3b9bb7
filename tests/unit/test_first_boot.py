"""What an image's files say about its first boot. tests/system/test_first_boot.py compares that with a real boot."""

import io
import json
import struct
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError, audit
from gpupolicy.collector.source import Source, each_host
from gpupolicy.facts.first_boot import hugepages
from gpupolicy.facts.first_boot.build import Build
from gpupolicy.probe.first_boot.unified_kernels import text_sections
from gpupolicy.probe.node import ReadError
from gpupolicy.report import pieces
from gpupolicy.rules import RULES
from gpupolicy.rules.first_boot.predictions import PREDICTIONS
from gpupolicy.testing import assert_image_meets
from tests.support.evidence_types import assert_conforms
from tests.support.helpers import TODAY, policy, worst
from tests.support.images import UBUNTU_CONFIG
from tests.support.nodes import KERNEL

CONFIG = f"/boot/config-{KERNEL}"
MODULES = f"/lib/modules/{KERNEL}"
UNITS = "/usr/lib/systemd/system"
WANTS = "/etc/systemd/system/multi-user.target.wants"
ROCKY = {CONFIG: UBUNTU_CONFIG.replace("CONFIG_INTEL_IOMMU_DEFAULT_ON=y", "")}
GRACE = {CONFIG: "CONFIG_ARM64=y\nCONFIG_ARM64_64K_PAGES=y"}
NO_CONFIG = {CONFIG: None}
ARM_WITHOUT_CONFIG = NO_CONFIG | {"/lib/ld-linux-aarch64.so.1": ""}
NO_LOADER = {"/boot/grub/grub.cfg": None}
STOCK = {
    "/etc/os-release": "ID=ubuntu",
    "/etc/machine-id": b"",
    "/bin/sh": "",
    "/bin/true": "",
    CONFIG: UBUNTU_CONFIG,
    f"/boot/vmlinuz-{KERNEL}": "kernel",
    f"{MODULES}/modules.dep": "nouveau.ko: drm.ko\ndrm.ko:\ngdrdrv.ko:\nlustre.ko: lnet.ko\nlnet.ko:\nmlx5_ib.ko:",
    f"{MODULES}/modules.alias": "alias pci:v000010DEd*sv*sd*bc03sc*i* nouveau\nalias auxiliary:mlx5_core.rdma mlx5_ib",
    f"{MODULES}/modules.builtin": "kernel/fs/ext4/ext4.ko",
    **{f"{MODULES}/{name}.ko": "module" for name in ("nouveau", "drm", "gdrdrv", "lustre", "lnet", "mlx5_ib")},
}


def boots_with(arguments):
    return {"/boot/grub/grub.cfg": f"menuentry a {{\nlinux /boot/vmlinuz-{KERNEL} {arguments}\n}}"}


def unit(name, text="[Service]\nExecStart=/bin/true", enabled=True):
    files = {f"{UNITS}/{name}": text}
    if enabled:
        files[f"{WANTS}/{name}"] = f"-> {UNITS}/{name}"
    return files


def script(text):
    return unit("site.service", "[Service]\nExecStart=/opt/site/up") | {"/opt/site/up": f"#!/bin/sh\n{text}"}


def write(root, files):
    """Write an image. A text that starts with `->` is a link, and None leaves a file out."""
    for path, content in (STOCK | boots_with("ro") | files).items():
        if content is None:
            continue
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            file.write_bytes(content)
        elif content.startswith("-> "):
            file.symlink_to(content[3:])
        else:
            file.write_text(content + "\n")
    return str(root)


def report_of(root, files, text, only=(), **source):
    return audit.evaluate(Source(image=write(root, files), **source), [policy(text)], only=only, as_of=TODAY)


def assert_predicts(root, files, text, rule, status, says="", **source):
    result = worst(report_of(root, files, text, [rule], **source).hosts[0], rule)
    assert result.status == status, result.message
    assert says in result.message
    assert result.predicted == result.message.startswith("predicted: ") == (status in ("pass", "warn", "fail"))


def test_every_rule_that_says_so_has_a_prediction():
    assert set(PREDICTIONS) == {rule.id for rule in RULES.values() if rule.predicted_from}


@pytest.mark.parametrize(
    ("files", "arguments", "wanted", "status", "says"),
    [
        ({}, "iommu=pt", "passthrough", "pass", "if the firmware"),
        ({}, "ro", "passthrough", "fail", "is translated"),
        ({}, "iommu=pt iommu.passthrough=0", "passthrough", "fail", ""),
        ({}, "iommu=nopt iommu=soft,pt", "passthrough", "pass", ""),
        ({}, "iommu=off iommu=pt", "passthrough", "fail", "is off"),
        ({}, "iommu=pt amd_iommu=off", "passthrough", "warn", "with AMD CPUs"),
        ({}, "intel_iommu=off amd_iommu=off", "off", "pass", ""),
        ({}, "ro", "off", "skipped", "the firmware may"),
        (ROCKY, "iommu=pt", "passthrough", "warn", "with Intel CPUs, the IOMMU mode is off"),
        (ROCKY, "intel_iommu=on iommu=pt", "passthrough", "pass", ""),
        (GRACE, "iommu=pt", "passthrough", "fail", ""),
        (GRACE, "iommu.passthrough=1", "passthrough", "pass", ""),
        (NO_CONFIG, "intel_iommu=on", "passthrough", "skipped", "build options"),
        (NO_CONFIG, "intel_iommu=on iommu=pt", "passthrough", "pass", ""),
        (ARM_WITHOUT_CONFIG, "intel_iommu=on iommu=pt", "passthrough", "skipped", "build options"),
        (NO_LOADER, "", "passthrough", "skipped", "--kernel-args"),
    ],
)
def test_the_iommu(tmp_path, files, arguments, wanted, status, says):
    assert_predicts(
        tmp_path, boots_with(arguments) | files, f"kernel: {{iommu: {wanted}}}", "kernel.iommu", status, says
    )


@pytest.mark.parametrize(
    ("arguments", "pages"),
    [
        ("hugepages=8", {"2M": 8}),
        ("hugepagesz=1G hugepages=4 hugepagesz=2048K hugepages=0:3,1:5", {"1G": 4, "2M": 8}),
        ("hugepages=4 hugepagesz=1G", {"2M": 4}),
        ("hugepages=4 default_hugepagesz=1G hugepages=9", {"1G": 4}),
        ("default_hugepagesz=1GB hugepagesz=1G hugepages=4", {"1G": 4}),
        ("hugepagesz=1G hugepages=4 hugepages=9", {"1G": 4}),
        ("hugepagesz=1G hugepages=4 hugepagesz=1G hugepages=9", {"1G": 4}),
        ("hugepagesz=3M hugepages=4", {}),
    ],
)
def test_huge_pages_follow_the_kernels_reading_of_its_arguments(arguments, pages):
    found = hugepages.reserved(tuple(arguments.split()), "", Build(), None)
    assert {size: int(setting.value) for size, setting in found.items()} == pages


@given(st.lists(st.tuples(st.sampled_from(["hugepages", "hugepagesz", "default_hugepagesz"]), st.text(max_size=8))))
def test_any_arguments_give_counts_of_sizes_that_the_kernel_has(pairs):
    found = hugepages.reserved(tuple(f"{name}={value}" for name, value in pairs), "", Build(), None)
    assert set(found) <= {"2M", "1G"}
    assert all(int(setting.value) >= 0 for setting in found.values())


PAGES = ("kernel: {hugepages: {2M: 8}}", "kernel.hugepages")
TRANSPARENT = ("kernel: {transparent_hugepages: always}", "kernel.hugepages")
SWAPPINESS = ("kernel: {sysctl: {vm.swappiness: 7}}", "kernel.sysctl")
FILTER = ("kernel: {sysctl: {net.ipv4.conf.ib0.rp_filter: 2}}", "kernel.sysctl")
BALANCING = ("kernel: {sysctl: {kernel.numa_balancing: 0}}", "kernel.sysctl")
NEEDS_LNET = ("kernel: {modules: {require: [lnet]}}", "kernel.modules")
NO_NOUVEAU = ("gpus: {model: H100}\nkernel: {modules: {forbid: [nouveau]}}", "kernel.modules")
PARAMETER = ("kernel: {modules: {parameters: {lnet: {lnet_peer_discovery_disabled: 1}}}}", "kernel.module_parameters")
SERVICE = ("host: {services: [slurmd]}", "host.services")
SCRATCH = ("host: {mounts: [/scratch]}", "host.mounts")
MEMLOCK = ("rdma: {ports: 8}", "rdma.memlock")
CAP = ("gpus: {count: 2}\npower: {cap: 500 W}", "boot.power_cap")
SEVEN = {"/etc/sysctl.d/50-site.conf": "vm.swappiness = 7"}
LISTED = {"/etc/modules-load.d/site.conf": "lnet"}
OPTION = LISTED | {"/etc/modprobe.d/lnet.conf": "options lnet lnet_peer_discovery_disabled=1"}
SLURMD = unit("slurmd.service")
NOT_ENABLED = unit("slurmd.service", "[Install]\nWantedBy=multi-user.target", enabled=False)
DROP_IN = "/etc/systemd/system/slurmd.service.d/site.conf"
NEW_MACHINE = {"/etc/machine-id": "uninitialized"}
MOUNT_UNIT = "[Mount]\nType=xfs"
NEEDS_LUSTRE = ("kernel: {modules: {require: [lustre]}}", "kernel.modules")
LUSTRE = {"/etc/fstab": "a:/ /scratch lustre rw", "/sbin/mount.lustre": "", "/etc/modules-load.d/a.conf": "lustre"}
CLOUD_INIT = unit("cloud-init-local.service", enabled=False) | {
    f"{UNITS}-generators/cloud-init-generator": "",
    "/etc/systemd/system/cloud-init.target.wants/cloud-init-local.service": f"-> {UNITS}/cloud-init-local.service",
}
TOO_LARGE = b"#" * (5 << 20)
CASES = [
    (PAGES, boots_with("hugepages=8"), "pass", "8 huge pages"),
    (SERVICE, SLURMD | {"/boot/grub/grub.cfg": TOO_LARGE}, "unknown", "grub.cfg"),
    (SWAPPINESS, SEVEN | {"/boot/grub/grub.cfg": TOO_LARGE}, "unknown", "grub.cfg"),
    (PARAMETER, OPTION | {"/etc/modules-load.d/z.conf": TOO_LARGE}, "unknown", "larger"),
    (NO_NOUVEAU, {f"{MODULES}/modules.alias": b"alias pci:v000010DEd*sv*sd*bc03sc*i* nouv"}, "unknown", "cut short"),
    (("kernel: {transparent_hugepages: never}", "kernel.hugepages"), {CONFIG: b"CONFIG_X86=y\nCON"}, "unknown", "cut"),
    (PAGES, {}, "fail", "0 huge pages"),
    (PAGES, {"/etc/sysctl.d/a.conf": "vm.nr_hugepages=8"}, "pass", ""),
    (PAGES, boots_with("hugepages=8") | {"/etc/sysctl.d/a.conf": "vm.nr_hugepages=2"}, "fail", "2 huge pages"),
    (PAGES, boots_with("default_hugepagesz=1G") | {"/etc/sysctl.d/a.conf": "vm.nr_hugepages=8"}, "fail", ""),
    (PAGES, GRACE | boots_with("hugepages=8"), "fail", "0 huge pages"),
    (PAGES, ARM_WITHOUT_CONFIG | boots_with("hugepages=8"), "skipped", "on Arm"),
    (PAGES, script("echo 8 > /proc/sys/vm/nr_hugepages"), "skipped", "/opt/site/up may"),
    (TRANSPARENT, {}, "fail", "madvise"),
    (TRANSPARENT, boots_with("transparent_hugepage=always"), "pass", ""),
    (TRANSPARENT, unit("tuned.service"), "skipped", "tuned"),
    (TRANSPARENT, {"/etc/tmpfiles.d/a.conf": "w /sys/kernel/mm/transparent_hugepage/enabled"}, "skipped", "tmpfiles"),
    (SWAPPINESS, SEVEN, "pass", ""),
    (SWAPPINESS, {}, "fail", "is 60"),
    (SWAPPINESS, SEVEN | {"/usr/lib/sysctl.d/60-vendor.conf": "-vm/swappiness=1"}, "fail", "is 1"),
    (SWAPPINESS, SEVEN | {"/usr/lib/sysctl.d/50-site.conf": "vm.swappiness=1"}, "pass", ""),
    (
        SWAPPINESS,
        SEVEN | {"/lib/sysctl.d/z.conf": "vm.swappiness=1", "/etc/sysctl.d/z.conf": "-> /dev/null"},
        "pass",
        "",
    ),
    (SWAPPINESS, {"/etc/sysctl.conf": "vm.swappiness=7"}, "fail", "is 60"),
    (SWAPPINESS, {"/etc/sysctl.conf": "vm.swappiness=7", "/etc/sysctl.d/99.conf": "-> ../sysctl.conf"}, "pass", ""),
    (SWAPPINESS, {"/etc/sysctl.d/site.cfg": "vm.swappiness=7"}, "fail", ""),
    (SWAPPINESS, {"/etc/sysctl.d/a.conf": b"vm.swappiness=7\r\n"}, "pass", ""),
    (SWAPPINESS, SEVEN | script("sysctl -w vm.swappiness=1"), "skipped", ""),
    (SWAPPINESS, SEVEN | {"/etc/sysctl.d/z.conf": b"#" * (5 << 20)}, "unknown", "larger"),
    (SWAPPINESS, SEVEN | script("sysctl -q -p /etc/site.conf"), "skipped", ""),
    (SWAPPINESS, SEVEN | script("# long\n" * 20000 + "sysctl vm.swappiness=1"), "skipped", ""),
    (
        SWAPPINESS,
        SEVEN | {"/etc/init.d/a": "sysctl vm.swappiness=1", "/etc/rc3.d/S01a": "-> ../init.d/a"},
        "skipped",
        "",
    ),
    (SWAPPINESS, SEVEN | {"/etc/tuned/tuned-main.conf": "reapply_sysctl = 0"}, "skipped", ""),
    (SWAPPINESS, SEVEN | {f"{UNITS}/systemd-sysctl.service": "-> /dev/null"}, "skipped", "masked"),
    (("kernel: {sysctl: {vm.overcommit_memory: 0}}", "kernel.sysctl"), unit("kubelet.service"), "skipped", "kubelet"),
    (("kernel: {sysctl: {sunrpc.a: 1}}", "kernel.sysctl"), {"/etc/sysctl.d/a.conf": "sunrpc.a=1"}, "skipped", "sunrpc"),
    (FILTER, {"/etc/sysctl.d/a.conf": "net.ipv4.conf.*.rp_filter=2"}, "pass", ""),
    (FILTER, {"/etc/sysctl.d/a.conf": "net.ipv4.conf.ib0.rp_filter=1\nnet.ipv4.conf.*.rp_filter=2"}, "fail", ""),
    (FILTER, {"/etc/sysctl.d/a.conf": "net.ipv4.conf.*.rp_filter=2\n-net.ipv4.conf.ib0.rp_filter"}, "warn", ""),
    (BALANCING, {}, "warn", "no file sets"),
    (BALANCING, boots_with("numa_balancing=disable"), "pass", ""),
    (NEEDS_LNET, LISTED, "pass", ""),
    (NEEDS_LNET, {}, "fail", "nothing loads lnet"),
    (NEEDS_LNET, {"/etc/modules-load.d/a.conf": "lustre"}, "pass", ""),
    (NEEDS_LNET, {"/etc/modules-load.d/a.conf": "# lnet"}, "fail", ""),
    (NEEDS_LNET, boots_with("modules-load=lnet"), "pass", ""),
    (NEEDS_LNET, LISTED | {"/etc/modprobe.d/a.conf": "blacklist lnet"}, "fail", "blacklisted"),
    (NEEDS_LNET, LISTED | boots_with("module_blacklist=lnet"), "fail", "may not load"),
    (NEEDS_LNET, LISTED | {f"{MODULES}/lnet.ko": None}, "fail", "no such module"),
    (NEEDS_LNET, script("modprobe lnet"), "skipped", ""),
    (("kernel: {modules: {require: [mlx5_ib]}}", "kernel.modules"), {}, "skipped", "a device"),
    (("kernel: {modules: {require: [ext4]}}", "kernel.modules"), {}, "pass", "built into"),
    (("kernel: {modules: {forbid: [ext4]}}", "kernel.modules"), {}, "fail", "built into"),
    (("gpus: {driver_from: operator}\nkernel: {modules: {require: [gdrdrv]}}", "kernel.modules"), {}, "skipped", ""),
    (NEEDS_LUSTRE, LUSTRE | {f"{MODULES}/lnet.ko": None}, "fail", "needs lnet"),
    (NEEDS_LUSTRE, LUSTRE | {"/etc/modprobe.d/a.conf": "install lnet /bin/false"}, "fail", "needs lnet"),
    (PARAMETER, OPTION | {"/etc/modules-load.d/site.conf": None}, "fail", "nothing loads lnet"),
    (NO_NOUVEAU, {}, "fail", "nouveau is loaded"),
    (NO_NOUVEAU, {"/etc/modprobe.d/a.conf": "blacklist nouveau"}, "pass", ""),
    (NO_NOUVEAU, boots_with("modprobe.blacklist=nouveau"), "pass", ""),
    (
        ("kernel: {modules: {forbid: [drm]}}", "kernel.modules"),
        {"/etc/modprobe.d/a.conf": "blacklist drm"},
        "skipped",
        "",
    ),
    (PARAMETER, OPTION, "pass", ""),
    (PARAMETER, LISTED, "warn", "nothing sets"),
    (PARAMETER, OPTION | boots_with("lnet.lnet_peer_discovery_disabled=0"), "fail", "is 0"),
    (PARAMETER, OPTION | {f"{MODULES}/lnet.ko": None}, "fail", "no such module"),
    (PARAMETER, OPTION | {f"{MODULES}/modules.builtin": "lnet.ko"}, "warn", "nothing sets"),
    (SERVICE, SLURMD, "pass", ""),
    (SERVICE, {}, "fail", "not installed"),
    (SERVICE, NOT_ENABLED, "fail", "not enabled"),
    (SERVICE, SLURMD | {"/etc/systemd/system/slurmd.service": "-> /dev/null"}, "fail", "masked"),
    (SERVICE, SLURMD | boots_with("systemd.mask=slurmd.service"), "fail", "masked"),
    (SERVICE, SLURMD | {f"{WANTS}/slurmd.service": "[Service]"}, "fail", "not enabled"),
    (SERVICE, SLURMD | {f"{UNITS}/slurmd.service": None}, "fail", "not installed"),
    (SERVICE, NOT_ENABLED | unit("site.target", "[Unit]\nWants=a.service \\\n slurmd.service"), "pass", ""),
    (SERVICE, NOT_ENABLED | {f"{UNITS}/other.target.wants/slurmd.service": "-> ../slurmd.service"}, "fail", ""),
    (SERVICE, unit("d.service") | {"/etc/systemd/system/slurmd.service": f"-> {UNITS}/d.service"}, "pass", ""),
    (SERVICE, NOT_ENABLED | NEW_MACHINE, "pass", ""),
    (SERVICE, NOT_ENABLED | NEW_MACHINE | {f"{UNITS}-preset/99.preset": "disable *"}, "fail", "not enabled"),
    (SERVICE, NOT_ENABLED | unit("slurmd.socket", "[Socket]"), "skipped", "on demand"),
    (SERVICE, NOT_ENABLED | script("systemctl start slurmd"), "skipped", ""),
    (SERVICE, {"/etc/init.d/slurmd": "#!/bin/sh", "/etc/rc3.d/S01slurmd": "-> ../init.d/slurmd"}, "pass", ""),
    (SERVICE, SLURMD | {DROP_IN: "[Unit]\nConditionPathExists=/etc/slurm.conf"}, "fail", "needs /etc/slurm.conf"),
    (SERVICE, SLURMD | {DROP_IN: "[Unit]\nConditionPathExists=/dev/nvidia0"}, "skipped", ""),
    (SERVICE, SLURMD | {DROP_IN: "[Service]\nExecStart=\nExecStart=/usr/sbin/slurmd -D"}, "fail", "is missing"),
    (SERVICE, SLURMD | {DROP_IN: "[Service]\nExecStart=\nExecStart=/opt/slurm/slurmd"}, "skipped", ""),
    (SERVICE, SLURMD | {DROP_IN: "[Service]\nExecStart=/bin/true -D"}, "fail", "two lines"),
    (SERVICE, SLURMD | {DROP_IN: "[Unit]\nRequires=munge.service"}, "fail", "munge.service, which is not installed"),
    (SERVICE, SLURMD | {DROP_IN: "[Service]\nEnvironmentFile=/etc/default/slurmd"}, "fail", "needs /etc/default"),
    (SERVICE, SLURMD | {DROP_IN: "[Service]\nEnvironmentFile=-/etc/default/slurmd"}, "pass", ""),
    (SERVICE, SLURMD | {DROP_IN: "[Unit]\nConditionKernelCommandLine=compute"}, "skipped", "KernelCommandLine"),
    (SERVICE, SLURMD | {DROP_IN: "[Unit]\nConditionPathExists=/a\nConditionHost="}, "pass", ""),
    (SERVICE, SLURMD | {DROP_IN: "[Unit]\nConditionPathExists=/n/a", "/etc/fstab": "a:/ /n nfs rw"}, "skipped", ""),
    (SERVICE, SLURMD | {f"{UNITS}/default.target": "-> rescue.target", f"{UNITS}/rescue.target": "#"}, "fail", ""),
    (SERVICE, SLURMD | {f"{UNITS}/slurmd.service": "-> /opt/s-23.service", "/opt/s-23.service": "#"}, "pass", ""),
    (SERVICE, SLURMD | {f"{WANTS}/loop.service": "-> loop.service", f"{UNITS}/x.service/a": ""}, "pass", ""),
    (SERVICE, NOT_ENABLED | {f"{UNITS}/dev-a.device.wants/slurmd.service": "-> ../slurmd.service"}, "skipped", ""),
    (SERVICE, NOT_ENABLED | script("systemctl start other\n" * 3 + "systemctl start " * 60), "fail", ""),
    (SCRATCH, {"/etc/fstab": "LABEL=s /scratch/ xfs defaults 0 0"}, "pass", ""),
    (SCRATCH, {}, "fail", "nothing in the image mounts"),
    (SCRATCH, {"/etc/fstab": "LABEL=s /scratch xfs noauto 0 0"}, "fail", ""),
    (SCRATCH, {"/etc/fstab": "LABEL=s /scratch xfs noauto,x-systemd.automount"}, "skipped", ""),
    (SCRATCH, {"/etc/fstab": "fs1 /scratch gpfs noauto"}, "skipped", ""),
    (SCRATCH, {"/etc/fstab": "mds@o2ib:/fs /scratch lustre _netdev"}, "fail", "without mount.lustre"),
    (SCRATCH, {"/etc/fstab": "a:/ /n nfs4 hard", "/sbin/mount.nfs4": "", "/scratch": "-> /n/scratch"}, "pass", ""),
    (SCRATCH, {"/etc/fstab": "LABEL=s /var xfs rw", "/scratch": "-> /var/scratch"}, "fail", ""),
    (SCRATCH, unit("scratch.mount", MOUNT_UNIT), "pass", ""),
    (SCRATCH, unit("scratch.mount", MOUNT_UNIT, enabled=False), "fail", ""),
    (SCRATCH, CLOUD_INIT, "warn", "cloud-init"),
    (SCRATCH, CLOUD_INIT | {"/etc/cloud/cloud-init.disabled": ""}, "fail", ""),
    (SCRATCH, LUSTRE, "pass", ""),
    (SCRATCH, LUSTRE | {f"{MODULES}/lustre.ko": None}, "fail", "no module lustre"),
    (SCRATCH, script("mount /dev/md0 /scratch"), "skipped", ""),
    (MEMLOCK, SLURMD, "fail", "8192 KiB"),
    (MEMLOCK, SLURMD | {DROP_IN: "[Service]\nLimitMEMLOCK=infinity"}, "pass", ""),
    (MEMLOCK, SLURMD | {DROP_IN: "[Service]\nLimitMEMLOCK=infinity\nLimitMEMLOCK="}, "pass", ""),
    (MEMLOCK, SLURMD | {DROP_IN: "[Service]\nLimitMEMLOCK=64K:infinity"}, "fail", "64 KiB"),
    (MEMLOCK, SLURMD | {DROP_IN: "[Unit]\nLimitMEMLOCK=infinity"}, "fail", ""),
    (MEMLOCK, SLURMD | {DROP_IN: "[Service]\nLimitMEMLOCK=64G"}, "skipped", "memory"),
    (MEMLOCK, SLURMD | {"/etc/systemd/system.conf.d/a.conf": "[Manager]\nDefaultLimitMEMLOCK=infinity"}, "pass", ""),
    (MEMLOCK, SLURMD | {"/etc/security/limits.conf": "* - memlock unlimited"}, "fail", ""),
    (MEMLOCK, unit("containerd.service") | unit("docker.service"), "warn", "containerd"),
    (("version: 1", "rdma.memlock"), SLURMD, "skipped", "rdma.ports"),
    (CAP, script("nvidia-smi -pl 500"), "pass", ""),
    (CAP, {"/etc/rc.d/rc.local": "nvidia-smi -pl 500"}, "warn", "nothing applies"),
    (CAP, script("nvidia-smi -pl 500") | {f"{UNITS}/site.service.d/a.conf": "[Unit]\nAssertPathExists=/a"}, "warn", ""),
    (CAP, {}, "warn", "nothing applies"),
    (CAP, script("nvidia-smi -pl 700"), "warn", "too high"),
    (CAP, script("nvidia-smi -i 0 -pl 500"), "warn", "leaves out device 1"),
    (CAP, script("nvidia-smi -pl 500") | {f"{WANTS}/site.service": None}, "warn", "nothing applies"),
]


@pytest.mark.parametrize(("asked", "files", "status", "says"), CASES, ids=[case[0][1] for case in CASES])
def test_predictions(tmp_path, asked, files, status, says):
    assert_predicts(tmp_path, files, *asked, status, says)


def test_a_setting_that_is_left_to_the_node_stays_in_view_beside_a_pass(tmp_path):
    report = report_of(tmp_path, LISTED, "kernel: {modules: {require: [lnet, mlx5_ib]}}", ["kernel.modules"])
    assert [(r.status, r.subject) for r in report.hosts[0].results] == [("pass", None), ("skipped", "mlx5_ib")]
    assert "mlx5_ib is loaded only if" in " ".join("".join(pieces(report, "terminal")).split())


def test_a_kernel_without_amds_iommu_is_predicted_for_intel_only(tmp_path):
    files = boots_with("iommu=pt") | {CONFIG: UBUNTU_CONFIG.replace("CONFIG_AMD_IOMMU=y", "")}
    (host,) = report_of(tmp_path, files, "kernel: {iommu: passthrough}", ["kernel.iommu"]).hosts
    assert [(result.status, result.subject) for result in host.results] == [("pass", None), ("skipped", "AMD CPUs")]


def snapshot_of(root, files, text, **source):
    return next(each_host(Source(image=write(root, files), **source), [policy(text)], lambda snapshot: snapshot))


def test_a_snapshot_from_before_predictions_keeps_its_verdict(tmp_path):
    text = f"{SWAPPINESS[0]}\n{SERVICE[0]}"
    older = replace(snapshot_of(tmp_path, {}, text), revision=2)
    (host,) = audit.evaluate([older], [policy(text)], only=["kernel.sysctl", "host.services"]).hosts
    assert {(result.status, result.reason) for result in host.results} == {("skipped", "needs_node")}


@pytest.mark.parametrize("asked", [FILTER, NEEDS_LNET, SERVICE, SCRATCH])
def test_what_a_snapshot_was_not_asked_about_is_unknown(tmp_path, asked):
    text, rule = asked
    snapshot = snapshot_of(tmp_path, LISTED, "version: 1")
    text = text.replace("slurmd", "munge")
    assert worst(audit.evaluate([snapshot], [policy(text)], only=[rule]).hosts[0], rule).status == "unknown"


def test_no_secret_of_a_unit_a_mount_or_an_argument_is_kept(tmp_path):
    files = script("mount -o password=hunter2 //a/b /scratch") | {
        "/etc/fstab": "//hunter2@a/b /scratch cifs password=hunter2",
        DROP_IN: "[Service]\nEnvironment=TOKEN=hunter2\nExecStart=/usr/sbin/slurmd hunter2",
    }
    snapshot = snapshot_of(
        tmp_path, files | SLURMD, "host: {services: [slurmd], mounts: [/scratch]}", kernel_args="key=hunter2"
    )
    assert_conforms(snapshot)
    assert "hunter2" not in json.dumps(snapshot.to_json())


NETBOOT = NO_LOADER | {f"/boot/vmlinuz-{KERNEL}": None, CONFIG: None}
REQUIRED = "kernel: {args: {require: [iommu=pt]}}"
SECOND_KERNEL = {"/lib/modules/6.11.0-1-generic/modules.dep": ""}


@pytest.mark.parametrize(
    ("files", "source", "status", "says"),
    [
        (NETBOOT, {}, "unknown", "--kernel"),
        (NETBOOT, {"kernel": KERNEL, "kernel_args": "iommu=pt"}, "pass", KERNEL),
        (NETBOOT, {"kernel_args": "iommu=pt"}, "pass", KERNEL),
        (NETBOOT, {"kernel_args": ""}, "fail", "lacks iommu=pt"),
        (NETBOOT | SECOND_KERNEL, {"kernel_args": "iommu=pt"}, "unknown", "has 2 kernels"),
        (boots_with("iommu=pt"), {"kernel_args": "quiet"}, "fail", ""),
        (boots_with("iommu=pt"), {"kernel": KERNEL}, "unknown", "without --kernel-args"),
    ],
)
def test_a_provisioner_gives_the_kernel_and_its_arguments(tmp_path, files, source, status, says):
    assert_predicts(tmp_path, files, REQUIRED, "boot.kernel_args", status, says, **source)


def test_a_sites_own_test_can_give_the_kernel(tmp_path):
    image = write(tmp_path / "root", NETBOOT)
    (tmp_path / "policy.yaml").write_text(REQUIRED)
    check = partial(assert_image_meets, image, tmp_path / "policy.yaml", only="boot.kernel_args", kernel=KERNEL)
    assert check(kernel_args="iommu=pt").verdict == "compliant"
    with pytest.raises(AssertionError, match="lacks iommu=pt"):
        check(kernel_args="quiet")


def test_a_given_kernel_has_only_its_own_modules(tmp_path):
    assert_predicts(tmp_path, LISTED, *NEEDS_LNET, "fail", "no such module", kernel="6.11.0-1-generic")


@pytest.mark.parametrize(
    ("source", "says"),
    [({"kernel": "vmlinuz"}, "not a kernel release"), ({"kernel_args": "a" * 5000}, "longer than 4096")],
)
def test_a_wrong_kernel_option_is_refused(tmp_path, source, says):
    with pytest.raises(InputError, match=says):
        report_of(tmp_path, {}, "version: 1", **source)
    with pytest.raises(InputError, match="need --image"):
        Source(**source)


def unified_kernel(*sections):
    """Return a PE file with these sections, as ukify lays it out."""
    head = b"MZ".ljust(60, b"\0") + struct.pack("<I4s2xH12xH2x", 64, b"PE\0\0", len(sections), 0)
    body = b""
    offset = len(head) + 40 * len(sections)
    for name, text in sections:
        content = text.encode()
        head += struct.pack("<8sI4xII16x", name.encode(), len(content), len(content), offset + len(body))
        body += content
    return head + body


UKI = {"/efi/EFI/Linux/a.efi": unified_kernel((".uname", KERNEL), (".cmdline", "iommu=pt\0"))}
OTHER_UKI = {"/efi/EFI/Linux/b.efi": unified_kernel((".uname", KERNEL))}


@pytest.mark.parametrize(
    ("files", "status"),
    [
        (UKI, "pass"),
        (OTHER_UKI, "fail"),
        (UKI | OTHER_UKI, "unknown"),
        (UKI | OTHER_UKI | {"/efi/loader/loader.conf": "default b.efi"}, "fail"),
        (UKI | {"/efi/loader/addons/site.addon.efi": ""}, "unknown"),
        ({"/efi/EFI/Linux/a.efi": UKI["/efi/EFI/Linux/a.efi"][:-4]}, "unknown"),
    ],
)
def test_a_unified_kernel_image_has_its_arguments_inside(tmp_path, files, status):
    assert_predicts(tmp_path, NO_LOADER | files, REQUIRED, "boot.kernel_args", status)


@given(st.text(st.characters(categories=["L", "N"]), min_size=1), st.integers(1, 200))
def test_a_unified_kernel_image_gives_its_first_profile_whole_or_not_at_all(arguments, cut):
    first_profile = [(".cmdline", "base"), (".profile", ""), (".cmdline", arguments)]
    whole = unified_kernel(*first_profile, (".profile", ""), (".cmdline", "other"))
    assert text_sections(io.BytesIO(whole)) == {".cmdline": arguments}
    with pytest.raises((ReadError, struct.error)):
        text_sections(io.BytesIO(unified_kernel(*first_profile)[:-cut]))
