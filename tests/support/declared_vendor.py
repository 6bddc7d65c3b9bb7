"""A made-up vendor that has only a table entry, and a node with two of its devices."""

from gpupolicy.collector.request import request_for
from gpupolicy.probe.main import collect
from tests.support.nodes import Machine

FIRST = "0000:13:00.0"
SECOND = "0000:23:00.0"


def acme_node():
    """Return a node with two devices, which the vendor's driver is bound to."""
    node = Machine()
    for address in (FIRST, SECOND):
        node.pci(address, "abcd:0001", "120000", "acme")
    return node


def evidence_of(node, root, files=(), hwmon=(), commands=(), timeout=60):
    """Return the probe's evidence when the vendor's entry lists these reads."""
    entry = {
        "key": "acme",
        "pci_id": "abcd",
        "any_pci_class": False,
        "pci_drivers": ["acme"],
        "modules": ["acme"],
        "module_aliases": {},
        "other_modules": [],
        "device_nodes": ["acme*"],
        "job_nodes": r"acme\d+",
        "packages": {"recorded": []},
        "reads": {"files": files, "hwmon": hwmon, "commands": commands},
    }
    node.write(root)
    request = {**request_for(()), "root": str(root), "timeout": timeout, "ask": []}
    request["vendors"] = [*request["vendors"], entry]
    return collect(request)["evidence"]
