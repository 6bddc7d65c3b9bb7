"""Every rule passes, gives its finding, and is unknown without its evidence."""

from dataclasses import replace
from datetime import date

import pytest

import gpupolicy
from gpupolicy.report import facts_view
from gpupolicy.report.screen import Screen
from gpupolicy.rules import RULES
from gpupolicy.rules.controls import OF_RULES, TITLES
from tests.support.cases import CASES
from tests.support.cases.devices import passthrough_host
from tests.support.cases.platform import redirecting, translated
from tests.support.cases.registry import evidence
from tests.support.cases.software import char_links_in_place, gpu_operator, upgraded_under_the_module
from tests.support.helpers import audited, facts_of, judge, policy, results, worst
from tests.support.nodes import KERNEL, Machine, Nvidia, amd, intel, neuron, tpu

EVERYTHING = """
gpus: {vendor: nvidia, model: H100, count: 2, ecc: enabled, partitioning: disabled, persistence: enabled, links: 18,
       pcie: {width: 16, generation: 5, acs: disabled}}
matrix: [{os: ubuntu 24.04, kernel: 6.8.*-generic, driver: 580.*, module: open, firmware: 96.00.99.00.01}]
golden: {driver: 580.178.04, runtime: {container_toolkit: 1.20}}
kernel:
  iommu: passthrough
  hugepages: {2M: 64}
  args: {require: [iommu=pt], forbid: [mitigations=off]}
  sysctl: {kernel.numa_balancing: 0}
  modules: {require: [nvidia_peermem], forbid: [nouveau]}
rdma: {ports: 2, rate: 400}
power: {cap: 500 W, node_budget: 1 kW}
security: {secure_boot: disabled}
checks: [{id: hbm, each: gpu, assert: gpu.memory_mib >= 80000}]
"""
OF_A_NODE = [rule for rule in RULES if rule not in ("scheduler.gpus", "security.credentials")]  # they have own files
GPU = "/sys/bus/pci/devices/0000:23:00.0"
NEEDS = {
    "dir /sys/bus/pci/devices": "gpu.count gpu.model",
    f"link {GPU}/driver": "gpu.bound_driver driver.supports_hardware",
    "command nvidia-smi -q -x": "gpu.partitioning gpu.persistence gpu.responsive gpu.ecc gpu.memory_repair "
    "gpu.throttling gpu.temperature fabric.ready power.cap power.budget site.hbm",
    f"file {GPU}/device": "firmware.uniform gpu.count gpu.ecc power.budget",
    "command nvidia-smi nvlink -s": "fabric.links",
    "extract kernel log": "gpu.kernel_errors",
    "file /etc/os-release": "matrix.supported boot.matrix",
    "extract packages": "golden.current security.advisories boot.auto_updates",
    "extract nvidia libraries": "driver.consistent",
    "file /proc/driver/nvidia/version, file /sys/module/nvidia/version": "driver.lifecycle",
    "file /usr/local/cuda/version.json": "runtime.compatible",
    "extract /etc/docker/daemon.json": "runtime.containers",
    f"extract /lib/modules/{KERNEL}/modules.dep": "boot.driver",
    "file /sys/kernel/security/lockdown": "boot.signature",
    "file /boot/grub/grub.cfg": "boot.kernel_args",
    "extract cap setters": "boot.power_cap",
    f"file {GPU}/iommu_group/type": "kernel.iommu",
    "file /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": "kernel.hugepages",
    "file /proc/cmdline": "kernel.args",
    "file /proc/sys/kernel/numa_balancing": "kernel.sysctl",
    "file /proc/modules": "kernel.modules",
    f"file {GPU}/current_link_width": "pcie.link",
    f"file {GPU}/aer_dev_fatal": "pcie.errors",
    "extract config 0000:22:00.0": "pcie.acs",
    f"file {GPU}/numa_node": "topology.numa",
    "file /sys/class/infiniband/mlx5_0/ports/1/state": "rdma.ports",
    "extract daemons": "rdma.memlock",
    "file /proc/meminfo": "host.memory",
    "file /proc/stat": "host.cpu",
    "extract disk free": "host.disk",
    "file /sys/class/net/eth0/statistics/rx_errors": "host.network",
    "extract listeners": "security.jupyter security.services",
    "extract mining": "security.mining",
    "extract device nodes": "security.device_permissions",
    "extract efi SecureBoot": "security.secure_boot",
}


@pytest.fixture(scope="module")
def healthy():
    return Nvidia().snapshot()


def test_every_rule_passes_on_a_healthy_node_with_one_result(healthy):
    host = judge(healthy, policy(EVERYTHING))
    assert [(result.rule, result.status) for result in host.results] == [
        *((rule, "pass") for rule in OF_A_NODE),
        ("security.credentials", "skipped"),
        ("site.hbm", "pass"),
    ]
    assert host.verdict == "compliant"


@pytest.mark.parametrize("build", [Nvidia, amd, intel, neuron, tpu])
def test_healthy_nodes_of_every_vendor_are_compliant_without_a_warning(build):
    host = audited(build())
    assert [result for result in host.results if result.status not in ("pass", "skipped")] == []
    assert all(result.reason for result in host.results if result.status == "skipped")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_verdict(case):
    host = judge(*evidence(case))
    found = worst(host, case.rule)
    assert found.status == case.status, found
    texts = [
        (r.message, r.expected, r.observed, r.subject, r.fix)
        for r in results(host, case.rule)
        if r.status == case.status
    ]
    assert case.says in str(texts)
    assert {result.rule for result in host.results if result.status == "fail"} - {case.rule} == set(case.also)
    if case.status in ("fail", "warn"):
        assert found.expected
        assert found.observed
    assert (found.reason is not None) == (case.status in ("unknown", "skipped"))


@pytest.mark.parametrize("records", NEEDS)
def test_a_rule_without_its_evidence_is_unknown(healthy, records):
    tables = {kind: dict(table) for kind, table in healthy.evidence.items()}
    for kind, _, name in (record.partition(" ") for record in records.split(", ")):
        assert name in tables[kind]
        tables[kind][name] = {"error": "denied"}
    host = judge(replace(healthy, evidence=tables), policy(EVERYTHING))
    for rule in NEEDS[records].split():
        assert rule == rule
        assert worst(host, rule).status == "unknown"
        assert worst(host, rule).reason == "denied"
    assert host.verdict != "noncompliant"


def test_no_rule_is_left_out_of_these_tests():
    assert set(OF_A_NODE) <= {case.rule for case in CASES if case.status in ("fail", "warn")}
    assert set(OF_A_NODE) <= set(" ".join(NEEDS.values()).split())


def test_one_fault_is_the_cause_of_all_that_follows():
    node = Nvidia()
    upgraded_under_the_module(node)
    host = audited(node, "power: {cap: 500}")
    others = [
        result for result in host.results if result.status in ("fail", "unknown") and result.rule != "driver.consistent"
    ]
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


def test_nothing_judged_is_incomplete():
    assert audited(tpu(), only=["gpu.temperature"]).verdict == "incomplete"


@pytest.mark.parametrize(("driver", "day"), [("595.91.07", date(2027, 4, 1)), ("620.70.06", date(2029, 10, 1))])
def test_a_branch_stops_passing_advisories_when_it_ends(driver, day):
    node = Nvidia(driver=driver)
    for as_of, warned in ((day.replace(month=day.month - 1, day=30), []), (day, ["driver"])):
        found = results(audited(node, as_of=as_of), "security.advisories")
        assert [(r.status, r.subject) for r in found] == [("warn", subject) for subject in (*warned, "advisory table")]


def test_every_rule_names_controls_that_have_titles(healthy):
    report = gpupolicy.evaluate([healthy], [policy(EVERYTHING)])
    assert set(OF_RULES) == set(RULES)
    assert all(text.controls for text in report.rules.values())
    assert report.controls == TITLES
    own = gpupolicy.evaluate([healthy], [policy("checks: [{id: a, assert: true, controls: [si-7(1), PE-3]}]")])
    assert own.rules["site.a"].controls == ("SI-7(1)", "PE-3")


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
    next(n for n in snapshot.evidence["extract"]["device nodes"] if n["path"] == "/dev/nvidia1")["char_link"] = False
    assert worst(judge(snapshot, policy()), "runtime.containers").status == "warn"


def test_displays_are_listed_as_ignored_and_partitions_as_logical_devices():
    node = amd(8, device="74a5", partitions=8)
    node.pci("0000:03:00.0", "102b:0534", "030000", "mgag200")
    node.pci("0000:00:02.0", "8086:a780", "030000", "i915")
    view = facts_view.render("n1", facts_of(node), None, Screen(120, False))
    assert "8 accelerators, 64 logical" in view
    assert "0000:03:00.0 102b:0534: display controller" in view
    assert "8086:a780: integrated in the CPU" in view
