"""The hash of a rule's demands that the first reports hold, so that a new report can be compared with one of them.

It is the hash of Python's `repr` of the policy's values. The tables below say which keys and fields there were, and
must never change. A later key or field is hashed only where it is set, since the policy then asks something new.
"""

from __future__ import annotations

import hashlib
from dataclasses import fields, is_dataclass
from typing import Any

from gpupolicy.audit.demands import has_default
from gpupolicy.audit.engine import ABOUT_EVERY_RULE, is_set, value_of
from gpupolicy.model.policy import Policy
from gpupolicy.rules.base import Rule

_KEYS_OF_EVERY_RULE = ("gpus.ignore", "gpus.bound_driver", "gpus.vendor", "gpus.model", "gpus.count", "match")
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
    own_keys = _KEYS.get(rule.id, ())
    if rule.id.startswith(("site.", "smoke.")):
        own_keys = rule.keys
    keys = [*own_keys, *_KEYS_OF_EVERY_RULE]
    keys += [key for key in (*rule.keys, *rule.consults, *ABOUT_EVERY_RULE) if key not in keys and is_set(policy, key)]
    text = _repr(([value_of(policy, key) for key in keys], policy.rules.get(rule.id)))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _repr(value: Any) -> str:
    """As `repr`, without the later fields that are at their defaults."""
    if is_dataclass(value):
        name = type(value).__name__
        shown = _FIELDS.get(name, "").split()
        shown += [
            one.name for one in fields(value) if one.repr and one.name not in shown and not has_default(value, one)
        ]
        return f"{name}({', '.join(f'{field}={_repr(getattr(value, field))}' for field in shown)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_repr(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_repr, value))}]"
    if isinstance(value, tuple) and len(value) == 1:
        return f"({_repr(value[0])},)"
    if isinstance(value, tuple):
        return f"({', '.join(map(_repr, value))})"
    return repr(value)
