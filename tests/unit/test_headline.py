"""The headline tells a broken node from a sound node that only has an old driver."""

import json
from dataclasses import replace
from functools import cache

import pytest

import gpupolicy
from gpupolicy import Snapshot, Waiver, render
from gpupolicy.model.report import Result, RuleText
from gpupolicy.report import RESULT_FORMATS, hardware, summary
from gpupolicy.rules import RULES
from tests.support.cases import devices
from tests.support.cases.software import upgraded_under_the_module
from tests.support.helpers import TODAY, audited, judge, policy
from tests.support.nodes import Machine, Nvidia
from tests.support.reports import healthy, narrow_uplink, no_kernel_log, snapshot, unwrapped

OLD_DRIVER = "580.126.09"


def evaluate(*snapshots, **options):
    return gpupolicy.evaluate(snapshots, as_of=TODAY, **options)


def state(change=None, policy_text="version: 1", **options):
    """Return the hardware state of an NVIDIA node after a change."""
    node = Nvidia()
    if change:
        change(node)
    return hardware.state_of(audited(node, policy_text, **options))


def state_of_capture(node, folder):
    """Return the hardware state that the saved output of the node's nvidia-smi shows."""
    path = folder / "nvidia-smi.xml"
    path.write_text(node.xml())
    return hardware.state_of(judge(gpupolicy.load_snapshot(path), policy()))


def overheated(node):
    node.tag("temperature/gpu_temp_tlimit", "-3 C", 0)


@cache
def outdated():
    return snapshot("old1", driver=OLD_DRIVER)


@cache
def outdated_report():
    return evaluate(outdated())


@cache
def broken_report():
    return evaluate(snapshot("n1", devices.uncorrectable, driver=OLD_DRIVER))


@cache
def fleet_report():
    return evaluate(
        outdated(),
        replace(outdated(), host="old2"),
        snapshot("hot", overheated, driver=OLD_DRIVER),
        healthy(),
        Snapshot("down", error="unreachable"),
    )


@pytest.mark.parametrize(
    "change",
    [
        devices.uncorrectable,
        devices.off_the_bus,
        devices.not_initialised,
        narrow_uplink,
        overheated,
    ],
)
def test_broken_hardware_is_faulty(change):
    assert state(change) == "faulty"


def test_a_waived_fault_is_still_a_fault():
    waiver = Waiver("gpu.ecc", ("*",), "ops", "A test.", "2999-01-01")
    assert state(devices.uncorrectable, waivers=[waiver]) == "faulty"


def test_a_fault_whose_rule_only_warns_is_still_a_fault():
    assert state(devices.uncorrectable, "rules: {gpu.ecc: warn}") == "faulty"


def test_a_missing_device_is_a_fault():
    assert state(policy_text="gpus: {count: 8}") == "faulty"


def test_a_wrong_setting_is_not_a_fault():
    assert state(policy_text="gpus: {count: 1}") == "partly_checked"
    assert state(devices.ecc_off, "gpus: {ecc: enabled}") == "partly_checked"
    assert state(upgraded_under_the_module) == "partly_checked"


def test_a_machine_without_accelerators_is_neither_faulty_nor_sound():
    assert hardware.state_of(audited(Machine())) == "not_checked"


def test_a_healthy_node_is_sound():
    assert state() == "sound"


def test_hardware_is_not_sound_if_evidence_is_lacking():
    assert state(devices.ecc_off) == "sound_so_far"
    assert state(no_kernel_log) == "partly_checked"


def test_hardware_is_not_sound_if_the_evidence_is_too_old():
    old = replace(healthy(), collected_at="2020-01-01T00:00:00Z")
    assert hardware.state_of(judge(old, policy(), max_age="1d")) == "partly_checked"


def test_hardware_is_not_sound_if_rules_were_left_out():
    assert state(policy_text="rules: {gpu.ecc: off}") == "partly_checked"
    assert state(only=["gpu"]) == "partly_checked"
    assert state(only=["security"]) == "not_checked"


def test_hardware_is_not_sound_if_the_hosts_own_parts_were_left_out():
    assert state(only=["gpu", "fabric", "pcie", "rdma"]) == "partly_checked"


def test_a_fault_of_the_hosts_own_memory_is_a_fault():
    assert state(lambda node: node.put({"/sys/devices/system/edac/mc/mc0/ue_count": 1})) == "faulty"


def test_a_sound_host_of_an_earlier_release_stays_sound():
    (host,) = evaluate(healthy()).hosts
    newer = ("host.hardware_errors", "fabric.errors", "rdma.errors")
    inventory = {key: value for key, value in host.inventory.items() if key != "chassis"}
    results = tuple(result for result in host.results if result.rule not in newer)
    assert hardware.state_of(replace(host, inventory=inventory, results=results)) == "sound"


def test_an_older_snapshot_stays_sound_and_the_scope_says_what_was_skipped():
    commands = {name: output for name, output in healthy().evidence["command"].items() if "nvlink -e" not in name}
    report = evaluate(replace(healthy(), revision=1, evidence={**healthy().evidence, "command": commands}))
    assert hardware.state_of(report.hosts[0]) == "sound"
    assert "newer than the snapshot are skipped" in summary.scope(report)
    assert "newer than" not in summary.scope(evaluate(healthy()))


@pytest.mark.parametrize("name", RESULT_FORMATS)
def test_a_result_across_hosts_need_not_be_about_power(name):
    result = Result("fabric.domain", "fail", "high", "the trays are in two cliques", "rack r1", "one", "two")
    report = evaluate(healthy())
    text = RuleText("One domain", "Jobs span trays.", "Check the switches.")
    report = replace(report, results=(result,), rules={**report.rules, "fabric.domain": text})
    rendered = render(report, name)
    assert "fabric.domain" in rendered
    assert "<h3>Budgets" not in rendered
    assert summary.hardware_counts(report) == {"sound": 1}


def test_a_capture_is_sound_only_as_far_as_it_shows(tmp_path):
    assert state_of_capture(Nvidia(), tmp_path) == "sound_so_far"


def test_a_capture_without_ecc_counters_is_not_sound(tmp_path):
    node = Nvidia()
    for path in list(node.tags[node.gpus[0]]):
        if path.startswith("ecc_errors"):
            node.tag(path, None)
    assert state_of_capture(node, tmp_path) == "partly_checked"


def test_the_rules_that_the_headline_names_exist():
    assert set(RULES) >= hardware.FAULT_RULES


def test_an_old_driver_and_a_fault_have_the_same_exit_code():
    assert outdated_report().exit_code == 1
    assert broken_report().exit_code == 1


@pytest.mark.parametrize("name", RESULT_FORMATS)
def test_every_format_tells_a_broken_node_from_an_old_driver(name):
    sound = "hardware sound"
    faulty = "hardware faulty"
    if name == "prometheus":
        sound = 'state="sound"'
        faulty = 'state="faulty"'

    outdated_text = unwrapped(outdated_report(), name)
    assert sound in outdated_text
    assert faulty not in outdated_text
    broken_text = unwrapped(broken_report(), name)
    assert faulty in broken_text
    assert sound not in broken_text


def test_the_headline_of_a_host_with_an_old_driver():
    headline = summary.headline(outdated_report())
    assert headline.endswith("; hardware sound, fails only for an old driver")


def test_a_partial_audit_does_not_blame_the_driver_alone():
    report = evaluate(outdated(), only="security.advisories")
    assert summary.headline(report).endswith("; hardware not checked")


def test_the_headline_of_a_fleet():
    assert summary.headline(fleet_report()) == (
        "5 hosts: 1 compliant, 3 non-compliant (2 only for an old driver), 1 not assessed; hardware: 1 faulty, 3 sound"
    )


def test_the_line_of_a_fleet_puts_a_fault_before_old_drivers():
    line = render(fleet_report(), "line")
    assert line.startswith("gpupolicy: FAIL gpu.temperature hot")
    assert "hardware faulty on 1" in line


def test_the_hardware_of_an_unreachable_host_is_not_checked():
    hosts = json.loads(render(fleet_report(), "json"))["hosts"]
    states = {host["host"]: host["hardware"] for host in hosts}
    assert states["down"] == "not_checked"
