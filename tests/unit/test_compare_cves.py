"""What `diff`, `--previous` and a rollout's gate make of findings that list their CVEs."""

import json
from dataclasses import replace

import pytest

from gpupolicy import render
from gpupolicy.compare.reports import changes
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import Result
from gpupolicy.rollout import gate
from tests.support.cve_reports import (
    FIXED,
    FURTHER,
    MILD,
    OLD,
    PARTLY_FIXED,
    RULE,
    SECOND,
    UNREAD,
    WORST,
    audit,
    of_an_earlier_release,
    waiver,
    whole_audit,
    with_results,
)
from tests.support.helpers import invoke, policy

ALL = "CVE-2099-*"
ONE_WAIVED = (waiver(WORST),)
ALL_WAIVED = (waiver(ALL),)
EXPIRED = (waiver(WORST, expires="2026-01-01"),)
WITH_UNREAD = ("first", "unread")


def states(old, new):
    return sorted((change.state, change.subject) for change in changes(old, new))


def whys(old, new, state):
    return [change.why for change in changes(old, new) if change.state == state]


def test_the_same_cves_are_still_open():
    assert states(audit(OLD), audit(OLD)) == [("open", "driver")]


def test_a_further_cve_is_new_although_the_message_does_not_name_it():
    old, new = audit(OLD), audit(OLD, tables=("first", "further"))
    (change,) = [change for change in changes(old, new) if change.subject == "driver"]
    assert (change.state, change.why) == ("new", f"new: {FURTHER}")
    assert FURTHER not in change.message


def test_another_cve_in_place_of_one_is_new():
    new = audit(PARTLY_FIXED, tables=("first", "further"))
    assert states(audit(OLD), new) == [("new", "driver")]


def test_fewer_cves_are_still_open():
    assert states(audit(OLD), audit(PARTLY_FIXED)) == [("open", "driver")]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ((), ONE_WAIVED, [("open", WORST), ("open", "driver")]),
        ((), ALL_WAIVED, [("open", ALL)]),
        ((), EXPIRED, [("open", WORST), ("open", "driver")]),
        (ONE_WAIVED, ALL_WAIVED, [("open", ALL)]),
        (EXPIRED, (), [("open", "driver")]),
        (ONE_WAIVED, (), [("new", "driver")]),
        (ALL_WAIVED, (), [("new", "driver")]),
        (ONE_WAIVED, EXPIRED, [("new", WORST), ("open", "driver")]),
        ((waiver(MILD),), (), [("open", "driver")]),
        ((waiver("driver"),), ALL_WAIVED, [("open", ALL)]),
    ],
)
def test_a_waiver_fixes_nothing_and_only_its_end_is_a_new_failure(old, new, expected):
    assert states(audit(OLD, waivers=old), audit(OLD, waivers=new)) == expected


def test_a_waiver_of_all_cves_of_an_ended_branch_changes_nothing():
    plain, waived = whole_audit("550.54.14"), whole_audit("550.54.14", waivers=(waiver("CVE-*"),))
    assert {change.state for change in changes(plain, waived)} == {"open"}
    assert [state for state, subject in states(waived, plain) if subject == "driver"] == ["new"]
    assert {change.state for change in changes(waived, plain)} <= {"new", "open"}


def test_an_upgrade_that_closes_all_is_fixed():
    assert states(audit(OLD), audit(FIXED)) == [("fixed", "driver")]
    old, new = audit(OLD, waivers=ONE_WAIVED), audit(FIXED, waivers=ONE_WAIVED)
    assert states(old, new) == [("fixed", WORST), ("fixed", "driver")]


def test_the_warning_for_an_unread_bulletin_does_not_keep_an_upgrade_from_being_fixed():
    def with_a_skipped_tool(report):
        (host,) = report.hosts
        skipped = Result(RULE, "skipped", "critical", "the file has no packages", reason=Reason.NOT_IN_SOURCE)
        results = [result for result in host.results if result.status != "pass"]
        return replace(report, hosts=(replace(host, results=(*results, skipped)),))

    old, new = whole_audit("550.54.14", tables=WITH_UNREAD), whole_audit(FIXED, tables=WITH_UNREAD)
    assert ("fixed", "driver") in states(old, new)
    assert ("fixed", "driver") in states(with_a_skipped_tool(old), with_a_skipped_tool(new))


@pytest.mark.parametrize("driver", [OLD, FIXED])
def test_a_finding_that_goes_with_its_table_is_unconfirmed(driver):
    old, new = audit(OLD), audit(driver, tables=())
    assert states(old, new) == [("unconfirmed", "driver")]
    assert whys(old, new, "unconfirmed") == [
        f"the new audit covers bulletins only up to {new.bulletins_until['nvidia']}"
    ]


def test_so_is_one_whose_table_is_left_out_while_a_later_one_stays():
    old = audit(OLD, tables=WITH_UNREAD)
    assert whys(old, audit(FIXED, tables=("unread",)), "unconfirmed") == [
        "the new audit lacks a site's table of bulletins"
    ]


def test_fewer_cves_from_a_smaller_table_are_open_and_unconfirmed():
    old = audit(OLD, tables=("first", "further"))
    assert states(old, audit(OLD)) == [("open", "driver"), ("unconfirmed", "driver")]


def test_a_later_table_in_place_of_the_old_one_confirms_an_upgrade_and_nothing_else():
    assert states(audit(OLD), audit(FIXED, tables=("further",))) == [("fixed", "driver")]
    emptied = with_results(audit(OLD), lambda result: None if result.subject == "driver" else result)
    assert whys(audit(OLD), emptied, "unconfirmed") == ["the version is the same"]


def test_another_vendors_earlier_day_does_not_matter():
    new = audit(FIXED)
    new = replace(new, bulletins_until={**new.bulletins_until, "amd": "2020-01-01"})
    assert states(audit(OLD), new) == [("fixed", "driver")]


def test_a_warning_whose_cve_moves_into_the_failure_is_unconfirmed():
    old, new = audit(OLD, tables=WITH_UNREAD), audit(OLD, tables=("first", "read"))
    assert states(old, new) == [("new", "driver"), ("unconfirmed", "NVIDIA 9003")]
    assert f"still reported: {UNREAD}" in whys(old, new, "unconfirmed")


def test_a_warning_that_a_later_table_settles_is_fixed():
    old, new = audit(FIXED, tables=WITH_UNREAD), audit(FIXED, tables=("first", "read"))
    assert states(old, new) == [("fixed", "NVIDIA 9003")]


@pytest.mark.parametrize("waivers", [(), ONE_WAIVED, ALL_WAIVED, EXPIRED])
def test_an_unchanged_host_is_neither_fixed_nor_newly_broken_since_an_earlier_release(waivers):
    old, new = of_an_earlier_release(audit(OLD)), audit(OLD, waivers=waivers)
    assert {state for state, _ in states(old, new)} == {"open"}
    assert not [change for change in changes(old, new) if (change.state, change.status) == ("new", "fail")]


def test_an_upgrade_since_an_earlier_release_is_fixed_and_a_downgrade_is_new():
    assert states(of_an_earlier_release(audit(OLD)), audit(FIXED)) == [("fixed", "driver")]
    assert states(of_an_earlier_release(audit(PARTLY_FIXED)), audit(OLD)) == [("new", "driver")]


def test_a_failure_that_an_earlier_release_did_not_know_says_so():
    old = of_an_earlier_release(audit(OLD))
    old = with_results(old, lambda result: None if result.subject == "driver" else result)
    assert states(old, audit(OLD)) == [("new", "driver")]
    assert "the version is the same, and the earlier release knew fewer CVEs" in whys(old, audit(OLD), "new")


def test_an_earlier_release_confirms_no_fix():
    old = audit(OLD, tables=WITH_UNREAD, waivers=(waiver(SECOND),))
    new = of_an_earlier_release(audit(OLD, tables=WITH_UNREAD))
    assert states(old, new) == [("open", "driver"), ("unconfirmed", "NVIDIA 9003")]


def test_diff_says_up_to_which_day_each_report_covers_bulletins(tmp_path):
    old, new = audit(OLD), audit(OLD, tables=("first", "further"))
    for name, report in (("old", old), ("new", new)):
        (tmp_path / f"{name}.json").write_text(render(report, "json"))
    run = invoke("diff", "old.json", "new.json", cwd=tmp_path)
    assert run.returncode == 1
    assert "The old report covers security bulletins up to 2026-12-18 for NVIDIA and " in run.stdout
    assert "The new report covers security bulletins up to 2026-12-19 for NVIDIA and " in run.stdout
    assert "Both reports cover security bulletins" in invoke("diff", "old.json", "old.json", cwd=tmp_path).stdout
    document = json.loads(invoke("diff", "old.json", "new.json", "--format=json", cwd=tmp_path).stdout)
    assert document["bulletins_until"] == {"old": old.bulletins_until, "new": new.bulletins_until}


def condition(report):
    return gate.condition(report.hosts[0], policy("name: any"))


@pytest.mark.parametrize(
    "after",
    [
        {},
        {"tables": WITH_UNREAD},
        {"waivers": ONE_WAIVED},
        {"waivers": EXPIRED},
        {"waivers": (waiver(ALL, expires="2026-01-01"),)},
    ],
    ids=str,
)
@pytest.mark.parametrize("driver", [OLD, PARTLY_FIXED, FIXED])
def test_the_gate_passes_a_driver_that_failed_before(driver, after):
    for before in (audit(OLD), of_an_earlier_release(audit(OLD))):
        assert gate.caused(condition(before), condition(audit(driver, **after)), "apply") == ()


def test_the_gate_halts_for_a_driver_that_did_not_fail_before():
    (fault,) = gate.caused(condition(audit(FIXED)), condition(audit(OLD, waivers=EXPIRED)), "apply")
    assert (fault.rule, fault.subject, fault.observed) == (RULE, "driver", OLD)
    assert gate.caused(condition(audit(OLD, tables=())), condition(audit(OLD)), "apply")


def test_a_rollout_has_fixed_an_upgraded_driver_and_not_a_waived_one():
    before = condition(audit(OLD))
    assert gate.fixed(before, condition(audit(FIXED, tables=WITH_UNREAD))) == before.faults != ()
    assert gate.fixed(before, condition(audit(OLD, waivers=ALL_WAIVED))) == ()
