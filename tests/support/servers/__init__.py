"""Real servers for the tests. Each runs without a network, or in network and process namespaces of its own."""

import os
import subprocess
from pathlib import Path

from tests.support.helpers import ROOT, lacking, require

SLURM = ("slurmctld", "slurmd", "srun", "munged", "setpriv")
KUBERNETES = ("kube-apiserver", "etcd", "kubectl", "openssl")


def need_root():
    """A container's root may not make namespaces."""
    trial = [require("unshare"), "--mount", "true"]
    if os.geteuid() or subprocess.run(trial, capture_output=True, check=False).returncode:
        lacking("root, for namespaces")


def command_inside(lab, script, tools):
    """Returns the command and the environment that run a shell script beside the lab's servers."""
    need_root()
    folders = [os.path.dirname(require(tool)) for tool in (*tools, "ip")]
    path = os.pathsep.join([str(ROOT / ".venv/bin"), *folders, os.environ["PATH"]])
    namespaces = [require("unshare"), "--net", "--pid", "--mount", "--uts", "--fork", "--kill-child", "--mount-proc"]
    command = [*namespaces, "bash", "-eu", "-c", f'ip link set lo up; . "$0"; {script}', Path(__file__).with_name(lab)]
    return command, os.environ | {"PATH": path}


def inside(lab, script, folder, tools):
    """Runs a shell script beside the lab's servers, in `folder`. They end when it does."""
    command, environment = command_inside(lab, script, tools)
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
