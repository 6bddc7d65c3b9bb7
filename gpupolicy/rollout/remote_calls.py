"""Sends the program in `remote` to hosts, and reads its answers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gpupolicy.collector.source import Source, named_hosts
from gpupolicy.collector.transports import ansible, fleet, payload
from gpupolicy.enforce import vendor_table
from gpupolicy.enforce.run import DEFAULT_FORKS
from gpupolicy.files import shipped_folder

T = TypeVar("T")
QUICK_TIMEOUT_S = 45
SURVEY_TIMEOUT_S = 120
PACKAGES_TIMEOUT_S = 900  # for an action that reads packages or repositories
BUILD_TIMEOUT_S = 7200  # for an action that may build kernel modules
_OF_THE_PROBE = ("arguments", "commands", "frame", "mounts", "node", "processes", "smoke", "smoke_output")
_OF_THE_ROLES = (
    "host_state.py",
    "system.py",
    "kernel/[a-z]*.py",
    "packages/[a-z]*.py",
    "devices/power_cap.py",
    "requests/nvidia_families.py",
)


@cache
def _sources() -> dict[str, str]:
    """Return the source of each module of the program, by the name under which it is imported."""
    package = Path(__file__).parent.parent
    files = {f"gpupolicy.probe.{name}": package / f"probe/{name}.py" for name in _OF_THE_PROBE}
    for file in package.glob("rollout/remote/[a-z]*.py"):
        files[f"gpupolicy.rollout.remote.{file.stem}"] = file
    roles = shipped_folder("roles")
    for pattern in _OF_THE_ROLES:
        for file in roles.glob(f"gpupolicy/module_utils/gpupolicy_node/{pattern}"):
            files[".".join(file.relative_to(roles.parent).with_suffix("").parts)] = file
    sources = {}
    for name, file in sorted(files.items()):
        sources[name] = file.read_text("utf-8")
        parts = name.split(".")
        for length in range(1, len(parts)):
            sources[".".join(parts[:length])] = ""  # the packages above it
    return sources


def script_for(request: Mapping[str, Any]) -> bytes:
    """Return the program as one script that carries out a request."""
    whole_request = {**request, "vendors": vendor_table.for_nodes()}
    return payload.bundle("A step of a gpupolicy rollout.", "gpupolicy.rollout.remote.main", _sources(), whole_request)


def ask(source: Source, timeout_s: float, /, **request: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield each host's name and result. In a result, `lost` says why none arrived, and `error` is the host's own."""
    if source.chosen == ():
        return
    limits = {"timeout": timeout_s + (source.timeout or 0)}
    forks = source.forks or DEFAULT_FORKS
    run = fleet.Fleet(named_hosts(source), limits, source.inventories, forks, source.become, source.stop)
    for snapshot in fleet.collect(replace(run, script=script_for(request)), ansible.run):
        result = snapshot.evidence.get("result")
        if result is None:
            result = {"lost": snapshot.error or "it sent no result"}
        yield snapshot.host, result


def convert(result: Mapping[str, Any], kind: type[T]) -> T:
    """Return a result as a type that has an `error` field. A result that is lost or damaged gives an error."""
    if "lost" in result:
        result = {"error": result["lost"]}
    try:
        return msgspec.convert(result, kind)
    except msgspec.ValidationError:
        return msgspec.convert({"error": "what it sent is damaged"}, kind)
