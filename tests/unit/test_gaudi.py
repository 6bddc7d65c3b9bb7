"""What is read from a Gaudi. The verdicts are in tests/support/cases/gaudi.py."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import facts
from gpupolicy.model.reading import Unread
from tests.support.nodes import Gaudi
from tests.support.nodes.gaudi import FIRMWARE

OUTPUT = Gaudi().hl_smi()


@pytest.fixture(scope="module")
def snapshot():
    return Gaudi().snapshot()


def last_device(snapshot, hl_smi_output):
    commands = snapshot.evidence["command"] | {"hl-smi -q": {"status": 0, "stdout": hl_smi_output, "stderr": ""}}
    return facts.parse(replace(snapshot, evidence=snapshot.evidence | {"command": commands})).gpus[-1]


def test_the_driver_is_its_release_without_the_commit(snapshot):
    driver = facts.parse(snapshot).driver
    assert driver.module == "habanalabs"
    assert driver.version == "1.20.0"


def test_the_inventory(snapshot):
    device = facts.parse(snapshot).gpus[1]
    assert device.vendor == "intel"
    assert device.model == "Intel Gaudi 2"
    assert device.uuid == "01P0-HL2080A0-15-TEST00-00-00-01"
    assert device.firmware == FIRMWARE
    assert device.memory_mib == 98304


def test_the_power_is_the_sum_of_both_supplies(snapshot):
    power = facts.parse(snapshot).gpus[1].power
    assert power.limit_w == 500
    assert power.max_w == 600
    assert power.draw_w == 345


def test_a_device_is_found_by_its_address_and_not_by_its_number(snapshot):
    node = Gaudi()
    node.report(limit_54v="300 W")
    node.reported = dict(reversed(node.reported.items()))
    assert last_device(snapshot, node.hl_smi()).power.limit_w == 350


@given(length=st.integers(0, len(OUTPUT)))
def test_output_that_is_cut_short_gives_the_right_value_or_none(snapshot, length):
    device = last_device(snapshot, OUTPUT[:length])
    assert isinstance(device.power.limit_w, Unread) or device.power.limit_w == 500
    assert isinstance(device.memory_mib, Unread) or device.memory_mib == 98304


@given(position=st.integers(0, len(OUTPUT)), noise=st.text(max_size=8))
def test_damaged_output_never_stops_the_parser(snapshot, position, noise):
    device = last_device(snapshot, OUTPUT[:position] + noise + OUTPUT[position:])
    assert device.firmware == FIRMWARE
