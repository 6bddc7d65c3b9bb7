"""The collection as an Ansible user gets it, and the names of the variables under `enforce`."""

import json
import os
import re
import tarfile
from subprocess import DEVNULL

import pytest

from tests.support.lab import ROOT, run, standins
from tests.support.lab.distributions import UBUNTU_2404

MIRRORS = {f"gpupolicy_{name}".replace("gpupolicy_" * 2, "gpupolicy_"): url for name, url in standins.VARIABLES.items()}
PLAYBOOK = """
- hosts: all
  gather_facts: false
  vars_files: [mirrors.json, policy-vars.yml]
  vars: {gpupolicy_image_mode: true, kernel_modules: [of_the_site]}
  roles: [gpupolicy.node.golden]
"""


@pytest.mark.long
def test_it_is_built_installed_and_used_outside_the_checkout(node, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE", "PYTHON"))}
    environment |= {
        "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "collections"),
        "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.005",
    }

    def ansible(program, *words):
        return run(ROOT / f".venv/bin/ansible-{program}", *words, cwd=tmp_path, env=environment, stdin=DEVNULL)

    ansible("galaxy", "collection", "build", ROOT)
    (archive,) = tmp_path.glob("gpupolicy-node-*.tar.gz")
    with tarfile.open(archive) as packed:
        top = {name.split("/")[0] for name in packed.getnames()}
    assert top == {"FILES.json", "LICENSE", "MANIFEST.json", "changelogs", "meta", "plugins", "roles"}
    ansible("galaxy", "collection", "install", "--offline", archive)
    assert "reviewed_removals" in ansible("doc", "gpupolicy.node.gpupolicy_packages")

    (tmp_path / "policy.yaml").write_text(
        "gpus: {vendor: nvidia}\ngolden: {driver: 595.91.07}\npower: {cap: 500}\nkernel: {iommu: passthrough}"
    )
    variables = run(ROOT / ".venv/bin/gpupolicy", "vars", "-p", tmp_path / "policy.yaml", "--namespaced")
    (tmp_path / "policy-vars.yml").write_text(variables)
    (tmp_path / "mirrors.json").write_text(json.dumps(MIRRORS))
    (tmp_path / "site.yml").write_text(PLAYBOOK)
    (tmp_path / "roles/kernel/tasks").mkdir(parents=True)  # the site has a role of the same name
    (tmp_path / "roles/kernel/tasks/main.yml").write_text("- fail:\n")

    def changed_tasks(*flags):
        output = ansible("playbook", "-i", "inventory.ini", "site.yml", *flags)
        tasks = [task.partition("]")[0] for task in output.split("TASK [")[1:] if re.search("(?m)^changed: ", task)]
        return tasks, output

    assert changed_tasks("--tags=of_the_site")[0] == []
    before = node.state()
    tasks, output = changed_tasks("--tags=gpupolicy_packages", "--check", "--diff")
    assert tasks == ["gpupolicy.node.gpupolicy : Change packages"]
    assert "nvidia-dkms-open none -> 595.91.07-1" in output
    assert "Driver packages: NVIDIA's" in output
    assert node.state() == before

    changed_tasks("--skip-tags=gpupolicy_hardening")
    assert node.sh("modinfo -k 6.1.0-50-amd64 -F version nvidia; systemctl is-enabled gpupolicy-power-cap").split() == [
        "595.91.07",
        "enabled",
    ]
    assert "iommu=pt" in node.sh("cat /boot/grub/grub.cfg")
    assert "of_the_site" not in node.sh("cat /etc/modules-load.d/*")
    assert {task.partition(" ")[0] for task in changed_tasks()[0]} == {"gpupolicy.node.hardening"}


@pytest.mark.parametrize("prefix", ["", pytest.param("gpupolicy_", marks=pytest.mark.long)])
def test_the_policy_outranks_the_inventory_and_a_sites_own_variables_are_not_applied(node, prefix):
    of_the_inventory = {
        "kernel_modules": ["of_another_role"],
        "kernel_release": "of another role",
        "nvidia_version": "535",
        "gpupolicy_kernel_forbidden_modules": ["meant_for_us"],
        f"{prefix}kernel_sysctl": {"vm.swappiness": 1},
        f"{prefix}kernel_freeze_updates": False,  # no policy key says this
        f"{prefix}nvidia_ecc": "enabled",  # no other role has this name
    }
    node.write("/usr/bin/nvidia-smi", "#!/bin/sh\n")  # it lists no GPU
    node.sh("chmod +x /usr/bin/nvidia-smi")
    (node.folder / "group_vars").mkdir()
    (node.folder / "group_vars/all.json").write_text(json.dumps(of_the_inventory))
    policy = "gpus: {vendor: nvidia}\nkernel: {sysctl: {vm.swappiness: 2}, iommu: passthrough}"
    overrides = {f"{prefix}kernel_iommu": "translated", f"{prefix}kernel_arguments": ["from_e"]}
    done = node.enforce(policy, "--check", "--format=json", **overrides)
    (host,) = json.loads(done.stdout)["hosts"]
    assert host["error"] is None
    diffs = "\n".join(change["diff"] for change in host["changes"])
    for applied in ("+vm.swappiness = 2", "+blacklist meant_for_us", "iommu=nopt from_e", "--ecc=enabled"):
        assert applied in diffs
    for not_applied in ("another", "Unattended-Upgrade"):
        assert not_applied not in diffs
    assert [note.split()[2] for note in host["notes"]] == ["kernel_modules", "kernel_release", "nvidia_version"]


def test_short_names_work_as_parameters_and_an_undefined_value_is_an_error(start):
    node = start(distribution=UBUNTU_2404.and_repositories("deb/site"))
    kernel = "6.8.0-149-generic"
    lustre = {"role": "site_packages", "gpupolicy_site_packages": {"lustre-client-modules-{kernel}": "2.15.6"}}
    done = node.play({"role": "kernel", "kernel_release": kernel}, lustre, check=True, tags="gpupolicy_packages")
    assert done.returncode == 0, done.stdout[-3000:]  # Lustre 2.15.6 is planned for the kernel that is only planned
    assert "changed=2" in done.stdout

    done = node.play("nvidia", check=True, nvidia_version="{{ not_set }}")
    assert done.returncode == 2
    assert "'not_set' is undefined" in done.stdout
