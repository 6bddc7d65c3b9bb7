"""Debian's own NVIDIA packages, kernel, DKMS and initramfs. It downloads and compiles for some minutes."""

import re

import pytest

from gpupolicy.testing import assert_image_meets


@pytest.mark.exhaustive
def test_debians_module_builds_and_the_audit_finds_it(start, tmp_path):
    node = start(network=True)
    said = node.sh(
        "apt-get update -qq; apt-cache depends linux-image-cloud-amd64; apt-cache policy nvidia-open-kernel-dkms"
    )
    kernel = re.search(r"Depends: linux-image-(\S+)", said)[1]
    driver = re.search(r"Candidate: ([\d.]+)", said)[1]
    done = node.play(
        "golden",
        golden_roles=["kernel", "nvidia"],
        gpupolicy_image_mode=True,
        nvidia_repository_url="",
        kernel_release=kernel,
        nvidia_version=driver,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert f"{driver}, {kernel}, x86_64: installed" in node.sh("dkms status")
    (tmp_path / "policy.yaml").write_text(
        f"gpus: {{vendor: nvidia}}\ngolden: {{kernel: {kernel}, driver: {driver}, module: open}}"
    )
    report = assert_image_meets(node.root(), tmp_path / "policy.yaml", only=["boot.driver", "golden.current"])
    assert [result.status for result in report.hosts[0].results] == ["pass", "pass"]
