"""Asks a real Prometheus, which holds the product's real metrics, each query of the printed dashboard."""

import json
import re
import subprocess
import sys
from urllib.parse import urlencode

import pytest

from tests.support import metrics
from tests.support.helpers import invoke, require
from tests.support.metrics import (
    DAY,
    HOUR,
    LIMIT,
    NOW,
    agent,
    audit,
    no_textfile,
    silent_agent,
    slurm,
    textfile,
    waiver,
)
from tests.support.servers import inside
from tools import dashboard

PANELS = {panel["title"]: panel for panel in json.loads(dashboard.PATH.read_text())["panels"]}
TILES = [title for title, panel in PANELS.items() if panel["type"] == "stat"]
CENTRAL_ONLY, NOTHING, EARLIER = NOW - 4 * DAY, NOW - 2 * DAY, NOW - HOUR
# What the reader has chosen: the time, and the variables as Grafana writes them into a query.
DEFAULTS = {"host": ".*", "policy": ".*", "stale_hours": "3"}
VIEWS = {
    "all": (NOW, {}),
    "two hosts": (NOW, {"host": "(held|ok)"}),
    "one policy": (NOW, {"policy": "other"}),
    "unreachable": (NOW, {"host": "down"}),
    "patient": (NOW, {"stale_hours": "24"}),
    "central only": (CENTRAL_ONLY, {}),
    "nothing": (NOTHING, {}),
}
ASK = """
import json, sys, urllib.request
answers = []
for path in json.load(open("questions.json")):
    answers.append(json.load(urllib.request.urlopen("http://127.0.0.1:9090/api/v1/" + path))["data"]["result"])
json.dump(answers, sys.stdout)
"""


def history():
    """Return the targets at each time. Now the fleet has all three kinds of source, and some hosts are in two."""
    waivers = [waiver("power.cap", "waived", 5), waiver("power.cap", "held", -2)]
    central = audit(
        ok="good", held="hot", split="hot", down="down", waived="hot", waivers=waivers, rack=[metrics.RACK_FAILS]
    )
    now = [
        agent(audit(ok="good", age_s=60), duration_s=1),
        agent(audit(held="hot", waivers=waivers), standing="held", duration_s=2),
        agent(audit(held="hot", waivers=waivers), "old-pod", standing="held", duration_s=2),
        agent(audit(limit="narrow"), limit_reached=LIMIT, duration_s=3),
        agent(audit(split="good"), duration_s=4),
        agent(audit(late="good", age_s=1300), duration_s=5),
        silent_agent("empty", up=1),
        slurm(audit("other", new="blind", age_s=HOUR), standing="new", duration_s=6),
        slurm(audit("other", cutoff="good"), standing=None, scheduler_error="timed out", duration_s=40),
        textfile(audit(old="good", age_s=4 * HOUR), "old"),
        textfile(audit(replayed="good", evidence_age_s=5 * HOUR), "archive"),
        textfile(central),
        no_textfile("vanished", up=0),
        no_textfile("login"),
    ]
    earlier = [slurm(audit(vanished="good")), slurm(audit(removed="hot"))]
    return {
        CENTRAL_ONLY: [textfile(audit(a="good", b="good"))],
        NOTHING: [no_textfile("login")],
        EARLIER: earlier,
        NOW: now,
    }


def open_metrics():
    lines = []
    for second, targets in history().items():
        for target in targets:
            for series, value in target.items():
                name = series.partition("{")[0]
                absolute = value + second if name.endswith("_timestamp_seconds") else value
                lines.append((name, f"{series} {absolute} {second}\n"))
    return "".join(line for _, line in sorted(lines, key=lambda pair: pair[0])) + "# EOF\n"


def question(target, second, variables):
    query = re.sub(r"\$(\w+)", lambda found: (DEFAULTS | variables)[found[1]], target["expr"])
    if target["instant"]:
        return "query?" + urlencode({"query": query, "time": second})
    return "query_range?" + urlencode({"query": query, "start": second - HOUR, "end": second, "step": HOUR // 2})


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """Return Prometheus's answer by the view, the panel's title and the query's letter."""
    folder = tmp_path_factory.mktemp("dashboard")
    questions = {}
    for view, (second, variables) in VIEWS.items():
        for title, panel in PANELS.items():
            for target in panel["targets"]:
                questions[view, title, target["refId"]] = question(target, second, variables)
    (folder / "questions.json").write_text(json.dumps(list(questions.values())))
    (folder / "ask.py").write_text(ASK)
    (folder / "history.txt").write_text(open_metrics())
    backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h", "history.txt", "data"]
    subprocess.run([require("promtool"), *backfill], cwd=folder, check=True, capture_output=True)
    script = f"""
        export no_proxy=127.0.0.1
        touch empty.yml
        prometheus --config.file=empty.yml --storage.tsdb.path=data --storage.tsdb.retention.time=100y 2>server.log &
        eventually grep -q 'Server is ready' server.log
        {sys.executable} ask.py >answers.json
    """
    inside("servers.sh", script, folder, ("prometheus",))
    return dict(zip(questions, json.loads((folder / "answers.json").read_text()), strict=True))


def tiles(answers, view):
    """Return the number on each tile, or None where it has no data."""
    numbers = dict.fromkeys(TILES)
    for title in TILES:
        if answers[view, title, "A"]:
            [series] = answers[view, title, "A"]
            numbers[title] = float(series["value"][1])
    return numbers


def column(answers, view, title, heading):
    """Return a table's column, by the row's labels. The panel's own renaming says which query fills the column."""
    renamed = PANELS[title]["transformations"][1]["options"]["renameByName"]
    [field] = [field for field, name in renamed.items() if name == heading]
    cells = {}
    for series in answers[view, title, field.partition("#")[2] or "A"]:
        assert set(series["metric"]) <= set(renamed)
        row = " ".join(series["metric"][label] for label in renamed if label in series["metric"])
        cells[row] = float(series["value"][1])
    return cells


def lines(answers, view, title):
    """Return each line of a graph, as its values by time."""
    found = {}
    for target in PANELS[title]["targets"]:
        for series in answers[view, title, target["refId"]]:
            assert target["legendFormat"] not in found
            found[target["legendFormat"]] = {second: float(value) for second, value in series["values"]}
    return found


def test_the_tiles_count_each_host_once(answers):
    assert tiles(answers, "all") == {
        "Compliant": 3,  # ok, waived, cutoff
        "Non-compliant": 3,  # held, limit, split
        "Incomplete": 2,  # down, new
        "Stale": 3,  # late, old, replayed
        "Not reporting": 2,  # empty, vanished
        "Faulty hardware": 1,
        "Held back": 2,
        "Limit reached": 1,
    }


@pytest.mark.parametrize(
    ("view", "numbers"),
    [
        ("two hosts", [1, 1, 0, 0, 2, 0, 1, 0]),
        ("one policy", [1, 0, 2, 0, 2, 0, 1, 0]),  # the unreachable host is among them
        ("unreachable", [0, 0, 1, 0, 2, None, None, None]),
        ("patient", [5, 3, 2, 1, 2, 1, 2, 1]),  # the agent's own interval still applies
        ("central only", [2, 0, 0, 0, 0, 0, None, None]),
    ],
)
def test_the_tiles_of_other_views(answers, view, numbers):
    assert list(tiles(answers, view).values()) == numbers


def test_without_metrics_no_panel_has_a_number(answers):
    assert [key for key, answer in answers.items() if key[0] == "nothing" and answer] == []


@pytest.mark.parametrize(
    ("heading", "above_zero"),
    [
        ("State", {"held": 3, "limit": 3, "split": 3, "late": 2, "old": 2, "replayed": 2, "down": 1, "new": 1}),
        ("Failed rules", {"held": 1, "limit": 1, "split": 1, "(fleet)": 1}),
        ("Unknown rules", {"new": 1}),
        ("Hardware", {"limit": 1}),
        ("Held back", {"new": 1, "held": 2}),
        ("Hold limit", {"limit": 1}),
        ("Scheduler", {"cutoff": 1}),
        ("Age", {"ok": 60, "late": 1300, "new": HOUR, "old": 4 * HOUR, "replayed": 5 * HOUR}),
    ],
)
def test_the_nodes_that_need_attention(answers, heading, above_zero):
    cells = column(answers, "all", "Nodes that need attention", heading)
    assert {host: value for host, value in cells.items() if value} == above_zero
    assert set(column(answers, "two hosts", "Nodes that need attention", heading)) <= {"held", "ok", "(fleet)"}


def test_the_failing_rules(answers):
    assert column(answers, "all", "Failing rules", "Hosts") == {"power.cap": 2, "pcie.link": 1}
    assert column(answers, "two hosts", "Failing rules", "Hosts") == {"power.cap": 1}
    assert column(answers, "one policy", "Failing rules", "Hosts") == {}


def test_the_failures_by_host(answers):
    rows = {"held power.cap high", "split power.cap high", "limit pcie.link high", "(fleet) power.budget high"}
    assert column(answers, "all", "Failures by host", "Status") == dict.fromkeys(rows, 1)


def test_the_trend_has_a_gap_where_there_were_no_metrics(answers):
    assert lines(answers, "all", "Trend") == {
        "Compliant": {EARLIER: 1, NOW: 3},
        "Incomplete": {EARLIER: 0, NOW: 2},
        "Stale": {EARLIER: 0, NOW: 3},
        "Non-compliant": {EARLIER: 1, NOW: 3},
    }


def test_the_check_duration(answers):
    expected = {"Slowest": {EARLIER: 2, NOW: 40}, "Median": {EARLIER: 2, NOW: 4}}
    assert lines(answers, "all", "Check duration") == expected


def test_the_waivers(answers):
    """It is midnight, and a waiver's last day counts in full."""
    assert column(answers, "all", "Waivers", "Days left") == {"power.cap waived ops": 6, "power.cap held ops": -1}


def test_the_targets_that_are_not_reporting(answers):
    cells = column(answers, "all", "Targets that are not reporting", "Scrape")
    assert cells == {"gpupolicy pod-empty empty": 1, "node vanished": 0}


def test_the_printed_dashboard_is_current():
    assert invoke("monitoring", "dashboard").stdout == dashboard.text(), "run `make generate`"
