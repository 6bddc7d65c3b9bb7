"""What is predicted from a disk is what an audit finds after that disk has booted."""

import json

import pytest

from gpupolicy.facts.first_boot.sysctl import DEFAULTS
from tests.support.helpers import cli
from tests.support.lab import run, vm

UNITS = "/etc/systemd/system"
WANTS = f"{UNITS}/multi-user.target.wants"
DAEMON = "[Service]\nExecStart=/bin/sleep infinity\n"
RULES = (
    "kernel.iommu",
    "kernel.hugepages",
    "kernel.args",
    "kernel.sysctl",
    "kernel.modules",
    "kernel.module_parameters",
    "host.services",
    "host.mounts",
)
POLICY = {
    "kernel": {
        "iommu": "passthrough",
        "hugepages": {"2M": 16},
        "transparent_hugepages": "madvise",
        "args": {"require": ["pci=realloc=off"], "forbid": ["nosmt"]},
        "sysctl": {**DEFAULTS, "vm.swappiness": 7, "net.ipv4.conf.lo.arp_ignore": 2},
        "modules": {
            "require": ["nbd", "lockd"],
            "forbid": ["dummy"],
            "parameters": {"nbd": {"max_part": 3}},
        },
    },
    "host": {"services": ["slurmd", "helper", "sshd", "exporter"], "mounts": ["/scratch", "/mnt/job-data"]},
    "rdma": {"ports": 1},
}
BOTH = {
    "/etc/sysctl.d/50-site.conf": "vm.swappiness = 7\nnet.ipv4.conf.*.arp_ignore = 2\n",
    "/etc/modules-load.d/site.conf": "nbd\nnfs\n",
    "/etc/modprobe.d/50-site.conf": "options nbd max_part=3\n",
    f"{UNITS}/slurmd.service": f"[Unit]\nWants=helper.service\n{DAEMON}LimitMEMLOCK=infinity\n",
    f"{UNITS}/helper.service": DAEMON,
    f"{UNITS}/exporter.service": DAEMON,
    f"{UNITS}/mnt-job\\x2ddata.mount": "[Mount]\nWhat=tmpfs\nWhere=/mnt/job-data\nType=tmpfs\n",
}
GOOD = (
    "intel_iommu=on iommu=pt pci=realloc=off hugepagesz=2M hugepages=16 transparent_hugepage=madvise",
    {
        **BOTH,
        "/usr/lib/sysctl.d/10-vendor.conf": "vm.swappiness = 1\n",
        "/etc/fstab": "/dev/vda / ext4 defaults 0 0\ntmpfs /scratch tmpfs defaults 0 0\n",
        "/etc/modprobe.d/dummy.conf": "install dummy /bin/false\n",
    },
    {f"{WANTS}/{unit}": f"{UNITS}/{unit}" for unit in ("slurmd.service", "exporter.service", "mnt-job\\x2ddata.mount")},
)
# Each setting is there, and something later undoes it.
BROKEN = (
    "intel_iommu=on iommu=pt iommu.passthrough=0 nosmt hugepagesz=2M hugepages=16 hugepages=64",
    {
        **BOTH,
        "/usr/lib/sysctl.d/90-vendor.conf": "vm/swappiness=1\nvm.nr_hugepages=4\n-net.ipv4.conf.lo.arp_ignore\n"
        "net.ipv4.conf.lo.arp_ignore=1\n",
        "/etc/fstab": "/dev/vda / ext4 defaults 0 0\ntmpfs /scratch tmpfs noauto 0 0\n",
        "/etc/modules-load.d/more.conf": "dummy\n",
        "/etc/modprobe.d/90-late.conf": "options nbd max_part=7\ninstall lockd /bin/false\n",
        f"{UNITS}/helper.service.d/wait.conf": "[Unit]\nConditionPathExists=/etc/helper.conf\n",
        f"{UNITS}/slurmd.service.d/limit.conf": "[Service]\nLimitMEMLOCK=64K\n",
    },
    {f"{WANTS}/slurmd.service": f"{UNITS}/slurmd.service"},
)


def results_of(*arguments):
    done = cli("audit", *arguments, "--timeout", 300, "--format", "json")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["hosts"][0]["results"]


def findings(results):
    """Return each status with its subject. Only a node names its devices, and the guest's IOMMU is Intel's."""
    found = set()
    for result in results:
        if result["rule"] in RULES and result["subject"] != "AMD CPUs":
            subject = result["subject"]
            if result["rule"] == "kernel.iommu" or subject == "transparent huge pages":
                subject = None
            found.add((result["rule"], result["status"], subject))
    return found


@pytest.mark.long
@pytest.mark.parametrize(("build", "status"), [(GOOD, "pass"), (BROKEN, "fail")], ids=["good", "broken"])
def test_the_prediction_is_what_the_booted_disk_shows(tmp_path, build, status):
    policy = tmp_path / "vm.yaml"
    policy.write_text(json.dumps(POLICY))
    disk = vm.changed_disk(tmp_path, *build)
    run("qemu-img", "convert", "-Oqcow2", disk, tmp_path / "image.qcow2")

    predicted = results_of("-p", policy, "--image", tmp_path / "image.qcow2")
    with vm.booted(tmp_path, disk) as inventory:
        ssh = ("ssh", "-F", tmp_path / "ssh_config", "vm")
        run(*ssh, "systemctl is-system-running --wait || true")
        found = results_of("-p", policy, "-i", inventory, "--transport", "ssh")
        limit = run(*ssh, "grep 'locked memory' /proc/$(systemctl show --value -p MainPID slurmd)/limits")

    assert findings(predicted) == findings(found)
    assert {(rule, found_status) for rule, found_status, _ in findings(found)} == {(rule, status) for rule in RULES}
    assert all(result["predicted"] for result in predicted if result["rule"] in RULES and result["status"] == status)
    assert not any(result["predicted"] for result in found)
    # The guest has no RDMA NIC, so its audit skips this rule.
    memlock = next(result for result in predicted if result["rule"] == "rdma.memlock")
    expected = {"pass": ("unlimited", "unlimited"), "fail": ("64 KiB", "65536")}[status]
    assert (memlock["status"], memlock["observed"], limit.split()[3]) == (status, *expected)
