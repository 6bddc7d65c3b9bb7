"""One check by the DaemonSet's pod, on a node of the lab's cluster, beside `ansible localhost -m setup`."""

from __future__ import annotations

import re
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.lab import run as run_command
from tests.support.lab.cluster import IMAGE, Cluster
from tests.support.manifests import manifest
from tools.benchmark.measure import ANSIBLE, cost, megabytes, resident_megabytes, show

CHECKS = 9
INTERVAL_S = 8  # long enough for the peer to take its turn between two checks
PEER = [ANSIBLE, "localhost", "-m", "setup"]


def _container_pids(node_pid: int) -> list[str]:
    """Return the ids of the pod's two programs, which run in the node's process namespace."""
    return run_command("pgrep", f"--ns={node_pid}", "--nslist=pid", "--full", "gpupolicy kubernetes").split()


def _peak_of_next_check(pids: list[str]) -> float:
    """Wait until the pod has run its probe, and return the most memory that all its processes had together."""
    peak = 0.0
    while not _has_children(pids):
        time.sleep(0.002)
    while _has_children(pids):
        peak = max(peak, sum(map(resident_megabytes, pids)))
        time.sleep(0.002)
    return peak


def _has_children(pids: list[str]) -> bool:
    return any(Path(f"/proc/{pid}/task/{pid}/children").read_text() for pid in pids)


def _measure(cluster: Cluster) -> list[bool]:
    node = cluster.add_node("gpu1")
    text = manifest(cluster.folder, f"--interval={INTERVAL_S}", "--taint", policy="extends: baseline", image=IMAGE)
    cluster.kubectl("apply", "--filename=-", stdin=text)
    cluster.kubectl("--namespace=gpupolicy", "rollout", "status", "daemonset/gpupolicy", "--timeout=240s")
    [pod] = cluster.get("pods", "--namespace=gpupolicy")["items"]
    pids = _container_pids(node.pid)

    peak_mb = statistics.median(_peak_of_next_check(pids) for _ in range(3))
    ours_s, theirs_s = [], []
    for _ in range(CHECKS):
        while not _has_children(pids):
            time.sleep(0.05)
        time.sleep(INTERVAL_S / 4)  # the check ends
        metrics = cluster.run("curl", "--silent", "--fail", f"http://{pod['status']['podIP']}:9657/metrics")
        assert "gpupolicy_audit_exit_code 3" not in metrics, "an incomplete audit would look faster than it is"
        ours_s += map(float, re.findall(r"(?m)^gpupolicy_node_check_duration_seconds\S+ (\S+)", metrics))
        idle_mb = sum(map(resident_megabytes, pids))
        theirs_s.append(cost(PEER).wall)
    return [
        show("one check, s", statistics.median(ours_s)),
        show("ansible -m setup, s", statistics.median(theirs_s)),
        show("time, against ansible -m setup", statistics.median(ours_s) / statistics.median(theirs_s), 0.5),
        show("memory between checks, MB", idle_mb),
        show("memory during a check, MB", peak_mb, 192),  # what the manifest requests
        show("memory, against ansible -m setup", peak_mb / statistics.median(megabytes(PEER) for _ in range(3))),
    ]


def run(arguments: list[str]) -> list[bool]:
    """Measure and print the figures. Return whether each meets its target."""
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder)
        try:
            return _measure(cluster.up())
        finally:
            cluster.down()
