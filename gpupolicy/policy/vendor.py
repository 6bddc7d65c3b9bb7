"""Which vendor a policy is about."""

from __future__ import annotations

from gpupolicy.knowledge import devices
from gpupolicy.model.policy import Match, Policy


def vendor_of(policy: Policy) -> str | None:
    """Return the one vendor whose driver an image must have and the roles install, or None if there is not one."""
    if policy.gpus.vendor:
        return policy.gpus.vendor
    match = policy.match or Match()
    vendors = set()
    for model in policy.gpus.model or match.models:
        device = devices.named(model)
        if device:
            vendors.add(device.vendor)
    candidates = list(vendors or match.vendors)
    if len(candidates) != 1:
        return None
    return candidates[0]
