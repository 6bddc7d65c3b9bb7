"""Runs the recipes exactly as docs/recipes.md shows them, with private copies of /etc, /usr/local and /var/lib."""

import re
import shlex
import subprocess

import yaml

from tests.support.helpers import ROOT
from tests.support.nodes import Nvidia
from tests.support.servers import inside
from tests.support.servers.servers import write

PRIVATE_FOLDERS = """
    for folder in /etc /usr/local /var/lib; do
        mkdir -p /run/layers$folder/{upper,work}
        layers=upperdir=/run/layers$folder/upper,workdir=/run/layers$folder/work
        mount -t overlay -o lowerdir=$folder,$layers none $folder
    done
"""


def recipe_files():
    """Return each code block of the page, by the path that a comment in it gives."""
    files = {}
    for block in re.findall(r"(?s)```\w+\n(.*?)```", (ROOT / "docs/recipes.md").read_text()):
        path = re.search(r"(?m)^# (\S+)$", block)[1]
        files[path] = block
    return files


FILES = recipe_files()


def install_script():
    """Return a shell script that installs gpupolicy, the recipes' files, and a policy that no node meets."""
    lines = [PRIVATE_FOLDERS, f"ln -sf {ROOT}/.venv/bin/gpupolicy /usr/local/bin/"]
    for path, text in FILES.items():
        if path.startswith("/"):
            lines.append(write(path, text))
    lines.append(write("/etc/gpupolicy/node.yaml", "gpus: {count: 4000}"))
    return "\n".join(lines)


def test_the_ci_job_fails_for_a_bad_image_and_keeps_its_reports(tmp_path):
    steps = yaml.safe_load(FILES[".github/workflows/image.yml"])["jobs"]["audit"]["steps"]
    image = Nvidia()
    image.put({"/root/.bash_history": "ls"})
    image.write(tmp_path / "root")
    (tmp_path / "policy.yaml").write_text("gpus: {vendor: nvidia}")
    (tmp_path / "build-image.sh").write_text('#!/bin/sh\ntar -C root -cf "$1" .')
    (tmp_path / "build-image.sh").chmod(0o755)
    environment = {"PATH": f"{ROOT}/.venv/bin:/usr/bin:/bin", "GITHUB_STEP_SUMMARY": "summary"}

    exit_codes = []
    for step in steps:
        if "run" in step:
            exit_codes.append(subprocess.call(step["run"], shell=True, cwd=tmp_path, env=environment))

    assert exit_codes == [0, 1, 0]
    assert "a history" in (tmp_path / "summary").read_text()
    assert (tmp_path / steps[-2]["with"]["sarif_file"]).exists()
    assert (tmp_path / "reports/audit.xml").exists()


def test_the_timer_writes_metrics_and_keeps_its_report(tmp_path):
    service = FILES["/etc/systemd/system/gpupolicy.service"].replace("\\\n", "")
    command = re.search(r"ExecStart=(.*)", service)[1]
    script = f"""
        {install_script()}
        systemd-analyze verify gpupolicy.service gpupolicy.timer 2>&1 | {{ grep gpupolicy || true; }} >complaints
        mkdir -p /var/lib/prometheus/node-exporter
        {shlex.join(shlex.split(command))} || echo $? >status
        cp /var/lib/prometheus/node-exporter/gpupolicy.prom /var/lib/gpupolicy/audit.html .
    """
    inside("servers.sh", script, tmp_path, ("systemd-analyze",))

    assert (tmp_path / "complaints").read_text() == ""
    assert (tmp_path / "status").read_text() == "1\n"
    assert 'rule="gpu.count",status="fail"' in (tmp_path / "gpupolicy.prom").read_text()
