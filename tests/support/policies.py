"""Small policies that several tests use."""

import json

from tests.support.helpers import policy

# It has the values that YAML loaders most often misread.
SAMPLE = """\
name: caf\xe9
gpus: {ecc: enabled, ignore: [0000:17:00.0], partitioning: off}
matrix:
  - driver: 550.120
    bios: 1.10
kernel:
  iommu: off
  sysctl: {vm.mode: 010, a.b: on}
power: {cap: 500 W}
rules: {gpu.ecc: off}
rollout: {waves: [1, 50%], soak: 30m, drain: {drain: [drain, "{host}"], release: [free, "{host}"]}}
smoke: [{id: nccl, run: [all_reduce_perf, -b, 8], timeout: 5m}]
"""


def check(expression):
    """Return a policy whose only check, site.it, has this expression for each GPU."""
    return policy(f"checks: [{{id: it, each: gpu, assert: {json.dumps(expression)}}}]")
