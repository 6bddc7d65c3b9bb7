"""The hosts' overhead in budgets, the cap that a failed budget names, and the floor in policies and views."""

import json
import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpupolicy
from gpupolicy.audit.demands import fingerprint
from gpupolicy.energy import pipeline
from gpupolicy.enforce.variables import not_enforced
from gpupolicy.facts import parse
from gpupolicy.model import faults, fitting_cap, power_budgets
from gpupolicy.model.energy import Factors
from gpupolicy.model.errors import InputError
from gpupolicy.model.report import Provision, Scope
from gpupolicy.report import terminal
from gpupolicy.report.screen import Screen
from gpupolicy.rules import RULES
from gpupolicy.storage import reports
from tests.support.cases.devices import LIMIT, cap_lost
from tests.support.energy_reports import rendered, report_of_log, report_of_snapshots
from tests.support.helpers import TODAY, policy, validator
from tests.support.nodes import amd
from tests.support.reports import healthy, snapshot


def device(limit_w=700, min_w=200, max_w=700, floor_w=0, can_be_capped=True):
    return {"limit_w": limit_w, "min_w": min_w, "max_w": max_w, "floor_w": floor_w, "can_be_capped": can_be_capped}


def checked(hosts, budget_w, absent_count=0):
    """Return the budget of a rack. Each host is its overhead and its devices."""
    provisions = []
    for number, (overhead_w, devices) in enumerate(hosts):
        limits_w = [one["limit_w"] for one in devices]
        ranges = tuple(fitting_cap.limit_range(**one) for one in devices)
        provision = Provision(sum(limits_w), is_unbounded=0 in limits_w, overhead_w=overhead_w, ranges=ranges)
        provisions.append((f"n{number}", provision))
    return power_budgets.check("r1", provisions, budget_w, absent_count)


def capped_at(hosts, cap_w):
    """Return the hosts after every device that can be capped was set as near to the cap as it goes."""
    changed = []
    for overhead_w, devices in hosts:
        after = []
        for one in devices:
            if one["can_be_capped"]:
                after.append(one | {"limit_w": max(one["min_w"], min(cap_w, one["max_w"]))})
            else:
                after.append(one)
        changed.append((overhead_w, after))
    return changed


@st.composite
def any_device(draw):
    min_w, limit_w, max_w = sorted(draw(st.integers(40, 4000)) / 4 for _ in range(3))
    return device(
        limit_w, min_w / 2 + 10, max_w + 10, draw(st.sampled_from([0, 0, 150.5])), draw(st.integers(0, 4)) > 0
    )


ANY_RACK = st.lists(
    st.tuples(st.sampled_from([0, 99.9, 800]), st.lists(any_device(), min_size=1, max_size=3)), min_size=1, max_size=3
)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(ANY_RACK, st.integers(50, 99))
def test_the_named_cap_passes_and_one_watt_more_fails(hosts, percent):
    now = checked(hosts, None)
    budget_w = round((now.provisioned_w + (now.overhead_w or 0)) * percent / 100, 1)
    failed = checked(hosts, budget_w)
    assert failed.status == "fail"

    lowest_w = []
    for _, devices in hosts:
        lowest_w += [max(one["min_w"], one["floor_w"]) for one in devices if one["can_be_capped"]]
    lowest_cap_w = math.ceil(max(lowest_w, default=0))
    if failed.highest_cap_w is None:
        assert failed.advice.startswith("no cap fits: ")
        assert checked(capped_at(hosts, lowest_cap_w), budget_w).status == "fail"
    else:
        assert failed.highest_cap_w >= lowest_cap_w
        assert checked(capped_at(hosts, failed.highest_cap_w), budget_w).status == "pass"
        assert checked(capped_at(hosts, failed.highest_cap_w + 1), budget_w).status == "fail"


FIXED = device(500, can_be_capped=False)


@pytest.mark.parametrize(
    ("overhead_w", "devices", "budget_w", "cap_w", "says"),
    [
        (3000, [device()] * 8, 7007, 500, "the highest cap that fits is 500 W per device"),
        (0, [device(), device(70, 60, 70)], 570, 500, "the maximum counts for 1 device"),
        (0, [device(), FIXED, FIXED], 1400, 400, "the present limit counts for 2 devices"),
        (0, [device(), device(300)], 900, 450, "450 W"),  # the cap would raise the second
        (0, [device(0, None, None)], 300, 300, "the lowest limit that the devices accept is not known"),
        (0, [device(floor_w=None)], 300, 300, "the floor is not checked"),
        (0, [device(floor_w=480)], 480, 480, "480 W"),
        (0, [device(floor_w=480)], 479, None, "allows 479 W for each device, which is under the policy's floor of 480"),
        (0, [device()], 199, None, "cannot go under 200 W"),
        (0, [FIXED], 400, None, "cannot cap these devices"),
        (0, [device(), FIXED], 505, None, "less than 10 W"),
        (0, [device(), device(0, can_be_capped=False)], 5000, None, "has no power limit"),
        (3000, [device()], 3000, None, "the overhead of 3000 W alone"),
    ],
)
def test_the_advice_of_a_failed_budget(overhead_w, devices, budget_w, cap_w, says):
    budget = checked([(overhead_w, devices)], budget_w)
    assert budget.highest_cap_w == cap_w
    assert says in budget.advice


def test_no_cap_is_named_for_a_rack_with_a_host_outside_the_run():
    budget = checked([(0, [device()])], 500, absent_count=1)
    assert (budget.status, budget.highest_cap_w) == ("fail", None)
    assert "until every host" in budget.advice


def rack_of_two():
    """Return two hosts with two GPUs at 500 W each, which have overheads of 3 kW and 1 kW."""
    return [replace(healthy(), host=name, rack="r1", rack_size=2) for name in ("big", "small")]


def policies(budget_w):
    return [
        replace(
            policy(f"match: {{hosts: {name}}}\npower: {{rack_budget: {budget_w}, host_overhead: {watts}}}"), name=name
        )
        for name, watts in (("big", 3000), ("small", 1000))
    ]


def audited(hosts, budget_w):
    return gpupolicy.evaluate(hosts, policies(budget_w), as_of=TODAY)


def energy(hosts, budget_w, what_if_w=None):
    observed = pipeline.of_nodes(pipeline.observe([host], policies(budget_w), None) for host in hosts)
    return pipeline.report(observed, Scope("snapshots"), Factors(), what_if_w)


@pytest.mark.parametrize(("budget_w", "status", "cap_w"), [(6000, "pass", None), (5999, "fail", 499)])
def test_each_host_adds_its_own_overhead_in_the_audit_and_the_energy_report(budget_w, status, cap_w):
    (result,) = audited(rack_of_two(), budget_w).results
    assert (result.status, result.observed) == (status, "6000 W (2000 W boards + 4000 W overhead)")
    assert ("fits is 499 W per device" in result.expected) == (status == "fail")
    (rack,) = energy(rack_of_two(), budget_w).racks
    assert (rack.status, rack.provisioned_w, rack.overhead_w, rack.highest_cap_w) == (status, 2000, 4000, cap_w)


def test_a_rack_names_the_hosts_that_declare_no_overhead():
    loaded = [policies(6000)[0], replace(policy("match: {hosts: small}"), name="small")]
    report = gpupolicy.evaluate(rack_of_two(), loaded, as_of=TODAY)
    assert (
        "PASS power.budget: the limits and overhead in rack r1 are within its budget expected at most 6000 W "
        "observed 5000 W (2000 W boards + 3000 W overhead); no power.host_overhead is declared for small"
    ) in " ".join("".join(terminal.render(report, Screen(verbose=True))).split())

    observed = pipeline.of_nodes(pipeline.observe([host], loaded, None) for host in rack_of_two())
    measured = pipeline.report(observed, Scope("snapshots"), Factors(), None)
    assert measured.racks[0].without_overhead == ("small",)
    for format in ("terminal", "html", "csv"):
        assert "no power.host_overhead is declared" in " ".join(rendered(measured, format).split())


def results_of(host, policy_text, rule_id):
    report = gpupolicy.evaluate([host], [policy(policy_text)], as_of=TODAY)
    return [result for part in report.parts for result in part.results if result.rule == rule_id]


IGNORED = "the sum lacks 1 device that `gpus.ignore` leaves out"


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_budget_does_not_pass_without_an_ignored_device(vendor):
    host = healthy()
    if vendor == "amd":
        host = amd(2).snapshot()
    address = parse(host).gpus[1].address
    policy_text = f'gpus: {{ignore: "{address}"}}\npower: {{node_budget: 900 W}}'
    (result,) = results_of(host, policy_text, "power.budget")
    assert result.status == "unknown"
    assert IGNORED in result.message
    budget = report_of_snapshots([host], policy_text).hosts[0].budget
    assert budget.status == "unknown"
    assert IGNORED in budget.unknown


def budget_statuses(node, ignored_address):
    """Return what the audit and the energy report say of a budget that the other devices meet."""
    host = node.snapshot()
    policy_text = f'gpus: {{ignore: "{ignored_address}"}}\npower: {{node_budget: 2 kW}}'
    (result,) = results_of(host, policy_text, "power.budget")
    return result.status, report_of_snapshots([host], policy_text).hosts[0].budget.status


@pytest.mark.parametrize("text", ["junk", ""])
def test_a_budget_does_not_pass_if_the_limit_of_an_ignored_device_cannot_be_read(text):
    node = amd(2)
    node.set(node.gpus[0], {"hwmon/hwmon0/power1_cap": text})
    assert budget_statuses(node, node.gpus[0]) == ("unknown", "unknown")


@pytest.mark.parametrize(
    ("ids", "driver", "status"),
    [
        ("1002:164e", "amdgpu", "pass"),
        ("8086:56a5", "i915", "pass"),
        ("10de:1cb3", "nouveau", "pass"),
        ("10de:1cb3", None, "pass"),
        ("10de:2330", "vfio-pci", "unknown"),  # a guest runs it
    ],
)
def test_a_budget_with_an_ignored_device_that_shows_no_limit(ids, driver, status):
    node = amd(2)
    address = node.pci("0000:e1:00.0", ids, "030000", driver)
    if driver == "amdgpu":  # it always has a hwmon folder
        node.set(address, {"hwmon/hwmon9/name": "amdgpu"})
    assert budget_statuses(node, address) == (status, status)


def test_a_rack_does_not_pass_if_all_devices_of_a_host_are_ignored():
    host = replace(healthy(), rack="r1", rack_size=1)
    policy_text = f'gpus: {{count: 0, ignore: "{parse(host).gpus[0].pci_id[:9]}"}}\npower: {{rack_budget: 900 W}}'
    assert results_of(host, policy_text, "power.budget")[-1].status == "unknown"


def test_a_budget_of_a_log_does_not_pass_without_an_ignored_device(tmp_path):
    log = "timestamp,pci.bus_id,power.draw,enforced.power.limit\n"
    for second in (10, 20, 30):
        log += "".join(f"2026-06-01T00:00:{second}Z,0000:{bus}:00.0,400,500\n" for bus in (13, 23))
    report = report_of_log(tmp_path, log, 'gpus: {ignore: "0000:23:00.0"}\npower: {node_budget: 900 W}')
    assert report.hosts[0].budget.status == "unknown"


def test_a_vgpu_guest_is_not_advised_a_cap():
    def make_guest(node):
        node.tag("gpu_virtualization_mode/virtualization_mode", "VGPU")

    guest = snapshot("n1", make_guest)
    (result,) = results_of(guest, "power: {node_budget: 900 W}", "power.budget")
    assert result.expected == "at most 900 W; no cap fits: gpupolicy cannot cap these devices"
    assert report_of_snapshots([guest], "power: {node_budget: 900 W}").hosts[0].budget.highest_cap_w is None
    for key, watts in (("cap", 400), ("floor", 600)):
        assert "on the hypervisor" in results_of(guest, f"power: {{{key}: {watts} W}}", f"power.{key}")[0].fix


def test_a_host_with_two_snapshots_has_one_overhead():
    hosts = rack_of_two()
    assert audited([*hosts, hosts[0]], 6000).results[0].status == "pass"


@pytest.mark.parametrize("lost", ["host", "limit"])
def test_no_cap_is_named_if_something_was_not_read(lost):
    big, small = rack_of_two()
    if lost == "host":
        small = replace(small, error="unreachable")
    else:
        small = replace(snapshot("small", lambda node: node.tag(LIMIT, "N/A", 1)), rack="r1", rack_size=2)
    (result,) = audited([big, small], 3900).results
    assert result.status == "fail"
    assert result.observed.startswith("at least ")
    assert "per device" not in result.expected
    assert energy([big, small], 3900).racks[0].highest_cap_w is None


@pytest.mark.parametrize("format", ["terminal", "html"])
def test_the_energy_views_show_the_split_and_the_what_if_total(format):
    text = " ".join(rendered(energy(rack_of_two(), 5800, what_if_w=450), format).split())
    assert "6000 W (2000 W boards + 4000 W overhead)" in text
    assert "the highest cap that fits is 450 W per device" in text
    assert "would provision 1800 W (5800 W with the host overhead)" in text


def test_a_stored_report_keeps_the_overhead_and_the_cap():
    report = audited(rack_of_two(), 5800)
    document = json.loads(gpupolicy.render(report, "json"))
    validator("report").validate(document)
    stored = reports.from_json(document)
    assert stored.results == report.results
    assert "2000 W boards + 4000 W overhead" in gpupolicy.render(stored, "terminal")
    assert "fits is 450 W per device" in gpupolicy.render(stored, "html")


def test_other_advice_is_not_another_fault():
    big, small = rack_of_two()
    whole = audited([big, small], 3900).results
    partial = audited([big, replace(small, error="unreachable")], 3900).results
    assert whole[0].expected != partial[0].expected
    assert faults.match(whole, partial) == {0: 0}


@pytest.mark.parametrize(("overhead_w", "cause"), [("null", "power.cap"), (100, "power.cap"), (200, None)])
def test_a_lost_cap_explains_a_budget_only_if_the_cap_would_fit(overhead_w, cause):
    loaded = policy(f"power: {{cap: 500, node_budget: 1100, host_overhead: {overhead_w}}}")
    report = gpupolicy.evaluate([snapshot("n1", cap_lost)], [loaded], as_of=TODAY)
    assert [result.cause for result in report.hosts[0].results if result.rule == "power.budget"] == [cause]
    if cause is None:
        assert "fits is 450 W per device" in " ".join(gpupolicy.render(report, "terminal").split())


def test_diff_can_tell_that_an_overhead_was_taken_out():
    texts = ("power: {node_budget: 4 kW}", "power: {node_budget: 4 kW, host_overhead: 1 kW}")
    assert len({fingerprint(RULES["power.budget"], policy(text)) for text in texts}) == 2


def test_the_page_and_the_energy_report_show_a_device_under_the_floor():
    low = snapshot("n1", lambda node: node.tag(LIMIT, "300.00 W", 1))
    loaded = policy("power: {cap: 500, floor: 480}")
    page = gpupolicy.render(gpupolicy.evaluate([low], [loaded], as_of=TODAY), "html")
    section = page[page.index('<section id="power"') :].partition("</section>")[0]
    assert (section.count("meets the floor"), section.count("under the floor")) == (1, 1)
    observed = pipeline.of_nodes([pipeline.observe([low], [loaded], None)])
    (host,) = pipeline.report(observed, Scope("snapshots"), Factors(), None).hosts
    assert ["under the floor of 480 W" in str(gpu.notes) for gpu in host.gpus] == [False, True]


@pytest.mark.parametrize(
    ("first", "second", "says"),
    [
        ("cap: 500 W", "floor: 501 W", "the floor of 501 W is above the cap of 500 W"),
        ("cap: 70%", "floor: 71%", "the floor of 71% is above the cap of 70%"),
        ("node_budget: 3 kW", "host_overhead: 3 kW", "leaves nothing of the node_budget of 3000 W"),
        ("rack_budget: 2 kW", "host_overhead: 3 kW", "leaves nothing of the rack_budget of 2000 W"),
    ],
)
def test_contradictions_are_refused_with_their_line(first, second, says):
    with pytest.raises(InputError, match=f"test.yaml:3: .*{says}"):
        policy(f"power:\n  {first}\n  {second}")


def test_a_floor_is_only_audited_without_a_cap():
    assert not_enforced([policy("power: {floor: 480}")]) == ["test: power.floor is only audited, as no role sets it"]
    assert not_enforced([policy("power: {floor: 500, cap: 500}")]) == []
