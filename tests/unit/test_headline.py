"""The headline tells a broken node from a sound one that only has an old driver."""

import json
from dataclasses import replace
from functools import partial

import pytest

import gpupolicy
from gpupolicy import Waiver, render
from gpupolicy.report import FORMATS, hardware, summary
from gpupolicy.rules import RULES
from tests.support.cases import CASES, devices
from tests.support.cases.registry import evidence
from tests.support.cases.software import upgraded_under_the_module
from tests.support.helpers import TODAY, audited, judge, policy
from tests.support.nodes import Machine, Nvidia
from tests.support.reports import narrow_uplink, snapshot

OLD = "580.126.09"
evaluate = partial(gpupolicy.evaluate, as_of=TODAY)


def state(change=lambda node: None, text="version: 1", **options):
    node = Nvidia()
    change(node)
    return hardware.state_of(audited(node, text, **options))


def overheated(node):
    node.tag("temperature/gpu_temp_tlimit", "-3 C", 0)


@pytest.mark.parametrize(
    "change", [devices.uncorrectable, devices.off_the_bus, devices.not_initialised, narrow_uplink, overheated]
)
def test_faults(change):
    assert state(change) == "faulty"


def test_a_fault_stays_one_when_it_is_waived_or_only_warns():
    waiver = Waiver("gpu.ecc", ("*",), "ops", "A test.", "2999-01-01")
    assert state(devices.uncorrectable, waivers=[waiver]) == "faulty"
    assert state(devices.uncorrectable, "rules: {gpu.ecc: warn}") == "faulty"


def test_a_missing_device_is_a_fault_and_a_wrong_setting_is_none():
    assert state(text="gpus: {count: 8}") == "faulty"
    assert state(text="gpus: {count: 1}") == "partly_checked"
    assert state(devices.ecc_off, "gpus: {ecc: enabled}") == "partly_checked"
    assert state(upgraded_under_the_module) == "partly_checked"
    assert hardware.state_of(audited(Machine())) not in ("faulty", "sound", "sound_so_far")


def test_hardware_is_not_sound_on_what_was_not_read_or_not_selected():
    assert state() == "sound"
    assert state(devices.ecc_off) == "sound_so_far"
    assert state(lambda node: node.put({"/dev/kmsg": None})) == "partly_checked"
    assert state(text="rules: {gpu.ecc: off}") == "partly_checked"
    assert state(only=["gpu"]) == "partly_checked"
    assert state(only=["security"]) == "not_checked"
    assert state(max_age="1s") == "partly_checked"


def test_a_capture_is_sound_only_as_far_as_it_shows(tmp_path):
    node = Nvidia()
    (tmp_path / "whole.xml").write_text(node.xml())
    for path in [path for path in node.tags[node.gpus[0]] if path.startswith("ecc_errors")]:
        node.tag(path, None)
    (tmp_path / "part.xml").write_text(node.xml())
    assert hardware.state_of(judge(gpupolicy.load_snapshot(tmp_path / "whole.xml"), policy())) == "sound_so_far"
    assert hardware.state_of(judge(gpupolicy.load_snapshot(tmp_path / "part.xml"), policy())) == "partly_checked"


@pytest.mark.parametrize("case", [case for case in CASES if case.rule in hardware.FAULT_RULES], ids=str)
def test_no_finding_or_gap_of_a_hardware_rule_leaves_the_hardware_sound(case):
    found = hardware.state_of(judge(*evidence(case)))
    if case.status in ("pass", "skipped") and not case.also:
        assert found != "faulty"
    else:
        assert found not in ("sound", "sound_so_far")


def test_the_rules_that_the_headline_names_exist():
    assert set(RULES) >= hardware.FAULT_RULES


@pytest.mark.parametrize("name", FORMATS)
def test_every_view_tells_a_broken_node_from_an_old_driver(name):
    old = evaluate([snapshot("n1", driver=OLD)])
    broken = evaluate([snapshot("n1", devices.uncorrectable, driver=OLD)])
    assert old.exit_code == 1
    assert broken.exit_code == 1
    sound, faulty = "hardware sound", "hardware faulty"
    if name == "prometheus":
        sound, faulty = 'state="sound"', 'state="faulty"'
    of_old, of_broken = (" ".join(render(report, name).split()) for report in (old, broken))
    assert sound in of_old
    assert faulty not in of_old
    assert faulty in of_broken
    assert sound not in of_broken


def test_the_headlines():
    old = snapshot("old1", driver=OLD)
    assert summary.headline(evaluate([old])).endswith("; hardware sound, fails only for an old driver")
    assert summary.headline(evaluate([old], only="security.advisories")).endswith("; hardware not checked")
    down = gpupolicy.Snapshot("down", error="unreachable")
    fleet = evaluate([old, replace(old, host="old2"), snapshot("hot", overheated, driver=OLD), snapshot("ok"), down])
    assert summary.headline(fleet) == (
        "5 hosts: 1 compliant, 3 non-compliant (2 only for an old driver), 1 not assessed; hardware: 1 faulty, 3 sound"
    )
    assert render(fleet, "line").startswith("gpupolicy: FAIL gpu.temperature hot")
    assert "hardware faulty on 1" in render(fleet, "line")
    assert json.loads(render(fleet, "json"))["hosts"][0]["hardware"] == "not_checked"
