"""Finds systemd's files, and tells from them, without asking systemd, which units are enabled."""

import os
import re
from typing import Dict, Iterator, List, Sequence

from .node import Node

_PREFIXES = ("/etc", "/usr/local/lib", "/usr/lib", "/lib")
_LOCAL_UNITS = "/etc/systemd/system"
# The first of these folders that has a unit's file wins.
UNIT_FOLDERS = tuple(f"{prefix}/systemd/system" for prefix in _PREFIXES)


def folders(name: str) -> List[str]:
    """Return the places of a configuration folder such as sysctl.d, the strongest first."""
    return [f"{prefix}/{name}" for prefix in _PREFIXES]


def files_in_order(node: Node, places: Sequence[str], pattern: str) -> List[str]:
    """Return the files of these folders, sorted by name. A file hides one of the same name in a later folder."""
    paths_by_name: Dict[str, str] = {}
    for folder in places:
        for path in node.glob(f"{folder}/{pattern}"):
            paths_by_name.setdefault(os.path.basename(path), path)
    return [paths_by_name[name] for name in sorted(paths_by_name) if not name.startswith(".")]


def enabled_units(node: Node) -> List[str]:
    """Return the names of the units that are enabled and not masked, in order."""
    return list(node.once(_read_enabled_units))


def _read_enabled_units(node: Node) -> List[str]:
    links = node.glob(f"{_LOCAL_UNITS}/*.wants/*") + node.glob(f"{_LOCAL_UNITS}/*.requires/*")
    names = {os.path.basename(link) for link in links}
    return sorted(name for name in names if not is_masked(node, name))


def is_masked(node: Node, unit: str) -> bool:
    """Say whether a unit is masked, so that nothing can start it."""
    return node.resolve(f"{_LOCAL_UNITS}/{unit}") == "/dev/null"


def template_of(unit: str) -> str:
    """Return cap@.service for cap@0.service. Any other name stays as it is."""
    return re.sub(r"@.*\.", "@.", unit)


def service_files(node: Node, unit: str) -> Iterator[str]:
    """Yield the file and the drop-ins of a service, or of the service that a timer starts."""
    service = re.sub(r"\.timer$", ".service", unit)
    service = template_of(service)
    if not service.endswith(".service"):
        return
    paths = [f"{folder}/{service}" for folder in UNIT_FOLDERS]
    present = [path for path in paths if node.exists(path)]
    if present:
        yield present[0]
    yield from node.glob(f"{_LOCAL_UNITS}/{service}.d/*.conf")
