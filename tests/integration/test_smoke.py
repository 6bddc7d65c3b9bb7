"""Smoke commands: through a real sshd, and the shipped examples beside stand-ins for the tools that they call."""

import json
import os
import subprocess

import pytest

from gpupolicy.policy import search
from tests.support.helpers import cli, policy, validator
from tests.support.nodes import Nvidia, amd
from tests.support.servers.sshd import Hosts


def results_by_rule(host):
    return {result["rule"]: result for result in host["results"]}


@pytest.mark.parametrize("transport", ["ssh", "ansible"])
def test_each_host_runs_its_own_policys_commands_and_only_on_request(transport):
    lab = Hosts()
    lab.add("green", python_interpreter=lab.python_on(Nvidia()))
    lab.add("red", python_interpreter=lab.python_on(amd()))
    lab.add("down", reachable=False)
    ran = lab.folder / "ran"
    text = "{{ 7 * 7 }} $HOME; 'a b' "
    noisy = "yes | head -c 9000000; echo HF_TOKEN=hunter2 Authorization: Bearer hunter2; echo lost GPU 3 >&2; exit 7"
    commands = [
        {"id": "words", "run": ["sh", "-c", f'printf "%s|" "$@" >>{ran}', "sh", text, ""]},
        {"id": "bad", "run": ["sh", "-c", noisy]},
        {"id": "slow", "run": ["sh", "-c", f"echo started; sleep 600; : {lab.folder}/"], "timeout": "1s"},
        {"id": "absent", "run": ["no-such-program"]},
        {"id": "idle", "run": ["touch", f"{ran}.idle"]},
    ]
    rules = {"smoke.idle": "off"}
    lab.put("a.yaml", json.dumps({"match": {"vendors": "nvidia"}, "smoke": commands, "rules": rules}))
    lab.put("b.yaml", "match: {vendors: amd}")
    audit = ("audit", "-p", lab.folder, "-i", lab.inventory(), "--transport", transport, "--format", "json")
    assert "smoke." not in cli(*audit).stdout
    assert not ran.exists()
    done = cli(*audit, "--smoke", "--only", "smoke,gpu.count")
    report = json.loads(done.stdout)
    validator("report").validate(report)
    down, green, red = [results_by_rule(host) for host in report["hosts"]]
    assert done.returncode == 1
    assert down == {}
    assert list(red) == ["gpu.count"]
    assert ran.read_text() == f"{text}||"
    assert [result["status"] for result in green.values()] == ["pass", "pass", "fail", "fail", "unknown", "skipped"]
    assert green["smoke.bad"]["observed"].endswith("lost GPU 3")
    assert "hunter2" not in done.stdout
    assert green["smoke.slow"]["message"] == "it was stopped after 1 s"
    assert green["smoke.slow"]["observed"] == "started"
    assert lab.processes() == []
    assert not os.path.exists(f"{ran}.idle")


TWO = "echo 'GPU 0: H100'; echo 'GPU 1: H100'; echo '  MIG 1g.10gb'"
TORCH = """
class Tensor:
    def __init__(self, kind="cpu"): self.device = type("Device", (), {"type": kind})
    float = cpu = lambda self: self
    to = lambda self, where: Tensor(%r)
    __matmul__ = lambda self, other: self
class cuda:
    is_available = device_count = lambda: %d
randint, equal, __version__ = lambda *_: Tensor(), lambda *_: %r, "2"
"""


@pytest.mark.parametrize(
    ("name", "tools", "passes"),
    [
        ("container", {"nvidia-smi": TWO, "docker": TWO}, True),
        ("container", {"nvidia-smi": TWO, "docker": "echo 'GPU 0: H100'"}, False),
        ("container", {"nvidia-smi": "true", "docker": "true"}, False),
        ("nccl", {"nvidia-smi": TWO, "all_reduce_perf": 'echo "$*" | grep -q "check 1 --ngpus 2$"'}, True),
        ("nccl", {"nvidia-smi": "true", "all_reduce_perf": "true"}, False),
        ("dcgm", {"dcgmi": '[ "$*" = "diag -r 1" ]'}, True),
        ("torch", {"torch.py": TORCH % ("cuda", 2, True)}, True),
        ("torch", {"torch.py": TORCH % ("cuda", 0, True)}, False),
        ("torch", {"torch.py": TORCH % ("cpu", 2, True)}, False),
        ("torch", {"torch.py": TORCH % ("cuda", 2, False)}, False),
    ],
)
def test_the_examples(tmp_path, name, tools, passes):
    every_example = policy(f"extends: [{', '.join(search.shipped_smoke())}]")
    commands = {smoke.id: smoke.run for smoke in every_example.smoke}
    for tool, text in tools.items():
        (tmp_path / tool).write_text(f"#!/bin/sh\n{text}")
        (tmp_path / tool).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(commands[name], env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode == 0) == passes
    assert "Traceback" not in done.stderr
