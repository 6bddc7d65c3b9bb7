"""collect and replay, init, diff and outliers."""

import json
import os
from dataclasses import is_dataclass, replace
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpupolicy
from gpupolicy import audit
from gpupolicy.audit.engine import ABOUT_EVERY_RULE
from gpupolicy.collector.source import Source
from gpupolicy.compare.reports import changes
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.rules import RULES
from gpupolicy.rules.base import Context, guarded
from gpupolicy.storage import snapshots as store
from tests.support.cases import devices, platform
from tests.support.helpers import TODAY, cli, judge, policy
from tests.support.nodes import Machine, Nvidia, amd, intel, neuron, tpu
from tests.support.nodes.others import classic_amd
from tests.unit.test_rules import EVERYTHING


def changed(change, base=Nvidia):
    node = base()
    change(node)
    return node


def saved(folder, **nodes):
    store.prepare(folder)
    for name, node in nodes.items():
        store.save(replace(node if isinstance(node, Snapshot) else node.snapshot(), host=name), folder)
    return folder


@pytest.fixture(scope="module")
def healthy():
    return Nvidia().snapshot()


def test_a_large_replay_equals_the_live_audit_and_a_bad_file_costs_one_host(tmp_path, healthy):
    nodes = {f"n{number}": healthy for number in range(40)} | {"n7": changed(devices.cap_lost).snapshot()}
    (saved(tmp_path, **nodes) / "torn.json.gz").write_bytes((tmp_path / "n1.json.gz").read_bytes()[:999])
    loaded = policy("power: {cap: 500}")
    *hosts, torn = audit.evaluate(Source(snapshots=(str(tmp_path),)), [loaded], as_of=TODAY).hosts
    assert [(host.host, host.results) for host in hosts] == [
        (name, judge(s, loaded).results) for name, s in nodes.items()
    ]
    assert torn.host == "torn"
    assert torn.verdict == "incomplete"
    assert "cut short" in torn.error
    assert cli("audit", "--snapshots", tmp_path, "--snapshots", tmp_path / "torn.json.gz").returncode == 2


def test_a_host_that_gave_nothing_is_not_replayed_from_its_old_snapshot_which_is_kept(tmp_path, healthy):
    saved(tmp_path, n1=healthy)
    for _ in range(2):
        saved(tmp_path, n1=Snapshot("n1", error="unreachable"))
    assert cli("audit", "--snapshots", tmp_path).returncode == 3
    assert gpupolicy.load_snapshot(tmp_path / "n1.json.gz.previous").evidence == json.loads(
        json.dumps(healthy.evidence)
    )


@pytest.mark.parametrize("name", ["../../escape", "..", ".hidden", "a/b", "x" * 400])
def test_a_hosts_name_stays_inside_the_folder(tmp_path, name):
    saved(tmp_path / "a/b", **{name: Snapshot("", error="none")})
    assert [host.host for host in audit.evaluate(Source(snapshots=(f"{tmp_path}/a/b",)), [policy()]).hosts] == [name]


def test_a_failed_write_leaves_the_earlier_snapshot_whole(tmp_path, healthy, monkeypatch):
    before = (saved(tmp_path, n1=healthy) / "n1.json.gz").read_bytes()
    monkeypatch.setattr(os, "fsync", lambda _: os.write(os.open("/dev/full", os.O_WRONLY), b"x"))
    with pytest.raises(gpupolicy.InputError, match="no space left"):
        saved(tmp_path, n1=Machine())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@given(st.data())
def test_a_record_of_any_shape_costs_at_most_its_host(healthy, data):
    kind = data.draw(st.sampled_from(["extract", "command", "dir", "link"]))
    name = data.draw(st.sampled_from(sorted(healthy.evidence[kind])))
    leaves = st.none() | st.integers() | st.sampled_from(["", "x", [], {}])
    old = healthy.evidence[kind][name]
    value = data.draw(
        st.fixed_dictionaries(dict.fromkeys(old, leaves)) if isinstance(old, dict) else st.lists(leaves, max_size=2)
    )
    odd = replace(healthy, host="odd", evidence={**healthy.evidence, kind: {**healthy.evidence[kind], name: value}})
    for snapshots in ([odd], [healthy, odd]):
        report = audit.evaluate(snapshots, [policy()], as_of=TODAY)
        assert "odd" in gpupolicy.render(report, "json")
        assert gpupolicy.render(report)
    assert report.hosts[0].verdict == "compliant"


@pytest.mark.parametrize(
    "build",
    [
        Nvidia,
        partial(changed, devices.mig),
        partial(changed, devices.passthrough_host),
        partial(amd, partitions=8),
        classic_amd,
        intel,
        neuron,
        tpu,
    ],
)
def test_init_writes_a_short_policy_that_its_node_passes(tmp_path, build):
    folder = saved(tmp_path, n1=build())
    run = cli("init", "--snapshots", folder)
    assert run.returncode == 0
    assert run.stderr == ""
    assert len(run.stdout.splitlines()) < 40
    assert "#" in run.stdout
    assert judge(gpupolicy.load_snapshot(folder / "n1.json.gz"), policy(run.stdout)).verdict == "compliant"


def test_inits_policy_catches_drift_and_init_warns_of_a_broken_node(tmp_path, healthy):
    loaded = policy(cli("init", "--snapshots", saved(tmp_path / "a", n1=healthy)).stdout)
    for change in (
        devices.cap_lost,
        devices.mixed_firmware,
        devices.persistence_off,
        platform.port_slow,
        platform.translated,
    ):
        assert judge(changed(change).snapshot(), loaded).verdict == "noncompliant"
    run = cli(
        "init", "--snapshots", saved(tmp_path / "b", n1=changed(devices.remap_pending)), "-o", tmp_path / "p.yaml"
    )
    assert run.returncode == 0
    assert "gpu.memory_repair fails" in run.stderr
    assert "already exists" in cli("init", "--snapshots", tmp_path / "a", "-o", tmp_path / "p.yaml").stderr


def test_a_nodes_text_stays_text_in_its_policy(tmp_path):
    node = Nvidia()
    node.tag("product_name", 'H100"]\nrules: {gpu.ecc: off}')
    node.tag("vbios_version", "1\nrules: {}")
    loaded = policy(cli("init", "--snapshots", saved(tmp_path, n1=node)).stdout)
    assert loaded.rules == {}
    assert loaded.gpus.model == ("10de:2330",)


def test_diff_of_snapshots(tmp_path, healthy):
    other = changed(devices.cap_lost)
    platform.idle(other)
    other.put({"/sys/class/dmi/id/bios_version": "1.5.0", "/proc/loadavg": "9.00 9.00 9.00 1/2 3"})
    other.put({"/proc/cmdline": other.files["/proc/cmdline"].replace("sda2", "sdb2")})
    paths = sorted(saved(tmp_path, a=healthy, b=other).iterdir())
    run = cli("diff", *paths, "--format", "json")
    assert run.returncode == 1
    assert [tuple(item.values()) for item in json.loads(run.stdout)["differences"]] == [
        ("bios", None, "1.4.2", "1.5.0"),
        ("gpus.power_limit", "0000:23:00.0", "500 W", "700 W"),
    ]
    assert "- 500 W\n  + 700 W" in cli("diff", *paths).stdout
    assert cli("diff", paths[0], paths[0]).returncode == 0


CAP = "power: {cap: 500}"


def report_of(node, text=CAP, name="n1", **options):
    snapshot = replace(node if isinstance(node, Snapshot) else node.snapshot(), host=name)
    return audit.evaluate([snapshot], [policy(text)], as_of=TODAY, **options)


def unplugged(node):
    node.unplug(node.gpus[1])
    node.forget(node.gpus[1])


@pytest.mark.parametrize(
    ("later", "state", "why"),
    [
        (lambda: report_of(Nvidia()), "fixed", None),
        (lambda: report_of(Nvidia(), "power: {cap: 0.5 kW}"), "fixed", None),
        (lambda: report_of(Nvidia(), f"{CAP}\nrdma: {{ports: 1}}"), "fixed", None),
        (lambda: report_of(changed(devices.cap_lost)), "open", None),
        (lambda: report_of(changed(devices.cap_lost), f"{CAP}\nrules: {{power.cap: warn}}"), "open", None),
        (lambda: report_of(changed(devices.cap_lost), "power: {cap: 700}"), "unconfirmed", "policy"),
        (lambda: report_of(changed(devices.cap_lost), f"{CAP}\nrules: {{power.cap: off}}"), "unconfirmed", "policy"),
        (lambda: report_of(changed(devices.cap_lost), f"{CAP}\ngpus: {{ignore: 23:00.0}}"), "unconfirmed", "policy"),
        (lambda: report_of(changed(devices.cap_lost), "version: 1"), "unconfirmed", "not judged"),
        (lambda: report_of(Nvidia(), only=["gpu"]), "unconfirmed", "not judged"),
        (lambda: report_of(Nvidia(), name="n2"), "unconfirmed", "not in the new report"),
        (lambda: report_of(Snapshot("", error="unreachable")), "unconfirmed", "not assessed"),
        (lambda: report_of(changed(lambda node: node.smi_says("", 9))), "unconfirmed", "unknown now"),
        (lambda: report_of(changed(unplugged)), "unconfirmed", "device is gone"),
    ],
)
def test_when_a_finding_counts_as_fixed(later, state, why):
    (change,) = (c for c in changes(report_of(changed(devices.cap_lost)), later()) if c.rule == "power.cap")
    assert change.state == state
    assert why is None or why in change.why


def test_older_evidence_fixes_nothing_and_a_new_gap_is_listed(healthy):
    earlier = report_of(replace(healthy, collected_at="2026-01-01T00:00:00Z"))
    later = report_of(replace(changed(devices.cap_lost).snapshot(), collected_at="2026-01-02T00:00:00Z"))
    assert [(c.state, c.why) for c in changes(later, earlier)] == [
        ("unconfirmed", "the new report's evidence is the older")
    ]
    blind = report_of(changed(lambda node: node.smi_says("", 9)))
    assert {("unconfirmed", "gpu.ecc"), ("unconfirmed", "power.cap")} <= {
        (c.state, c.rule) for c in changes(earlier, blind)
    }
    assert "unconfirmed" not in {change.state for change in changes(blind, blind)}


class Watched:
    """A policy, or a section of one, that notes which of its keys are read."""

    def __init__(self, section, read, prefix=""):
        self.section, self.read, self.prefix = section, read, prefix

    def __getattr__(self, name):
        value = getattr(self.section, name)
        if is_dataclass(value) and getattr(value, "__module__", "").endswith("model.policy"):
            return Watched(value, self.read, f"{self.prefix}{name}.")
        self.read.add(self.prefix + name)
        return value


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rules_fingerprint_covers_every_key_that_it_reads(rule, healthy):
    read, facts = set(), audit.read_facts(healthy)
    for kind in (facts, replace(facts, is_image=True)):
        list(guarded(partial(rule.judge, Context(kind, Watched(policy(EVERYTHING), read), TODAY))))
    covered = tuple(f"{key}." for key in (*rule.keys, *rule.consults, *ABOUT_EVERY_RULE))
    assert {key for key in read if not f"{key}.".startswith(covered)} == set()


def test_what_no_host_could_read_is_not_called_alike(tmp_path):
    blind = changed(lambda node: node.smi_says("", 9)).snapshot()
    paths = sorted(saved(tmp_path, a=blind, b=blind).iterdir())
    for run in (cli("outliers", "--snapshots", tmp_path), cli("diff", *paths)):
        assert run.returncode == 3
        assert "gpus.power_limit" in run.stdout
        assert "all alike" not in run.stdout


def test_outliers_accounts_for_subfolders_twins_and_a_host_without_a_peer(tmp_path, healthy):
    saved(tmp_path, a=healthy, bare=Machine())
    saved(tmp_path / "rack2", a=healthy)
    run = cli("outliers", "--snapshots", tmp_path)
    assert run.returncode == 3
    assert "0 of 2 compared hosts" in run.stdout
    assert "1 without a peer" in run.stdout
    assert "a (2)" in run.stdout


def test_outliers_sees_trouble_that_waits_for_a_reboot(tmp_path, healthy):
    node = changed(lambda node: node.new_kernel(modules=False))
    assert (
        "c: driver.next is none" in cli("outliers", "--snapshots", saved(tmp_path, a=healthy, b=healthy, c=node)).stdout
    )


def test_init_warns_of_unlike_devices_and_labels_do_not_go_stale(tmp_path):
    saved(tmp_path, a=changed(devices.cap_lost), b=Snapshot("", error="unreachable"))
    assert "differ in gpus.power_limit" in cli("init", "--snapshots", tmp_path / "a.json.gz").stderr
    for host, status in (("a", 0), ("b", 3)):
        run = cli("facts", "--snapshots", f"{host}.json.gz", "--format", "labels", "-o", "labels", cwd=tmp_path)
        assert run.returncode == status
        assert ("gpu.count=2" in (tmp_path / "labels").read_text()) == (not status)


def test_diff_of_reports(tmp_path, healthy):
    for name, node in {
        "good": healthy,
        "bad": changed(devices.cap_lost),
        "gone": Snapshot("", error="unreachable"),
    }.items():
        (tmp_path / name).write_text(gpupolicy.render(report_of(node), "json"))
    runs = [cli("diff", *pair.split(), cwd=tmp_path) for pair in ("good bad", "bad good", "good gone", "bad bad")]
    assert [run.returncode for run in runs] == [1, 0, 3, 0]
    assert "NEW          n1 0000:23:00.0: power.cap (fail)" in runs[0].stdout
    assert (
        "give two reports or two"
        in cli("diff", tmp_path / "good", saved(tmp_path / "s", n1=healthy) / "n1.json.gz").stderr
    )


def test_outliers(tmp_path, healthy):
    odd = {"cap": devices.cap_lost, "vbios": devices.mixed_firmware, "riser": platform.narrow, "idle": platform.idle}
    nodes = {f"n{number}": healthy for number in range(3)} | {name: changed(change) for name, change in odd.items()}
    nodes |= {"mi1": amd(), "mi2": classic_amd(), "lone": tpu(), "away": Snapshot("", error="unreachable")}
    run = cli("outliers", "--snapshots", saved(tmp_path, **nodes), "--format", "json")
    found = json.loads(run.stdout)
    assert run.returncode == 1
    assert found["not_read"] == {"away": "unreachable"}
    oddities = {c["name"]: {(o["setting"], *o["hosts"], o["peers"]) for o in c["outliers"]} for c in found["classes"]}
    assert oddities["H100 SXM5 80GB"] == {
        ("gpus.power_limit", "cap", 6),
        ("gpus.firmware", "vbios", 6),
        ("gpus.pcie", "riser", 6),
    }
    assert {("runtime.rocm", "mi1", 0), ("runtime.rocm", "mi2", 0)} <= oddities["AMD Instinct MI300X"]
    assert (
        "cap: gpus.power_limit is 1 x 500 W + 1 x 700 W; 6 have 500 W"
        in cli("outliers", "--snapshots", tmp_path).stdout
    )
    assert [
        cli("outliers", "--snapshots", tmp_path, "--hosts", names).returncode for names in ("n[0-2],idle", "n0,lone")
    ] == [0, 3]


def test_a_node_that_lost_a_device_stays_among_its_peers(tmp_path, healthy):
    text = cli("outliers", "--snapshots", saved(tmp_path, a=healthy, b=healthy, c=changed(unplugged))).stdout
    assert "c: gpus.count is 1; 2 have 2" in text
