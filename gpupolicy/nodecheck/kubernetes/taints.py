"""Our two taints on a node. Every other taint is left exactly as it is."""

from __future__ import annotations

from collections.abc import Collection

from gpupolicy.nodecheck.decision import Standing
from gpupolicy.nodecheck.kubernetes import names
from gpupolicy.nodecheck.kubernetes.api import Api, Json
from gpupolicy.nodecheck.kubernetes.settings import Settings

NODES = "/api/v1/nodes"


def keys_of(node: Json) -> set[str]:
    """Return the keys of a node's taints."""
    return {taint["key"] for taint in _taints_of(node)}


def standing_of(node: Json, settings: Settings) -> Standing:
    """Return a node's standing, as its taints show it."""
    keys = keys_of(node)
    if settings.startup_taint in keys:
        return "new"
    if settings.hold_taint in keys:
        return "held"
    return "in_service"


def stray_keys(node: Json, settings: Settings) -> list[str]:
    """Return the taints that look like ours but are not, such as a mistyped one or one of earlier settings."""
    others = keys_of(node) - {settings.startup_taint, settings.hold_taint}
    return sorted(key for key in others if names.NAME in key)


def add(api: Api, node: Json, key: str) -> Json:
    """Keep new pods off a node, and return the node. Raises ConflictError if it has changed since it was read."""
    return _replace(api, node, [*_taints_of(node), {"key": key, "effect": names.HOLD_EFFECT}])


def remove(api: Api, node: Json, keys: Collection[str]) -> Json:
    """Remove the taints with these keys, and return the node. Raises ConflictError as `add` does."""
    return _replace(api, node, [taint for taint in _taints_of(node) if taint["key"] not in keys])


def _taints_of(node: Json) -> list[Json]:
    return list(node.get("spec", {}).get("taints", ()))


def _replace(api: Api, node: Json, taints: list[Json]) -> Json:
    """Write the list of taints. The API has only the whole list, so the version guards the taints of others."""
    metadata = node["metadata"]
    patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "spec": {"taints": taints}}
    return api.patch(f"{NODES}/{metadata['name']}", patch)
