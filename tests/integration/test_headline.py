"""The state of the hardware in every reference case of a rule about hardware."""

import pytest

from gpupolicy.report import hardware
from tests.support.cases import CASES
from tests.support.helpers import judge


def is_harmless(case):
    return case.status in ("pass", "skipped") and not case.also


HARDWARE_CASES = [case for case in CASES if case.rule in hardware.FAULT_RULES]
HARMLESS_CASES = [case for case in HARDWARE_CASES if is_harmless(case)]
TROUBLED_CASES = [case for case in HARDWARE_CASES if not is_harmless(case)]


@pytest.mark.parametrize("case", HARMLESS_CASES, ids=str)
def test_hardware_without_a_finding_is_not_faulty(case, probed):
    assert hardware.state_of(judge(*probed.evidence(case))) != "faulty"


@pytest.mark.parametrize("case", TROUBLED_CASES, ids=str)
def test_hardware_with_a_finding_or_a_gap_is_not_sound(case, probed):
    assert hardware.state_of(judge(*probed.evidence(case))) not in ("sound", "sound_so_far")
