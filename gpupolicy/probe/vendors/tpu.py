"""Reads the version of Google's TPU runtime. The device has nothing to read beyond the PCI bus."""

from typing import List

from ..node import Node

_PYTHON_FOLDERS = ("/usr/lib*/python3*", "/usr/local/lib*/python3*", "/opt/*/lib/python3*")


def read_runtimes(node: Node) -> None:
    """Record where libtpu's package metadata is. Importing libtpu would claim the chips."""
    node.extract("libtpu", _metadata_folders)


def _metadata_folders(node: Node) -> List[str]:
    paths = []
    for folder in _PYTHON_FOLDERS:
        paths += node.glob(f"{folder}/*-packages/libtpu*-*.dist-info", strict=False)
    return paths
