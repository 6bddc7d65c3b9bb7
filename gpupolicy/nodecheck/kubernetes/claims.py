"""Keeps the number of tainted nodes within the limit, although each node decides alone and all may fail at once.

Before an agent taints its node, it writes a claim into one shared ConfigMap, with the node's resourceVersion. That
write succeeds only if nobody else has written since the agent began to count. The taint succeeds only on the claimed
version of the node. So while a node has its claimed version, its taint may still come, and the claim counts. Afterwards
the node itself shows whether it is tainted. An agent that dies leaves no lock.

A claim also keeps the place of a held node that is deleted. An autoscaler removes such nodes, and under a wrong policy
their replacements never enter service. If each removal made room for the next node, the cluster would melt away.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field

import msgspec

from gpupolicy.nodecheck import hold_limit
from gpupolicy.nodecheck.hold_limit import LimitReached
from gpupolicy.nodecheck.kubernetes import condition, names, taints
from gpupolicy.nodecheck.kubernetes.api import Api, ApiError, Json
from gpupolicy.nodecheck.kubernetes.settings import Settings

PLACE_KEPT_S = 24 * 3600


class _Claim(msgspec.Struct):
    """The value under a node's name in the ConfigMap: `{"version": "8812", "time": 1796104800}`."""

    version: str
    time: int


@dataclass
class _Census:
    """What the limit needs to know about the selected nodes."""

    versions: dict[str, str] = field(default_factory=dict)  # by name, of the nodes that are or were in service
    tainted: set[str] = field(default_factory=set)
    judged: set[str] = field(default_factory=set)  # those of `versions` whose last audit passed or failed


def claim(api: Api, node: Json, namespace: str, settings: Settings) -> LimitReached | None:
    """Reserve a place for tainting this version of a node, or return why there is none. May raise ConflictError."""
    own_name = node["metadata"]["name"]
    ledger = api.get(_path(namespace))  # before the nodes, so that each earlier claim is open or shows on its node
    claims = _claims_in(ledger)
    census = _count_nodes(api, settings)

    held = set(census.tainted)
    for name, earlier in claims.items():
        if _still_counts(earlier, census.versions.get(name)):
            held.add(name)
    held.discard(own_name)
    allowed = hold_limit.parse(settings.max_held).among(len(census.judged | held | {own_name}))
    if len(held) >= allowed:
        return LimitReached(len(held), allowed)

    changes: dict[str, str | None] = dict.fromkeys(claims.keys() - held)
    changes[own_name] = msgspec.json.encode(_Claim(node["metadata"]["resourceVersion"], int(time.time()))).decode()
    api.patch(
        _path(namespace), {"metadata": {"resourceVersion": ledger["metadata"]["resourceVersion"]}, "data": changes}
    )
    return None


def give_up(api: Api, node_name: str, namespace: str) -> None:
    """Remove the claim of a node that is in service again, so that its later removal keeps no place."""
    api.patch(_path(namespace), {"data": {node_name: None}})


def _path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps/{names.CLAIMS_CONFIG_MAP}"


def _still_counts(earlier: _Claim, node_version: str | None) -> bool:
    """Say whether a claim takes a place. `node_version` is None if the node is gone, or has come back as a new one."""
    if node_version is None:
        return time.time() - earlier.time < PLACE_KEPT_S
    return node_version == earlier.version


def _claims_in(ledger: Json) -> dict[str, _Claim]:
    claims = {}
    for name, text in ledger.get("data", {}).items():
        try:
            claims[name] = msgspec.json.decode(text, type=_Claim)
        except msgspec.DecodeError:
            raise ApiError(f"the ConfigMap {names.CLAIMS_CONFIG_MAP} is damaged; remove its key {name}") from None
    return claims


def _count_nodes(api: Api, settings: Settings) -> _Census:
    selector = ",".join(f"{key}={value}" for key, value in settings.node_selector.items())
    census = _Census()
    for node in api.each(taints.NODES, selector):
        name = node["metadata"]["name"]
        if settings.hold_taint in taints.keys_of(node):
            census.tainted.add(name)
        if taints.standing_of(node, settings) == "new":
            continue
        census.versions[name] = node["metadata"]["resourceVersion"]
        if condition.has_verdict(node):
            census.judged.add(name)
    return census
