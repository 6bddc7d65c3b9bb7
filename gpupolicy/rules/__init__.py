"""The built-in rules: pure functions from facts and a policy to findings.

A rule's id starts with its family, and each family is a module or a package here. Every `@rule`
in this package is found and put into RULES. The logic that only one vendor needs is in `vendors/`.
"""

from __future__ import annotations

import importlib
import pkgutil

from gpupolicy.rules.base import Rule

# The order in which reports and `gpupolicy explain` list the rules. Other modules come last.
_MODULE_ORDER = (
    "gpu.inventory",
    "gpu.bound_driver",
    "gpu.settings",
    "gpu.usable",
    "gpu.firmware",
    "gpu.health",
    "gpu.speed",
    "gpu.kernel_errors",
    "matrix.supported",
    "driver.consistency",
    "driver.hardware",
    "driver.lifecycle",
    "runtime.compatible",
    "runtime.containers",
    "fabric.ready",
    "fabric.links",
    "fabric.errors",
    "fabric.domain",
    "fabric.imex",
    "boot.driver",
    "boot.modules",
    "boot.signature",
    "boot.next_boot",
    "boot.persistence",
    "kernel",
    "pcie.link",
    "pcie.errors",
    "pcie.bar",
    "pcie.topology",
    "rdma.ports",
    "rdma.errors",
    "rdma.memlock",
    "host.load",
    "host.hardware_errors",
    "host.stack",
    "power",
    "scheduler",
    "security.servers",
    "security.mining",
    "security.advisories",
    "security.host",
    "security.credentials",
)


def _find_rules() -> dict[str, Rule]:
    """Import every module of this package, and return its rules by id."""
    names = [f"{__name__}.{name}" for name in _MODULE_ORDER]
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        # Predictions define no rule, and only an audit of an image imports them.
        is_prediction = module.name.startswith(f"{__name__}.first_boot.")
        if module.name not in names and not is_prediction:
            names.append(module.name)

    rules: dict[str, Rule] = {}
    for name in names:
        for value in vars(importlib.import_module(name)).values():
            if not isinstance(value, Rule) or value.judge.__module__ != name:
                continue
            if value.id in rules:
                raise ValueError(f"{name} defines the rule {value.id}, but another rule has that id")
            rules[value.id] = value
    return rules


RULES = _find_rules()
