"""Replaying snapshots beside merely unpacking them and parsing their JSON and XML.

They are copies of this node's snapshot, or of a demo node's where there is no NVIDIA GPU. The copies differ as real
hosts do. Both sides use every core, since a second of CPU does less work while the other cores are busy.
"""

from __future__ import annotations

import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpupolicy
from tools.benchmark import differing_hosts
from tools.benchmark.measure import GPUPOLICY, medians, megabytes, show

FEW, MANY = 1_000, 10_000
FLOOR = """
import gzip, json, multiprocessing, os, pathlib, sys
from xml.etree.ElementTree import fromstring
def parse(path):
    commands = json.loads(gzip.decompress(path.read_bytes()))["evidence"]["command"]
    outputs = [run.get("stdout") or "" for run in commands.values()]
    assert [fromstring(text) for text in outputs if text.startswith("<?xml")]
pool = multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0)))
pool.map(parse, pathlib.Path(sys.argv[1]).iterdir(), 8)
pool.close()
pool.join()
"""


def _sample(folder: Path) -> bytes:
    subprocess.run([GPUPOLICY, "collect", "-o", str(folder)], check=True, capture_output=True)
    own = next(folder.iterdir()).read_bytes()
    demo = Path(gpupolicy.__file__).with_name("demo") / "fleet/gpu01.json.gz"
    return own if b"<nvidia_smi_log>" in gzip.decompress(own) else demo.read_bytes()


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as many:
        sample = _sample(Path(one))
        audit = [GPUPOLICY, "audit", "--snapshots", many, "--format", "json", *arguments]
        differing_hosts.write(sample, Path(many), range(FEW))
        ours, floor = medians({f"replay of {FEW}": audit, "unpack and parse": [sys.executable, "-c", FLOOR, many]}, 3)
        met = [
            show("one snapshot, KB", len(sample) / 1e3, 100),
            show("CPU, against unpack and parse", ours.cpu / floor.cpu, 3),
            show(f"cores in use, of {len(os.sched_getaffinity(0))}", ours.cpu / ours.wall),
        ]
        differing_hosts.write(sample, Path(many), range(FEW, MANY))
        started = time.perf_counter()
        size = megabytes(audit, every=0.1)
        growth = (time.perf_counter() - started) / ours.wall
        return [
            *met,
            show(f"time at {MANY}, against {FEW}", growth, MANY / FEW * 1.1),  # a tenth for noise
            show(f"memory at {MANY}, MB", size, 1000),
        ]
