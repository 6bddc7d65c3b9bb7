"""fabric.domain across the trays of a rack."""

import json
from dataclasses import replace
from functools import cache

import pytest

import gpupolicy
from gpupolicy.report import RESULT_FORMATS
from tests.support.helpers import TODAY, policy
from tests.support.nodes import Gb200, Machine, Nvidia


@cache
def _snapshot(clique, chassis):
    node = Gb200(2)
    node.tag("fabric/cliqueId", str(clique))
    node.tag("platformInfo/chassis_serial_number", chassis)
    return node.snapshot()


def tray(name, clique=1, rack="r1", chassis="N/A"):
    return replace(_snapshot(clique, chassis), host=name, rack=rack)


def audit(snapshots, text="version: 1", **options):
    return gpupolicy.evaluate(snapshots, [policy(text)], as_of=TODAY, **options)


def outcomes(report):
    return [(result.subject, result.status) for result in report.results]


def test_each_rack_has_its_own_domain():
    report = audit([tray("a1"), tray("a2"), tray("b1", 2, "r2"), tray("b2", 2, "r2")])
    assert outcomes(report) == [("rack r1", "pass"), ("rack r2", "pass")]


def test_a_tray_in_another_clique_is_named_and_only_warns():
    report = audit([tray("t1"), tray("t2"), tray("t3", 9)])
    (result,) = report.results
    assert (result.rule, result.status) == ("fabric.domain", "warn")
    assert result.expected.startswith("t[1-2]: cluster")
    assert result.observed.startswith("t3: cluster")
    assert result.observed.endswith("clique 9")
    assert report.verdict == "compliant"


@pytest.mark.parametrize("name", [name for name in RESULT_FORMATS if name not in ("line", "prometheus")])
def test_the_formats_show_the_racks_finding(name):
    assert "2 NVLink domains" in gpupolicy.render(audit([tray("t1"), tray("t2", 9)]), name)


def test_the_policy_can_make_it_fail_or_turn_it_off():
    trays = [tray("t1"), tray("t2", 9)]
    assert audit(trays, "rules: {fabric.domain: fail}").exit_code == 1
    assert audit(trays, "rules: {fabric.domain: off}").results == ()
    assert audit(trays, only=["gpu"]).results == ()


def test_without_an_inventory_the_chassis_says_which_trays_belong_together():
    trays = [tray("a", 1, None, "111"), tray("b", 2, None, "111"), tray("c", 3, None, "222"), tray("d", 4, None)]
    assert outcomes(audit(trays)) == [("chassis 111", "warn")]


def test_a_tray_that_was_not_read_leaves_the_rack_unknown():
    down = gpupolicy.Snapshot("t3", error="unreachable", rack="r1")
    (result,) = audit([tray("t1"), tray("t2"), down]).results
    assert result.status == "unknown"
    assert "t3 was not read" in result.message


def test_other_nodes_in_the_rack_have_no_part():
    others = [replace(node.snapshot(), rack="r1") for node in (Machine("head"), Nvidia(1, "hgx"))]
    assert outcomes(audit([tray("t1"), tray("t2"), *others])) == [("rack r1", "pass")]
    assert audit([*others, gpupolicy.Snapshot("down", error="unreachable", rack="r1")]).results == ()


def test_a_stored_report_keeps_the_racks_finding(tmp_path):
    path = tmp_path / "report.json"
    path.write_text(gpupolicy.render(audit([tray("t1"), tray("t2", 9)]), "json"))
    again = json.loads(gpupolicy.render(gpupolicy.load_report(path), "json"))
    assert [result["status"] for result in again["results"]] == ["warn"]
