"""The loop closes on a machine that really reboots."""

import json

import pytest

from gpupolicy.rules import RULES
from tests.support.helpers import cli
from tests.support.lab import run, vm

JUDGED = ("kernel.iommu", "kernel.hugepages", "kernel.sysctl", "kernel.modules", "boot.kernel_args")


def statuses(done):
    results = json.loads(done.stdout)["hosts"][0]["results"]
    return {result["rule"]: result["status"] for result in results if result["rule"] in JUDGED}


@pytest.mark.long
def test_enforce_fixes_the_iommu_and_huge_pages_with_one_reboot(tmp_path):
    kernel = {
        "iommu": "passthrough",
        "hugepages": {"2M": 16},
        "sysctl": {"vm.swappiness": 7},
        "modules": {"require": ["dummy"]},
    }
    # The guest's H100 is only an id.
    (tmp_path / "vm.yaml").write_text(
        json.dumps({"kernel": kernel, "rules": {rule: "off" for rule in RULES if rule not in JUDGED}})
    )
    with vm.booted(tmp_path) as inventory:
        target = ("-p", tmp_path / "vm.yaml", "-i", inventory, "--timeout", 300, "--format", "json")

        def boot_id():
            return run("ssh", "-F", tmp_path / "ssh_config", "vm", "cat /proc/sys/kernel/random/boot_id")

        before = cli("audit", *target)
        assert [statuses(before)[rule] for rule in JUDGED[:4]] == ["fail"] * 4

        first = cli("enforce", *target, "--reboot", "--yes", "-e", "reboot_timeout=400")
        assert first.returncode == 0, first.stderr
        assert statuses(first) == dict.fromkeys(JUDGED, "pass"), first.stderr

        booted = boot_id()
        second = cli("enforce", *target, "--reboot", "--yes")
        assert second.returncode == 0
        assert second.stderr.strip() == "0 of 1 host changed."
        assert boot_id() == booted
