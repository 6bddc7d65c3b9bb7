"""Each case in tests/support/cases gets its verdict, from the real probe to the report."""

import pytest

from tests.support.cases import CASES
from tests.support.helpers import judge, results, worst


@pytest.mark.parametrize("case", CASES, ids=str)
def test_verdict(case, probed):
    host = judge(*probed.evidence(case))
    found = worst(host, case.rule)
    assert found.status == case.status, found

    texts = []
    for result in results(host, case.rule):
        if result.status == case.status:
            texts.append((result.message, result.expected, result.observed, result.subject, result.fix))
    assert case.says in str(texts)

    failed = {result.rule for result in host.results if result.status == "fail"}
    assert failed - {case.rule} == set(case.also), "name the other rules that fail in the case's `also`"

    if case.status in ("fail", "warn"):
        assert found.expected
        assert found.observed
    if case.status in ("unknown", "skipped"):
        assert found.reason is not None
    else:
        assert found.reason is None
