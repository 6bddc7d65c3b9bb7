"""Replaying a folder of snapshots, and drafting a policy with `init`."""

import errno
import json
import os
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpupolicy
from gpupolicy import Snapshot, audit
from gpupolicy.collector.source import Source
from tests.support.cases import devices, platform
from tests.support.helpers import TODAY, cli, invoke, judge, policy
from tests.support.nodes import Machine, Nvidia, amd, intel, neuron, tpu
from tests.support.nodes.others import classic_amd
from tests.support.reports import healthy, saved, snapshot


def replayed_hosts(folder, loaded_policy):
    source = Source(snapshots=(str(folder),))
    return audit.evaluate(source, [loaded_policy], as_of=TODAY).hosts


def test_a_large_replay_equals_the_live_audit_and_a_damaged_file_affects_one_host(tmp_path):
    nodes = {f"n{number}": healthy() for number in range(40)}
    nodes["n7"] = snapshot("n7", devices.cap_lost)
    saved(tmp_path, **nodes)
    (tmp_path / "torn.json.gz").write_bytes((tmp_path / "n1.json.gz").read_bytes()[:999])
    capped = policy("power: {cap: 500}")

    *hosts, torn = replayed_hosts(tmp_path, capped)
    assert [host.host for host in hosts] == list(nodes)
    for host in hosts:
        assert host.results == judge(nodes[host.host], capped).results
    assert torn.host == "torn"
    assert torn.verdict == "incomplete"
    assert "cut short" in torn.error
    named = cli("audit", "--snapshots", tmp_path, "--snapshots", tmp_path / "torn.json.gz")
    assert named.returncode == 2


def test_the_old_snapshot_of_an_unreachable_host_is_kept_but_not_replayed(tmp_path):
    saved(tmp_path, n1=healthy())
    for _ in range(2):
        saved(tmp_path, n1=Snapshot("n1", error="unreachable"))
    assert invoke("audit", "--snapshots", tmp_path).returncode == 3
    kept = gpupolicy.load_snapshot(tmp_path / "n1.json.gz.previous")
    assert kept.evidence == json.loads(json.dumps(healthy().evidence))


@pytest.mark.parametrize("name", ["../../escape", "..", ".hidden", "a/b", "x" * 400])
def test_a_hosts_name_stays_inside_the_folder(tmp_path, name):
    folder = saved(tmp_path / "a/b", **{name: Snapshot("", error="none")})
    assert [host.host for host in replayed_hosts(folder, policy())] == [name]


def test_a_failed_write_leaves_the_earlier_snapshot_whole(tmp_path, monkeypatch):
    def disk_is_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    saved(tmp_path, n1=healthy())
    before = (tmp_path / "n1.json.gz").read_bytes()
    monkeypatch.setattr(os, "fsync", disk_is_full)
    with pytest.raises(gpupolicy.InputError, match="no space left"):
        saved(tmp_path, n1=Machine())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@given(st.data())
def test_a_record_of_any_shape_affects_at_most_its_own_host(data):
    evidence = healthy().evidence
    kind = data.draw(st.sampled_from(["extract", "command", "dir", "link"]))
    name = data.draw(st.sampled_from(sorted(evidence[kind])))
    any_value = st.none() | st.integers() | st.sampled_from(["", "x", [], {}])
    if isinstance(evidence[kind][name], dict):
        record = data.draw(st.fixed_dictionaries(dict.fromkeys(evidence[kind][name], any_value)))
    else:
        record = data.draw(st.lists(any_value, max_size=2))
    records = {**evidence[kind], name: record}
    odd = replace(healthy(), host="odd", evidence={**evidence, kind: records})

    alone = audit.evaluate([odd], [policy()], as_of=TODAY)
    assert "odd" in gpupolicy.render(alone, "json")
    assert "odd" in gpupolicy.render(alone)
    fleet = audit.evaluate([healthy(), odd], [policy()], as_of=TODAY)
    assert "odd" in gpupolicy.render(fleet, "json")
    assert "2 hosts" in gpupolicy.render(fleet)
    assert fleet.hosts[0].verdict == "compliant"


def test_labels_of_an_unreachable_host_do_not_go_stale(tmp_path):
    saved(tmp_path, up=healthy(), down=Snapshot("", error="unreachable"))
    labels = tmp_path / "labels"
    command = ("facts", "--format", "labels", "-o", labels, "--snapshots")

    assert invoke(*command, tmp_path / "up.json.gz").returncode == 0
    assert "gpu.count=2" in labels.read_text()
    assert invoke(*command, tmp_path / "down.json.gz").returncode == 3
    assert labels.read_text() == ""


@pytest.mark.parametrize(
    "build",
    [
        Nvidia,
        partial(snapshot, "n1", devices.mig),
        partial(snapshot, "n1", devices.passthrough_host),
        partial(amd, partitions=8),
        classic_amd,
        intel,
        neuron,
        tpu,
    ],
    ids=["nvidia", "mig", "passthrough", "amd partitions", "amd", "intel", "neuron", "tpu"],
)
def test_init_writes_a_short_policy_that_its_node_passes(tmp_path, build):
    run = invoke("init", "--snapshots", saved(tmp_path, n1=build()))
    assert run.returncode == 0
    assert run.stderr == ""
    assert len(run.stdout.splitlines()) < 40
    assert "#" in run.stdout
    node = gpupolicy.load_snapshot(tmp_path / "n1.json.gz")
    assert judge(node, policy(run.stdout)).verdict == "compliant"


@pytest.mark.parametrize(
    "drift",
    [
        devices.cap_lost,
        devices.mixed_firmware,
        devices.persistence_off,
        platform.port_slow,
        platform.translated,
    ],
)
def test_the_policy_from_init_catches_drift(tmp_path, drift):
    drafted = policy(invoke("init", "--snapshots", saved(tmp_path, n1=healthy())).stdout)
    assert judge(snapshot("n1", drift), drafted).verdict == "noncompliant"


def test_init_warns_of_a_broken_node(tmp_path):
    folder = saved(tmp_path / "nodes", n1=snapshot("n1", devices.remap_pending))
    run = invoke("init", "--snapshots", folder, "-o", tmp_path / "policy.yaml")
    assert run.returncode == 0
    assert "gpu.memory_repair fails" in run.stderr


def test_init_warns_of_devices_that_differ(tmp_path):
    run = invoke("init", "--snapshots", saved(tmp_path, n1=snapshot("n1", devices.cap_lost)))
    assert "differ in gpus.power_limit" in run.stderr


def test_init_does_not_overwrite_a_policy(tmp_path):
    folder = saved(tmp_path / "nodes", n1=healthy())
    path = tmp_path / "policy.yaml"
    path.write_text("version: 1\n")
    assert "already exists" in invoke("init", "--snapshots", folder, "-o", path).stderr
    assert path.read_text() == "version: 1\n"


def test_a_nodes_text_stays_text_in_its_policy(tmp_path):
    node = Nvidia()
    node.tag("product_name", 'H100"]\nrules: {gpu.ecc: off}')
    node.tag("vbios_version", "1\nrules: {}")
    drafted = policy(invoke("init", "--snapshots", saved(tmp_path, n1=node)).stdout)
    assert drafted.rules == {}
    assert drafted.gpus.model == ("10de:2330",)
