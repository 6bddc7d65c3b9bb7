"""The probe's small parsers, on text alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy.probe import redact
from gpupolicy.probe.kernel_log import reduce_log
from gpupolicy.probe.vendors import cap_commands, nvml_child
from tests.support.nodes import Nvidia

XML = Nvidia().xml()
PROCESS_NAMES = st.text(alphabet="<>/&proces_ifa", max_size=12) | st.sampled_from(["</processes>", "</gpu>"])


@given(PROCESS_NAMES)
def test_a_process_name_cannot_break_the_xml(name):
    assert "python train.py" in XML
    assert redact.nvidia_xml(XML.replace("python train.py", name)) == redact.nvidia_xml(XML)


@given(PROCESS_NAMES, st.floats(0, 1))
def test_a_process_name_does_not_leak_from_xml_that_is_cut_short(name, share):
    xml = XML.replace("python train.py", name)
    assert "hunter2" in xml
    assert "hunter2" not in redact.nvidia_xml(xml[: int(share * len(xml))])


@pytest.mark.parametrize("name", [b"H100", "H100"])
def test_nvml_may_answer_in_bytes_or_in_text(name):
    assert nvml_child._ask(lambda: name) == "H100"


def test_a_storm_of_one_error_does_not_crowd_out_another():
    storm = [f"NVRM: Xid (PCI:0000:23:00): 31, Ch {number:08x}" for number in range(100)]
    other = "NVRM: Xid (PCI:0000:23:00): 79, GPU has fallen off the bus."
    lines = reduce_log("\n".join([*storm, other]))["lines"]
    assert lines[19:] == [(storm[19], 81), (other, 1)]


@pytest.mark.parametrize(
    ("command", "watts", "devices"),
    [
        ("nvidia-smi -pl 500", 500, None),
        ("nvidia-smi -i 0,1 --power-limit=350.5", 350.5, "0,1"),
        ("nvidia-smi -i $gpu -pl $watts", None, "$"),
        ("nvidia-smi -i hunter2 -pl 500", 500, "REDACTED"),
        ("amd-smi set -g all -o ppt0 600", 600, "all"),
        ("echo 450000000 > /sys/class/hwmon/hwmon1/power1_cap", 450, None),
    ],
)
def test_only_the_watts_and_devices_of_a_cap_command_are_kept(command, watts, devices):
    assert cap_commands.parse(command) == cap_commands.CapCommand(watts, devices)


def test_a_command_that_only_reads_sets_no_cap():
    assert cap_commands.parse("nvidia-smi --query-gpu=power.limit") is None
