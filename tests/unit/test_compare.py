"""`diff` of two hosts or two reports, and `outliers`."""

import json
from dataclasses import is_dataclass, replace
from functools import cache, partial

import pytest

import gpupolicy
from gpupolicy import Snapshot, audit
from gpupolicy.audit.policy_keys import ABOUT_EVERY_RULE, field_of
from gpupolicy.compare.reports import changes
from gpupolicy.rules import RULES
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import guarded
from tests.support.cases import devices, platform
from tests.support.cases.everything import EVERYTHING
from tests.support.helpers import TODAY, invoke, policy
from tests.support.nodes import Machine, amd, tpu
from tests.support.nodes.others import classic_amd
from tests.support.reports import healthy, saved, smi_fails, snapshot, unplugged

CAP = "power: {cap: 500}"


@cache
def over_cap():
    return snapshot("n1", devices.cap_lost)


@cache
def unreadable():
    return snapshot("n1", smi_fails)


@cache
def one_gpu_gone():
    return snapshot("n1", unplugged)


def unreachable():
    return Snapshot("n1", error="unreachable")


def report_of(node_snapshot, policy_text=CAP, host="n1", **options):
    snapshots = [replace(node_snapshot, host=host)]
    return audit.evaluate(snapshots, [policy(policy_text)], as_of=TODAY, **options)


def cap_change(later_report):
    """Return what became of a failure of power.cap in a later report."""
    found = changes(report_of(over_cap()), later_report)
    (change,) = [change for change in found if change.rule == "power.cap"]
    return change


def test_diff_of_snapshots_shows_settings_and_ignores_what_differs_between_peers(tmp_path):
    def change(node):
        devices.cap_lost(node)
        node.put({"/sys/class/dmi/id/bios_version": "1.5.0"})
        platform.idle(node)
        node.put({"/proc/loadavg": "9.00 9.00 9.00 1/2 3"})
        node.put({"/proc/cmdline": node.files["/proc/cmdline"].replace("sda2", "sdb2")})

    saved(tmp_path, a=healthy(), b=snapshot("b", change))
    paths = sorted(tmp_path.iterdir())
    run = invoke("diff", *paths, "--format", "json")
    assert run.returncode == 1
    assert json.loads(run.stdout)["differences"] == [
        {"setting": "bios", "subject": None, "old": "1.4.2", "new": "1.5.0"},
        {"setting": "gpus.power_limit", "subject": "0000:23:00.0", "old": "500 W", "new": "700 W"},
    ]
    assert "- 500 W\n  + 700 W" in invoke("diff", *paths).stdout


def test_a_snapshot_does_not_differ_from_itself(tmp_path):
    path = saved(tmp_path, a=healthy()) / "a.json.gz"
    assert invoke("diff", path, path).returncode == 0


@pytest.mark.parametrize(
    ("node", "policy_text", "state"),
    [
        (healthy, CAP, "fixed"),
        (healthy, "power: {cap: 0.5 kW}", "fixed"),
        (healthy, CAP + "\nrdma: {ports: 1}", "fixed"),
        (over_cap, CAP, "open"),
        (over_cap, CAP + "\nrules: {power.cap: warn}", "open"),
    ],
)
def test_a_finding_that_was_checked_again_is_fixed_or_open(node, policy_text, state):
    change = cap_change(report_of(node(), policy_text))
    assert change.state == state
    assert change.why is None


@pytest.mark.parametrize(
    ("node", "options", "why"),
    [
        (over_cap, {"policy_text": "power: {cap: 700}"}, "policy"),
        (over_cap, {"policy_text": CAP + "\nrules: {power.cap: off}"}, "policy"),
        (over_cap, {"policy_text": CAP + "\ngpus: {ignore: 23:00.0}"}, "policy"),
        (over_cap, {"policy_text": "version: 1"}, "not judged"),
        (healthy, {"only": ["gpu"]}, "not judged"),
        (healthy, {"host": "n2"}, "not in the new report"),
        (unreachable, {}, "not assessed"),
        (unreadable, {}, "unknown now"),
        (one_gpu_gone, {}, "device is gone"),
    ],
)
def test_a_finding_that_only_went_away_is_unconfirmed(node, options, why):
    change = cap_change(report_of(node(), **options))
    assert change.state == "unconfirmed"
    assert why in change.why


def test_older_evidence_fixes_nothing():
    failing = report_of(replace(over_cap(), collected_at="2026-01-02T00:00:00Z"))
    passing = report_of(replace(healthy(), collected_at="2026-01-01T00:00:00Z"))
    (change,) = [change for change in changes(failing, passing) if change.rule == "power.cap"]
    assert change.state == "unconfirmed"
    assert change.why == "the new report's evidence is the older"


def test_a_new_gap_is_listed():
    found = changes(report_of(healthy()), report_of(unreadable()))
    unconfirmed = {change.rule for change in found if change.state == "unconfirmed"}
    assert unconfirmed >= {"gpu.ecc", "power.cap"}


def test_an_old_gap_is_not_listed():
    report = report_of(unreadable())
    assert "unconfirmed" not in {change.state for change in changes(report, report)}


class Watched:
    """A policy, or a section of one, that notes which of its keys are read."""

    def __init__(self, section, keys_read, prefix=""):
        self.section = section
        self.keys_read = keys_read
        self.prefix = prefix

    def __getattr__(self, name):
        value = getattr(self.section, name)
        if is_dataclass(value) and getattr(value, "__module__", "").endswith("model.policy"):
            return Watched(value, self.keys_read, f"{self.prefix}{name}.")
        self.keys_read.add(self.prefix + name)
        return value


@pytest.fixture(scope="module")
def facts():
    return audit.read_facts(healthy())


@pytest.fixture(scope="module")
def full_policy():
    return policy(EVERYTHING)


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rules_fingerprint_covers_every_key_that_it_reads(rule, facts, full_policy):
    keys_read = set()
    for node_or_image in (facts, replace(facts, is_image=True)):
        context = Context(node_or_image, Watched(full_policy, keys_read), TODAY)
        list(guarded(partial(rule.judge, context)))
    covered = tuple(f"{field_of(key)}." for key in (*rule.keys, *rule.consults, *ABOUT_EVERY_RULE))
    for key in keys_read:
        assert f"{key}.".startswith(covered), f"name {key} in `keys=` or `consults=` of {rule.id}"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Return a folder with the JSON reports good, bad and gone."""
    folder = tmp_path_factory.mktemp("reports")
    for name, node in {"good": healthy(), "bad": over_cap(), "gone": unreachable()}.items():
        (folder / name).write_text(gpupolicy.render(report_of(node), "json"))
    return folder


@pytest.mark.parametrize(
    ("old", "new", "exit_code"),
    [("good", "bad", 1), ("bad", "good", 0), ("good", "gone", 3), ("bad", "bad", 0)],
)
def test_the_exit_code_of_a_diff_of_reports(reports, old, new, exit_code):
    assert invoke("diff", old, new, cwd=reports).returncode == exit_code


def test_a_diff_of_reports_shows_a_new_failure(reports):
    run = invoke("diff", "good", "bad", cwd=reports)
    assert "NEW          n1 0000:23:00.0: power.cap (fail)" in run.stdout


def test_diff_refuses_a_report_and_a_snapshot(reports, tmp_path):
    run = invoke("diff", reports / "good", saved(tmp_path, n1=healthy()) / "n1.json.gz")
    assert run.returncode == 2
    assert "give two reports or two" in run.stderr


@pytest.mark.parametrize(
    "command",
    [("outliers", "--snapshots", "."), ("diff", "a.json.gz", "b.json.gz")],
    ids=["outliers", "diff"],
)
def test_what_no_host_could_read_is_not_called_alike(tmp_path, command):
    run = invoke(*command, cwd=saved(tmp_path, a=unreadable(), b=unreadable()))
    assert run.returncode == 3
    assert "gpus.power_limit" in run.stdout
    assert "all alike" not in run.stdout


def test_outliers_accounts_for_subfolders_repeated_names_and_a_host_without_a_peer(tmp_path):
    saved(tmp_path, a=healthy(), bare=Machine())
    saved(tmp_path / "rack2", a=healthy())
    run = invoke("outliers", "--snapshots", tmp_path)
    assert run.returncode == 3
    assert "0 of 2 compared hosts" in run.stdout
    assert "1 without a peer" in run.stdout
    assert "a (2)" in run.stdout


def test_outliers_sees_trouble_that_waits_for_a_reboot(tmp_path):
    no_module = snapshot("c", lambda node: node.new_kernel(modules=False))
    saved(tmp_path, a=healthy(), b=healthy(), c=no_module)
    assert "c: driver.next is none" in invoke("outliers", "--snapshots", tmp_path).stdout


def test_a_node_that_lost_a_device_stays_among_its_peers(tmp_path):
    saved(tmp_path, a=healthy(), b=healthy(), c=one_gpu_gone())
    assert "c: gpus.count is 1; 2 have 2" in invoke("outliers", "--snapshots", tmp_path).stdout


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Return a folder with seven H100 nodes, two AMD nodes, a TPU node and an unreachable host."""
    return saved(
        tmp_path_factory.mktemp("fleet"),
        n0=healthy(),
        n1=healthy(),
        n2=healthy(),
        cap=over_cap(),
        vbios=snapshot("vbios", devices.mixed_firmware),
        riser=snapshot("riser", platform.narrow),
        idle=snapshot("idle", platform.idle),
        mi1=amd(),
        mi2=classic_amd(),
        lone=tpu(),
        away=unreachable(),
    )


def outliers_in(document, class_name):
    """Return the setting, the hosts and the number of peers of each outlier in a class."""
    classes = {entry["name"]: entry for entry in document["classes"]}
    found = set()
    for outlier in classes[class_name]["outliers"]:
        found.add((outlier["setting"], " ".join(outlier["hosts"]), outlier["peers"]))
    return found


def test_outliers_as_json(fleet):
    run = invoke("outliers", "--snapshots", fleet, "--format", "json")
    assert run.returncode == 1
    document = json.loads(run.stdout)
    assert document["not_read"] == {"away": "unreachable"}
    assert outliers_in(document, "H100 SXM5 80GB") == {
        ("gpus.power_limit", "cap", 6),
        ("gpus.firmware", "vbios", 6),
        ("gpus.pcie", "riser", 6),
    }
    assert outliers_in(document, "AMD Instinct MI300X") >= {
        ("runtime.rocm", "mi1", 0),
        ("runtime.rocm", "mi2", 0),
    }


def test_outliers_for_a_terminal(fleet):
    run = invoke("outliers", "--snapshots", fleet)
    assert "cap: gpus.power_limit is 1 x 500 W + 1 x 700 W; 6 have 500 W" in run.stdout


@pytest.mark.parametrize(("hosts", "exit_code"), [("n[0-2],idle", 0), ("n0,lone", 3)])
def test_outliers_among_some_hosts(fleet, hosts, exit_code):
    assert invoke("outliers", "--snapshots", fleet, "--hosts", hosts).returncode == exit_code
