"""The probe runs the commands that a vendor's table entry lists, with no code for that vendor."""

from gpupolicy.probe.pci import DEVICES
from tests.support.declared_vendor import FIRST, SECOND, acme_node, evidence_of
from tests.support.probing import ends

TOOL = "/usr/bin/acme-smi"
COMMANDS = [["acme-smi", "--query"], ["acme-smi", "--health"]]


def test_each_command_is_recorded_with_its_output_and_status(tmp_path):
    node = acme_node()
    node.tool(TOOL, {"--query": "two devices", "--health": ("too hot", 3)})
    commands = evidence_of(node, tmp_path, commands=COMMANDS)["command"]
    assert commands["acme-smi --query"] == {"status": 0, "stdout": "two devices\n", "stderr": ""}
    assert commands["acme-smi --health"] == {"status": 3, "stdout": "too hot\n", "stderr": ""}


def test_a_command_runs_once_for_all_devices(tmp_path):
    node = acme_node()
    node.put({TOOL: f'#!/bin/sh\necho "$1" >> {tmp_path}/started'})
    evidence_of(node, tmp_path / "root", commands=COMMANDS)
    assert (tmp_path / "started").read_text() == "--query\n--health\n"


def test_a_tool_that_is_not_installed_is_recorded_as_absent(tmp_path):
    commands = evidence_of(acme_node(), tmp_path, commands=COMMANDS)["command"]
    assert commands["acme-smi --query"] == {"error": "absent", "detail": "is not installed"}


def test_no_command_runs_unless_the_driver_is_bound(tmp_path):
    node = acme_node()
    node.put({TOOL: f"#!/bin/sh\ntouch {tmp_path}/started"})
    node.bind(FIRST, None)
    node.bind(SECOND, None)
    commands = evidence_of(node, tmp_path / "root", commands=COMMANDS)["command"]
    assert "acme-smi --query" not in commands
    assert not (tmp_path / "started").exists()


def test_a_hung_command_is_stopped_and_the_files_are_still_read(tmp_path):
    node = acme_node()
    node.set(FIRST, {"firmware": "1.0"})
    node.put({TOOL: f"#!/bin/sh\necho $$ >> {tmp_path}/started\nexec sleep 600"})
    evidence = evidence_of(node, tmp_path / "root", files=["firmware"], commands=COMMANDS, timeout=5)
    [pid] = (tmp_path / "started").read_text().split()
    assert ends(pid)
    assert evidence["command"]["acme-smi --query"]["error"] == "timeout"
    assert evidence["command"]["acme-smi --health"]["error"] == "not_collected"
    assert evidence["file"][f"{DEVICES}/{FIRST}/firmware"] == "1.0\n"


def test_no_command_is_started_beside_one_that_is_stuck(tmp_path):
    node = acme_node()
    node.put({TOOL: f"#!/bin/sh\ntouch {tmp_path}/started"})
    node.put({"/proc/77/comm": "acme-smi", "/proc/77/stat": "77 (acme-smi) D" + " 1" * 30})
    commands = evidence_of(node, tmp_path / "root", commands=COMMANDS[:1])["command"]
    assert "process 77 is already stuck" in commands["acme-smi --query"]["detail"]
    assert not (tmp_path / "started").exists()
