"""The recipes in the docs, as they stand there. Each runs on a private view of /etc, /usr/local and /var/lib."""

import re
import shlex
import subprocess

import yaml

from tests.integration.test_schedulers import SLURM
from tests.support.helpers import ROOT, require
from tests.support.nodes import Nvidia
from tests.support.servers import inside
from tests.support.servers.servers import write

BLOCKS = re.findall(r"(?s)```\w+\n(.*?)```", (ROOT / "docs/recipes.md").read_text())
FILES = {re.search(r"(?m)^# (\S+)$", block)[1]: block for block in BLOCKS}
INSTALL = f"""
    for folder in /etc /usr/local /var/lib; do
        mkdir -p /run/layers$folder/{{upper,work}}
        layers=upperdir=/run/layers$folder/upper,workdir=/run/layers$folder/work
        mount -t overlay -o lowerdir=$folder,$layers none $folder
    done
    ln -sf {ROOT}/.venv/bin/gpupolicy /usr/local/bin/
    {"; ".join(write(path, text) for path, text in FILES.items() if path.startswith("/"))}
    {write("/etc/gpupolicy/node.yaml", "gpus: {count: 4000}")}
"""


def test_the_image_gate(tmp_path):
    steps = yaml.safe_load(FILES[".github/workflows/image.yml"])["jobs"]["audit"]["steps"]
    node = Nvidia()
    node.put({"/root/.bash_history": "ls"})
    node.write(tmp_path / "root")
    (tmp_path / "policy.yaml").write_text("gpus: {vendor: nvidia}")
    (tmp_path / "build-image.sh").write_text('#!/bin/sh\ntar -C root -cf "$1" .')
    (tmp_path / "build-image.sh").chmod(0o755)
    environment = {"PATH": f"{ROOT}/.venv/bin:/usr/bin:/bin", "GITHUB_STEP_SUMMARY": "summary"}
    runs = [
        subprocess.run(step["run"], shell=True, cwd=tmp_path, env=environment, check=False)
        for step in steps
        if "run" in step
    ]
    assert [run.returncode for run in runs] == [0, 1, 0]
    assert "a history" in (tmp_path / "summary").read_text()
    assert all((tmp_path / path).exists() for path in (steps[-2]["with"]["sarif_file"], "reports/audit.xml"))


def test_the_timer_and_its_alerts(tmp_path):
    command = re.search(r"ExecStart=(.*)", FILES["/etc/systemd/system/gpupolicy.service"].replace("\\\n", ""))[1]
    script = f"""
        {INSTALL}
        systemd-analyze verify gpupolicy.service gpupolicy.timer 2>&1 | {{ grep gpupolicy || true; }} >complaints
        mkdir -p /var/lib/prometheus/node-exporter; {shlex.join(shlex.split(command))} || echo $? >status
        cp /var/lib/prometheus/node-exporter/gpupolicy.prom /var/lib/gpupolicy/audit.html .
    """
    inside("servers.sh", script, tmp_path, ("systemd-analyze",))
    assert [(tmp_path / name).read_text() for name in ("complaints", "status")] == ["", "1\n"]
    (tmp_path / "rules.yml").write_text(FILES["gpupolicy.rules.yml"])
    subprocess.run([require("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)
    assert all(
        name in (tmp_path / "gpupolicy.prom").read_text()
        for name in re.findall(r"gpupolicy_\w+", FILES["gpupolicy.rules.yml"])
    )


def test_the_health_check_drains_with_the_line_and_keeps_an_admins_reason(tmp_path):
    script = f"""
        await idle
        {INSTALL}
        export SLURMD_NODENAME=n1
        sh /usr/local/sbin/gpupolicy-health; await drained; sinfo -h -N -n n1 -o %E >ours
        scontrol update NodeName=n1 State=DRAIN Reason=repairs
        sh /usr/local/sbin/gpupolicy-health; sinfo -h -N -n n1 -o %E >theirs
    """
    inside("slurm.sh", script, tmp_path, SLURM)
    assert (tmp_path / "ours").read_text().startswith("gpupolicy: FAIL gpu.count: ")
    assert (tmp_path / "theirs").read_text() == "repairs\n"
