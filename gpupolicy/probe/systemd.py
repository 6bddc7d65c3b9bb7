"""Tells from systemd's files, without asking systemd, which units start at boot."""

import os
import re
from typing import Iterator, List

from .node import Node

_LOCAL_UNITS = "/etc/systemd/system"
# The first of these folders that has a unit's file wins.
_UNIT_FOLDERS = (
    _LOCAL_UNITS,
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
)


def enabled_units(node: Node) -> List[str]:
    """Return the names of the units that are enabled and not masked, in order."""
    links = node.glob(f"{_LOCAL_UNITS}/*.wants/*") + node.glob(f"{_LOCAL_UNITS}/*.requires/*")
    names = {os.path.basename(link) for link in links}
    return sorted(name for name in names if not is_masked(node, name))


def is_masked(node: Node, unit: str) -> bool:
    """Say whether a unit is masked, so that nothing can start it."""
    return node.resolve(f"{_LOCAL_UNITS}/{unit}") == "/dev/null"


def service_files(node: Node, unit: str) -> Iterator[str]:
    """Yield the file and the drop-ins of a service, or of the service that a timer starts."""
    service = re.sub(r"\.timer$", ".service", unit)
    service = re.sub(r"@.*\.", "@.", service)  # cap@0.service is made from cap@.service
    if not service.endswith(".service"):
        return
    paths = [f"{folder}/{service}" for folder in _UNIT_FOLDERS]
    present = [path for path in paths if node.exists(path)]
    if present:
        yield present[0]
    yield from node.glob(f"{_LOCAL_UNITS}/{service}.d/*.conf")
