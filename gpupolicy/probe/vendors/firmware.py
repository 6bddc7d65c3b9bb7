"""Lists the firmware files that the accelerators' drivers load."""

from typing import List

from ..node import Node

# The kernel also looks in a folder that is named after its release.
_FOLDERS = ("/lib/firmware", "/lib/firmware/updates", "/lib/firmware/[0-9]*.*")
# NVIDIA's driver has a folder for each of its versions. The folders that are named after chips are nouveau's.
_FILES = ("nvidia/[0-9]*/*", "amdgpu/*", "i915/*", "xe/*", "habanalabs/*/*")


def files(node: Node) -> List[str]:
    """Return paths such as /lib/firmware/nvidia/580.178.04/gsp_ga10x.bin. No file is opened."""
    paths = []
    for folder in _FOLDERS:
        for pattern in _FILES:
            paths += node.glob(f"{folder}/{pattern}")
    return paths
