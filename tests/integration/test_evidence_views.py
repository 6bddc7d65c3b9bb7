"""`--max-age`, and what every view says of saved evidence: its kind, its age, and the files that were not read."""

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
from gpupolicy import InputError, Snapshot, Waiver, audit, render
from gpupolicy.collector.source import Source
from gpupolicy.model import units
from gpupolicy.model.report import NotRead
from gpupolicy.report import FORMATS
from tests.integration.test_compare import saved
from tests.support.cases.devices import uncorrectable
from tests.support.helpers import cli, policy, results, validator
from tests.support.nodes import Nvidia
from tests.support.reports import EVIL, snapshot

DAY = 86400
ONLY = ["gpu"]  # no rule of this family depends on today's date


@cache
def healthy():
    return replace(snapshot("node1"), path="node1.json.gz")


def ago(**span):
    return (datetime.now(timezone.utc) - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def collected(moment, host="node1", **fields):
    return replace(healthy(), host=host, collected_at=moment, **fields)


def capture(host, origin, moment):
    evidence = {"command": {"nvidia-smi -q -x": {"status": 0, "stdout": Nvidia().xml(), "stderr": ""}}}
    return Snapshot(host, "capture", moment, evidence=evidence, path=host, origin=origin)


def judged(*snapshots, **options):
    return gpupolicy.evaluate(snapshots, only=ONLY, **options)


def unwrapped(report, name):
    return " ".join(render(report, name).split())


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("7d", 7 * DAY), ("1w", 7 * DAY), ("36h", 129600), ("1h30m", 5400), ("1d 12h", 129600), ("2 Weeks", 14 * DAY)],
)
def test_durations(text, seconds):
    assert units.max_age_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "7", "0d", "-1d", "1h30", "30m1h", "1h1h", "1y", "1M", "1,5d", "999999999999w"])
def test_a_bad_max_age_is_refused(text):
    with pytest.raises(InputError, match="--max-age"):
        judged(healthy(), max_age=text)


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
    ("moment", "reason", "says"),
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
def test_evidence_that_is_not_known_to_be_fresh_makes_its_host_incomplete(moment, reason, says):
    assert judged(collected(moment)).exit_code == 0
    report = judged(collected(moment), collected(ago(days=6), "fresh"), max_age="7d")
    assert {host.host: host.verdict for host in report.hosts} == {"node1": "incomplete", "fresh": "compliant"}
    assert report.exit_code == 3
    (result,) = results(report.hosts[1], "evidence.age")
    assert result.reason.value == reason
    for name in FORMATS.keys() - {"prometheus"}:
        assert says in unwrapped(report, name), name
    validator("report").validate(json.loads(render(report, "json")))


def test_a_clock_or_a_time_zone_may_be_a_little_ahead():
    snapshots = (collected(ago(minutes=-5)), capture("tokyo", "nvidia-smi -q", ago(hours=-9)))
    assert judged(*snapshots, max_age=timedelta(hours=1)).verdict == "compliant"


def test_a_failure_in_old_evidence_still_fails():
    report = judged(replace(snapshot("node1", uncorrectable), collected_at=ago(days=30)), max_age="1w")
    assert report.exit_code == 1
    assert {r.rule for r in report.hosts[0].results if r.status in ("fail", "unknown")} == {"gpu.ecc", "evidence.age"}


def test_fresh_evidence_alone_is_no_pass_and_old_evidence_cannot_be_waived():
    fresh = gpupolicy.evaluate([capture("a", None, ago(hours=1))], only="boot.driver", max_age="1d")
    assert fresh.verdict == "incomplete"
    waiver = Waiver("evidence.age", ("*",), "ops", "A test.", "2999-01-01")
    assert judged(collected(ago(days=2)), max_age="1d", waivers=[waiver]).verdict == "incomplete"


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
    assert judged(collected("2025-03-01T12:00:00Z"), max_age="7d", as_of=date.fromisoformat(as_of)).verdict == verdict


def test_new_evidence_meets_the_limit_as_of_an_earlier_day():
    assert judged(collected(ago(hours=1)), max_age="7d", as_of=date(2025, 1, 1)).verdict == "compliant"


def test_old_limits_do_not_show_that_a_rack_keeps_its_budget():
    rack = {"rack": "r1", "rack_size": 2}
    snapshots = [collected(ago(hours=1), "a", **rack), collected(ago(days=9), "b", **rack)]
    policies = [policy("power: {rack_budget: 10 kW}")]
    assert gpupolicy.evaluate(snapshots, policies).results[0].status == "pass"
    assert gpupolicy.evaluate(snapshots, policies, max_age="7d").results[0].status == "unknown"


@cache
def replay():
    report = judged(
        capture("bug1", "nvidia-bug-report", "2025-03-01T12:00:00Z"),
        capture("smi1", None, None),
        collected("2025-03-20T00:00:00Z"),
        Snapshot("down1", error="unreachable"),
        as_of=date(2025, 3, 27),
    )
    notes = [NotRead(f"saved/note{number:02}.txt", "is no evidence") for number in range(40)]
    return replace(report, not_read=(*notes, NotRead("saved/loop", "is a link to itself")))


SAYS = {
    "json": ['"oldest_age_s": 2289599', '"undated_hosts": 1', '"origin":"nvidia-bug-report"', "saved/note39.txt"],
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


@pytest.mark.parametrize("name", FORMATS)
def test_every_view_of_a_replay_and_of_its_stored_report_describes_the_evidence(name, tmp_path):
    text = unwrapped(replay(), name)
    assert [words for words in SAYS.get(name, IN_WORDS) if words not in text] == []
    (tmp_path / "audit.json").write_text(render(replay(), "json"))
    assert unwrapped(gpupolicy.load_report(tmp_path / "audit.json"), name) == text


@pytest.mark.parametrize("name", ["terminal", "html", "markdown", "junit"])
def test_each_host_has_its_kind_of_file_and_its_date(name):
    assert "nvidia-bug-report, collected 2025-03-01T12:00:00Z, 26 days old" in unwrapped(replay(), name)
    assert "vendor tool output, no date" in unwrapped(replay(), name)


def test_files_that_were_not_read_are_bounded_in_the_terminal_and_whole_elsewhere():
    assert "saved/note04.txt and 35 more: is no evidence" in unwrapped(replay(), "terminal")
    many = replace(replay(), not_read=tuple(NotRead(f"f{number}", f"reason {number}") for number in range(500)))
    assert render(many).count("Not read") == 6
    assert "495 more" in render(many)
    rows = csv.DictReader(io.StringIO(render(many, "csv")))
    assert sum(row["reason"] == "not_read" for row in rows) == 500
    validator("report").validate(json.loads(render(many, "json")))


def test_the_name_of_a_file_stays_text():
    report = replace(judged(capture("a", EVIL, EVIL), healthy()), not_read=(NotRead(EVIL, EVIL),))
    xml = junitparser.JUnitXml.fromstring(render(report, "junit").encode())
    stated = (xml.tests, xml.skipped, xml.errors)
    xml.update_statistics()
    assert stated == (xml.tests, xml.skipped, xml.errors)
    for name in FORMATS:
        assert "\x1b" not in render(report, name)
    for name in ("html", "markdown"):
        assert "<img" not in render(report, name)


def test_what_a_replay_leaves_out_reaches_the_report_and_keeps_the_verdict(tmp_path):
    saved(tmp_path / "nodes", node1=healthy())
    source = Source(snapshots=(str(tmp_path / "nodes"),))

    def progress(items, total):
        yield from items
        source.not_read.append(NotRead("notes.txt", "is no evidence"))

    report = audit.evaluate(replace(source, progress=progress), audit.load_policies(()), only=ONLY)
    assert report.not_read == (NotRead("notes.txt", "is no evidence"),)
    assert report.verdict == "compliant"


def test_the_command_line(tmp_path):
    saved(tmp_path / "nodes", node1=collected(ago(days=9, hours=1)))
    command = ("audit", "--snapshots", tmp_path / "nodes", "--only", "gpu", "--max-age")
    old = cli(*command, "1w")
    assert old.returncode == 3
    assert "9 days old" in " ".join(old.stdout.split())
    assert cli(*command, "10d").returncode == 0
    refused = cli(*command, "7")
    assert refused.returncode == 2
    assert "needs a unit" in refused.stderr
    assert "Collect the evidence again" in cli("explain", "evidence.age").stdout
