"""A year of daily audits of 1,000 hosts in a history, beside one of those audits as a JSON report."""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from gpupolicy import render
from gpupolicy.history.adding import add
from gpupolicy.model.report import Report
from tools import fleet_year
from tools.benchmark.measure import GPUPOLICY, medians, show

HOSTS, DAYS, RUNS = 1_000, 365, 5
LATE_DAY = 180  # its report is added last
QUERIES = {
    "history": [],
    "history --format json": ["--format", "json"],
    "history --format csv": ["--format", "csv"],
    "history --format html": ["--format", "html"],
    "history --host": ["--host", "gpu0777"],
    "history --until": ["--until", "2026-06-30"],
}


def _seconds_to_add(path: str, report: Report) -> float:
    started = time.perf_counter()
    add(path, report)
    return time.perf_counter() - started


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target. An argument names a copy to keep."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "year.db")
        seconds = []
        for day, report in enumerate(fleet_year.reports(HOSTS, DAYS)):
            if day == LATE_DAY:
                late_report = report
            else:
                seconds.append(_seconds_to_add(path, report))
        late_seconds = _seconds_to_add(path, late_report)
        if arguments:
            shutil.copy(path, arguments[0])

        as_json = Path(folder, "audit.json")
        as_json.write_text(render(report, "json"))
        parse = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", str(as_json)]
        commands = {name: [GPUPOLICY, "history", path, *options] for name, options in QUERIES.items()}
        *queries, peer = medians({**commands, "Python parses one day's JSON report": parse}, RUNS)
        slowest_query = max(query.wall for query in queries)
        return [
            show(f"a year of {HOSTS} hosts, MB", os.path.getsize(path) / 1e6, 200),
            show("against one day's JSON report", os.path.getsize(path) / as_json.stat().st_size),
            show("add an audit: the median, s", statistics.median(seconds), 2),
            show("against parsing its report", statistics.median(seconds) / peer.wall),
            show("add an audit: the slowest, s", max(seconds), 2),
            show("add an audit that is half a year late, s", late_seconds, 2),
            show("the slowest query, s", slowest_query, 1),
            show("against parsing one report", slowest_query / peer.wall),
        ]
