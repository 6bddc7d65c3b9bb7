"""From a policy to the roles' variables, and what `enforce` refuses before it touches a host."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import gpupolicy
from gpupolicy import InputError, demo
from gpupolicy.collector.source import Source
from gpupolicy.enforce import events, run
from gpupolicy.enforce.variables import as_yaml, compile_policy
from gpupolicy.model.changes import Changes
from gpupolicy.testing import assert_image_meets
from tests.support.helpers import ROOT, cli, policy

SPECS = {
    name: option
    for path in ROOT.glob("roles/*/meta/argument_specs.yml")
    for name, option in yaml.safe_load(path.read_text())["argument_specs"]["main"]["options"].items()
}


@pytest.mark.parametrize(
    "path",
    sorted([*ROOT.glob("policies/*.yaml"), *ROOT.glob("molecule/*/*.yaml")]),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_every_variable_is_one_that_a_role_takes(path):
    variables = compile_policy(gpupolicy.load_policy(path))
    assert all((ROOT / "roles" / role).is_dir() for role in variables["golden_roles"])
    assert all(value in SPECS[name].get("choices", [value]) for name, value in variables.items())


def test_values_keep_their_meaning():
    text = """
        gpus: {model: V100, ecc: off, ignore: [0000:AF:00.0]}
        matrix: [{name: a, driver: 550.*, module: proprietary}]
        golden: {driver: 550.120}
        kernel: {iommu: off, hugepages: {2MB: 0}, sysctl: {kernel.numa_balancing: 0}}
        power: {cap: 0.25 kW}
    """
    assert yaml.safe_load(as_yaml(compile_policy(policy(text)))) == {
        "golden_roles": ["kernel", "nvidia", "power_cap", "hardening"],
        "gpupolicy_ignored_devices": ["0000:af:00.0"],
        "kernel_iommu": "off",
        "kernel_hugepages": {"2M": 0},
        "kernel_sysctl": {"kernel.numa_balancing": "0"},
        "nvidia_version": "550.120",
        "nvidia_module": "proprietary",
        "nvidia_persistence": "enabled",  # or the cap is lost when the driver idles
        "nvidia_ecc": "disabled",
        "power_cap_limit": "250",
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("golden: {driver: 580.178.04}", "gpus.vendor: is needed"),
        ("gpus: {vendor: amd}\ngolden: {driver: 6.14.14}", ":2: golden.driver: .*driver_release"),
        ("gpus: {vendor: amd}\ngolden: {runtime: {cuda: 13.0.2}}", "is for nvidia devices"),
        ("gpus: {vendor: nvidia, partitioning: [1c.3g.40gb]}", "no compute slices"),
    ],
)
def test_what_cannot_be_built_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        compile_policy(policy(text))


def test_policy_text_is_no_template_to_ansible(tmp_path):
    values = {"a.one": "{{ 6 * 7 }}", "a.two": "{% if 1 %}x{% endif %}", "a.three": "x{# y #}"}
    (tmp_path / "policy.yaml").write_text(json.dumps({"kernel": {"sysctl": values}}))
    assert cli("vars", "-p", "policy.yaml", "-o", "vars.yml", cwd=tmp_path).returncode == 0
    show = ["-e@vars.yml", f"-e@{ROOT}/roles/kernel/vars/main.yml", "-mdebug", "-avar=kernel_sysctl_lines", "localhost"]
    said = subprocess.check_output(
        [Path(sys.executable).with_name("ansible"), *show],
        cwd=tmp_path,
        text=True,
        stdin=subprocess.DEVNULL,
        env=os.environ | {"LC_ALL": "C.UTF-8"},
    )
    assert json.loads(said.partition("=>")[2])["kernel_sysctl_lines"] == [
        f"{k} = {v}" for k, v in sorted(values.items())
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "give --yes"),
        (["--seal", "--check"], "--seal needs --image-mode"),
        (["--transport", "ssh", "--check"], "leave out --transport"),
        (["--check", "--format", "html"], "terminal format or json"),
        (["--check", "-e", "@none.yml"], "none.yml: no such file"),
        (["--check", "--snapshots", "."], "changes running hosts"),
    ],
)
def test_bad_input_ends_enforce_before_any_host_is_contacted(flags, words, tmp_path):
    (tmp_path / "hosts.ini").write_text("node ansible_ssh_executable=/bin/false\n")
    done = cli("enforce", "-p", "baseline", "-i", "hosts.ini", *flags, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert done.returncode == 2, done.stderr
    assert words in done.stderr, done.stderr


def test_a_host_out_of_reach_leaves_a_check_incomplete(tmp_path):
    (tmp_path / "hosts.ini").write_text("node ansible_ssh_executable=/bin/false\n")
    done = cli("enforce", "-p", "baseline", "-i", "hosts.ini", "--check", "--format", "json", cwd=tmp_path)
    (host,) = json.loads(done.stdout)["hosts"]
    assert done.returncode == 3
    assert host["host"] == "node"
    assert host["changes"] == []
    assert bool(host["error"]) is True


def test_a_host_whose_last_task_was_not_seen_is_not_finished():
    log = events.Log(["done", "cut"], lambda *_: None)
    log.take({"event": "runner_on_ok", "event_data": {"host": "done", "task": events.LAST_TASK, "res": {"msg": ""}}})
    changes = Changes(tuple(log.hosts("it was interrupted")))
    assert [host.error for host in changes.hosts] == [None, "it was interrupted"]
    assert changes.exit_code == 3


def test_the_roles_use_builtin_modules_only():
    used = {
        name
        for path in ROOT.glob("roles/*/*/*.yml")
        for name in re.findall(r"(?m)^ +(\w+\.\w+)\.\w+:", path.read_text())
    }
    assert used == {"ansible.builtin"}


def test_the_helper_fails_an_image_that_is_not_compliant(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/os-release").write_text("ID=debian\n")
    with pytest.raises(AssertionError, match=r"(?s)is noncompliant.*boot\.driver|is incomplete"):
        assert_image_meets(tmp_path, "nvidia-h100")


def test_a_vendor_that_only_golden_implies_keeps_the_roles_off_other_vendors_hosts():
    fleet, nvidia = Source(snapshots=(str(demo.FOLDER / "fleet"),)), "golden: {driver: 580.178.04, module: open}"
    implied, named = (
        run.assign(fleet, [policy(nvidia + more)], run.Options()) for more in ("", "\ngpus: {vendor: nvidia}")
    )
    assert implied.left_out == named.left_out
    assert "test is for nvidia devices, and it has amd" in implied.left_out.values()


def test_no_role_reloads_systemd_and_none_reboots_its_own_controller():
    """A reload cuts running containers off from their GPUs, and the systemd module's `enabled` makes one."""
    tasks = [re.sub("#.*", "", path.read_text()) for path in ROOT.glob("roles/*/[th]a*/*.yml")]
    assert tasks
    assert not [text for text in tasks if re.search(r"daemon.reload|(?m:^ +enabled:)|enable, (?!--no-reload)", text)]
    with pytest.raises(InputError, match="--reboot would end this very run"):
        run.validate(Source(), [policy()], run.Options(reboot=True))
