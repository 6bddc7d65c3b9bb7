"""Removing or truncating evidence never turns a finding into a pass, nor into a skip."""

import copy
import gzip
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpupolicy
from tests.support.cases import CASES
from tests.support.cases.registry import evidence
from tests.support.helpers import judge, results
from tests.support.nodes import Nvidia

FINDINGS = [case for case in CASES if case.status in ("fail", "warn")]
EMPTY_WHEN_WELL = ("gpu_vram_bad_pages", "unhealthy_components")
LOSSES = [None, *({"error": reason} for reason in ("denied", "timeout", "truncated", "failed", "malformed"))]


def records(snapshot):
    return sorted((kind, name) for kind, table in snapshot.evidence.items() for name in table)


def with_records(snapshot, changes):
    tables = {kind: dict(table) for kind, table in snapshot.evidence.items()}
    for (kind, name), value in changes.items():
        tables[kind][name] = value
    return replace(snapshot, evidence=tables)


def assert_still_open(case, changes):
    snapshot, policy = evidence(case)
    host = judge(with_records(snapshot, changes), policy, only=[case.rule])
    assert host.error is None, changes
    assert {result.status for result in results(host, case.rule)} & {"fail", "warn", "unknown"}, changes


def telling_records(case):
    """Those in which the faulty node differs from the healthy one."""
    faulty, healthy = evidence(case)[0], evidence(case, False)[0]
    return [
        (kind, name)
        for kind, name in records(faulty)
        if faulty.evidence[kind][name] != healthy.evidence[kind].get(name)
    ]


@pytest.mark.parametrize("case", FINDINGS, ids=str)
def test_losing_any_records(case):
    every = records(evidence(case)[0])
    for loss in LOSSES[:2]:
        for record in telling_records(case)[:12]:
            assert_still_open(case, {record: loss})
        assert_still_open(case, dict.fromkeys(telling_records(case), loss))
        assert_still_open(case, dict.fromkeys(every, loss))

    @settings(max_examples=10)
    @given(st.dictionaries(st.sampled_from(every), st.sampled_from(LOSSES), min_size=5, max_size=40))
    def check(changes):
        assert_still_open(case, changes)

    check()


@pytest.mark.parametrize("case", FINDINGS, ids=str)
def test_cutting_the_faults_own_evidence(case):
    """Tools can stop in the middle and still exit with 0. A file on disk can be half-written.

    The kernel gives its own files whole or not at all, so those are emptied.
    """
    snapshot = evidence(case)[0]

    @settings(max_examples=8)
    @given(st.floats(0, 1, exclude_max=True))
    def check(share):
        for kind, name in telling_records(case):
            record = copy.deepcopy(snapshot.evidence[kind][name])
            if kind == "command" and "stdout" in record:
                record["stdout"] = record["stdout"][: int(share * len(record["stdout"].rstrip()))]
            elif kind == "file" and isinstance(record, str) and record.strip() and not name.endswith(EMPTY_WHEN_WELL):
                record = "" if name.startswith(("/sys/", "/proc/")) else record[: int(share * len(record.rstrip()))]
            else:
                continue
            assert_still_open(case, {(kind, name): record})

    check()


@pytest.fixture(scope="module")
def stored():
    return json.dumps(Nvidia().snapshot().to_json()).encode()


@settings(max_examples=30)
@given(share=st.floats(0, 1, exclude_max=True), compress=st.booleans())
def test_a_cut_snapshot_file_is_refused(stored, tmp_path_factory, share, compress):
    data = gzip.compress(stored) if compress else stored
    path = tmp_path_factory.mktemp("cut") / "node.json"
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(gpupolicy.InputError, match=r"node\.json"):
        gpupolicy.load_snapshot(path)
