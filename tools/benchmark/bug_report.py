"""A bug report of 17 MB, beside Python unpacking it and splitting it into lines."""

from __future__ import annotations

import base64
import random
import sys
import tempfile
from pathlib import Path

from tests.support.bundles import BugReport
from tests.support.bundles.bug_report import LOADING, syslog
from tests.support.bundles.tools import dmesg
from tests.support.nodes import Nvidia
from tools.benchmark.measure import GPUPOLICY, medians, megabytes, show

SIZE = 17_000_000
FLOOR = "import gzip, sys; gzip.open(sys.argv[1], 'rt', errors='replace').read().splitlines()"


def _large_report() -> BugReport:
    """Eight GPUs among 500 PCI functions, a storm of Xids that has wrapped the ring buffer, and a binary dump."""
    node = Nvidia(8)
    for number in range(450):
        node.pci(f"0001:{number // 32:02x}:{number % 32:02x}.0", "8086:3258", "088000", None)
    storm = [f"NVRM: Xid (PCI:0000:13:00): 45, pid={pid}, name=train, Ch {pid % 97:08x}" for pid in range(55_000)]
    report = BugReport(node)
    report.kern_log = syslog([LOADING, *storm], stamped=True)
    report.journals = {"-0": syslog([LOADING, *storm])}
    report.ring_buffer = "".join(dmesg([LOADING, *storm]).splitlines(True)[-2000:])
    dump = random.Random(1).randbytes((SIZE - len(report.text())) * 57 // 77)
    report.filler = "gcc 版本 \udcff\n" + base64.encodebytes(dump).decode()
    return report


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "nvidia-bug-report.log.gz")
        path.write_bytes(_large_report().gzipped())
        audit = [GPUPOLICY, "audit", "--snapshots", str(path)]
        ours, floor = medians({"audit": audit, "gzip and splitlines": [sys.executable, "-c", FLOOR, str(path)]}, 5)
        return [
            show("against unpacking it", ours.wall / floor.wall),
            show("seconds", ours.wall, 5),
            show("memory, MB", megabytes(audit), 300),
        ]
