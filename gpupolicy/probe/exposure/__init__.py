"""What the node's processes expose. Arguments, environments and replies are reduced here, and never leave it."""

from typing import Any, Mapping

from ..node import Node, failure
from ..vendor_table import VendorTable
from . import mining, processes, servers


def collect(node: Node, table: VendorTable, request: Mapping[str, Any]) -> None:
    for name in ("listeners", "mining"):
        node.expect("extract", name)
    try:
        found = processes.take(node, table)
    except Exception as error:
        node.evidence["extract"].update(listeners=failure(error), mining=failure(error))
        return
    if "mining" in request:
        node.start(Node.extract, "mining", mining.signs, found, request["mining"])
    else:
        del node.evidence["extract"]["mining"]
    node.extract("listeners", servers.survey, table, found, request.get("services", ()), request.get("ask", ()))
