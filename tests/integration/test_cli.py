"""The commands in a process of their own: on this machine, with a closed pipe, and interrupted."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from gpupolicy.model.report import EXIT_CODES
from tests.support.helpers import cli
from tests.support.nodes import Nvidia
from tests.support.probing import ends


@pytest.fixture
def quiet_policy(tmp_path):
    """A policy under which the probe sends no request. This machine's servers are not the tests' to ask."""
    path = tmp_path / "quiet.yaml"
    path.write_text("security: {requests: disabled}")
    return path


def test_this_machine_can_be_audited(quiet_policy):
    run = cli("audit", "-p", quiet_policy, "--format", "json")
    (host,) = json.loads(run.stdout)["hosts"]
    assert host["host"] == os.uname().nodename
    assert host["error"] is None
    assert run.returncode == EXIT_CODES[host["verdict"]]
    if not host["inventory"]["gpus"]:
        assert host["verdict"] == "noncompliant"


def test_a_closed_pipe_keeps_the_exit_code(tmp_path):
    node = Nvidia()
    node.put({"/dev/kmsg": None})
    path = tmp_path / "incomplete.json"
    path.write_text(json.dumps(node.snapshot().to_json()))
    reader, writer = os.pipe()
    os.close(reader)
    run = cli("audit", "--snapshots", path, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert run.returncode == 3
    assert run.stderr == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_is_no_verdict_and_leaves_no_process(tmp_path, quiet_policy, number):
    started = tmp_path / "started"
    tool = tmp_path / "nvidia-ctk"
    tool.write_text(f"#!/bin/sh\necho $$ > {started}.new; mv {started}.new {started}; exec sleep 600")
    tool.chmod(0o755)
    command = [sys.executable, "-m", "gpupolicy", "audit", "-p", quiet_policy]
    process = subprocess.Popen(command, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    while not started.exists() and process.poll() is None:
        time.sleep(0.05)
    if not started.exists():
        pytest.skip("this machine has a real nvidia-ctk")
    process.send_signal(number)
    assert process.wait() == 128 + number
    assert ends(started.read_text().strip())
