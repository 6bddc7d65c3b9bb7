"""The time and memory of commands. They take turns, so that all meet the same load."""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
GPUPOLICY, ANSIBLE = str(BIN / "gpupolicy"), str(BIN / "ansible")


class Cost(NamedTuple):
    wall: float
    cpu: float


def _start(command: Sequence[str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def cost(command: Sequence[str]) -> Cost:
    """Run a command once, and return its wall time and CPU time."""
    started = time.perf_counter()
    process = _start(command)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    # Exit code 3 is refused too: an audit that left a host out would look faster than it is.
    is_noncompliant = command[0] == GPUPOLICY and process.returncode == 1
    if process.returncode != 0 and not is_noncompliant:
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime)


def medians(
    commands: Mapping[str, Sequence[str]], runs: int, after_each: Callable[[], None] = lambda: None
) -> list[Cost]:
    """Run the commands in turn, `runs` times. Print and return the median cost of each."""
    samples: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            samples[name].append(cost(command))
            after_each()
    costs = []
    for name, spent in samples.items():
        wall = statistics.median(sample.wall for sample in spent)
        cpu = statistics.median(sample.cpu for sample in spent)
        print(f"  {name:48}{wall:8.2f} s")
        costs.append(Cost(wall, cpu))
    return costs


def _resident_kb(pid: str) -> int:
    # Reached through /proc/self, which also works where /proc lists only some processes.
    folder = Path("/proc/self").resolve().with_name(pid)
    with contextlib.suppress(OSError, IndexError):
        own = int((folder / "status").read_text().split("VmRSS:")[1].split()[0])
        children = (child for file in folder.glob("task/*/children") for child in file.read_text().split())
        return own + sum(map(_resident_kb, children))
    return 0


def resident_megabytes(pid: str) -> float:
    """Return the summed resident sets of a process and all its descendants."""
    return _resident_kb(pid) * 1024 / 1e6


def megabytes(command: Sequence[str], every: float = 0.002) -> float:
    """Return the peak of the summed resident sets of the whole process tree."""
    process = _start(command)
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, resident_megabytes(str(process.pid)))
        time.sleep(every)
    return peak


def show(name: str, figure: float, most: float | None = None) -> bool:
    """Print a figure beside its target, and say whether it meets the target."""
    line = f"  {name:48}{figure:8.2f}"
    if most is None:
        print(line, flush=True)
        return True
    if figure <= most:
        print(f"{line}   at most {most:g}: met", flush=True)
        return True
    print(f"{line}   at most {most:g}: MISSED", flush=True)
    return False
