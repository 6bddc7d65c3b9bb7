"""What an audit's formats say when the audit was given a history."""

import csv
import io
import json
from dataclasses import replace
from functools import cache

import pytest

from gpupolicy import evaluate, render
from gpupolicy.report import rising, since
from gpupolicy.report.results import FINDING_STATUSES
from tests.support import oscal, reports
from tests.support.cases.devices import cap_lost
from tests.support.helpers import TODAY, policy
from tests.support.history_views import at, rising_counter
from tests.support.reports import EVIL, unwrapped, with_since


@cache
def undated():
    """Return the report of two hosts with the same failure and the same warning."""

    def change(node):
        cap_lost(node)
        reports.low_memory(node)

    node = replace(reports.snapshot("a1", change), collected_at=at(0))
    nodes = [node, replace(node, host="a2")]
    return evaluate(nodes, [policy(reports.POLICY)], as_of=TODAY, only=["power.cap", "host.memory", "gpu.count"])


def dated():
    return with_since(undated(), a1=at(1), a2=at(58))


@pytest.mark.parametrize(
    ("collected_at", "expected"),
    [
        ("2026-12-31T05:00:00Z", "2026-11-03 (58 days)"),
        ("2026-11-04", "2026-11-03 (1 day)"),
        ("2026-11-03T09:00:00Z", "2026-11-03 (under a day)"),
        ("2026-11-03T06:00:00Z", "2026-11-03 (new)"),
        ("2026-11-01T06:00:00Z", "2026-11-03"),
        ("yesterday", "2026-11-03"),
        (None, "2026-11-03"),
    ],
)
def test_an_age_ends_with_the_evidence(collected_at, expected):
    assert since.day_with_age("2026-11-03T06:00:00Z", collected_at) == expected


@pytest.mark.parametrize(
    "format_name", ["terminal", "markdown", "csv", "junit", "sarif", "line", "prometheus", "oscal"]
)
def test_only_an_audit_with_a_history_says_since(format_name):
    assert "since" not in render(undated(), format_name).lower()
    assert "since" in render(dated(), format_name).lower()


@pytest.mark.parametrize("format_name", ["terminal", "markdown"])
def test_findings_that_began_on_different_days_stay_one_entry(format_name):
    text = unwrapped(dated(), format_name)
    assert text.count("power.cap:") == 1
    assert text.count("2026-11-03 (58 days); the newest since 2026-12-30") == 2


def test_the_csv_gains_a_last_column():
    before = list(csv.reader(io.StringIO(render(undated(), "csv"))))
    after = list(csv.reader(io.StringIO(render(dated(), "csv"))))
    assert [row[:-1] for row in after] == before
    status = after[0].index("status")
    assert {(row[0], row[-1]) for row in after if row[status] in FINDING_STATUSES} == {("a1", at(1)), ("a2", at(58))}
    assert {row[-1] for row in after if row[status] == "pass"} == {""}


def test_sarif_has_the_first_detection_and_the_same_fingerprints():
    before, after = (json.loads(render(report, "sarif"))["runs"][0]["results"] for report in (undated(), dated()))
    assert [result["partialFingerprints"] for result in after] == [result["partialFingerprints"] for result in before]
    times = {(result["properties"]["host"], result["provenance"]["firstDetectionTimeUtc"]) for result in after}
    assert times == {("a1", at(1)), ("a2", at(58))}
    assert "host.memory warned on a" in render(dated(), "sarif")


def test_junit_and_prometheus_date_each_host():
    assert "since: 2026-12-30 (1 day)" in render(dated(), "junit")
    assert "since: 2026-11-03 (58 days)" in render(dated(), "junit")
    sample = 'gpupolicy_finding_since_timestamp_seconds{host="a2",rule="power.cap",status="fail"} 1793685600\n'
    assert sample in render(dated(), "prometheus")


def test_oscal_keeps_one_observation_and_dates_each_subject():
    def observations(report):
        return oscal.result_of(report)["observations"]

    assert len(observations(dated())) == len(observations(undated()))
    subjects = observations(dated())[0]["subjects"]
    times = [prop["value"] for subject in subjects for prop in subject["props"] if prop["name"] == "since"]
    assert times == [at(1), at(58)]


def test_the_line_says_since_only_if_there_is_room():
    assert "over the cap, since 2026-11-03" in render(dated(), "line")
    hosts = tuple(reports.with_failures_changed(host, message="long " * 40) for host in dated().hosts)
    assert "since" not in render(replace(dated(), hosts=hosts), "line")


@pytest.mark.parametrize("format_name", ["terminal", "markdown"])
def test_a_rising_counter_is_a_note_and_changes_no_verdict(format_name):
    healthy = evaluate([reports.healthy()], only=["gpu.count"], as_of=TODAY)
    counters = (rising_counter("node1", earlier_per_day=None), rising_counter(EVIL))
    text = unwrapped(replace(healthy, rising_counters=counters), format_name)
    assert "corrected PCIe errors, 1,200 a day since 2026-12-28 (before: not known), 3,700 in all" in text
    assert rising.NOTE in text
    assert "COMPLIANT" in text
    assert "NON-COMPLIANT" not in text
    assert text.isprintable()


@pytest.mark.parametrize(
    ("per_day", "expected"),
    [(0, "none"), (0.001, "under 0.01 a day"), (0.25, "0.25 a day"), (9.99, "10 a day"), (2e6, "2,000,000 a day")],
)
def test_a_rate_in_words(per_day, expected):
    assert rising.rate(per_day) == expected
