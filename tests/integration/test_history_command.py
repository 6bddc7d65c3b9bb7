"""`audit --history`, `report --history` and `history`, as an operator uses them."""

import json
import os
from dataclasses import replace

import pytest

from gpupolicy import render
from gpupolicy.collector import source
from gpupolicy.report import HISTORY_FORMATS
from tests.support.helpers import ROOT, invoke, validator
from tests.support.histories import at, audit_on, daily, day, filled, history_of, node_snapshot
from tests.support.reports import hostile, saved


def night(tmp_path, number, **kinds):
    snapshots = {host: replace(node_snapshot(kind), collected_at=at(number)) for host, kind in kinds.items()}
    return saved(str(tmp_path / day(number)), **snapshots)


def shown(path, *options):
    run = invoke("history", path, "--format=json", *options)
    assert run.returncode == 0, run.stderr
    document = json.loads(run.stdout)
    validator("history").validate(document)
    return document


def test_snapshots_and_a_stored_report_are_added_in_any_order(tmp_path):
    path = tmp_path / "a history?#%.db"
    first = night(tmp_path, 1, gpu1="narrow", gpu2="sound")
    second = night(tmp_path, 2, gpu1="narrow", gpu2="sound")
    third = night(tmp_path, 3, gpu1="sound", gpu2="sound")
    invoke("audit", "--snapshots", first, "--format=json", "-o", tmp_path / "first.json")
    assert invoke("audit", "--snapshots", third, "--history", path).returncode == 0
    assert invoke("report", tmp_path / "first.json", "--history", path).returncode == 1
    run = invoke("audit", "--snapshots", second, "--history", path)
    assert (run.returncode, run.stderr) == (1, "")
    assert f"since {day(1)}" in " ".join(run.stdout.split())

    document = shown(path, "--rule=pcie.link")
    [finding] = document["findings"]
    assert document["format"] == "gpupolicy.history/1"
    expected = {"host": "gpu1", "rule": "pcie.link", "first_seen": at(1), "last_seen": at(2), "fixed_at": at(3)}
    assert expected.items() <= finding.items()
    assert shown(path, "--host=gpu2", "--rule=pcie.link")["findings"] == []

    before = path.read_bytes()
    invoke("audit", "--snapshots", first, "--history", path, "--max-age=1h")
    assert path.read_bytes() == before


@pytest.mark.parametrize("folder", ["1-first", "1-bug-report", "1-security"])
def test_the_report_of_an_earlier_release_can_be_added(tmp_path, folder):
    report = ROOT / "tests/data/stored" / folder / "report.json.gz"
    run = invoke("report", report, "--history", tmp_path / "history.db", "--format=json")
    assert (run.returncode, run.stderr) == (1, "")
    validator("report").validate(json.loads(run.stdout))
    assert "fail" in {finding["status"] for finding in shown(tmp_path / "history.db")["findings"]}


def test_a_host_that_cannot_be_dated_is_named(tmp_path):
    folder = night(tmp_path, 1, gpu1="sound")
    saved(folder, gpu2=replace(node_snapshot("narrow"), collected_at=None))
    run = invoke("audit", "--snapshots", folder, "--history", tmp_path / "history.db")
    assert run.returncode == 1
    assert run.stderr == "warning: not added to the history, since the evidence has no date: gpu2\n"


def test_a_host_without_evidence_is_dated_by_the_hosts_that_were_collected_with_it(tmp_path):
    folder = saved(night(tmp_path, 1, gpu1="sound"), gpu2=node_snapshot("unreachable"))
    assert invoke("audit", "--snapshots", folder, "--history", tmp_path / "history.db").stderr == ""
    hosts = shown(tmp_path / "history.db")["hosts"]
    assert [(host["verdict"], host["last_audited"]) for host in hosts] == [("compliant", at(1)), ("incomplete", at(1))]


def test_a_host_that_collect_could_not_reach_is_added_as_not_assessed(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_live", lambda *_: [replace(node_snapshot("unreachable"), host="gpu1")])
    path = filled(tmp_path / "history.db", daily("sound"))
    assert invoke("collect", "--hosts=gpu1", "-o", tmp_path / "night").returncode == 3
    assert invoke("audit", "--snapshots", tmp_path / "night", "--history", path).stderr == ""
    [host] = shown(path)["hosts"]
    assert (host["verdict"], host["error"]) == ("incomplete", "unreachable: No route to host")


def test_any_text_can_be_stored_and_shown(tmp_path):
    (tmp_path / "report.json").write_text(render(hostile(), "json"))
    path = tmp_path / "history.db"
    assert invoke("report", tmp_path / "report.json", "--history", path).returncode == 1
    assert len(shown(path)["hosts"]) == 3
    for name in HISTORY_FORMATS:
        run = invoke("history", path, "--host=*", "--format", name)
        assert run.returncode == 0
        assert "\x1b" not in run.stdout


@pytest.fixture
def fleet(tmp_path):
    hosts = {"gpu1": "narrow", "gpu2": "sound", "gpu10.example.org": "sound"}
    return filled(tmp_path / "history.db", [audit_on(1, hosts), audit_on(5, hosts)])


@pytest.mark.parametrize(
    ("options", "hosts"),
    [
        (["--host=gpu1"], ["gpu1"]),
        (["--host=GPU10"], ["gpu10.example.org"]),
        (["--host=gpu[1,2]"], ["gpu1", "gpu2"]),
        (["--host=gpu1*,gpu2", "--host=gpu1"], ["gpu1", "gpu2", "gpu10.example.org"]),
        (["--until=2025-01-01"], []),
    ],
)
def test_hosts_are_chosen_by_name_range_and_glob(fleet, options, hosts):
    assert [host["host"] for host in shown(fleet, *options)["hosts"]] == hosts


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--host=gpu3"], "the history has no host 'gpu3'; did you mean"),
        (["--host="], "--host"),
        (["--host=gpu[1-"], "--host"),
        (["--rule=gpu.eec"], "did you mean 'gpu.ecc'"),
        (["--since=yesterday"], "--since"),
        (["--since=2026-02-01", "--until=2026-01-01"], "is after --until"),
        (["--prune-before=2999-01-01"], "is in the future"),
        (["--prune-before=2026-01-03", "--host=gpu1"], "take no option that selects"),
        (["--forget=gpu1,gpu3"], "the history has no host 'gpu3'"),
        (["--forget="], "--forget"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(fleet, options, says):
    before = history_of(fleet)
    run = invoke("history", fleet, *options)
    assert (run.returncode, run.stdout) == (2, "")
    assert says in run.stderr
    assert history_of(fleet) == before


def test_a_query_makes_no_file(tmp_path):
    run = invoke("history", tmp_path / "missing.db")
    assert run.returncode == 2
    assert "no such file" in run.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_history_that_cannot_be_written_is_refused_before_any_host_is_read(tmp_path):
    run = invoke("audit", "--snapshots", "nowhere", "--history", tmp_path / "missing/history.db")
    assert run.returncode == 2
    assert f"the folder {tmp_path}/missing is missing" in run.stderr
    assert "file is empty" in invoke("audit", "--snapshots", "nowhere", "--history=").stderr


@pytest.mark.parametrize("command", [["history"], ["audit", "--snapshots=nowhere", "--history"]])
def test_no_output_may_replace_the_history(tmp_path, command):
    path = filled(tmp_path / "history.json", daily("narrow"))
    run = invoke(*command, path, "--format=json", "-o", "./history.json", cwd=tmp_path)
    assert run.returncode == 2
    assert "is the history" in run.stderr


def test_pruning_keeps_open_findings_and_gives_room_back(tmp_path):
    kinds = ["xid 48", "ecc", "off the bus", "old driver", "ended driver", "sound", "narrow", "narrow", "narrow"]
    path = filled(tmp_path / "history.db", daily(*kinds))
    size = os.path.getsize(path)
    run = invoke("history", path, "--prune-before", day(9))
    assert run.returncode == 0
    assert f"Deleted the audits before {day(9)}" in run.stderr
    assert os.path.getsize(path) < size
    findings = shown(path)["findings"]
    assert {finding["state"] for finding in findings} == {"open"}
    assert [finding["first_seen"] for finding in findings if finding["rule"] == "pcie.link"] == [at(7)]

    assert "the history was pruned" in invoke("history", path, "--until", day(8)).stderr
    run = invoke("audit", "--snapshots", night(tmp_path, 8, gpu1="sound"), "--history", path)
    assert f"since the history was pruned before {day(9)}: gpu1" in run.stderr


def test_a_host_that_has_left_can_be_forgotten(fleet, tmp_path):
    run = invoke("history", fleet, "--forget", "gpu[1-2]")
    assert run.stderr.startswith("Deleted 2 hosts and ")
    left = {"gpu10.example.org": "sound"}
    assert history_of(fleet) == history_of(tmp_path / "other.db", [audit_on(1, left), audit_on(5, left)])
