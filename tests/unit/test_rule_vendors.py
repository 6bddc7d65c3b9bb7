"""The engine shows a rule only its own vendors, and the rules need no entry for a vendor."""

from dataclasses import replace

import pytest

from gpupolicy import audit
from gpupolicy.audit import engine
from gpupolicy.knowledge import devices
from gpupolicy.rules import RULES, vendors
from gpupolicy.rules.base import VENDORS
from gpupolicy.rules.context import Context
from gpupolicy.rules.device_support import has_dropped
from gpupolicy.rules.findings import ok
from tests.support.cases.everything import EVERYTHING
from tests.support.helpers import TODAY, facts_of, policy
from tests.support.nodes import Nvidia, amd, intel


@pytest.fixture(scope="module")
def nvidia_facts():
    return facts_of(Nvidia())


@pytest.fixture(scope="module")
def amd_facts():
    return facts_of(amd())


@pytest.fixture(scope="module")
def gaudi_facts():
    """Return an Intel GPU's facts under a Gaudi's PCI id and module. The vendor's name is the same."""
    facts = facts_of(intel())
    driver = replace(facts.driver, module="habanalabs")
    gpu = replace(facts.gpus[0], pci_id="1da3:1020", bound_driver="habanalabs")
    return replace(facts, gpus=(gpu,), driver=driver, drivers=(driver,))


def name_what_is_seen(context):
    for part in context.gpus + context.drivers:
        yield ok("seen", part.vendor)


AMD_ONLY = replace(RULES["gpu.temperature"], judge=name_what_is_seen, vendors=("amd",))


def only_result(rule, facts, text="version: 1"):
    (result,) = engine.judge([rule], Context(facts, policy(text), TODAY))
    return result


def test_a_rule_sees_only_its_vendors_devices_and_drivers(nvidia_facts, amd_facts):
    mixed = replace(
        nvidia_facts, gpus=nvidia_facts.gpus + amd_facts.gpus, drivers=nvidia_facts.drivers + amd_facts.drivers
    )
    seen, skipped = engine.judge([AMD_ONLY], Context(mixed, policy("version: 1"), TODAY))
    assert seen.observed == "amd"
    assert (skipped.status, skipped.message) == ("skipped", "the rule does not cover nvidia")


def test_a_rule_is_skipped_on_a_node_of_another_vendor(nvidia_facts):
    result = only_result(AMD_ONLY, nvidia_facts)
    assert result.status == "skipped"
    assert result.reason == "not_covered"
    assert result.message == "the rule does not cover nvidia"


def test_a_rule_that_the_policy_demands_is_unknown_on_a_node_of_another_vendor(nvidia_facts):
    demanded = replace(AMD_ONLY, on_request=True, keys=("power.cap",))
    assert only_result(demanded, nvidia_facts, "power: {cap: 500}").status == "unknown"


@pytest.mark.parametrize("rule_id", ["gpu.kernel_errors", "runtime.compatible", "boot.power_cap"])
def test_covering_one_entry_of_a_vendor_does_not_cover_its_other_entry(gaudi_facts, rule_id):
    result = only_result(RULES[rule_id], gaudi_facts, "power: {cap: 100}")
    assert result.status == "skipped"
    assert result.reason == "not_covered"


def test_no_rule_breaks_on_a_vendor_without_logic_of_its_own(gaudi_facts):
    loaded = policy(EVERYTHING)
    results = engine.judge(audit.rules_of(loaded, ()), Context(gaudi_facts, loaded, TODAY))
    assert [result for result in results if result.reason == "check_error"] == []


@pytest.mark.parametrize("table", ["_TRAITS", "LIBRARY_CHECKS", "NEXT_MODULE_CHECKS"])
def test_vendor_logic_is_keyed_by_entries_of_the_table(table):
    assert set(getattr(vendors, table)) <= set(VENDORS)


@pytest.mark.parametrize(
    ("last_branch", "version", "is_dropped"),
    [
        ("580", "580.178.04", False),
        ("580", "590.48.01", True),
        ("580.65", "580.65.06", False),
        ("580.65", "580.178.04", True),
        ("2.24", "2.24.7.0", False),
        ("2.24", "2.30.2.0", True),
    ],
)
def test_a_last_branch_can_have_several_numbers(last_branch, version, is_dropped):
    assert has_dropped(replace(devices.named("H100"), max_branch=last_branch), version) is is_dropped


def test_a_node_and_its_image_agree_on_a_last_branch_of_two_numbers(nvidia_facts, monkeypatch):
    device = replace(devices.lookup("10de:2330"), max_branch="580.65")
    monkeypatch.setattr(devices, "lookup", lambda _pci_id: device)
    monkeypatch.setattr(devices, "named", lambda _model: device)
    node = replace(nvidia_facts, gpus=nvidia_facts.gpus[:1])
    image = replace(nvidia_facts, gpus=(), is_image=True)
    assert "no longer supports" in only_result(RULES["driver.supports_hardware"], node).message
    assert "has dropped" in only_result(RULES["boot.driver"], image, "gpus: {model: H100}").message
