"""When a finding begins and ends in a history."""

import os
from dataclasses import replace
from datetime import date

import pytest

import gpupolicy
from gpupolicy.compare.reports import changes
from gpupolicy.history.adding import add
from gpupolicy.model.report import FLEET, Result, Scope
from tests.support import cve_reports
from tests.support.helpers import TODAY, policy
from tests.support.histories import (
    CAPPED,
    LOOSENED,
    at,
    audit_on,
    daily,
    day,
    filled,
    history_of,
    node_snapshot,
    with_racks,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.db"


def lives(path, reports, rule, **selection):
    """Return each finding of a rule as its state and its three times."""
    findings = history_of(path, reports, rules=(rule,), **selection).findings
    return [(one.state, one.first_seen, one.last_seen, one.fixed_at) for one in findings]


def on_day(number, report):
    hosts = tuple(replace(host, collected_at=at(number)) for host in report.hosts)
    return replace(report, started_at=at(number), hosts=hosts)


def test_a_finding_lasts_from_its_first_evidence_to_the_first_that_passes(path):
    reports = daily("sound", "narrow", "narrow", "narrow", "sound", "sound", "narrow")
    assert lives(path, reports, "pcie.link") == [("fixed", at(2), at(4), at(5)), ("open", at(7), at(7), None)]


@pytest.mark.parametrize(
    ("later", "state", "why"),
    [
        (lambda: audit_on(2, "no tool"), "unconfirmed", "the rule is unknown now"),
        (lambda: audit_on(2, "cap lost", LOOSENED), "unconfirmed", "the policy asks something else now"),
        (lambda: audit_on(2, "sound", "name: site"), "unconfirmed", "the rule was not judged"),
        (lambda: audit_on(2, "unreachable"), "open", None),
        (lambda: audit_on(2, {"gpu2": "sound"}), "open", None),
        (lambda: audit_on(2, "sound", only=("pcie",)), "open", None),
        (lambda: audit_on(2, "cap lost", waived=(("power.cap", None),)), "open", None),
    ],
    ids=["unknown", "loosened", "key removed", "unreachable", "missing", "partial", "waived"],
)
def test_what_fixes_nothing(path, later, state, why):
    [finding] = history_of(path, [audit_on(1, "cap lost"), later()], rules=("power.cap",)).findings
    assert (finding.state, finding.why, finding.first_seen, finding.fixed_at) == (state, why, at(1), None)
    [finding] = history_of(path, [audit_on(3, "sound")], rules=("power.cap",)).findings
    assert (finding.state, finding.why, finding.first_seen, finding.fixed_at) == ("fixed", None, at(1), at(3))


def test_a_loosened_policy_fixes_nothing_however_often_it_passes(path):
    reports = [audit_on(1, "cap lost"), audit_on(2, "cap lost", LOOSENED), audit_on(3, "new kernel", LOOSENED)]
    assert lives(path, reports, "power.cap") == [("unconfirmed", at(1), at(1), None)]


def test_a_finding_that_is_seen_again_after_a_gap_keeps_its_date(path):
    reports = daily("cap lost", "no tool", "unreachable", "cap lost")
    assert lives(path, reports, "power.cap") == [("open", at(1), at(4), None)]


def test_a_partial_audit_fixes_the_rule_that_it_runs(path):
    reports = [audit_on(1, "narrow"), audit_on(2, "sound", only=("pcie",))]
    assert lives(path, reports, "pcie.link") == [("fixed", at(1), at(1), at(2))]


def test_two_faults_of_one_device_are_two_findings(path):
    reports = daily("xid 48", "xid 48 and 74", "xid 48", "sound")
    assert lives(path, reports, "gpu.kernel_errors") == [("fixed", at(1), at(3), at(4)), ("fixed", at(2), at(2), at(3))]


def test_the_same_fault_on_another_board_is_another_finding(path):
    reports = daily("xid 48", "xid 48 on spare board")
    assert [life[:2] for life in lives(path, reports, "gpu.kernel_errors")] == [("unconfirmed", at(1)), ("open", at(2))]


def test_evidence_that_is_judged_twice_keeps_the_findings_of_both(path):
    reports = [audit_on(1, "cap lost"), audit_on(2, "cap lost", LOOSENED), audit_on(2, "cap lost")]
    assert lives(path, reports, "power.cap") == [("open", at(1), at(2), None)]
    assert history_of(path).hosts[0].verdict == "noncompliant"


def test_a_further_cve_or_a_waiver_does_not_restart_a_components_finding(path):
    reports = [
        cve_reports.audit(cve_reports.OLD),
        cve_reports.audit(cve_reports.OLD, tables=("first", "further")),
        cve_reports.audit(cve_reports.OLD, tables=("first", "further"), waivers=(cve_reports.waiver("CVE-2099-*"),)),
        cve_reports.audit(cve_reports.PARTLY_FIXED, tables=("first", "further")),
        cve_reports.audit(cve_reports.FIXED, tables=("first", "further")),
    ]
    dated = [on_day(number, report) for number, report in enumerate(reports, 1)]
    assert lives(path, dated, cve_reports.RULE) == [("fixed", at(1), at(4), at(5))]


def test_an_audit_without_the_sites_table_fixes_no_cve(path):
    reports = [on_day(1, cve_reports.audit(cve_reports.OLD)), on_day(2, cve_reports.audit(cve_reports.OLD, tables=()))]
    assert lives(path, reports, cve_reports.RULE) == [("unconfirmed", at(1), at(1), None)]


def test_a_report_from_before_a_branchs_end_does_not_fix_it(path):
    reports = [audit_on(1, "ended driver"), audit_on(2, "ended driver", as_of=date(2024, 6, 1))]
    assert lives(path, reports, "driver.lifecycle") == [("unconfirmed", at(1), at(1), None)]
    assert lives(path, [audit_on(3, "sound")], "driver.lifecycle") == [("fixed", at(1), at(1), at(3))]


def test_an_earlier_day_does_not_fix_an_old_table(path):
    reports = [audit_on(1, "sound", as_of=date(2028, 1, 1)), audit_on(2, "sound")]
    [finding] = [one for one in history_of(path, reports).findings if one.subject == "advisory table"]
    assert finding.state == "unconfirmed"


def test_a_rack_that_an_audit_leaves_out_is_not_fixed(path):
    reports = [with_racks(1, r1="fail", r2="pass"), with_racks(2, r2="pass")]
    [change] = [change for change in changes(*reports) if change.host == FLEET]
    assert (change.state, change.why) == ("unconfirmed", "the rack was not judged")
    assert lives(path, reports, "power.budget") == [("open", at(1), at(1), None)]
    assert lives(path, [with_racks(3, r1="pass")], "power.budget") == [("fixed", at(1), at(1), at(3))]
    assert [host.host for host in history_of(path).hosts] == ["gpu1"]


@pytest.mark.parametrize(("name", "number"), [("gpu2", 1), ("gpu1 (2)", 5)], ids=["older evidence", "a host twice"])
def test_a_rack_is_not_judged_on_evidence_of_different_times(path, name, number):
    mixed = with_racks(5, r1="pass")
    other = replace(mixed.hosts[0], host=name, collected_at=at(number))
    mixed = replace(mixed, scope=Scope("snapshots"), hosts=(*mixed.hosts, other))
    filled(path, [with_racks(2, r1="fail")])
    assert [host for host, _ in add(str(path), mixed).left_out] == [FLEET]
    assert lives(path, [], "power.budget") == [("open", at(2), at(2), None)]


def test_a_fault_after_a_time_of_passing_another_policy_is_a_new_finding(path):
    stricter = CAPPED.replace("500 W", "600 W")
    reports = [audit_on(1, "cap lost"), audit_on(2, "sound", stricter), audit_on(300, "cap lost", stricter)]
    assert lives(path, reports, "power.cap") == [("unconfirmed", at(1), at(1), None), ("open", at(300), at(300), None)]


def test_a_finding_goes_on_when_its_policy_is_back(path):
    reports = [audit_on(1, "cap lost"), audit_on(2, "cap lost", LOOSENED), audit_on(3, "cap lost")]
    assert lives(path, reports, "power.cap") == [("open", at(1), at(3), None)]


def test_a_smoke_command_that_is_no_longer_run_does_not_fail_its_host_for_ever(path):
    report = audit_on(1, "sound")
    [host] = report.hosts
    failed = replace(host, results=(*host.results, Result("smoke.nccl", "fail", "high", "it exited with 1")))
    assert lives(path, [replace(report, hosts=(failed,)), audit_on(2, "sound")], "smoke")[0][0] == "unconfirmed"
    assert history_of(path).hosts[0].verdict == "compliant"


def test_a_report_from_the_future_is_left_out(path):
    assert add(str(path), audit_on(36500, "sound")).left_out == [("gpu1", "the evidence has a date in the future")]


def test_an_audit_says_since_when_each_finding_is_open(path):
    filled(path, daily("sound", "xid 48", "no log"))
    [host] = add(str(path), audit_on(4, "xid 48 and 74")).report.hosts
    since = {result.message[:6]: result.since for result in host.results if result.rule == "gpu.kernel_errors"}
    assert since == {"Xid 48": at(2), "Xid 74": at(4)}
    assert all(result.since is None for result in host.results if result.status == "pass")


def test_since_and_until_keep_what_was_open_on_their_days(path):
    filled(path, daily("narrow", "sound", "sound", "narrow", "narrow", "sound"))
    first, second = ("fixed", at(1), at(1), at(2)), ("fixed", at(4), at(5), at(6))
    assert lives(path, [], "pcie.link", since=day(2)) == [first, second]
    assert lives(path, [], "pcie.link", since=day(3)) == [second]
    assert lives(path, [], "pcie.link", until=day(3)) == [first]
    assert lives(path, [], "pcie.link", since=day(3), until=day(4)) == [("open", at(4), at(4), None)]


def test_unchanged_audits_store_only_their_dates(path):
    """The readings behind a pass differ every day, and so does the age of a table that is too old."""

    def audit(number):
        report = audit_on(number, {f"gpu{host}": "narrow" for host in range(20)}, as_of=date(2028, 1, number % 3 + 1))
        results = [
            replace(result, message=f"{number} C") if result.status == "pass" else result
            for result in report.hosts[0].results
        ]
        return replace(report, hosts=tuple(replace(host, results=tuple(results)) for host in report.hosts))

    first_size = os.path.getsize(filled(path, [audit(1)]))
    size = os.path.getsize(filled(path, map(audit, range(2, 52))))
    assert size - first_size < 50 * 20 * 30


def test_snapshots_of_one_host_in_one_audit_are_one_host(path):
    snapshots = []
    for number, kind in ((3, "sound"), (1, "narrow"), (2, "narrow")):
        snapshots.append(replace(node_snapshot(kind), host="gpu1", collected_at=at(number), path=f"{number}.json"))
    report = gpupolicy.evaluate(snapshots, [policy()], as_of=TODAY)
    assert [host.host for host in report.hosts] == ["gpu1", "gpu1 (2)", "gpu1 (3)"]
    assert lives(path, [report], "pcie.link") == [("fixed", at(1), at(2), at(3))]


@pytest.mark.parametrize(
    ("collected_at", "why"),
    [(None, "has no date"), ("soon", "has no date"), ("2099-01-01T00:00:00Z", "has a date in the future")],
)
def test_saved_evidence_without_a_true_date_is_left_out_and_named(path, collected_at, why):
    report = audit_on(1, {"gpu1": "narrow", "gpu2": "narrow"})
    hosts = (report.hosts[0], replace(report.hosts[1], collected_at=collected_at))
    added = add(str(path), replace(report, scope=Scope("snapshots"), hosts=hosts))
    assert added.left_out == [("gpu2", f"the evidence {why}")]
    assert len(added.report.hosts) == 2
    assert [host.host for host in history_of(path).hosts] == ["gpu1"]


def test_a_node_whose_clock_is_wrong_is_dated_by_the_live_audit(path):
    wrong = audit_on(2, "sound")
    wrong = replace(wrong, hosts=(replace(wrong.hosts[0], collected_at="2019-01-01T00:00:00Z"),))
    assert lives(path, [audit_on(1, "narrow"), wrong], "pcie.link") == [("fixed", at(1), at(1), at(2))]
