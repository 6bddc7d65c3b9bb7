"""Rolls one made-up host through a real drain, in real time.

python -m tests.support.servers.rollout slurm|kubernetes HOST DRAIN-TIMEOUT [TRAIT [a command to run during the change]]
"""

import json
import subprocess
import sys
import time

from gpupolicy.rollout.drains.kubernetes import Kubernetes
from gpupolicy.rollout.drains.slurm import Slurm
from gpupolicy.rollout.machine import Machine
from gpupolicy.rollout.progress import Progress
from tests.support.simulated_fleet import Node, World, plan_for


class _Host(World):
    meanwhile = ()
    now = staticmethod(time.time)

    def sleep(self, seconds):
        self.time += 1000
        time.sleep(seconds / 4)

    def _must_be_empty(self, hosts):
        pass

    def change(self, hosts, phase):
        if self.meanwhile:
            subprocess.run(self.meanwhile, check=True, stdout=sys.stderr)
        return super().change(hosts, phase)


def roll(drain, host, seconds, trait="", *meanwhile):
    """The host's last step, why, and whether it was changed."""
    world = _Host([])
    world.nodes, world.meanwhile = {host: Node(trait)}, meanwhile
    plan = plan_for(world.nodes, drain_timeout=float(seconds))
    machine = Machine(Progress(plan), world, world, drain, world)
    machine.start(plan.settings)
    machine.run()
    record = machine.progress.records[host]
    return [record.step, record.why, world.nodes[host].touched]


if __name__ == "__main__":
    real = Slurm("0123abcd") if sys.argv[1] == "slurm" else Kubernetes("0123abcd", evicts_all=False)
    print(json.dumps(roll(real, *sys.argv[2:])))
