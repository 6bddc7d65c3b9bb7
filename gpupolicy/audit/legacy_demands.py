"""The first kind of hash of a rule's demands, so that `diff` can compare with reports that have it.

It is the hash of Python's `repr` of the policy's values. The tables below say which keys and fields
there were, and must never change. A later key or field is hashed only where it is set, since the
policy then asks something new.
"""

from __future__ import annotations

import hashlib
from dataclasses import fields, is_dataclass
from typing import Any

from gpupolicy.audit.demands import has_default
from gpupolicy.audit.policy_keys import ABOUT_EVERY_RULE, is_set, value_of
from gpupolicy.model.policy import Policy
from gpupolicy.rules.base import Rule

_KEYS_OF_EVERY_RULE = (
    "gpus.ignore",
    "gpus.bound_driver",
    "gpus.vendor",
    "gpus.model",
    "gpus.count",
    "match",
)
_KEYS = {
    "gpu.count": ("gpus.count",),
    "gpu.model": ("gpus.model", "gpus.vendor"),
    "gpu.bound_driver": ("gpus.bound_driver",),
    "gpu.partitioning": ("gpus.partitioning", "gpus.memory_partitioning"),
    "gpu.persistence": ("gpus.persistence",),
    "gpu.ecc": ("gpus.ecc",),
    "gpu.kernel_errors": ("gpus.xids",),
    "matrix.supported": ("matrix",),
    "golden.current": ("golden",),
    "runtime.containers": ("matrix",),
    "fabric.links": ("gpus.links",),
    "boot.driver": ("kernel.modules.require",),
    "boot.signature": ("security.secure_boot",),
    "boot.kernel_args": ("kernel.args", "kernel.iommu", "kernel.hugepages"),
    "boot.matrix": ("matrix",),
    "boot.power_cap": ("power.cap",),
    "kernel.iommu": ("kernel.iommu",),
    "kernel.hugepages": ("kernel.hugepages", "kernel.transparent_hugepages"),
    "kernel.args": ("kernel.args",),
    "kernel.sysctl": ("kernel.sysctl",),
    "kernel.modules": ("kernel.modules",),
    "pcie.link": ("gpus.pcie.width", "gpus.pcie.generation"),
    "pcie.acs": ("gpus.pcie.acs",),
    "rdma.ports": ("rdma.ports", "rdma.rate", "rdma.firmware"),
    "power.cap": ("power.cap",),
    "power.budget": ("power.node_budget", "power.rack_budget"),
    "scheduler.gpus": ("scheduler",),
    "security.services": ("security.allow_services",),
    "security.device_permissions": ("security.device_permissions",),
    "security.secure_boot": ("security.secure_boot",),
    "security.credentials": ("security.allow_ssh_keys",),
}
_FIELDS = {
    "Amount": "text value is_share",
    "Check": "id assertion each why fix severity",
    "Demands": "require forbid",
    "DevicePermissions": "mode group",
    "Golden": "kernel driver driver_release module runtime",
    "Layout": "mode profiles",
    "Match": "models vendors groups hosts",
    "OsRange": "text id versions",
    "Range": "text alternatives",
    "Row": "name os kernel driver driver_release module firmware bios nic_firmware runtime",
    "Smoke": "id run timeout",
    "Term": "operator version prefix",
    "Version": "text segments flavour",
    "Xids": "ignore fail",
}


def fingerprint(rule: Rule, policy: Policy) -> str:
    """Return the first kind of hash of what the policy asks of this rule."""
    own_keys = _KEYS.get(rule.id, ())
    if rule.id.startswith(("site.", "smoke.")):
        own_keys = rule.keys
    original_keys = own_keys + _KEYS_OF_EVERY_RULE
    keys = list(original_keys)
    for key in rule.keys + rule.consults + ABOUT_EVERY_RULE:
        if key not in original_keys and is_set(policy, key):
            keys.append(key)
    values = [value_of(policy, key) for key in keys]
    text = _repr((values, policy.rules.get(rule.id)))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _repr(value: Any) -> str:
    """Return what `repr` gives, without the later fields that are at their defaults."""
    if is_dataclass(value):
        return _repr_of_dataclass(value)
    if isinstance(value, dict):
        pairs = [f"{key!r}: {_repr(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if not isinstance(value, list | tuple):
        return repr(value)
    items = ", ".join(_repr(item) for item in value)
    if isinstance(value, list):
        return f"[{items}]"
    if len(value) == 1:
        return f"({items},)"
    return f"({items})"


def _repr_of_dataclass(value: Any) -> str:
    class_name = type(value).__name__
    names = _FIELDS.get(class_name, "").split()
    for field in fields(value):
        if field.repr and field.name not in names and not has_default(value, field):
            names.append(field.name)
    pairs = [f"{name}={_repr(getattr(value, name))}" for name in names]
    return f"{class_name}({', '.join(pairs)})"
