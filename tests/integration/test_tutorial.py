"""Follows docs/tutorial.md from its first `console` block. Its hosts are real sshd servers with simulated machines.

The install before that block is `make demo`. tests/system/test_tutorial.py has the dry run, which needs a container.
"""

import json
import shlex

import pytest

from tests.support import manual
from tests.support.nodes import Machine
from tests.support.servers.sshd import Hosts

STEPS = [step for step in manual.tutorial_steps() if not manual.is_dry_run(step)]
FIRST_STEP_WITH_HOSTS = [getattr(step, "name", None) for step in STEPS].index("hosts.ini")


@pytest.fixture
def hosts():
    lab = Hosts()
    with lab.scratch:
        yield lab


def test_the_steps_with_the_simulated_fleet(tmp_path):
    reader = manual.Reader(tmp_path)
    for step in STEPS[:FIRST_STEP_WITH_HOSTS]:
        reader.follow(step)
    assert "gpu05" in (tmp_path / "tutorial/reports/audit.html").read_text()


def test_the_steps_with_the_readers_own_hosts(hosts, tmp_path):
    (tmp_path / "host_vars").mkdir()
    for name in ("node1", "node2"):
        machine = Machine(name)
        machine.put({"/proc/sys/vm/swappiness": 60})
        hosts.add(name, user="root", python_interpreter=hosts.python_on(machine))
        # The page's inventory has only names, so the way to reach each host goes in a file beside it.
        variables = dict(word.split("=", 1) for word in shlex.split(hosts.lines[-1])[1:])
        (tmp_path / f"host_vars/{name}.json").write_text(json.dumps(variables))

    reader = manual.Reader(tmp_path)
    for step in STEPS[FIRST_STEP_WITH_HOSTS:]:
        reader.follow(step)
