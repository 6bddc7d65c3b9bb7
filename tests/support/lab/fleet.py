"""A small site for rollouts: servers, and the folder of their operator."""

import json
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

from tests.support.helpers import cli, validator
from tests.support.lab import standins
from tests.support.lab.server import Server

POLICY = """
gpus: {vendor: nvidia, count: 2}
rules: {security.jupyter: off}
smoke: [{id: gpus, run: [nvidia-smi, -L]}]
rollout:
  waves: [100%]
  max_unavailable: 3
  drain: {drain: [sh, -c, 'echo "$1" >"drained/$0"', "{host}", "{reason}"], release: [rm, -f, "drained/{host}"]}
"""


class Site:
    """Some servers, and the folder from which their rollouts are run."""

    def __init__(self, folder):
        self.folder = folder
        self.servers = []
        (folder / "drained").mkdir()
        (folder / "mirror.json").write_text(json.dumps(standins.VARIABLES))

    def start(self, faults="", count=4):
        stem = f"gpupolicy-{uuid.uuid4().hex[:8]}"
        for number in range(count):
            (self.folder / str(number)).mkdir()
            self.servers.append(Server(f"{stem}-n{number}", self.folder / str(number)))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda server: server.install(faults), self.servers))
        lines = [(server.folder / "inventory.ini").read_text() for server in self.servers]
        (self.folder / "hosts.ini").write_text("".join(lines))
        return self.servers

    def rollout(self, *words):
        done = cli("rollout", *words, cwd=self.folder)
        print(done.stderr, done.stdout)
        done.words = " ".join(done.stdout.split())  # without its line breaks
        return done

    def enforce(self, name, *flags):
        done = cli("enforce", "-p", f"{name}.yaml", "-i", "hosts.ini", "-e", "@mirror.json", *flags, cwd=self.folder)
        print(done.stderr, done.stdout)
        return done

    def plan(self, name, policy, *flags):
        (self.folder / "site.yaml").write_text(POLICY)
        (self.folder / f"{name}.yaml").write_text(f"extends: site.yaml\n{policy}")
        done = self.rollout("plan", "-p", f"{name}.yaml", "-i", "hosts.ini", "-e", "@mirror.json", "-o", name, *flags)
        validator("plan").validate(json.loads((self.folder / name).read_text()))
        return done

    def steps(self, name):
        found = json.loads(cli("rollout", "status", self.folder / name, "--format=json").stdout)
        validator("rollout").validate(found)
        for line in (self.folder / f"{name}.journal").read_text().splitlines():
            validator("journal").validate(json.loads(line))
        return [host["step"] for host in found["hosts"]]

    def playbooks(self, flag):
        return subprocess.run(
            ["pgrep", "-f", f"ansible-playbook {flag}.*{self.folder}"], capture_output=True, check=False
        ).stdout.split()

    def drained(self):
        return {file.name: file.read_text() for file in (self.folder / "drained").iterdir()}
