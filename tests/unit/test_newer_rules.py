"""A rule that is newer than a snapshot is skipped there, unless the policy asks for it."""

from dataclasses import replace

import pytest

import gpupolicy
from gpupolicy.model import snapshot as snapshot_model
from gpupolicy.probe import main as probe
from gpupolicy.rules import RULES
from tests.support.helpers import ROOT, judge, policy, worst
from tests.support.nodes import Gb200, Nvidia

# The stored snapshots of revision 1.
STORED = [ROOT / "tests/data/stored" / name / "gpu05.json.gz" for name in ("1-bug-report", "1-first", "1-security")]
NEWER = [rule.id for rule in RULES.values() if rule.since > 1 and not rule.on_request]


def as_revision_1(node, *lacking):
    """Return a node's snapshot without the records that have one of these words in their names."""
    snapshot = node.snapshot()
    tables = {}
    for kind, table in snapshot.evidence.items():
        tables[kind] = {name: value for name, value in table.items() if not any(word in name for word in lacking)}
    return replace(snapshot, evidence=tables, revision=1)


def test_the_probe_writes_the_current_revision():
    assert probe.REVISION == snapshot_model.REVISION == Nvidia(1).snapshot().to_json()["revision"]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.parent.name)
def test_no_newer_rule_is_unknown_or_fails_on_a_stored_snapshot(path):
    snapshot = gpupolicy.load_snapshot(path)
    assert snapshot.revision == 1
    assert "revision" not in snapshot.to_json()
    host = judge(snapshot, policy())
    assert {worst(host, rule_id).status for rule_id in NEWER} <= {"pass", "skipped"}


def test_the_skip_says_why():
    host = judge(as_revision_1(Gb200(1), "imex", "nvlink -e", "/counters/"), policy())
    assert host.verdict == "compliant"
    for rule_id in ("fabric.imex", "fabric.errors", "rdma.errors"):
        result = worst(host, rule_id)
        assert (result.status, result.reason) == ("skipped", "older_snapshot")
        assert "newer than the snapshot" in result.message


@pytest.mark.parametrize("text", ["gpus: {imex: host}", "rules: {fabric.imex: fail}"])
def test_a_rule_that_the_policy_asks_for_is_unknown(text):
    host = judge(as_revision_1(Gb200(1), "imex"), policy(text))
    result = worst(host, "fabric.imex")
    assert (result.status, result.reason) == ("unknown", "not_collected")
    assert host.verdict == "incomplete"


def test_a_current_snapshot_without_the_evidence_is_unknown():
    snapshot = replace(as_revision_1(Gb200(1), "imex"), revision=2)
    assert worst(judge(snapshot, policy()), "fabric.imex").status == "unknown"


def test_a_fault_that_an_older_snapshot_shows_is_reported():
    node = Nvidia(1)
    node.tag("compute_mode", "Prohibited")
    assert worst(judge(as_revision_1(node), policy()), "gpu.compute_mode").status == "fail"


def test_an_older_passthrough_host_passes_without_its_iommu_groups():
    node = Nvidia(1)
    node.bind(node.gpus[0], "vfio-pci")
    host = judge(as_revision_1(node, "iommu_group/devices"), policy("gpus: {bound_driver: vfio-pci}"))
    assert worst(host, "gpu.bound_driver").status == "pass"
