"""What a history says of hosts, boards and the fleet."""

from dataclasses import replace

import pytest

from gpupolicy.history.adding import add
from gpupolicy.model.counters import CounterGroup, Counters
from gpupolicy.model.history import Day, TimeToFix
from gpupolicy.model.units import DAY_S
from gpupolicy.report import rising as wording
from gpupolicy.report.history import summary
from tests.support.histories import (
    SECOND_SERIAL,
    SPARE_SERIAL,
    at,
    audit_on,
    daily,
    day,
    filled,
    history_of,
    with_racks,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.db"


def timeline(path, reports, rule):
    events = history_of(path, reports, hosts=("gpu1",), rules=(rule,)).timeline
    return [(event.at, event.kind) for event in events], [event.text for event in events]


def test_a_timeline_has_findings_versions_and_gaps(path):
    reports = daily("sound", "cap lost", "no tool", "cap lost", "unreachable", "new kernel")
    kinds, texts = timeline(path, reports, "power.cap")
    assert kinds == [
        (at(1), "first_audit"),
        (at(2), "found"),
        (at(3), "unconfirmed"),
        (at(4), "changed"),
        (at(5), "not_assessed"),
        (at(6), "assessed"),
        (at(6), "version"),
        (at(6), "fixed"),
    ]
    assert texts[6] == "kernel 6.8.0-85-generic -> 6.8.0-90-generic"


@pytest.mark.parametrize("between", ["sound", "off the bus", "no tool", "unreachable"])
def test_a_board_is_seen_to_be_swapped_whatever_came_between(path, between):
    kinds, texts = timeline(path, daily("sound", between, "spare board", between), "power.cap")
    swaps = [(kind, text) for kind, text in zip(kinds, texts, strict=True) if kind[1] in ("swapped", "version")]
    assert swaps[0][0] == (at(3), "swapped")
    assert f"{SECOND_SERIAL} -> {SPARE_SERIAL}" in swaps[0][1]
    assert len(swaps) == (2 if between == "sound" else 1)


def test_a_board_that_fails_again_in_another_host_is_a_repeat_offender(path):
    reports = [
        audit_on(1, {"gpu1": "xid 48 on spare board"}),
        audit_on(2, {"gpu1": "sound", "gpu2": "spare board"}),
        audit_on(3, {"gpu1": "sound", "gpu2": "off the bus"}),  # it no longer gives its serial number
    ]
    [offender] = history_of(path, reports).repeat_offenders
    assert (offender.serial, offender.incidents, offender.hosts) == (SPARE_SERIAL, 2, ("gpu1", "gpu2"))
    assert (offender.first_seen, offender.last_seen, offender.is_open) == (at(1), at(3), True)
    assert history_of(path, hosts=("gpu1",)).repeat_offenders == (offender,)


@pytest.mark.parametrize(
    "kinds",
    [("sound", "off the bus", "off the bus"), ("cap lost", "sound", "cap lost"), ("xid 48", "no log", "xid 48")],
    ids=["one fault that fails two rules", "a setting", "one fault with a gap"],
)
def test_what_makes_no_repeat_offender(path, kinds):
    assert history_of(path, daily(*kinds)).repeat_offenders == ()


def test_the_time_to_fix_counts_only_what_was_fixed(path):
    fixed_on = {"gpu1": 2, "gpu2": 3, "gpu3": 10, "gpu4": 99}
    reports = []
    for number in (1, 2, 3, 10):
        reports.append(
            audit_on(number, {host: "narrow" if number < end else "sound" for host, end in fixed_on.items()})
        )
    history = history_of(path, reports, rules=("pcie",))
    assert history.time_to_fix[1] == TimeToFix("pcie.link", 3, 1, 2 * DAY_S, 9 * DAY_S, 9 * DAY_S)
    assert [finding.age_s // DAY_S for finding in history.findings] == [1, 2, 9, 9]


def test_the_trend_has_every_day_and_each_host_as_it_was_last_known(path):
    reports = [
        audit_on(1, {"gpu1": "narrow"}),
        audit_on(2, {"gpu2": "no log"}),
        audit_on(4, {"gpu1": "sound", "gpu2": "narrow"}),
    ]
    trend = (
        Day(day(1), compliant=0, noncompliant=1, incomplete=0, not_fixed=1, found=1, fixed=0),
        Day(day(2), compliant=0, noncompliant=1, incomplete=1, not_fixed=1, found=0, fixed=0),
        Day(day(3), compliant=0, noncompliant=1, incomplete=1, not_fixed=1, found=0, fixed=0),
        Day(day(4), compliant=1, noncompliant=1, incomplete=0, not_fixed=1, found=1, fixed=1),
    )
    assert history_of(path, reports, rules=("pcie.link",)).trend == trend
    assert history_of(path, rules=("pcie.link",), since=day(3)).trend == trend[2:]


@pytest.mark.parametrize(("kind", "verdict"), [("narrow", "noncompliant"), ("no log", "incomplete")])
def test_a_partial_audit_that_passes_does_not_make_a_host_compliant(path, kind, verdict):
    [host] = history_of(path, [audit_on(1, kind), audit_on(2, "sound", only=("power",))]).hosts
    assert (host.verdict, host.since, host.last_audited) == (verdict, at(1), at(2))


@pytest.mark.parametrize(
    ("earlier", "verdict"),
    [
        (list, "incomplete"),
        (lambda: daily("sound"), "compliant"),
        (lambda: daily("sound", "unreachable"), "incomplete"),
        (lambda: [audit_on(1, "cap lost"), audit_on(2, "no tool", only=("power",))], "incomplete"),
        (lambda: [audit_on(1, "cap lost"), audit_on(2, "sound", only=("power",))], "compliant"),
    ],
    ids=["no full audit", "sound", "unreachable", "a failure that is unknown now", "a failure that was fixed"],
)
def test_a_partial_audit_closes_no_gap(path, earlier, verdict):
    [host] = history_of(path, [*earlier(), audit_on(3, "sound", only=("pcie",))]).hosts
    assert host.verdict == verdict


def test_the_headline_of_one_host_names_the_racks_that_decide_its_verdict(path):
    history = history_of(path, [with_racks(1, r1="fail")])
    assert summary.headline(history).endswith("last audited on 2026-01-01; the racks are non-compliant")


def test_a_rack_counts_in_the_first_line_whatever_is_selected(path):
    def first_line(reports, **selection):
        return summary.banner(history_of(path, reports, **selection)).word

    assert first_line([with_racks(1, r1="fail", r2="pass")], rules=("gpu",)) == "NON-COMPLIANT"
    assert first_line([with_racks(2, "gpu1", r1="unknown")]) == "INCOMPLETE"
    assert first_line([with_racks(3, "gpu1", r2="pass")]) == "INCOMPLETE"
    assert first_line([with_racks(4, r1="pass", r2="pass")]) == "COMPLIANT"


def test_a_host_that_was_long_not_audited_keeps_the_fleet_from_being_compliant(path):
    history = history_of(path, [audit_on(1, {"gpu2": "sound"}), audit_on(20, "sound")])
    assert summary.banner(history).word == "INCOMPLETE"


def test_a_rising_counter_shows_in_the_audit_and_in_the_history(path):
    def counting(number, errors):
        report = audit_on(number, "sound")
        counters = Counters(
            "a boot", None, (CounterGroup("a group", "0000:13:00.0", {"corrected ECC errors": errors}),)
        )
        return replace(report, hosts=(replace(report.hosts[0], counters=counters),))

    filled(path, [counting(number, 3) for number in range(1, 9)])
    [rising] = add(str(path), counting(9, 900)).report.rising_counters
    assert (rising.host, rising.value, rising.since, rising.last_seen) == ("gpu1", 900, at(8), at(9))
    assert history_of(path).rising_counters == (rising,)
    burst = replace(rising, last_seen=f"{day(8)}T06:10:00Z", per_day=4 * 144)
    assert wording.growth(burst).startswith("4 in 10 minutes (")
    assert history_of(path, until=day(8)).rising_counters == ()
    assert history_of(path, rules=("pcie",)).rising_counters == ()
