"""A power log of ten million rows, beside one of a million and beside Python's csv module reading that."""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path

from tools.benchmark.measure import GPUPOLICY, medians, megabytes, show

FEW, MANY = 1_000_000, 10_000_000
FLOOR = "import csv, sys; sum(float(row[3][:-2]) for row in csv.reader(open(sys.argv[1])) if row[0][0] == '2')"


def _write(path: Path, rows: int) -> None:
    with open(path, "w") as file:
        file.write("timestamp, index, utilization.gpu [%], power.draw [W], power.limit [W]\n")
        for second in range(rows // 8):
            moment = time.strftime("%Y/%m/%d %H:%M:%S", time.gmtime(1_790_000_000 + second))
            file.writelines(
                f"{moment}.{gpu * 3:03}, {gpu}, 90 %, {100 + (second * 7 + gpu) % 400}.25 W, 500.00 W\n"
                for gpu in range(8)
            )


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        read = [GPUPOLICY, "energy", "--csv", str(path), "--format", "json"]
        _write(path, FEW)
        ours, floor = medians(
            {f"{FEW} rows": read, "csv.reader and a sum": [sys.executable, "-c", FLOOR, str(path)]}, 3
        )
        _write(path, MANY)
        started = time.perf_counter()
        size = megabytes(read, every=0.1)
        growth = (time.perf_counter() - started) / ours.wall
        return [
            show("against csv.reader", ours.wall / floor.wall),
            show(f"time at {MANY}, against {FEW}", growth, MANY / FEW * 1.1),  # a tenth for noise
            show(f"memory at {MANY}, MB", size, 300),
        ]
