"""The files that `gpupolicy slurm setup` writes."""

import os
import shutil
import subprocess
import sys

import pytest

from gpupolicy.nodecheck.slurm import state
from gpupolicy.nodecheck.slurm.setup_files import PROGRAM, UNIT
from tests.support.helpers import ROOT, invoke

ODD = "-it's $(a) `b` {c}\n*"


def setup(folder, *options, env=None):
    return invoke("slurm", "setup", "--root", "root", *options, cwd=folder, env=env)


def written(folder, path=PROGRAM):
    return folder / f"root{path}"


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Stands in for Python: prints what the program gave it, and exits with $STATUS."""
    path = tmp_path / "my python"
    path.write_text('#!/bin/sh\nprintf "%s\\0" "$PATH" "$SLURM_CONF" "$@"\nexit $STATUS')
    path.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(path))


def test_the_program_passes_on_every_option_with_absolute_paths(tmp_path, python):
    folder = tmp_path / ODD
    (folder / "tables").mkdir(parents=True)
    (folder / "nvidia-h100").mkdir()  # it has no policy, so the name still means the shipped one
    shutil.copy(ROOT / "gpupolicy/knowledge/services.yaml", folder / "tables")
    (folder / "p.yaml").write_text("name: site")
    (folder / "w.yaml").write_text("waivers: []")
    (folder / "slurm.conf").touch()
    (folder / "scontrol").touch(0o755)
    options = ["-p", "p.yaml", "-p", "nvidia-h100", "--waivers=w.yaml", "--only=gpu.*", "--timeout=20", "--node=n1"]
    options += ["--metrics=m.prom", "--max-held=3"]
    env = {"SLURM_CONF": "slurm.conf", "PATH": str(folder), "GPUPOLICY_KNOWLEDGE": "tables"}
    done = setup(folder, *options, env=env)
    assert done.returncode == 0, done.stderr

    output = subprocess.check_output([written(folder), "--boot"], env={}, text=True)
    path, slurm_conf, *arguments = output.split("\0")[:-1]
    assert path.startswith(f"{folder}:/usr/local/sbin:")
    assert slurm_conf == f"{folder}/slurm.conf"
    assert arguments == [
        *["-m", "gpupolicy", "slurm", "check", "--for-slurmd"],
        *[f"--policy={folder}/p.yaml", "--policy=nvidia-h100"],
        *[f"--waivers={folder}/w.yaml", f"--knowledge={folder}/tables", "--only=gpu.*", "--timeout=20", "--node=n1"],
        *[f"--metrics={folder}/m.prom", "--max-held=3", "--boot"],
    ]


def test_a_broken_installation_is_no_pass(tmp_path, python, monkeypatch):
    monkeypatch.setattr(state, "STATE_FILE", str(tmp_path / "lib/state.json"))
    for tool in ("scontrol", "logger"):
        (tmp_path / tool).write_text(f'#!/bin/sh\necho "$*" >>{tmp_path}/log')
        (tmp_path / tool).chmod(0o755)
    setup(tmp_path, "-p", "baseline", "--metrics=m.prom", env={"PATH": str(tmp_path)})
    (tmp_path / "m.prom").write_text("an old pass")

    assert subprocess.call([written(tmp_path), "--boot"], env={"STATUS": "0"}) == 0
    assert subprocess.call([written(tmp_path), "--boot", "--dry-run"], env={"STATUS": "1"}) == 1
    assert ((tmp_path / "m.prom").read_text(), state.read()) == ("an old pass", None)

    assert subprocess.call([written(tmp_path), "--boot"], env={"STATUS": "1"}) == 1
    assert ((tmp_path / "m.prom").read_text(), state.read()) == ("", "new")
    assert "no verdict" in (tmp_path / "log").read_text()


def test_a_policy_in_the_image_is_named_as_the_node_will_see_it(tmp_path):
    (tmp_path / "root/etc").mkdir(parents=True)
    (tmp_path / "root/etc/p.yaml").write_text("name: site")
    done = setup(tmp_path, "-p", "root/etc/p.yaml")
    assert "--policy=/etc/p.yaml" in written(tmp_path).read_text()
    assert f"The node needs {sys.executable}" in done.stderr
    assert "p.yaml" not in done.stderr


@pytest.mark.parametrize("path", [PROGRAM, UNIT])
def test_a_sites_own_file_is_replaced_only_with_force(tmp_path, path):
    theirs = written(tmp_path, path)
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    refused = setup(tmp_path, "-p", "baseline")
    assert (refused.returncode, theirs.read_text()) == (2, "theirs")
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [theirs]

    assert f"Replaced {theirs}" in setup(tmp_path, "-p", "baseline", "--force").stdout
    assert f"Wrote {theirs}" in setup(tmp_path, "-p", "baseline").stdout


def test_no_link_in_an_image_leads_to_this_machines_files(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    written(tmp_path).parent.mkdir(parents=True)
    written(tmp_path).symlink_to(outside / "file")
    (tmp_path / "root/etc").symlink_to(outside)
    assert "leads out of" in setup(tmp_path, "-p", "baseline", "--force").stderr

    (tmp_path / "root/etc").unlink()
    assert setup(tmp_path, "-p", "baseline", "--force").returncode == 0
    assert os.listdir(outside) == []


@pytest.mark.parametrize(
    "option",
    ["-pmissing.yaml", "--only=nothing", "--timeout=45", "--node=a,b", "--waivers=w.yaml", "--max-held=101%"],
)
def test_bad_input_writes_nothing(tmp_path, option):
    assert setup(tmp_path, "-p", "baseline", option).returncode == 2
    assert os.listdir(tmp_path) == []


def test_a_dry_run_prints_both_files_and_writes_none(tmp_path):
    done = setup(tmp_path, "-p", "baseline", "--dry-run")
    assert "--policy=baseline" in done.stdout
    assert f"ExecStart={PROGRAM} --boot" in done.stdout
    assert os.listdir(tmp_path) == []
