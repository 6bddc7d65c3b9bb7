"""The folder that the GPU Operator's must-gather.sh writes: a bug report for each node, among the cluster's logs."""

from __future__ import annotations

import re
from collections.abc import Iterable

NODE_LIST = "gpu_nodes.status"
_OF_THE_CLUSTER = re.compile(
    r"must-gather\..*|gpu_(?:operator_pod|operand_|nodes\.(?:status|labels|descr|yaml)$|device_usage_).*|cluster_policy\..*"
)
_BUG_REPORT = re.compile(r"nvidia-bug-report_.+\.log(?:\.gz)?")


def is_about_the_cluster(name: str) -> bool:
    """Whether this is one of the script's logs and listings. They may quote nvidia-smi, and are no node's evidence."""
    return name != NODE_LIST and _OF_THE_CLUSTER.fullmatch(name) is not None


def is_bug_report(name: str) -> bool:
    """Say whether a file has the name of a node's bug report."""
    return re.fullmatch(r"nvidia-bug-report.*\.log(?:\.gz)?", name) is not None


def is_must_gather(names: Iterable[str]) -> bool:
    """Say whether a folder with these file names was written by must-gather."""
    return any(_OF_THE_CLUSTER.fullmatch(name) or _BUG_REPORT.fullmatch(name) for name in names)


def nodes(text: str) -> list[str]:
    """Read `kubectl get nodes -o wide`, of the nodes that have a GPU.

    NAME    STATUS   ROLES    AGE   VERSION
    gpu01   Ready    worker   90d   v1.31.2
    """
    return [line.split()[0] for line in text.splitlines() if line.strip() and not line.startswith("NAME ")]
