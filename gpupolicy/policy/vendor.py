"""Which vendor a policy is about."""

from __future__ import annotations

from gpupolicy.knowledge import devices, vendors
from gpupolicy.knowledge.vendors import Vendor
from gpupolicy.model.policy import Match, Policy


def vendor_of(policy: Policy) -> str | None:
    """Return the one vendor whose driver an image must have and the roles install, or None if there is not one."""
    if policy.gpus.vendor:
        return policy.gpus.vendor
    names = set()
    for model in _models(policy):
        device = devices.named(model)
        if device:
            names.add(device.vendor)
    match = policy.match or Match()
    candidates = list(names or match.vendors)
    if len(candidates) != 1:
        return None
    return candidates[0]


def entries_of(policy: Policy) -> list[Vendor]:
    """Return the entries of the vendor table that a policy may be for, or none if it has not one vendor.

    If the vendor has several entries, as Intel has for its GPUs and for Gaudi, the policy's models choose among them.
    """
    name = vendor_of(policy)
    if name is None:
        return []
    of_models = []
    for model in _models(policy):
        for pci_id in devices.ids_of(model) or [model.lower()]:
            of_models.append(vendors.by_pci_id(pci_id))

    # A site's table can give devices a vendor's name that no entry has. Then only the models decide.
    entries = [entry for entry in vendors.entries() if entry.name == name or name not in vendors.names()]
    chosen = [entry for entry in entries if entry in of_models]
    return chosen or entries


def _models(policy: Policy) -> tuple[str, ...]:
    match = policy.match or Match()
    return policy.gpus.model or match.models
