"""How the formats show CVEs, and the day up to which bulletins are covered."""

import csv
import io
import json
from dataclasses import replace

import junitparser
import pytest

from gpupolicy import render
from gpupolicy.report import FORMATS, hardware, line, summary, terminal
from gpupolicy.report.finding_groups import group_findings
from gpupolicy.report.screen import Screen
from gpupolicy.report.ticket.triage import triage
from tests.support import metrics
from tests.support.cve_reports import (
    FIXED,
    MILD,
    OLD,
    PARTLY_FIXED,
    RULE,
    SECOND,
    THIRD,
    UNREAD,
    WORST,
    audit,
    of_an_earlier_release,
    waiver,
    with_results,
)
from tests.support.helpers import TODAY, invoke
from tests.support.reports import EVIL, mixed, unwrapped, with_hosts

EVERY_CVE = [WORST, SECOND, THIRD, MILD]
DAYS = {"nvidia": "2026-12-18", "amd": "2026-03-04"}
FORMATS_WITH_THE_PHRASE = ["terminal", "html", "markdown", "junit", "csv", "line"]


@pytest.mark.parametrize("name", FORMATS_WITH_THE_PHRASE)
def test_a_compliant_audit_gives_one_day_or_one_for_each_vendor(name):
    report = audit(FIXED)
    assert report.verdict == "compliant"
    text = unwrapped(replace(report, bulletins_until=DAYS), name)
    assert "2026-12-18 for NVIDIA and 2026-03-04 for AMD" in text
    assert "advisories 2026-12-18," not in text

    text = unwrapped(replace(report, bulletins_until=dict.fromkeys(DAYS, "2026-03-04")), name)
    assert "2026-03-04" in text
    assert "for AMD" not in text


@pytest.mark.parametrize("name", [*FORMATS_WITH_THE_PHRASE, "sarif", "cyclonedx"])
def test_the_report_of_an_earlier_release_gives_its_tables_day(name):
    report = of_an_earlier_release(audit(FIXED))
    assert "2026-03-04" in unwrapped(replace(report, knowledge={"advisories": "2026-03-04"}), name)


@pytest.mark.parametrize("name", ["terminal", "markdown", "junit", "line", "prometheus"])
def test_an_audit_without_the_rule_does_not_say_that_bulletins_are_covered(name):
    text = render(metrics.audit(a="good"), name)
    assert "bulletins" not in text
    assert "Advisories up to" not in text


def test_programs_get_each_vendors_day():
    report = replace(audit(OLD), bulletins_until=DAYS)
    assert json.loads(render(report, "sarif"))["runs"][0]["properties"]["bulletins_until"] == DAYS
    properties = json.loads(render(report, "cyclonedx"))["metadata"]["properties"]
    assert {"name": "gpupolicy:bulletins_until:amd", "value": "2026-03-04"} in properties


def test_the_metrics_have_the_days_of_the_hosts_vendors():
    def days(report):
        samples = metrics.samples(render(report, "prometheus"))
        return {labels: value for name, labels, value in samples if name == "gpupolicy_bulletins_timestamp_seconds"}

    assert days(audit(OLD)) == {'vendor="nvidia"': metrics.NOW - (TODAY.day - 18) * metrics.DAY}
    assert list(days(with_hosts(mixed(), "down1"))) == ['vendor="nvidia"', 'vendor="amd"']


def test_the_line_cuts_no_finding_for_the_day():
    report = with_results(audit(OLD), lambda result: replace(result, message="x" * 60))
    text = render(report, "line")
    assert "x" * 60 in text
    assert "bulletins" not in text
    assert len(text) <= line.LENGTH_LIMIT


def test_a_long_line_that_says_ok_keeps_the_day():
    report = audit(FIXED)
    text = render(replace(report, bulletins_until=DAYS, scope=replace(report.scope, limit="gpu," * 80)), "line")
    assert text.startswith("gpupolicy: OK")
    assert text.endswith("bulletins up to 2026-12-18 for NVIDIA and 2026-03-04 for AMD\n")
    assert len(text.strip()) <= line.LENGTH_LIMIT


def test_a_stored_day_must_be_a_date(tmp_path):
    (tmp_path / "audit.json").write_text(render(replace(audit(OLD), bulletins_until={"amd": "soon"}), "json"))
    run = invoke("report", tmp_path, "--format", "html")
    assert run.returncode == 2
    assert "'soon' is not a date" in run.stderr


@pytest.mark.parametrize("name", ["terminal", "markdown", "line"])
def test_the_short_formats_fold_the_cves_into_one_upgrade(name):
    text = render(audit(OLD, OLD), name)
    assert text.count(WORST) == 1
    assert MILD not in text


def test_the_verbose_terminal_lists_each_cve_once():
    text = "".join(terminal.render(audit(OLD, OLD, tables=("first", "unread")), Screen(width=200, verbose=True)))
    assert text.count(f"{MILD} 4.4 medium, NVIDIA 9001, fixed in 580.920.01\n") == 1
    assert f"{UNREAD} 7.8 high, NVIDIA 9003, unknown: " in text


def test_the_spreadsheet_has_the_cves_in_a_column():
    rows = csv.DictReader(io.StringIO(render(audit(OLD, waivers=(waiver(SECOND),)), "csv")))
    cves = {row["subject"]: row["cves"] for row in rows}
    assert (cves["driver"], cves[SECOND], cves[""]) == (f"{WORST} {THIRD} {MILD}", SECOND, "")


def test_junit_has_the_cves_of_a_failure():
    (suite,) = junitparser.JUnitXml.fromstring(render(audit(OLD), "junit").encode())
    (case,) = [case for case in suite if case.name == f"{RULE} driver"]
    assert f"CVEs: {', '.join(EVERY_CVE)}" in case.result[0].text


def test_sarif_has_the_cves_of_failures_and_of_the_rest():
    report = audit(OLD, waivers=(waiver(SECOND),))
    (run,) = json.loads(render(report, "sarif"))["runs"]
    (result,) = run["results"]
    assert result["properties"]["cves"] == [WORST, THIRD, MILD]
    assert MILD in result["message"]["text"]
    notifications = run["invocations"][0]["toolExecutionNotifications"]
    assert {"cves": [SECOND]} in [notification.get("properties") for notification in notifications]


def test_findings_that_differ_only_in_their_cves_are_not_merged():
    report = audit(OLD, OLD, OLD)
    *others, last = report.hosts
    fewer = tuple(replace(result, cves=result.cves[:3]) for result in last.results)
    groups = group_findings(replace(report, hosts=(*others, replace(last, results=fewer))))
    assert [list(group.hosts) for group in groups if group.result.subject == "driver"] == [["n1", "n2"], ["n3"]]


def test_an_unread_bulletin_is_one_warning_for_a_fleet_and_comes_after_the_others():
    report = audit(OLD, PARTLY_FIXED, FIXED, tables=("first", "unread"))
    report = with_results(
        report, lambda result: replace(result, status="warn", severity="low") if result.rule != RULE else result
    )
    warnings = [group for group in group_findings(report) if group.result.status == "warn"]
    assert warnings[0].result.rule == "gpu.count"
    (unread,) = [group for group in warnings if group.result.subject == "NVIDIA 9003"]
    assert list(unread.hosts) == ["n1", "n2", "n3"]
    assert unread.result.observed == f"{OLD}, {PARTLY_FIXED}, {FIXED}"


def test_an_unread_bulletin_leaves_a_healthy_node_healthy():
    report = with_hosts(mixed(), "ok1")
    (host,) = report.hosts
    warnings = [result for result in audit(FIXED, tables=("unread",)).hosts[0].results if result.status == "warn"]
    assert warnings
    host = replace(host, results=(*host.results, *warnings))
    assert (hardware.state_of(host), triage(host).outcome) == ("sound", "sound")
    assert render(replace(report, hosts=(host,)), "line").startswith("gpupolicy: OK ")


def test_the_cves_of_an_expired_waiver_are_still_an_old_drivers():
    report = audit(OLD, waivers=(waiver(WORST, expires="2026-01-01"),))
    assert summary.headline(replace(report, scope=replace(report.scope, only=None))).endswith("for an old driver")


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "json"])
def test_a_tables_text_stays_text(name):
    def change(result):
        return replace(result, cves=tuple(replace(cve, id=f"{EVIL}.", note=EVIL) for cve in result.cves))

    text = render(with_results(audit(OLD), change), name)
    assert "\x1b" not in text
    if name in ("html", "junit"):
        assert "<img src=x" not in text
