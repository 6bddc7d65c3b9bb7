"""The lab's fixtures, and the order of its tests."""

import json
import os
import uuid
from subprocess import PIPE, STDOUT, run

import pytest

from gpupolicy.collector.source import Source
from gpupolicy.rollout import remote_calls
from tests.support.helpers import cli, require
from tests.support.lab import ROOT, standins
from tests.support.lab.cluster import Cluster
from tests.support.lab.container import Container
from tests.support.lab.fleet import Site

TOOLS = ("podman", "runc", "mmdebstrap", "qemu-system-x86_64", "rpmsign", "createrepo_c", "apt-ftparchive", "gpg")


@pytest.fixture(autouse=True)
def _tools():
    for tool in TOOLS:
        require(tool)
    assert os.geteuid() == 0, "the lab needs root"


class Node(Container):
    """A container, with the three ways in which gpupolicy changes a host."""

    def ask(self, action, **request):
        """Run one action of a rollout's program, and return its result."""
        source = Source(inventories=(str(self.folder / "inventory.ini"),))
        return dict(remote_calls.ask(source, 300, action=action, plan="0123abcd", **request))[self.name]

    def enforce(self, policy, *flags, **variables):
        """Run `gpupolicy enforce`."""
        (self.folder / "policy.yaml").write_text(policy)
        (self.folder / "variables.json").write_text(json.dumps(standins.VARIABLES | variables))
        target = ("-i", self.folder / "inventory.ini", "-e", f"@{self.folder}/variables.json")
        return cli("enforce", "-p", self.folder / "policy.yaml", *target, *flags)

    def play(self, *roles, check=False, tags=None, **variables):
        """Run roles in a plain playbook, without gpupolicy."""
        play = {"hosts": "all", "gather_facts": False, "vars": standins.VARIABLES | variables, "roles": roles}
        (self.folder / "play.json").write_text(json.dumps([play]))
        command = [ROOT / ".venv/bin/ansible-playbook", "-i", "inventory.ini", "play.json"]
        if check:
            command.append("--check")
        if tags:
            command.append(f"--tags={tags}")
        environment = os.environ | {
            "ANSIBLE_ROLES_PATH": str(ROOT / "roles"),
            "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.005",
        }
        return run(command, cwd=self.folder, env=environment, stdout=PIPE, stderr=STDOUT, text=True, check=False)


@pytest.fixture
def start(tmp_path):
    node = Node(f"gpupolicy-{uuid.uuid4().hex[:8]}", tmp_path)
    yield node.up
    node.down()


@pytest.fixture
def node(start):
    return start()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    for server in site.servers:
        server.down()


@pytest.fixture
def cluster(tmp_path):
    """A Kubernetes control plane. The test adds the nodes."""
    cluster = Cluster(tmp_path / "cluster")
    try:
        yield cluster.up()
    finally:
        cluster.down()


def pytest_collection_modifyitems(items):
    """Start the longest tests first and end with the shortest, so that no core is idle at the end.

    A worker gets two tests at once, so a short one follows the virtual machine.
    """
    first = ["vm", "restore", "rollout", "rollout_site_stack", "enforce", "molecule"]
    first += ["site_scenario", "kubernetes_gate", "kubernetes_drain", "site_packages", "package_sources"]
    last = ["survey", "guards"]
    order = {f"test_{name}.py": place for place, name in enumerate([*first, "others", *last])}
    items.sort(key=lambda item: order.get(item.path.name, len(first)))
