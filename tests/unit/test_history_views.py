"""The terminal, JSON and CSV formats of a history."""

import csv
import io
import json
from dataclasses import replace

import pytest

from gpupolicy.model.errors import InputError
from gpupolicy.model.history import Event, Selection, TimeToFix
from gpupolicy.model.report import FLEET
from gpupolicy.report import HISTORY_FORMATS
from gpupolicy.report.history import summary
from gpupolicy.report.html import trend_chart
from tests.support.helpers import validator
from tests.support.history_views import (
    GPU,
    SERIAL,
    at,
    day,
    finding,
    fixed,
    fleet,
    history,
    host_state,
    hostile,
    render,
    rising_counter,
    trend,
)
from tests.support.reports import EVIL

TWO_HOSTS = (host_state("a1"), host_state("a2"))


def terminal(value, verbose=False):
    """Return the terminal format with each run of white space as one space."""
    return " ".join(render(value, "terminal", verbose=verbose).split())


def csv_rows(value):
    return list(csv.DictReader(io.StringIO(render(value, "csv"), newline="")))


def test_the_headline_counts_the_hosts_and_the_findings():
    assert terminal(fleet()).startswith(
        "NON-COMPLIANT 201 hosts as last audited, up to 2026-12-31: 198 compliant, 1 incomplete, 2 non-compliant; "
        "1 of them not audited for over 7 days "
        "Findings 403 open (2 failed, 400 warned, 1 waived), 1 unconfirmed, 60 fixed "
    )


def test_the_headline_of_a_past_day_names_it_and_counts_old_evidence_from_it():
    hosts = [host_state("a1", audited_days_ago=40), host_state("a2", audited_days_ago=40)]
    past = history(hosts, newest_evidence=at(40), selection=Selection(until=day(33)))
    assert terminal(past).startswith("COMPLIANT 2 hosts on 2026-11-28: 2 compliant Findings")
    later = replace(past, selection=Selection(until=day(32)))
    assert "2 compliant; 2 of them not audited for over 7 days" in terminal(later)


def test_the_headline_of_one_host_says_since_when():
    text = terminal(history([host_state("a1", "incomplete", 3)]))
    assert text.startswith("INCOMPLETE a1: incomplete since 2026-11-03, last audited on 2026-12-28")


def test_a_racks_failure_makes_compliant_hosts_a_non_compliant_fleet():
    rack = finding(FLEET, "power.budget", 3)
    assert terminal(history(TWO_HOSTS, [rack], racks="noncompliant")).startswith("NON-COMPLIANT 2 hosts")
    assert terminal(history([], [rack], racks="noncompliant")).startswith("NON-COMPLIANT no host is selected")


def test_an_empty_selection_does_not_look_healthy():
    empty = history(selection=Selection(hosts=("a1",), until="0001-01-01"))
    assert terminal(empty) == "NO EVIDENCE the history has no audit of a1 up to 0001-01-01 Scope only a1"
    assert json.loads(render(empty, "json"))["findings"] == []
    assert render(empty, "csv").count("\n") == 1


def test_selected_rules_without_findings_are_not_said_to_pass():
    text = terminal(history(TWO_HOSTS, selection=Selection(rules=("gpu.ecc",)), pruned_before=day(300)))
    assert "none of the selected rules has a finding. That is also so if they never ran" in text
    assert "only the findings of gpu.ecc, but the verdicts of all rules" in text
    assert "what was fixed before 2026-03-06 was pruned" in text


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ((9, 1, 0, 4), "better than on 2026-12-30: findings not fixed 5 -> 4, hosts not compliant 2 -> 1"),
        ((8, 2, 0, 6), "worse than on 2026-12-30: findings not fixed 5 -> 6, hosts not compliant 2 -> 2"),
        ((7, 3, 0, 4), "partly better and partly worse than on 2026-12-30: "),
        ((8, 0, 2, 5), "the same as on 2026-12-30: "),  # hosts that went silent are no progress
        ((9, 2, 0, 5), "the same as on 2026-12-30: findings not fixed 5 -> 5, hosts not compliant 2 -> 2, hosts in"),
    ],
)
def test_the_trend_in_words(now, expected):
    assert summary.trend(history(TWO_HOSTS, trend=trend((8, 2, 0, 5), now))).startswith(expected)


def test_the_trend_starts_30_days_ago_or_with_the_period():
    assert "better than on 2026-12-01: findings not fixed 434 -> 404" in terminal(fleet())
    assert "than on 2026-01-01" in summary.trend(replace(fleet(), selection=Selection(since=day(364))))
    assert "hosts" not in summary.trend(replace(fleet(), selection=Selection(rules=("gpu",))))
    assert summary.trend(history(TWO_HOSTS, trend=trend((2, 0, 0, 0)))) is None


def test_standing_warnings_are_folded_and_come_after_the_failures():
    text = terminal(fleet())
    in_order = [
        f"gpu0007 {GPU} serial {SERIAL}: since 2026-11-03 (58 days)",
        "since 2026-12-28 (3 days)",
        "gpu[0001-0200] (200 hosts): since 2026-01-01 (364 days)",
        "gpu[0001-0200] (200 hosts): since 2026-10-02 (90 days)",
    ]
    places = [text.index(part) for part in in_order]
    assert places == sorted(places)


def test_a_rule_with_many_messages_hides_no_other_failure():
    findings = [finding(f"a{number}", "host.disk", 100, f"{number}% is used") for number in range(50)]
    findings += [finding("b1", f"site.check{number}", 1) for number in range(12)]
    value = history(TWO_HOSTS, findings)
    text = terminal(value)
    assert all(f"site.check{number}:" in text for number in range(12))
    assert "and 49 more findings, of host.disk; --verbose lists them" in text
    assert terminal(value, verbose=True).count("host.disk:") == 50


def test_scattered_hosts_are_counted_and_verbose_dates_each():
    value = history(TWO_HOSTS, [finding(f"gpu{2 * number:03}", "gpu.ecc", 50 - number) for number in range(40)])
    expected = "gpu000, gpu002, gpu004 and 37 more: since 2026-11-11 (50 days); the newest since 2026-12-20"
    assert expected in terminal(value)
    assert "gpu078: since 2026-12-20 (11 days)" in terminal(value, verbose=True)


def test_an_unconfirmed_finding_is_apart_and_has_its_reason():
    before, after = terminal(fleet()).split("Unconfirmed findings")
    assert "gpu0011" not in before
    assert "gpu0011: since 2026-12-01 (30 days), unconfirmed, last seen 2026-12-06 why: the policy was changed" in after


def test_hosts_without_recent_results_are_named():
    assert "UNKNOWN gpu0100 not audited since 2026-11-21" in terminal(fleet())
    assert "UNKNOWN gpu0101 not assessed: unreachable: No route to host" in terminal(fleet())
    stale = history(TWO_HOSTS, [finding("a1", "gpu.ecc", 50, last_seen=at(40))])
    assert "a1: since 2026-11-11 (50 days), last seen 2026-11-21" in terminal(stale)


def test_a_period_says_what_was_found_and_fixed():
    findings = [finding("a1", "gpu.ecc", 50), finding("a1", "pcie.link", 2), fixed("a2", "gpu.count", 20, 15)]
    text = terminal(history(TWO_HOSTS, findings, selection=Selection(since=day(10))))
    assert "Period 1 found and 1 fixed since 2026-12-21" in text
    found, fixes = text.split("Found since 2026-12-21")[1].split("Fixed since 2026-12-21")
    assert "pcie.link" in found
    assert "gpu.ecc" not in found
    assert "FIXED gpu.count: it was broken a2: fixed 2026-12-26 after 15 days" in fixes


def test_a_period_without_audits_is_not_a_quiet_one():
    value = history(TWO_HOSTS, selection=Selection(since="2027-01-01", until="2027-01-02"))
    assert "no evidence was collected from 2027-01-01 to 2027-01-02" in terminal(value)


def test_a_timeline_folds_the_devices_of_one_event():
    events = [Event("a1", at(5), "found", "over the cap", "power.cap", f"gpu{index}", "fail") for index in range(8)]
    events.append(Event("a1", at(4), "changed", "over the cap", "power.cap", "gpu0", "waived"))
    events.append(Event("a1", at(3), "fixed", "over the cap", "power.cap", "gpu0", "waived"))
    assert terminal(history(TWO_HOSTS, timeline=tuple(events))).endswith(
        "Timeline of a1, in UTC "
        "2026-12-26 06:00 failed power.cap gpu0, gpu1, gpu2 and 5 more: over the cap "
        "2026-12-27 06:00 now waived power.cap gpu0: over the cap "
        "2026-12-28 06:00 fixed power.cap gpu0: over the cap"
    )


def test_each_cut_is_counted_and_verbose_cuts_nothing():
    events = [Event(f"a{host}", at(30 - step), "version", f"step {step}.") for host in range(4) for step in range(30)]
    value = history(
        [host_state(f"old{number}", audited_days_ago=10 + number) for number in range(8)],
        [fixed("a1", "gpu.ecc", 9, 1)],
        timeline=tuple(events),
        repeat_offenders=fleet().repeat_offenders * 7,
        rising_counters=(rising_counter("a1"),) * 9,
        time_to_fix=fleet().time_to_fix * 4,
    )
    text = terminal(value)
    boards = "2 more boards, 2 of them open"
    for cut in ("3 more hosts", "the timelines of 1 more host", boards, "4 more counters", "6 more rules"):
        assert f"and {cut}; --verbose lists them" in text
    assert "10 earlier events left out" in text
    assert "step 29." in text

    everything = terminal(value, verbose=True)
    assert "--verbose" not in everything
    assert everything.count("step 0.") == 4
    assert "a1: fixed 2026-12-23 after 24 hours" in everything


def test_offenders_counters_and_times_to_fix():
    text = terminal(fleet())
    assert f"OPEN {SERIAL}: 3 incidents from 2026-03-06 to 2026-12-31 in gpu-node" in text
    assert "corrected PCIe errors, 1,200 a day since 2026-12-28 (before: 0.5 a day), 3,700 in all" in text
    assert "all rules 60 404 3 days 9 days 120 days" in text
    assert "gpu.ecc 0 1 - - -" in text


@pytest.mark.parametrize("verbose", [False, True])
def test_it_fits_80_columns(verbose):
    long_rule = TimeToFix(f"site.{'x' * 50}", 40000, 3000, 60, 7000, 10**8)
    value = replace(fleet(), time_to_fix=(long_rule, *fleet().time_to_fix), selection=Selection(since=day(364)))
    assert max(len(line) for line in render(value, "terminal", 80, verbose).splitlines()) <= 80


@pytest.mark.parametrize("verbose", [False, True])
def test_a_terminal_gets_no_control_characters(verbose):
    assert render(hostile(), "terminal", verbose=verbose).replace("\n", "").isprintable()


def test_the_json_follows_its_schema_and_keeps_the_text():
    for value in (fleet(), hostile(), history()):
        validator("history").validate(json.loads(render(value, "json")))
    document = json.loads(render(hostile(), "json"))
    assert document["format"] == "gpupolicy.history/1"
    assert list(document["findings"][0])[:6] == ["host", "rule", "subject", "first_seen", "last_seen", "fixed_at"]
    assert document["findings"][0]["message"] == EVIL


def test_a_large_history_has_the_same_json_without_indentation():
    small = json.loads(render(fleet(), "json"))
    text = render(replace(fleet(), findings=fleet().findings * 5), "json")
    assert text.count("\n") == 1
    assert json.loads(text) == small | {"findings": small["findings"] * 5}


def test_the_csv_has_a_row_for_each_finding_with_the_values_of_the_json():
    expected = []
    for entry in json.loads(render(fleet(), "json"))["findings"]:
        expected.append({name: "" if value is None else str(value) for name, value in entry.items()})
    assert csv_rows(fleet()) == expected


def test_the_csv_has_no_formula():
    rows = csv_rows(hostile())
    assert len(rows) == 3
    for column in ("host", "rule", "subject", "message", "observed", "serial"):
        assert rows[0][column].startswith("'=cmd|' /C calc'!A0;'@SUM(1)")


def test_another_format_is_refused():
    with pytest.raises(InputError, match=", ".join(HISTORY_FORMATS)):
        render(fleet(), "sarif")


def test_a_chart_has_a_step_for_each_change():
    drawing = trend_chart.drawings(trend((0, 1, 0, 0), (0, 1, 0, 0), (0, 3, 0, 0)))[0]
    assert drawing.top == 3
    assert [path for _, path in drawing.lines] == ["M0 2H2V0H3", "M0 3H3"]
    assert [tick.day for tick in drawing.day_ticks] == ["2026-12-29", "2026-12-30", "2026-12-31"]
