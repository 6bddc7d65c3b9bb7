"""Runs the gpupolicy commands of the files in docs/recipes/, on a small disk in place of the one that they build."""

import configparser
import json
import re
import shlex
import subprocess

import pytest
import yaml

from gpupolicy.enforce.variables import PREFIX
from tests.support import image_formats
from tests.support.helpers import ROOT, invoke
from tests.support.nodes import Machine
from tools import role_readmes

RECIPES = ROOT / "docs/recipes"
GITHUB_STEPS = yaml.safe_load((RECIPES / "github-actions.yml").read_text())["jobs"]["image"]["steps"]
GITLAB_JOB = yaml.safe_load((RECIPES / "gitlab-ci.yml").read_text())["gpu-node"]
PACKER_TEMPLATE = (RECIPES / "packer/gpu-node.pkr.hcl").read_text().replace("${var.policy}", "policy.yaml")
PAGE = (ROOT / "docs/image-pipelines.md").read_text()
TEXTS = {
    "github": (RECIPES / "github-actions.yml").read_text(),
    "gitlab": (RECIPES / "gitlab-ci.yml").read_text(),
    "packer": PACKER_TEMPLATE,
    "mkosi": PAGE.partition("## mkosi")[2].partition("\n## ")[0],
}
# The made-up disk has no driver.
POLICY = "gpus: {count: 0}"


def mkosi_settings():
    settings = configparser.ConfigParser()
    settings.read_string((RECIPES / "mkosi/mkosi.conf").read_text())
    return settings


def built_image(recipe):
    """Return the path at which a recipe's builder leaves its image, according to the builder's own settings."""
    if recipe == "packer":
        settings = dict(re.findall(r'(?m)^ *(\w+) *= "(.*)"$', PACKER_TEMPLATE))
        return f"{settings['output_directory']}/{settings['vm_name']}"
    output = mkosi_settings()["Output"]
    return f"{output['OutputDirectory']}/{output['ImageId']}.raw"


def arguments(recipe, command):
    """Return the arguments of the one call of this gpupolicy command in a recipe."""
    [line] = re.findall(rf'gpupolicy ({command} -p [^"\n]*)', TEXTS[recipe])
    return shlex.split(line)


def build(recipe, folder, files):
    """Write a policy, and a disk with these files in the recipe's place and format."""
    (folder / "policy.yaml").write_text(POLICY)
    node = Machine()
    node.put(files)
    node.write(folder / "root")
    disk = folder / built_image(recipe)
    disk.parent.mkdir()
    raw = image_formats.ext4(folder / "root", disk.with_suffix(".raw"))
    if disk.suffix == ".qcow2":
        image_formats.run("qemu-img", "convert", "-O", "qcow2", raw, disk)


@pytest.mark.parametrize("recipe", TEXTS)
def test_the_gate_fails_for_a_signing_key_and_writes_the_reports_that_the_recipe_names(tmp_path, recipe):
    build(recipe, tmp_path, {"/var/lib/dkms/mok.key": "-----BEGIN PRIVATE KEY-----"})

    assert invoke(*arguments(recipe, "audit"), cwd=tmp_path).returncode == 1

    assert "/var/lib/dkms/mok.key" in (tmp_path / "reports/audit.xml").read_text()
    assert json.loads((tmp_path / "reports/audit.cdx.json").read_text())["components"]
    for report in re.findall(r"reports/audit[\w.]+", TEXTS[recipe]):
        assert (tmp_path / report).exists()


def test_the_gate_passes_a_clean_image(tmp_path):
    build("mkosi", tmp_path, {})
    done = invoke(*arguments("mkosi", "audit"), cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_packer_gives_the_roles_the_policys_variables(tmp_path):
    (tmp_path / "policy.yaml").write_text((RECIPES / "mkosi/policy.yaml").read_text())
    assert invoke(*arguments("packer", "vars"), cwd=tmp_path).returncode == 0

    [variables_file] = re.findall(r'"@(.*?)"', PACKER_TEMPLATE)
    assert yaml.safe_load((tmp_path / variables_file).read_text())[f"{PREFIX}kernel_arguments"] == ["iommu=pt"]
    [play] = yaml.safe_load((RECIPES / "packer/playbook.yml").read_text())
    assert set(play["vars"]) <= set(role_readmes.defaults())


def test_mkosi_sets_the_arguments_that_its_policy_requires():
    required = yaml.safe_load((RECIPES / "mkosi/policy.yaml").read_text())["kernel"]["args"]["require"]
    assert set(required) <= set(mkosi_settings()["Content"]["KernelCommandLine"].split())


def test_each_script_of_the_ci_jobs_is_valid_shell():
    scripts = [step["run"] for step in GITHUB_STEPS if "run" in step]
    for script in [*scripts, *GITLAB_JOB["before_script"], *GITLAB_JOB["script"]]:
        assert subprocess.run(["bash", "-n", "-c", script], check=False).returncode == 0, script


def test_github_keeps_no_image_that_failed():
    [step] = [step for step in GITHUB_STEPS if step.get("with", {}).get("path") == built_image("github")]
    assert step is GITHUB_STEPS[-1]
    assert "if" not in step
