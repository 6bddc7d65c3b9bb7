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
    """A world whose clock is the real one, and which leaves the drain to a real scheduler."""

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
    """Return the host's last step, the reason for that step, and whether the host was changed."""
    world = _Host([])
    world.nodes = {host: Node(trait)}
    world.meanwhile = meanwhile
    plan = plan_for(world.nodes, drain_timeout=float(seconds))
    machine = Machine(Progress(plan), world, world, drain, world)
    machine.start(plan.settings)
    machine.run()
    record = machine.progress.records[host]
    return [record.step, record.why, world.nodes[host].touched]


if __name__ == "__main__":
    drains = {"slurm": Slurm("0123abcd"), "kubernetes": Kubernetes("0123abcd", evicts_all=False)}
    print(json.dumps(roll(drains[sys.argv[1]], *sys.argv[2:])))
