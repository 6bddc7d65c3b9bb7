"""Builds the probe's request: what to read on a node, given the policies."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gpupolicy.knowledge import exposure, vendors
from gpupolicy.model.module_parameters import full_name
from gpupolicy.model.sysctl import swap_separators

if TYPE_CHECKING:  # so that a head start need not wait for these
    from gpupolicy.model.policy import Policy

_SYSCTL_NAME = re.compile(r"[\w-]+(?:\.[\w:@-]+)+")  # vm.max_map_count


@dataclass
class _Needs:
    """The names that the policies ask about."""

    sysctls: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)
    kernel_args: set[str] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    mounts: set[str] = field(default_factory=set)
    module_parameters: dict[str, set[str]] = field(default_factory=dict)  # module.parameter: its declared values


def request_for(policies: Sequence[Policy]) -> dict[str, Any]:
    """Return a request for everything that any of the policies needs.

    The probe runs before the controller knows which policy a host gets.
    """
    needs = _Needs()
    for policy in policies:
        kernel = policy.kernel
        needs.sysctls.update(kernel.sysctl)
        needs.modules.update(kernel.modules.require, kernel.modules.forbid)
        needs.kernel_args.update(kernel.args.require, kernel.args.forbid)
        needs.packages.update(policy.package_names)
        needs.units.update(policy.host.services)
        needs.mounts.update(policy.host.mounts)
        _add_module_parameters(needs, policy)
        for check in policy.checks:
            _add_needs_of_check(needs, check.assertion)
    return {
        "sysctls": sorted(swap_separators(name) for name in needs.sysctls),
        "modules": sorted(needs.modules),
        "packages": sorted(needs.packages),
        "kernel_args": sorted(needs.kernel_args),
        "units": sorted(needs.units),
        "mounts": sorted(needs.mounts),
        "module_parameters": {name: sorted(values) for name, values in sorted(needs.module_parameters.items())},
        "ask": _services_to_ask(policies),
        "vendors": vendors.for_the_probe(),
        **exposure.for_the_probe(),
    }


def _add_module_parameters(needs: _Needs, policy: Policy) -> None:
    """Add each parameter, with its module and with the kernel argument that could set it."""
    for module, parameters in policy.kernel.module_parameters.items():
        needs.modules.add(module)
        for parameter, value in parameters.items():
            name = full_name(module, parameter)
            needs.module_parameters.setdefault(name, set()).add(value)
            needs.kernel_args.add(f"{name}={value}")


def _add_needs_of_check(needs: _Needs, assertion: str) -> None:
    """Add the names that a site check may look up. Any text in its expression may be such a name."""
    # These import Jinja, which an audit without site checks does not need.
    from gpupolicy.policy.argument_checks import questions
    from gpupolicy.policy.expressions import texts_in

    for question in questions(assertion):
        if question.argument:
            needs.kernel_args.add(question.argument)
    texts = texts_in(assertion)
    if "sysctl" in texts:
        needs.sysctls.update(text for text in texts if _SYSCTL_NAME.fullmatch(text))
    if "modules" in assertion:
        needs.modules.update(texts)
    if "packages" in assertion:
        needs.packages.update(texts)


def _services_to_ask(policies: Sequence[Policy]) -> list[str]:
    """Return the services that the probe may send a request to. If any policy forbids requests, there are none."""
    names: set[str] = set()
    for policy in policies:
        if not policy.security.requests:
            return []
        if policy.rules.get("security.jupyter") != "off":
            names.add("jupyter")
        if policy.rules.get("security.services") != "off":
            names |= set(exposure.services()) - exposure.named(policy.security.allow_services)
    return sorted(names)
