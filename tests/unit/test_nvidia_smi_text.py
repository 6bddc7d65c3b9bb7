"""`nvidia-smi -q` as text."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpupolicy import InputError, audit, load_snapshot
from gpupolicy.model.to_json import plain
from tests.support.bundles import smi_text
from tests.support.bundles.faults import faulty
from tests.support.bundles.judging import assert_hides_nothing, replay, rules_with, saved
from tests.support.bundles.tools import smi_header
from tests.support.helpers import policy, worst
from tests.support.nodes import Nvidia

LOST = "Unable to determine the device handle for GPU1: 0000:23:00.0: Unknown Error\n"
VOLTA = """\
GPU 00000000:3B:00.0
    Product Name                    : Tesla V100-SXM2-32GB
    Clocks Throttle Reasons
        HW Slowdown                 : Active
            HW Thermal Slowdown     : Active
    Ecc Mode
        Current                     : Enabled
    ECC Errors
        Volatile
            Single Bit
                Total               : 9
            Double Bit
                Device Memory       : 3
                Total               : 3
    Retired Pages
        Single Bit ECC              : 1
        Double Bit ECC              : 2
        Pending                     : Yes
    Remapped Rows                   : N/A
    Temperature
        GPU Current Temp            : 80 C
        GPU Slowdown Temp           : 87 C
        Memory Current Temp         : 86 C
        Memory Max Operating Temp   : 85 C
    Power Readings
        Power Draw                  : 61.50 W
        Enforced Power Limit        : 300.00 W
    Processes                       : None
"""
R610 = """\
GPU 00000000:0C:00.0
    Product Name                    : NVIDIA B200
    Temperature
        GPU Current T.Limit Temp    : -3 C
        GPU Slowdown T.Limit Temp   : -2 C
    GPU Power Readings
        Average Power Draw          : N/A
        Instantaneous Power Draw    : 38.89 W
        GPU Ceiling Power Limit
            Current Power Limit     : 250.00 W
    Fabric
        State                       : Completed
        Status                      : Success
        Health
            Route Unhealthy         : True
    Processes                       : None
    Capabilities
        EGM                         : disabled
"""


def gpus(path):
    return plain(audit.read_facts(load_snapshot(path)).gpus)


def test_the_text_gives_the_facts_of_the_xml(tmp_path):
    node = faulty("ecc", "remap", "brake", "hot", "reset", "cap")
    node.tag("mig_mode/current_mig", "Enabled", 0)
    node.mig[node.gpus[0]] = ["1g.10gb"] * 3
    assert gpus(saved(tmp_path, smi_text(node), "a.txt")) == gpus(saved(tmp_path, node.xml(), "a.xml"))


def test_it_is_named_dated_and_keeps_no_process_or_later_output(tmp_path):
    text = f"$ nvidia-smi -q\n{smi_text(Nvidia())}$ env\n    TOKEN : hunter2\n"
    snapshot = load_snapshot(saved(tmp_path, text.replace("\n", "\r\n").encode("utf-16"), "gpu7.txt"))
    assert snapshot.host == "gpu7"
    assert snapshot.origin == "nvidia-smi -q"
    assert snapshot.collected_at == "2026-12-23T15:05:32Z"
    assert "hunter2" not in json.dumps(snapshot.to_json())


def test_the_labels_of_an_old_driver(tmp_path):
    path = saved(tmp_path, smi_header("418.87.00", 1) + VOLTA, "a.txt")
    (gpu,) = gpus(path)
    assert gpu["ecc"]["uncorrectable"] == 3
    assert gpu["repair"]["completed"] == 3
    assert gpu["power"]["limit_w"] == 300
    failed = rules_with(replay(path).hosts[0], "fail")
    assert failed >= {"gpu.ecc", "gpu.memory_repair", "gpu.throttling", "gpu.temperature"}


def test_the_labels_of_a_new_driver(tmp_path):
    path = saved(tmp_path, smi_header("610.57.04 [Deprecated; use KMD Version instead]", 1) + R610, "a.txt")
    (gpu,), (host,) = gpus(path), replay(path).hosts
    assert gpu["power"]["limit_w"] == 250
    assert gpu["power"]["draw_w"] == 38.89
    assert host.inventory["driver"]["version"] == "610.57.04"
    assert rules_with(host, "fail") == {"gpu.temperature", "fabric.ready"}


def test_one_block_of_each_gpu(tmp_path):
    block = (
        "GPU 0000000{}:00:00.0\n    Retired Pages\n        Double Bit ECC : 5\n        Pending Page Blacklist : {}\n\n"
    )
    text = smi_header("580.178.04", 2) + block.format(1, "No") + block.format(2, "Yes")
    (host,) = replay(saved(tmp_path, text, "a.txt")).hosts
    assert worst(host, "gpu.memory_repair").subject == "0002:00:00.0"
    assert worst(host, "gpu.ecc").status == "skipped"
    assert replay(saved(tmp_path, text.partition("        Pending Page Blacklist : Yes")[0], "a.txt")).exit_code == 3


@pytest.mark.parametrize(("narrow", "status"), [(0, "warn"), (None, "skipped")])
def test_a_narrow_link_warns_unless_every_gpu_has_that_width(tmp_path, narrow, status):
    node = Nvidia()
    node.tag("pci/pci_gpu_link_info/link_widths/current_link_width", "8x", narrow)
    assert worst(replay(saved(tmp_path, smi_text(node), "a.txt")).hosts[0], "pcie.link").status == status


def test_a_warning_among_a_gpus_lines_takes_none_of_them_away(tmp_path):
    text = smi_text(faulty("ecc")).replace("    ECC Mode\n", "WARNING: infoROM is corrupted\n    ECC Mode\n")
    assert rules_with(replay(saved(tmp_path, text, "a.txt")).hosts[0], "fail") == {"gpu.ecc"}


@pytest.mark.parametrize("form", [smi_text, Nvidia.xml, lambda node: ""])
def test_a_lost_gpu_fails_although_the_report_leaves_it_out(tmp_path, form):
    (host,) = replay(saved(tmp_path, LOST + form(Nvidia(1)), "a.txt")).hosts
    lost = worst(host, "gpu.responsive")
    assert lost.status == "fail"
    assert lost.subject == "0000:23:00.0"


@pytest.mark.parametrize("form", [smi_text, Nvidia.xml, lambda node: ""])
def test_so_does_one_whose_address_is_not_given(tmp_path, form):
    text = form(Nvidia(1)) + "\nUnable to determine the device handle for GPU1: Unknown Error\n"
    (host,) = replay(saved(tmp_path, text, "a.txt")).hosts
    assert worst(host, "gpu.responsive").status == "fail"


def test_tabs_are_read_and_lost_indentation_is_refused(tmp_path):
    text = smi_text(faulty("ecc"))
    assert rules_with(replay(saved(tmp_path, text.replace(" " * 8, "\t"), "a.txt")).hosts[0], "fail") == {"gpu.ecc"}
    with pytest.raises(InputError, match="lost the indentation"):
        replay(saved(tmp_path, re.sub(" +", " ", text), "a.txt"))


def test_of_a_line_that_no_rule_reads_only_an_error_is_kept(tmp_path):
    text = smi_text(Nvidia(1)).replace(
        "    ECC Mode\n", "    Owner : hunter2\n    Fan Speed : GPU is lost\n    ECC Mode\n"
    )
    path = saved(tmp_path, text, "a.txt")
    assert "hunter2" not in json.dumps(load_snapshot(path).to_json())
    assert worst(replay(path).hosts[0], "gpu.responsive").status == "fail"


LOADED = policy("{gpus: {count: 2, ecc: on, persistence: on}, power: {cap: 500}}")
TEXT = smi_text(faulty("ecc", "remap", "brake", "hot", "reset", "cap"))
FAILING = {"gpu.ecc", "gpu.memory_repair", "gpu.throttling", "gpu.temperature", "gpu.responsive", "power.cap"}


@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_cut_anywhere_it_turns_no_failure_into_a_pass(tmp_path_factory, random):
    path = saved(tmp_path_factory.mktemp("cut"), TEXT[: random.randrange(len(TEXT))], "a.txt")
    assert_hides_nothing(path, LOADED, FAILING)
