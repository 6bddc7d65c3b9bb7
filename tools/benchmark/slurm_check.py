"""`gpupolicy slurm check` with a real slurmctld, beside `ansible localhost -m setup`, on whatever node this runs on."""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile

from tests.support.helpers import ROOT
from tests.support.servers import SLURM, command_inside
from tools.benchmark import node

_WAIT_FOR_SLURM = "timeout 60 sh -c 'until sinfo; do sleep 1; done' >/dev/null"
# The check keeps a file in /var/lib, which must not stay on this machine.
_PRIVATE_STATE = (
    "mkdir /run/upper /run/work; "
    "mount -t overlay -o lowerdir=/var/lib,upperdir=/run/upper,workdir=/run/work none /var/lib"
)


def run(arguments: list[str]) -> list[bool]:
    """Start Slurm in namespaces of its own, and measure there. Return whether the figures meet their targets."""
    measure = shlex.join([sys.executable, "-m", __name__, *(arguments or ["-p", "baseline"])])
    script = f"{_PRIVATE_STATE}; {_WAIT_FOR_SLURM}; cd {shlex.quote(str(ROOT))}; {measure}"
    command, environment = command_inside("slurmctld.sh", script, SLURM)
    with tempfile.TemporaryDirectory() as folder:
        return [subprocess.call(command, cwd=folder, env=environment) == 0]


if __name__ == "__main__":
    sys.exit(not all(node.beside_ansible(["slurm", "check"], sys.argv[1:], 0.5)))
