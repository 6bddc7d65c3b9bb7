"""Finds what the node's processes expose: open servers, and signs of mining.

Arguments, environments and replies are reduced here, and never leave the node.
"""

from typing import Any, Mapping

from ..node import Node, failure
from ..vendor_table import VendorTable
from . import mining, processes, servers


def collect(node: Node, table: VendorTable, request: Mapping[str, Any]) -> None:
    """Record the known servers, and the signs of mining if the request has that table."""
    extracts = node.evidence["extract"]
    node.expect("extract", "listeners")
    node.expect("extract", "mining")
    try:
        process_list = processes.list_processes(node, table)
    except Exception as error:
        extracts.update(listeners=failure(error), mining=failure(error))
        return

    if "mining" in request:
        node.start_extract("mining", mining.find_signs, process_list, request["mining"])
    else:
        del extracts["mining"]
    services = request.get("services", ())
    may_ask = request.get("ask", ())
    node.extract("listeners", servers.find_servers, table, process_list, services, may_ask)
