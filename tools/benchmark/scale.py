"""Memory and time at 10,000 hosts, for each command that holds a whole fleet, beside `json.load` of the same report.

The hosts are those of `large_fleet.troubled_snapshots`. One audit has both `--previous` and `--save`, since it then
does all that an audit without them does. The other commands read its report. They use one core each, so several run at
once, and the times are CPU times. It needs 3 GB of disk, and `json.load` needs 3 GB of memory.
"""

from __future__ import annotations

import gzip
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from gpupolicy import demo
from gpupolicy.report import FORMATS
from tools import large_fleet
from tools.benchmark.measure import GPUPOLICY, resident_megabytes, show

FEW, MANY = 1_000, 10_000
PEER = "json.load"
MOST_MEGABYTES = 1000
_MOST_AT_ONCE = 4


class Usage(NamedTuple):
    cpu: float
    megabytes: float


def _usage(command: list[str]) -> Usage:
    """Run a command. Return its CPU time, and the peak of the summed resident sets of its process tree."""
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        peak = 0.0
        while True:
            ended, status, usage = os.wait4(process.pid, os.WNOHANG)
            if ended:
                break
            peak = max(peak, resident_megabytes(str(process.pid)))
            time.sleep(0.05)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        notes = errors.read()
    if process.returncode not in (0, 1) or "Traceback" in notes:
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}\n{notes}")
    # The kernel knows the exact peak of the largest process, which may fall between two samples.
    return Usage(usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024 / 1e6))


def _write_fleet(folder: Path, count: int) -> None:
    (folder / "snapshots").mkdir()
    for name, text in large_fleet.troubled_snapshots(count):
        (folder / f"snapshots/{name}.json.gz").write_bytes(gzip.compress(text.encode(), 1))
    with (folder / "earlier.json").open("w") as file:
        file.writelines(f"{line}\n" for line in large_fleet.troubled_report(count))


def _commands_on_snapshots(folder: Path) -> dict[str, list[str]]:
    source = ["--snapshots", f"{folder}/snapshots"]
    audit = [GPUPOLICY, "audit", *source, "-p", large_fleet.POLICY, "--as-of", str(demo.AS_OF)]
    audit += ["--previous", f"{folder}/earlier.json", "--save", "json,html,junit,sarif", "--report-dir", str(folder)]
    return {"audit --previous --save": audit, "outliers": [GPUPOLICY, "outliers", *source]}


def _commands_on_reports(folder: Path) -> dict[str, list[str]]:
    earlier = f"{folder}/earlier.json"
    latest = f"{folder}/audit.json"
    commands = {
        PEER: [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", latest],
        "report --previous, html": [GPUPOLICY, "report", latest, "--previous", earlier, "--format", "html"],
        "diff": [GPUPOLICY, "diff", earlier, latest],
        "report -v": [GPUPOLICY, "report", latest, "-v"],
    }
    for name in FORMATS:
        commands[f"report, {name}"] = [GPUPOLICY, "report", latest, "--format", name]
    return commands


def _measure(count: int) -> dict[str, Usage]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_fleet(folder, count)
        usages = {name: _usage(command) for name, command in _commands_on_snapshots(folder).items()}
        show(f"the report of {count} hosts, MB", (folder / "audit.json").stat().st_size / 1e6)
        commands = _commands_on_reports(folder)
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE)) as pool:
            usages.update(zip(commands, pool.map(_usage, commands.values()), strict=True))
    return usages


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    few = _measure(FEW)
    many = _measure(MANY)
    peer = many.pop(PEER)
    show(f"{PEER}: memory at {MANY}, MB", peer.megabytes)
    show("  CPU, s", peer.cpu)
    show(f"  CPU, against {FEW} hosts", peer.cpu / few[PEER].cpu)
    met = []
    for name, usage in many.items():
        met.append(show(f"{name}: memory at {MANY}, MB", usage.megabytes, MOST_MEGABYTES))
        show(f"  CPU, against {PEER}", usage.cpu / peer.cpu)
        met.append(show(f"  CPU, against {FEW} hosts", usage.cpu / few[name].cpu, MANY / FEW * 1.1))  # 10% for noise
    return met
