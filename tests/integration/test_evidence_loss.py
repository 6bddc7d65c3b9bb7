"""Removing or truncating evidence never turns a finding into a pass, nor into a skip."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cases import CASES
from tests.support.helpers import judge, results

FINDINGS = [case for case in CASES if case.status in ("fail", "warn")]
EMPTY_WHEN_WELL = ("gpu_vram_bad_pages", "unhealthy_components")
NOT_COLLECTED = None
DENIED = {"error": "denied"}
LOSSES = [
    NOT_COLLECTED,
    DENIED,
    {"error": "timeout"},
    {"error": "truncated"},
    {"error": "failed"},
    {"error": "malformed"},
]


def records(snapshot):
    """Return the kind and the name of every record in a snapshot."""
    found = []
    for kind, table in snapshot.evidence.items():
        for name in table:
            found.append((kind, name))
    return sorted(found)


def records_of_the_fault(faulty, healthy):
    """Return the records in which the faulty node differs from the healthy one."""
    found = []
    for kind, name in records(faulty):
        if faulty.evidence[kind][name] != healthy.evidence[kind].get(name):
            found.append((kind, name))
    return found


def assert_still_open(case, snapshot, policy, changes):
    """Assert that the case's rule fails, warns or is unknown when these records are replaced."""
    tables = {kind: dict(table) for kind, table in snapshot.evidence.items()}
    for (kind, name), value in changes.items():
        tables[kind][name] = value
    host = judge(replace(snapshot, evidence=tables), policy, only=[case.rule])
    assert host.error is None, changes
    statuses = {result.status for result in results(host, case.rule)}
    assert statuses & {"fail", "warn", "unknown"}, changes


def start_of(text, share):
    return text[: int(share * len(text.rstrip()))]


def cut_short(kind, name, record, share):
    """Return a record of which only a share was written, or None if that cannot happen to it.

    A tool can stop in the middle and still exit with 0, and a file on disk can be half-written.
    The kernel gives its own files whole or not at all, so those are emptied.
    """
    if kind == "command" and "stdout" in record:
        return record | {"stdout": start_of(record["stdout"], share)}
    if kind != "file" or not isinstance(record, str):
        return None
    if not record.strip() or name.endswith(EMPTY_WHEN_WELL):
        return None
    if name.startswith(("/sys/", "/proc/")):
        return ""
    return start_of(record, share)


def findings_for_random_losses():
    """Return every finding. All but the first for each rule and status are marked long."""
    seen = set()
    cases = []
    for case in FINDINGS:
        marks = []
        if (case.rule, case.status) in seen:
            marks.append(pytest.mark.long)
        seen.add((case.rule, case.status))
        cases.append(pytest.param(case, marks=marks, id=str(case)))
    return cases


@pytest.mark.parametrize("case", FINDINGS, ids=str)
def test_losing_the_faults_own_records_or_all(case, probed):
    snapshot, policy = probed.evidence(case)
    every = records(snapshot)
    of_the_fault = records_of_the_fault(snapshot, probed.before_the_change(case))
    for loss in (NOT_COLLECTED, DENIED):
        for record in of_the_fault[:12]:
            assert_still_open(case, snapshot, policy, {record: loss})
        assert_still_open(case, snapshot, policy, dict.fromkeys(of_the_fault, loss))
        assert_still_open(case, snapshot, policy, dict.fromkeys(every, loss))


@pytest.mark.parametrize("case", findings_for_random_losses())
def test_losing_any_records(case, probed):
    snapshot, policy = probed.evidence(case)
    every = records(snapshot)

    @settings(max_examples=10)
    @given(st.dictionaries(st.sampled_from(every), st.sampled_from(LOSSES), min_size=5, max_size=40))
    def check(changes):
        assert_still_open(case, snapshot, policy, changes)

    check()


@pytest.mark.parametrize("case", FINDINGS, ids=str)
def test_cutting_the_faults_own_evidence(case, probed):
    snapshot, policy = probed.evidence(case)
    of_the_fault = records_of_the_fault(snapshot, probed.before_the_change(case))

    @settings(max_examples=8)
    @given(st.floats(0, 1, exclude_max=True))
    def check(share):
        for kind, name in of_the_fault:
            record = cut_short(kind, name, snapshot.evidence[kind][name], share)
            if record is not None:
                assert_still_open(case, snapshot, policy, {(kind, name): record})

    check()
