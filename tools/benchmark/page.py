"""The HTML report of 1,000 hosts in Chromium, beside the same hosts' results as a plain table."""

from __future__ import annotations

import html
import statistics
import tempfile
import time
from pathlib import Path

from gpupolicy import render
from tools import large_fleet
from tools.benchmark.measure import show
from tools.browser import chromium

HOSTS, RUNS = 1_000, 5
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    report = large_fleet.report(HOSTS)
    rows = (
        f"<tr><td>{h.host}<td>{r.rule}<td>{r.status}<td>{html.escape(r.message)}"
        for h in report.hosts
        for r in h.results
    )
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        ours, plain = Path(folder, "ours.html"), Path(folder, "plain.html")
        ours.write_text(render(report, "html"))
        plain.write_text(f"<!DOCTYPE html><table>{''.join(rows)}</table>")

        def seconds(path: Path) -> float:
            """Until it is painted. For ours, also until a search has found a host and opened it."""
            page, started = browser.new_page(), time.perf_counter()
            page.goto(path.as_uri())
            if path == ours:
                page.fill("[type=search]", "gpu0777")
                page.click(".heat tbody tr:not([hidden]) button")
                page.wait_for_selector("dialog .topology")
            page.evaluate(PAINTED)
            spent = time.perf_counter() - started
            page.close()
            return spent

        usable, floor = map(
            statistics.median, zip(*((seconds(ours), seconds(plain)) for _ in range(RUNS)), strict=True)
        )
        return [
            show(f"the page of {HOSTS} hosts, MB", ours.stat().st_size / 1e6, 10),
            show("load, search and open a host, s", usable, 2),
            show("load of a plain table of the results, s", floor),
            show("against that table", usable / floor),
        ]
