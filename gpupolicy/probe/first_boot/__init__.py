"""Reads the files that decide what an image does at its first boot."""

from typing import Any, Mapping

from ..node import Node
from ..vendor_table import VendorTable


def collect(node: Node, table: VendorTable, request: Mapping[str, Any]) -> None:
    """Start the readers."""
