"""The command, on a container whose GPUs are files."""

import json
import sys

import pytest

from tests.support.lab import ROOT, standins
from tests.support.nodes.settable import gpu

POLICY = """
gpus: {vendor: nvidia, partitioning: {3g.40gb: 2}}
golden: {driver: 595.91.07, runtime: {container_toolkit: 1.20.0}}
power: {cap: 70%}
rules: {security.jupyter: off}
"""


@pytest.mark.long
def test_check_then_install_then_set_the_devices(node):
    node.cover(
        "/sys/bus/pci/devices",
        {"0000:07:00.0/vendor": "0x10de", "0000:07:00.0/device": "0x22a3", "0000:07:00.0/class": "0x068000"},
    )
    before = node.state()
    check = node.enforce(POLICY, "--check", "--format=json")
    document = json.loads(check.stdout)
    assert check.returncode == 1
    assert document["format"] == "gpupolicy.changes/1"
    assert document["hosts"][0]["error"] is None
    diffs = {change["kind"]: change["diff"] for change in document["hosts"][0]["changes"]}
    assert "nvidia-fabricmanager none -> 595.91.07-1" in diffs["packages"]  # it has an NVSwitch
    assert document["hosts"][0]["settings"] == ["cdi", "mig", "persistence", "profiles"]
    assert node.state() == before

    first = node.enforce(POLICY, "--yes")
    assert "needs a reboot     nvidia 595.91.07 is not the loaded driver" in first.stderr, first.stderr
    assert first.returncode == 1
    assert "gpu.count" in first.stdout  # the audit has the last word

    node.cover("/sys/module", {"nvidia/initstate": "live", "nvidia/version": "595.91.07"})
    node.cover("/proc/driver", {"nvidia/version": "NVIDIA UNIX Open Kernel Module for x86_64  595.91.07"})
    node.sh(f"echo '{json.dumps([gpu(0x19), gpu(0x3B)])}' >/run/gpus.json")
    second = node.enforce(POLICY, "--yes")
    assert "needs a reboot" not in second.stderr, second.stderr
    assert "not finished" not in second.stderr, second.stderr
    assert "0000:3b:00.0 700 W -> 490 W" in second.stderr
    assert node.sh("systemctl is-active nvidia-fabricmanager; grep -c 595.91.07 /run/cdi/nvidia.yaml") == "active\n1\n"

    def settings():
        return [
            (one["power.limit"], one["persistence_mode"], one["instances"])
            for one in json.loads(node.sh("cat /run/gpus.json"))
        ]

    assert settings() == [("490.00", "Enabled", ["3g.40gb"] * 2)] * 2
    assert node.enforce(POLICY, "--check").stdout == "0 of 1 host would change.\n"

    # A boot loses all three, and the units bring them back.
    node.sh(f"echo '{json.dumps([gpu(0x19), gpu(0x3B)])}' >/run/gpus.json")
    node.sh("systemctl start gpupolicy-nvidia gpupolicy-power-cap")
    assert settings() == [("490.00", "Enabled", ["3g.40gb"] * 2)] * 2


def test_image_mode_inside_the_image_ends_with_an_image_audit(start, tmp_path):
    (tmp_path / "policy.yaml").write_text(
        "gpus: {vendor: aws}\ngolden: {driver: 2.30.2.0}\nkernel: {args: {forbid: [mitigations]}}"
    )
    (tmp_path / "mirror.json").write_text(json.dumps(standins.VARIABLES))
    volumes = [f"{ROOT}:{ROOT}", f"{tmp_path}:/mnt/site"]
    if sys.base_prefix != "/usr":
        volumes.append(f"{sys.base_prefix}:{sys.base_prefix}")
    node = start(volumes=volumes)
    said = node.sh(
        f"cd /mnt/site; {ROOT}/.venv/bin/gpupolicy enforce -p policy.yaml -e @mirror.json "
        "--image-mode --seal -y --format json"
    )
    report = json.loads(said)
    assert report["verdict"] == "compliant"
    assert report["scope"]["source"] == "image"
    passed = {result["rule"] for result in report["hosts"][0]["results"] if result["status"] == "pass"}
    assert passed >= {"boot.driver", "boot.kernel_args", "golden.current", "security.credentials"}
