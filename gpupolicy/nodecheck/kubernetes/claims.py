"""Keeps the number of tainted nodes within the limit, although each node decides alone and all may fail at once.

Before an agent taints its node, it writes a claim into one shared ConfigMap: the node's name and resourceVersion.
That write succeeds only if nobody else has written since the agent began to count. The taint succeeds only on the
claimed version of the node. So while a node has its claimed version, its taint may still come, and the claim counts.
Afterwards the node itself shows whether it is tainted, and the claim is void. No clock is involved, and an agent that
dies leaves no lock.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import msgspec

from gpupolicy.nodecheck.hold_limit import HoldLimit, LimitReached
from gpupolicy.nodecheck.kubernetes import condition, names, taints
from gpupolicy.nodecheck.kubernetes.api import Api, ApiError, Json
from gpupolicy.nodecheck.kubernetes.settings import Settings

_CLAIMS_KEY = "claims"


@dataclass
class _OtherNodes:
    """What the limit needs to know about the nodes besides our own."""

    judged: int = 0  # those that are or were in service, and that a policy applies to
    tainted: int = 0
    open_claims: dict[str, str] = field(default_factory=dict)  # a node's name: its resourceVersion


def claim(api: Api, node: Json, namespace: str, settings: Settings, limit: HoldLimit) -> LimitReached | None:
    """Reserve a place for tainting this version of a node, or return why there is none. May raise ConflictError."""
    path = f"/api/v1/namespaces/{namespace}/configmaps/{names.CLAIMS_CONFIG_MAP}"
    ledger = api.get(path)  # before the nodes, so that each earlier claim is either open or shows on its node
    others = _count_others(api, node["metadata"]["name"], _claims_in(ledger), settings)

    held = others.tainted + len(others.open_claims)
    allowed = limit.among(others.judged + 1)
    if held >= allowed:
        return LimitReached(held, allowed)
    claims = {**others.open_claims, node["metadata"]["name"]: node["metadata"]["resourceVersion"]}
    patch = {
        "metadata": {"resourceVersion": ledger["metadata"]["resourceVersion"]},
        "data": {_CLAIMS_KEY: msgspec.json.encode(claims).decode()},
    }
    api.patch(path, patch)
    return None


def _claims_in(ledger: Json) -> dict[str, str]:
    """Parse `{"data": {"claims": "{\\"gpu01\\": \\"8812\\"}"}}`."""
    try:
        return msgspec.json.decode(ledger.get("data", {}).get(_CLAIMS_KEY, "{}"), type=dict[str, str])
    except msgspec.DecodeError:
        raise ApiError(f"the ConfigMap {names.CLAIMS_CONFIG_MAP} is damaged; remove its key {_CLAIMS_KEY}") from None


def _count_others(api: Api, own_name: str, claims: dict[str, str], settings: Settings) -> _OtherNodes:
    selector = ",".join(f"{key}={value}" for key, value in settings.node_selector.items())
    others = _OtherNodes()
    for node in api.each(taints.NODES, selector):
        name, version = node["metadata"]["name"], node["metadata"]["resourceVersion"]
        if name == own_name:
            continue
        if names.HOLD_TAINT in taints.keys_of(node):
            others.tainted += 1
        elif claims.get(name) == version:
            others.open_claims[name] = version
        if condition.has_verdict(node) and taints.standing_of(node, settings.startup_taint) != "new":
            others.judged += 1
    return others
