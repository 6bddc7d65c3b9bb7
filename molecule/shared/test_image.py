"""What every scenario's image must show, by testinfra and by the audit."""

import os
import re
from pathlib import Path

import gpupolicy
from gpupolicy.testing import assert_image_meets
from tests.support.lab.container import Container

POLICY = (Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"]) / "policy").read_text()


def test_the_image_meets_the_policy(host):
    report = assert_image_meets(Container(host.backend.hostname).root(), POLICY)
    if gpupolicy.load_policy(POLICY).golden.as_row() != gpupolicy.Policy("").golden.as_row():
        assert {result.status for result in report.hosts[0].results if result.rule == "golden.current"} == {"pass"}


def test_systemd_runs_and_the_kernel_cannot_be_changed(host):
    assert host.file("/proc/1/comm").content_string == "systemd\n"
    assert "ro" in host.mount_point("/proc/sys").options
    assert "ro" in host.mount_point("/sys").options


def test_the_package_manager_leaves_the_pinned_versions_alone(host):
    if not host.exists("apt-get"):
        return
    simulation = host.check_output("apt-get update -qq && apt-get check && apt-get --simulate dist-upgrade")
    assert re.findall(r"(?m)^(?:Inst|Remv).*(?:nvidia|amdgpu|rocm|hsa|i915|libze1|neuron).*", simulation) == []


def test_our_units_are_enabled_and_valid(host):
    units = host.check_output("cd /etc/systemd/system; echo gpupolicy-*").split()
    assert "gpupolicy-host-keys.service" in units
    for unit in units:
        assert host.service(unit).is_enabled
        assert host.run("systemd-analyze verify %s", unit).rc == 0
