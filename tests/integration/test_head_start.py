"""An audit starts to read this machine or the inventory before it has loaded its policies."""

import errno
import json
import os
import subprocess
import sys
import time
from contextlib import closing

import pytest

from gpupolicy.collector.request import request_for
from gpupolicy.collector.transports import local, payload, process
from gpupolicy.probe import main as probe_main
from tests.support.helpers import invoke, judge, policy
from tests.support.nodes import Nvidia, amd
from tests.support.nodes.nvidia import SMI
from tests.support.probing import ends

# It changes every part of the request that the readers of files use.
DEMANDING = """
version: 1
kernel:
  sysctl: {net.core.somaxconn: 4096}
  args: {require: [site_argument=1]}
  modules: {require: [lustre], parameters: {nvidia: {NVreg_EnableGpuFirmware: 1}}}
matrix: [{packages: {doca-ofed: ">=3.1"}}]
host: {services: [slurmd]}
"""


def early_probe(monkeypatch, root, timeout_s=None):
    """Return a probe that has started on the made-up node under `root`, knowing only what an audit tells it."""
    as_line = local._line
    monkeypatch.setattr(local, "_line", lambda request: as_line({**request, "root": str(root)}))
    return closing(local.EarlyProbe(request_for(())["vendors"], timeout_s))


def wait_for(path):
    for _ in range(600):
        if path.exists() and path.read_text():
            return path.read_text().strip()
        time.sleep(0.05)
    pytest.fail(f"{path} was not written")


@pytest.mark.parametrize("build", [Nvidia, amd])
def test_the_early_probe_reads_the_same_as_the_script(build, tmp_path, monkeypatch):
    build().write(tmp_path)
    request = request_for([policy(DEMANDING)])
    chores = []
    with early_probe(monkeypatch, tmp_path) as probe:
        early = probe.collect(request, meanwhile=lambda: chores.append("done"))
    usual = local.collect({**request, "root": str(tmp_path)})
    for snapshot in (early, usual):
        del snapshot.evidence["extract"]["disk free"]
    assert early.evidence == usual.evidence
    assert "/proc/sys/net/core/somaxconn" in early.evidence["file"]
    assert chores == ["done"]


def test_a_tool_that_the_early_probe_started_ends_with_it(tmp_path, monkeypatch):
    node = Nvidia()
    node.put({SMI: f"#!/bin/sh\necho $$ > {tmp_path}/started\nexec sleep 600"})
    node.write(tmp_path / "root")
    with early_probe(monkeypatch, tmp_path / "root"):
        pid = wait_for(tmp_path / "started")
    assert ends(pid)


def test_the_early_probe_has_nvidias_bindings_for_a_node_without_nvidia_smi(tmp_path, monkeypatch):
    node = Nvidia()
    node.write(tmp_path / "root")
    (tmp_path / "root" / SMI.lstrip("/")).unlink()
    (tmp_path / "pynvml.py").write_text("def nvmlInit(): pass\ndef nvmlDeviceGetCount(): return 0\n")
    monkeypatch.setattr(payload, "pynvml_path", lambda: str(tmp_path / "pynvml.py"))
    with early_probe(monkeypatch, tmp_path / "root") as probe:
        snapshot = probe.collect(request_for(()), meanwhile=lambda: None)
    assert snapshot.evidence["extract"]["nvml"] == {"devices": []}


def test_the_wait_for_the_policies_is_not_taken_from_the_tools_time(tmp_path):
    Nvidia().write(tmp_path)
    request = {**request_for([policy(DEMANDING)]), "root": str(tmp_path), "timeout": 3, "ask": []}

    def after_the_timeout():
        time.sleep(3.1)
        return request

    evidence = probe_main.collect(request, after_the_timeout)["evidence"]
    assert "status" in evidence["command"]["systemctl is-active slurmd.service"]


def test_a_daemon_that_restarts_during_the_wait_is_found(tmp_path):
    Nvidia().write(tmp_path)
    request = {**request_for(()), "root": str(tmp_path), "timeout": 60, "ask": []}

    def start_slurmd():
        time.sleep(0.5)  # the early readers have listed the processes
        folder = tmp_path / "proc/4242"
        folder.mkdir()
        (folder / "comm").write_text("slurmd\n")
        (folder / "status").write_text("Name:\tslurmd\nUid:\t0\t0\t0\t0\n")
        (folder / "limits").write_text("Max locked memory  65536  65536  bytes\n")
        return request

    daemons = probe_main.collect(request, start_slurmd)["evidence"]["extract"]["daemons"]
    assert 4242 in [daemon["pid"] for daemon in daemons]


def test_a_machine_that_can_start_no_process_is_not_assessed(monkeypatch):
    def refuse(argv):
        raise BlockingIOError(errno.EAGAIN, "Too many processes")

    monkeypatch.setattr(process, "start", refuse)
    run = invoke("audit")
    assert run.returncode == 3
    assert "too many processes" in " ".join(run.stdout.split())


def test_an_early_probe_that_has_died_leaves_the_host_not_assessed(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    with early_probe(monkeypatch, tmp_path) as probe:
        snapshot = probe.collect(request_for(()), meanwhile=lambda: None)
    assert snapshot.error
    assert judge(snapshot, policy()).verdict == "incomplete"


def test_a_mistake_in_the_policy_does_not_wait_for_a_slow_inventory(tmp_path):
    script = tmp_path / "inventory.sh"
    hosts = json.dumps({"all": {"hosts": ["n1"]}})
    script.write_text(f"#!/bin/sh\necho $PPID > {tmp_path}/started\nread _ < {tmp_path}/gate\necho '{hosts}'")
    script.chmod(0o755)
    os.mkfifo(tmp_path / "gate")
    (tmp_path / "policy.yaml").write_text("version: 1\ngpus: {cuont: 8}")
    # The policy is loaded only when the inventory has started.
    program = (
        "import sys; from gpupolicy import audit; from gpupolicy.cli import main; load = audit.load_policies;"
        "audit.load_policies = lambda names: (sys.stdin.read(), load(names)); main()"
    )
    command = [sys.executable, "-c", program, "audit", "-p", "policy.yaml", "-i", "inventory.sh"]
    audit = subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    ansible_pid = wait_for(tmp_path / "started")
    try:
        _, stderr = audit.communicate(timeout=60)
    finally:
        (tmp_path / "gate").write_text("\n")  # lets the script end
    assert audit.returncode == 2
    assert "did you mean 'count'" in stderr
    assert ends(ansible_pid)
