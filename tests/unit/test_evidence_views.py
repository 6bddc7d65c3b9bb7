"""`--max-age`, and what every format says about saved evidence and about files not read."""

import csv
import io
import json
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone
from functools import cache

import junitparser
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpupolicy
from gpupolicy import InputError, Waiver, audit, render
from gpupolicy.collector.source import Source
from gpupolicy.model import units
from gpupolicy.model.report import NotRead
from gpupolicy.report import FORMATS, RESULT_FORMATS
from tests.support.cases.devices import uncorrectable
from tests.support.helpers import invoke, policy, results, validator
from tests.support.reports import EVIL, capture, healthy, replay, saved, snapshot, unwrapped

DAY = 86400
ONLY = ["gpu"]  # no rule of this family depends on today's date


def ago(**span):
    return (datetime.now(timezone.utc) - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def collected(timestamp, host="node1", **fields):
    """Return the snapshot of a healthy node as if it was read from a file with this date."""
    return replace(healthy(), host=host, path="node1.json.gz", collected_at=timestamp, **fields)


def evaluate(*snapshots, **options):
    return gpupolicy.evaluate(snapshots, only=ONLY, **options)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("7d", 7 * DAY),
        ("1w", 7 * DAY),
        ("36h", 129600),
        ("1h30m", 5400),
        ("1d 12h", 129600),
        ("2 Weeks", 14 * DAY),
    ],
)
def test_durations(text, seconds):
    assert units.max_age_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "7", "0d", "-1d", "1h30", "30m1h", "1h1h", "1y", "1M", "1,5d", "999999999999w"])
def test_a_bad_max_age_is_refused(text):
    with pytest.raises(InputError, match="--max-age"):
        evaluate(healthy(), max_age=text)


@settings(max_examples=200, derandomize=True)
@given(st.text("0123456789.wdhms ", max_size=12))
def test_any_text_is_a_duration_or_is_refused(text):
    try:
        seconds = units.max_age_seconds(text)
    except ValueError as error:
        assert text in str(error)
    else:
        assert 0 < seconds <= units.MAX_AGE_LIMIT_DAYS * DAY


@pytest.mark.parametrize(
    ("timestamp", "reason", "says"),
    [
        (ago(days=7, minutes=1), "stale", "is older than --max-age 7d"),
        (None, "undated", "has no date"),
        ("last Tuesday", "undated", "has no date"),
        ("2026-02-30T00:00:00Z", "undated", "has no date"),
        (ago(hours=-6), "undated", "in the future"),
        ("9999-12-31T23:59:59Z", "undated", "in the future"),
    ],
    ids=["old", "none", "words", "impossible", "ahead", "far ahead"],
)
def test_evidence_that_is_not_known_to_be_fresh_makes_its_host_incomplete(timestamp, reason, says):
    assert evaluate(collected(timestamp)).exit_code == 0
    report = evaluate(collected(timestamp), collected(ago(days=6), "fresh"), max_age="7d")
    verdicts = {host.host: host.verdict for host in report.hosts}
    assert verdicts == {"node1": "incomplete", "fresh": "compliant"}
    assert report.exit_code == 3
    (result,) = results(report.hosts[1], "evidence.age")
    assert result.reason.value == reason
    for name in RESULT_FORMATS.keys() - {"prometheus"}:
        assert says in unwrapped(report, name), name
    validator("report").validate(json.loads(render(report, "json")))


def test_a_clock_or_a_time_zone_may_be_a_little_ahead():
    snapshots = (collected(ago(minutes=-5)), capture("tokyo", "nvidia-smi -q", ago(hours=-9)))
    assert evaluate(*snapshots, max_age=timedelta(hours=1)).verdict == "compliant"


def test_a_failure_in_old_evidence_still_fails():
    broken = replace(snapshot("node1", uncorrectable), collected_at=ago(days=30))
    report = evaluate(broken, max_age="1w")
    assert report.exit_code == 1
    troubles = {}
    for result in report.hosts[0].results:
        if result.status in ("fail", "unknown"):
            troubles[result.rule] = result.status
    assert troubles == {"gpu.ecc": "fail", "evidence.age": "unknown"}


def test_fresh_evidence_alone_is_no_pass():
    fresh = gpupolicy.evaluate([capture("a", None, ago(hours=1))], only="boot.driver", max_age="1d")
    assert fresh.verdict == "incomplete"


def test_old_evidence_cannot_be_waived():
    waiver = Waiver("evidence.age", ("*",), "ops", "A test.", "2999-01-01")
    assert evaluate(collected(ago(days=2)), max_age="1d", waivers=[waiver]).verdict == "incomplete"


@pytest.mark.parametrize(
    ("as_of", "verdict"),
    [
        ("2025-03-05", "compliant"),
        ("2025-03-09", "incomplete"),
        ("2025-01-01", "incomplete"),  # before the evidence, which is then as old as it is today
        ("2999-01-01", "incomplete"),
    ],
)
def test_the_age_is_counted_to_the_as_of_day(as_of, verdict):
    day = date.fromisoformat(as_of)
    assert evaluate(collected("2025-03-01T12:00:00Z"), max_age="7d", as_of=day).verdict == verdict


def test_new_evidence_meets_the_limit_as_of_an_earlier_day():
    report = evaluate(collected(ago(hours=1)), max_age="7d", as_of=date(2025, 1, 1))
    assert report.verdict == "compliant"


def test_old_limits_do_not_show_that_a_rack_keeps_its_budget():
    rack = {"rack": "r1", "rack_size": 2}
    snapshots = [collected(ago(hours=1), "a", **rack), collected(ago(days=9), "b", **rack)]
    policies = [policy("power: {rack_budget: 10 kW}")]
    assert gpupolicy.evaluate(snapshots, policies).results[0].status == "pass"
    assert gpupolicy.evaluate(snapshots, policies, max_age="7d").results[0].status == "unknown"


SAYS = {
    "json": [
        '"oldest_age_s": 2289599',
        '"undated_hosts": 1',
        '"origin":"nvidia-bug-report"',
        "saved/note39.txt",
    ],
    "line": ["read 2025-03-01, 26 days old", "1 with no date", "41 not read"],
    "prometheus": [
        "gpupolicy_evidence_oldest_age_seconds 2289599",
        "gpupolicy_evidence_undated_hosts 1",
        "gpupolicy_files_not_read 41",
        'host="bug1",origin="nvidia-bug-report"',
    ],
}
IN_WORDS = [
    "collected 2025-03-01 to 2025-03-20, the oldest 26 days old",
    "the evidence of 1 host has no date",
    "nvidia-bug-report (1)",
    "vendor tool output (1)",
    "41 files not read",
    "saved/note00.txt",
    "is a link to itself",
]


@pytest.mark.parametrize("name", RESULT_FORMATS)
def test_every_format_describes_the_evidence_of_a_replay(name):
    text = unwrapped(replay(), name)
    for words in SAYS.get(name, IN_WORDS):
        assert words in text


@pytest.mark.parametrize("name", FORMATS)
def test_the_stored_report_of_a_replay_reads_the_same(name, tmp_path):
    path = tmp_path / "audit.json"
    path.write_text(render(replay(), "json"))
    assert unwrapped(gpupolicy.load_report(path), name) == unwrapped(replay(), name)


@pytest.mark.parametrize("name", ["terminal", "html", "markdown", "junit"])
def test_each_host_has_its_kind_of_file_and_its_date(name):
    text = unwrapped(replay(), name)
    assert "nvidia-bug-report, collected 2025-03-01T12:00:00Z, 26 days old" in text
    assert "vendor tool output, no date" in text


def with_500_reasons():
    not_read = [NotRead(f"f{number}", f"reason {number}") for number in range(500)]
    return replace(replay(), not_read=tuple(not_read))


def test_the_terminal_lists_only_the_first_files_not_read():
    assert "saved/note04.txt and 35 more: is no evidence" in unwrapped(replay(), "terminal")


def test_the_terminal_lists_only_the_first_reasons():
    text = render(with_500_reasons())
    assert text.count("Not read") == 6
    assert "495 more" in text


def test_csv_lists_every_file_not_read():
    rows = csv.DictReader(io.StringIO(render(with_500_reasons(), "csv")))
    assert sum(row["reason"] == "not_read" for row in rows) == 500


def test_json_lists_every_file_not_read():
    document = json.loads(render(with_500_reasons(), "json"))
    assert len(document["not_read"]) == 500
    validator("report").validate(document)


@cache
def with_hostile_file_names():
    report = evaluate(capture("a", EVIL, EVIL), collected(ago(hours=1)))
    return replace(report, not_read=(NotRead(EVIL, EVIL),))


@pytest.mark.parametrize("total", ["tests", "skipped", "errors"])
def test_junit_totals_count_the_files_not_read(total):
    xml = junitparser.JUnitXml.fromstring(render(with_hostile_file_names(), "junit").encode())
    stated = getattr(xml, total)
    xml.update_statistics()
    assert stated == getattr(xml, total)


@pytest.mark.parametrize("name", FORMATS)
def test_the_name_of_a_file_cannot_control_a_terminal(name):
    assert "\x1b" not in render(with_hostile_file_names(), name)


@pytest.mark.parametrize("name", ["html", "markdown"])
def test_the_name_of_a_file_is_not_markup(name):
    assert "<img" not in render(with_hostile_file_names(), name)


def test_what_a_replay_leaves_out_reaches_the_report_and_keeps_the_verdict(tmp_path):
    saved(tmp_path / "nodes", node1=healthy())
    source = Source(snapshots=(str(tmp_path / "nodes"),))

    def progress(items, total):
        yield from items
        source.not_read.append(NotRead("notes.txt", "is no evidence"))

    report = audit.evaluate(replace(source, progress=progress), audit.load_policies(()), only=ONLY)
    assert report.not_read == (NotRead("notes.txt", "is no evidence"),)
    assert report.verdict == "compliant"


@pytest.fixture
def audit_nine_days_later(tmp_path):
    """Return a function that audits a snapshot of nine days ago with a --max-age."""
    saved(tmp_path, node1=collected(ago(days=9, hours=1)))

    def run(max_age):
        return invoke("audit", "--snapshots", tmp_path, "--only", "gpu", "--max-age", max_age)

    return run


def test_the_command_exits_3_for_old_evidence(audit_nine_days_later):
    run = audit_nine_days_later("1w")
    assert run.returncode == 3
    assert "9 days old" in " ".join(run.stdout.split())


def test_the_command_exits_0_for_evidence_within_the_limit(audit_nine_days_later):
    assert audit_nine_days_later("10d").returncode == 0


def test_the_command_refuses_a_limit_without_a_unit(audit_nine_days_later):
    run = audit_nine_days_later("7")
    assert run.returncode == 2
    assert "needs a unit" in run.stderr


def test_the_rule_on_old_evidence_can_be_explained():
    assert "Collect the evidence again" in invoke("explain", "evidence.age").stdout
