"""The demo's nodes, built from the tests' fixtures."""

from __future__ import annotations

import gzip
import json
from pathlib import Path
from typing import Any

from gpupolicy import audit, demo
from tests.support.bundles import BugReport
from tests.support.cases.devices import off_the_bus, uncorrectable
from tests.support.cases.site_stack import add_on
from tests.support.nodes import KERNEL, Machine, Nvidia, amd, intel, neuron, tpu


def fleet() -> dict[str, Machine]:
    """Return the nodes by name. Five of the H100 nodes have a fault."""
    h100 = {name: Nvidia(8, name) for name in (f"gpu{number:02}" for number in range(1, 7))}
    for name in ("gpu02", "gpu03"):
        h100[name].new_kernel(modules=False)
    h100["gpu04"].install("580.190.01")
    h100["gpu04"].smi_says("Failed to initialize NVML: Driver/library version mismatch", 18)
    h100["gpu05"].train(h100["gpu05"].gpus[2], 32, 8)
    h100["gpu06"].run_kernel("6.14.0-33-generic")
    h100["gpu05"].server("/opt/conda/bin/jupyter-lab", "--ip=0.0.0.0", "--ServerApp.token=")
    others = {"mi01": amd(8, "mi01"), "arc01": intel("arc01"), "trn01": neuron(16, "trn01"), "tpu01": tpu(8, "tpu01")}
    return h100 | others


def past() -> dict[str, Machine]:
    """Return the earlier states of gpu01, by the names that gpupolicy/demo/weeks.py uses."""
    nodes = {
        "old-driver": Nvidia(8, "gpu01", driver="580.95.05"),
        "memory-error": Nvidia(8, "gpu01"),
        "off-the-bus": Nvidia(8, "gpu01"),
    }
    uncorrectable(nodes["memory-error"])
    off_the_bus(nodes["off-the-bus"])
    return nodes


def lustre_node() -> Machine:
    """Return a node whose next kernel has NVIDIA's modules, but not Lustre's."""
    node = Nvidia(8, "gpu08")
    node.new_kernel()
    add_on(node, "lustre")
    add_on(node, "lnet")
    node.packages[f"lustre-client-modules-{KERNEL}"] = "2.15.6-1"
    return node


def bug_report() -> str:
    """Return the nvidia-bug-report.log of a node in which one GPU has had an uncorrectable memory error."""
    node = Nvidia(8, "node1")
    uncorrectable(node)
    return BugReport(node).text().replace("password=hunter2\n", "")


def write() -> None:
    """Write the demo's snapshots and its bug report."""
    for name, node in fleet().items():
        _write_snapshot(node, demo.FOLDER / "fleet" / f"{name}.json.gz")
    for name, node in past().items():
        _write_snapshot(node, demo.FOLDER / "past" / f"{name}.json.gz")
    lustre_request = audit.probe_request([audit.load_policy(str(demo.FOLDER / "samples/lustre.yaml"))], ())
    _write_snapshot(lustre_node(), demo.FOLDER / "samples/gpu08.json.gz", **lustre_request)
    _write_compressed(bug_report(), demo.FOLDER / "samples/nvidia-bug-report.log.gz")


def _write_snapshot(node: Machine, path: Path, **request: Any) -> None:
    snapshot = node.snapshot(**(request | {"bill": True}))
    _write_compressed(json.dumps(snapshot.to_json(), sort_keys=True), path)


def _write_compressed(text: str, path: Path) -> None:
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
