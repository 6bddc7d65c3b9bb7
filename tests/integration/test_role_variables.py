"""The roles' variables as Ansible evaluates them, and what `enforce` refuses before it touches a host."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, invoke


def evaluated(folder, variable, *extra_vars):
    """Return a variable's value, as Ansible computes it from these -e options. No role is run."""
    command = [Path(sys.executable).with_name("ansible"), "-mdebug", f"-avar={variable}", "localhost"]
    command += [f"--extra-vars={text}" for text in extra_vars]
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    output = subprocess.check_output(command, cwd=folder, text=True, stdin=subprocess.DEVNULL, env=environment)
    return json.loads(output.partition("=>")[2])[variable]


def role_files(role):
    return (f"@{ROOT}/roles/gpupolicy/defaults/main.yml", f"@{ROOT}/roles/{role}/vars/main.yml")


def test_policy_text_is_no_template_to_ansible(tmp_path):
    values = {"a.one": "{{ 6 * 7 }}", "a.two": "{% if 1 %}x{% endif %}", "a.three": "x{# y #}"}
    (tmp_path / "policy.yaml").write_text(json.dumps({"kernel": {"sysctl": values}}))
    assert invoke("vars", "-p", "policy.yaml", "-o", "vars.yml", cwd=tmp_path).returncode == 0
    lines = evaluated(tmp_path, "kernel_sysctl_lines", "@vars.yml", *role_files("kernel"))
    assert lines == [f"{name} = {value}" for name, value in sorted(values.items())]


def test_which_gpus_each_flavour_cannot_drive(tmp_path):
    gh200, rtx_pro, h100, k80, v100, unlisted_pascal = ids = ("2342", "2bb5", "2330", "102d", "1db5", "1b80")
    host = {"gpupolicy_live": True, "gpupolicy_host": {"pci": [f"10de:{device}" for device in ids]}}
    undriven = evaluated(tmp_path, "nvidia_undriven", *role_files("nvidia"), json.dumps(host))
    assert undriven["open"] == [f"10de:{k80}", f"10de:{unlisted_pascal}", f"10de:{v100}"]
    assert undriven["proprietary"] == [f"10de:{gh200}", f"10de:{rtx_pro}"]
    assert h100 not in str(undriven)


def test_the_kernel_and_the_tables_drivers_are_frozen(tmp_path):
    frozen = evaluated(tmp_path, "kernel_frozen", *role_files("kernel"))
    assert {"linux-image-", "nvidia-", "libcuda", "aws-neuronx-"} <= set(frozen["apt"])
    assert {"kernel*", "kmod-nvidia*", "amdgpu-*", "intel-i915-*"} <= set(frozen["dnf"])


@pytest.fixture
def site(tmp_path):
    """A folder with an inventory of one host, whose connection fails without leaving this machine."""
    (tmp_path / "hosts.ini").write_text("node ansible_ssh_executable=/bin/false\n")
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "give --yes"),
        (["--seal", "--check"], "--seal needs --image-mode"),
        (["--transport", "ssh", "--check"], "leave out --transport"),
        (["--check", "--format", "html"], "terminal format or json"),
        (["--check", "-e", "@none.yml"], "none.yml: no such file"),
        (["--check", "-e", "word"], "give NAME=VALUE"),
        (["--check", "--snapshots", "."], "changes running hosts"),
    ],
)
def test_bad_input_ends_enforce_before_any_host_is_contacted(site, flags, words):
    done = invoke("enforce", "-p", "baseline", "-i", "hosts.ini", *flags, cwd=site)
    assert done.returncode == 2, done.stderr
    assert words in done.stderr


def test_a_host_out_of_reach_leaves_a_check_incomplete(site):
    done = invoke("enforce", "-p", "baseline", "-i", "hosts.ini", "--check", "--format", "json", cwd=site)
    (host,) = json.loads(done.stdout)["hosts"]
    assert done.returncode == 3
    assert host["host"] == "node"
    assert host["changes"] == []
    assert "the probe did not run" in host["error"]
