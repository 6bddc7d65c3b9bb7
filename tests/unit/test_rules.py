"""Every rule passes on a healthy node, is unknown without its evidence, and is fully declared.

The verdict of each case in tests/support/cases is tested in tests/integration/test_rules.py.
"""

from dataclasses import replace
from datetime import date, timedelta

import pytest

import gpupolicy
from gpupolicy.audit.policy_keys import value_of
from gpupolicy.collector.request import request_for
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import SEVERITIES
from gpupolicy.report import facts_view
from gpupolicy.report.screen import Screen
from gpupolicy.rules import RULES
from gpupolicy.rules.base import VENDORS
from gpupolicy.rules.controls import TITLES
from tests.support.cases import CASES, HEALTHY_NODES, NEEDS
from tests.support.cases.devices import passthrough_host
from tests.support.cases.everything import EVERYTHING
from tests.support.cases.platform import redirecting, translated
from tests.support.cases.software import char_links_in_place, gpu_operator, upgraded_under_the_module
from tests.support.helpers import audited, facts_of, judge, policy, results, worst
from tests.support.nodes import Gaudi, Machine, Nvidia, amd, intel, neuron, tpu
from tests.support.site_tables import SETTLED, site

# These need a scheduler or an image, and have test files of their own.
TESTED_ELSEWHERE = ("scheduler.gpus", "security.credentials")
NODE_RULES = [rule_id for rule_id in RULES if rule_id not in TESTED_ELSEWHERE]


@pytest.fixture(scope="module")
def healthy():
    return Nvidia().snapshot(**request_for([policy(EVERYTHING)]))


@pytest.fixture(scope="module")
def healthy_host(healthy, tmp_path_factory):
    with site(tmp_path_factory.mktemp("site"), advisories=SETTLED):
        return judge(healthy, policy(EVERYTHING))


# The steps of adding a rule. Each test's message names the step that is missing.


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_is_fully_declared(rule):
    assert rule.controls, f"give {rule.id} at least one NIST control in `controls=`"
    for control in rule.controls:
        assert control in TITLES, f"add the title of {control} to gpupolicy/rules/controls.py"
    assert rule.severity in SEVERITIES, f"give {rule.id} one of the severities {SEVERITIES}"
    for vendor in rule.vendors + rule.reported_by:
        assert vendor in VENDORS, f"{vendor} is not a key of gpupolicy/knowledge/vendors.yaml"
    if rule.on_request:
        assert rule.keys, f"{rule.id} runs on request, so name the policy keys that ask for it in `keys=`"


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_names_real_policy_keys(rule):
    for key in rule.keys + rule.consults:
        try:
            value_of(Policy(""), key)
        except AttributeError:
            pytest.fail(f"add {key} to gpupolicy/model/policy.py and gpupolicy/policy/keys.py")


@pytest.mark.parametrize("rule_id", NODE_RULES)
def test_a_rule_passes_on_the_healthy_node_with_one_result(healthy_host, rule_id):
    if rule_id in HEALTHY_NODES:
        healthy_host = audited(HEALTHY_NODES[rule_id]())
    statuses = [result.status for result in results(healthy_host, rule_id)]
    assert statuses, f"set a key of {rule_id} in tests/support/cases/everything.py"
    assert statuses == ["pass"], f"give the node in tests/support/nodes/nvidia.py what {rule_id} reads"


@pytest.mark.parametrize("rule_id", NODE_RULES)
def test_a_rule_has_a_case_with_a_finding(rule_id):
    statuses = {case.status for case in CASES if case.rule == rule_id}
    assert statuses & {"fail", "warn"}, f"add a @case in which {rule_id} fails or warns to tests/support/cases"


@pytest.mark.parametrize("rule_id", NODE_RULES)
def test_a_rule_is_tested_without_its_evidence(rule_id):
    is_listed = any(rule_id in rule_ids for rule_ids in NEEDS.values())
    assert is_listed, f"name a record that {rule_id} reads with `needs`, as in tests/support/cases/needs.py"


@pytest.mark.parametrize("records", NEEDS)
@pytest.mark.usefixtures("settled_bulletins")
def test_a_rule_without_its_evidence_is_unknown(healthy, records):
    for rule_id in NEEDS[records]:
        if rule_id in HEALTHY_NODES:
            host = judge(without(HEALTHY_NODES[rule_id]().snapshot(), records), policy())
        else:
            host = judge(without(healthy, records), policy(EVERYTHING))
        result = worst(host, rule_id)
        assert result.status == "unknown", result
        assert result.reason == "denied", result
        assert host.verdict != "noncompliant"


def without(healthy, records):
    """Return the snapshot with these records denied."""
    tables = {kind: dict(table) for kind, table in healthy.evidence.items()}
    for record in records.split(", "):
        kind, _, name = record.partition(" ")
        assert name in tables[kind], f"the healthy node's snapshot has no record '{record}'"
        tables[kind][name] = {"error": "denied"}
    return replace(healthy, evidence=tables)


# What is true of the rules as a whole.


def test_the_results_come_in_the_order_of_the_rules(healthy_host):
    built_in = [rule_id for rule_id in RULES if rule_id != "scheduler.gpus"]
    assert [result.rule for result in healthy_host.results] == [*built_in, "site.hbm"]


def test_the_healthy_node_is_compliant(healthy_host):
    assert healthy_host.verdict == "compliant"
    assert worst(healthy_host, "site.hbm").status == "pass"
    assert worst(healthy_host, "security.credentials").status == "skipped"


@pytest.mark.parametrize(
    ("vendor", "build"),
    [("nvidia", Nvidia), ("amd", amd), ("intel", intel), ("gaudi", Gaudi), ("neuron", neuron), ("tpu", tpu)],
)
@pytest.mark.usefixtures("settled_bulletins")
def test_a_healthy_node_passes_what_covers_its_vendor_and_skips_the_rest(vendor, build):
    for result in audited(build()).results:
        if result.status == "skipped":
            assert result.reason, result
        else:
            assert result.status == "pass", result
            assert RULES[result.rule].covers(vendor), f"add {vendor} to `reported_by` of {result.rule}"


def test_one_fault_is_the_cause_of_all_that_follows():
    node = Nvidia()
    upgraded_under_the_module(node)
    host = audited(node, "power: {cap: 500}")
    problems = [result for result in host.results if result.status in ("fail", "unknown")]
    others = [result for result in problems if result.rule != "driver.consistent"]
    assert {"gpu.ecc", "power.cap", "fabric.ready"} <= {result.rule for result in others}
    assert {result.cause for result in others} == {"driver.consistent"}


def test_each_device_that_does_not_pass_has_its_own_result_and_the_policys_line():
    node = Nvidia(3)
    for number in (0, 2):
        node.tag("gpu_power_readings/current_power_limit", "700.00 W", number)
    found = results(audited(node, "name: capped\npower:\n  cap: 500 W"), "power.cap")
    assert [(result.subject, result.policy_line) for result in found] == [(node.gpus[0], 3), (node.gpus[2], 3)]
    assert found[0].evidence[0].source == "nvidia-smi -q -x"


def test_an_unknown_of_a_rule_that_only_warns_leaves_the_node_compliant():
    node = Nvidia()
    node.put({"/proc/meminfo": "garbage"})
    assert audited(node).verdict == "compliant"
    assert audited(node, "rules: {host.memory: fail}").verdict == "incomplete"


def test_an_images_snapshot_without_its_boot_record_is_not_assessed(healthy):
    host = judge(replace(healthy, kind="image"), policy())
    assert host.verdict == "incomplete"
    assert "its evidence is damaged" in host.error


def test_nothing_judged_is_incomplete():
    assert audited(tpu(), only=["gpu.temperature"]).verdict == "incomplete"


@pytest.mark.parametrize(("driver", "last_day"), [("595.91.07", date(2027, 3, 31)), ("620.70.06", date(2029, 9, 30))])
@pytest.mark.usefixtures("settled_bulletins")
def test_a_branch_stops_passing_advisories_when_it_ends(driver, last_day):
    snapshot = Nvidia(driver=driver).snapshot()

    def findings_on(day):
        host = judge(snapshot, policy(), as_of=day)
        return [(result.status, result.subject) for result in results(host, "security.advisories")]

    assert findings_on(last_day) == [("warn", "advisory table")]
    assert findings_on(last_day + timedelta(days=1)) == [("warn", "driver"), ("warn", "advisory table")]


def test_the_report_has_the_title_of_every_control(healthy):
    assert gpupolicy.evaluate([healthy], [policy(EVERYTHING)]).controls == TITLES


def test_a_sites_check_names_its_own_controls(healthy):
    loaded = policy("checks: [{id: a, assert: true, controls: [si-7(1), PE-3]}]")
    assert gpupolicy.evaluate([healthy], [loaded]).rules["site.a"].controls == ("SI-7(1)", "PE-3")


def without_peermem(node):
    del node.loaded["nvidia_peermem"]


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (redirecting, "version: 1"),
        (translated, "version: 1"),
        (without_peermem, "version: 1"),
        (gpu_operator, "version: 1"),
        (passthrough_host, "gpus: {bound_driver: vfio-pci}"),
    ],
)
@pytest.mark.usefixtures("settled_bulletins")
def test_a_sites_own_choice_is_no_finding(change, text):
    node = Nvidia()
    change(node)
    assert {result.status for result in audited(node, text).results} == {"pass", "skipped"}


def test_no_rule_about_devices_passes_where_there_is_none():
    passed = [result.rule for result in audited(Machine(), EVERYTHING).results if result.status == "pass"]
    about_devices = ("gpu.", "firmware.", "driver.", "fabric.", "pcie.", "power.", "matrix.", "kernel.iommu", "site.")
    assert [rule for rule in passed if rule.startswith(about_devices)] == []


def test_one_gpu_without_its_link_in_dev_char_is_enough_to_warn():
    node = Nvidia()
    char_links_in_place(node)
    snapshot = node.snapshot()
    device_nodes = {entry["path"]: entry for entry in snapshot.evidence["extract"]["device nodes"]}
    device_nodes["/dev/nvidia1"]["char_link"] = False
    assert worst(judge(snapshot, policy()), "runtime.containers").status == "warn"


def test_displays_are_listed_as_ignored_and_partitions_as_logical_devices():
    node = amd(8, device="74a5", partitions=8)
    node.pci("0000:03:00.0", "102b:0534", "030000", "mgag200")
    node.pci("0000:00:02.0", "8086:a780", "030000", "i915")
    view = facts_view.render("n1", facts_of(node), None, Screen(120, False))
    assert "8 accelerators, 64 logical" in view
    assert "0000:03:00.0 102b:0534: display controller" in view
    assert "8086:a780: integrated in the CPU" in view
