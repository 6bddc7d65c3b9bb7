"""The demo's nodes, built from the tests' fixtures."""

from __future__ import annotations

from tests.support.nodes import Machine, Nvidia, amd, intel, neuron, tpu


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
