"""Without nvidia-smi, NVML's real bindings give the modes, clocks, wear, link errors and domain."""

import pytest

from tests.support.helpers import judge, policy, worst
from tests.support.nodes import Nvidia
from tests.support.nodes.nvml_library import build_nvml_library
from tests.support.probing import probe

# The structures as nvml.h lays them out, in words of four bytes.
LIBRARY = """
#define nvmlDeviceGetRemappedRows unused_rows
#include "nvml.c"
#undef nvmlDeviceGetRemappedRows
ONE(ComputeMode, MODE)
ONE(VirtualizationMode, VIRTUAL)
ONE(PcieReplayCounter, 150)
int nvmlDeviceGetRemappedRows(void *gpu) { return 0; }
int nvmlDeviceGetRowRemapperHistogram(void *gpu, unsigned *out) { out[4] = BANKS; return 0; }
int nvmlDeviceGetApplicationsClock(void *gpu, int clock, unsigned *mhz) {
    *mhz = clock ? 2619 : 1980 - LOWER;
    return 0;
}
int nvmlDeviceGetDefaultApplicationsClock(void *gpu, int clock, unsigned *mhz) { *mhz = clock ? 2619 : 1980; return 0; }
int nvmlDeviceGetGridLicensableFeatures_v4(void *gpu, unsigned *out) {
    out[0] = out[1] = 1;
    out[3] = LICENSED;
    return 0;
}
int nvmlDeviceGetGpuFabricInfo(void *gpu, unsigned *out) { out[0] = CLUSTER; out[5] = 32766; out[6] = 3; return 0; }
int nvmlDeviceGetFieldValues(void *gpu, int count, unsigned *out) {
    out[6] = 3;
    out[8] = out[0] == 45 ? CRC : 0;
    return 0;
}
"""
SETTINGS = ("INIT", "MODE", "VIRTUAL", "BANKS", "LOWER", "LICENSED", "CLUSTER", "CRC")
RULES = ("gpu.compute_mode", "gpu.licensed", "gpu.memory_repair", "gpu.clocks", "fabric.errors", "fabric.imex")


@pytest.mark.parametrize(
    ("settings", "statuses"),
    [
        ({}, "pass skipped pass pass pass skipped"),
        ({"MODE": 3, "VIRTUAL": 2, "LICENSED": 1}, "pass pass pass pass pass skipped"),
        (
            {"MODE": 2, "VIRTUAL": 2, "BANKS": 1, "LOWER": 90, "CRC": 500, "CLUSTER": 1},
            "fail fail warn warn fail fail",
        ),
        ({"VIRTUAL": 1}, "pass skipped pass pass pass skipped"),
    ],
    ids=["bare metal", "licensed vGPU", "every fault", "passthrough guest"],
)
def test_the_state_of_a_gpu(tmp_path, monkeypatch, settings, statuses):
    build_nvml_library(tmp_path, LIBRARY, {name: settings.get(name, 0) for name in SETTINGS})
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    node = Nvidia(1)
    node.smi = None
    if settings.get("VIRTUAL"):
        node.guest()
    host = judge(probe(node, tmp_path / "root"), policy())
    assert [worst(host, rule).status for rule in RULES] == statuses.split()
    corrected = {"corrected ECC errors": 70, "lifetime corrected ECC errors": 70, "PCIe replays": 150}
    assert host.counters.groups[0].counts == corrected
