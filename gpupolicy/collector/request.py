"""What the probe is asked to read, as the policies need it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from gpupolicy.knowledge import exposure, vendors
from gpupolicy.model.policy import Policy


def request_for(policies: Sequence[Policy]) -> dict[str, Any]:
    """The probe runs before a host's policy is known, so it is asked for what any of them needs."""
    kernels = [policy.kernel for policy in policies]
    sysctls = {name for kernel in kernels for name in kernel.sysctl}
    modules = {name for kernel in kernels for name in (*kernel.modules.require, *kernel.modules.forbid)}
    arguments = {argument for kernel in kernels for argument in (*kernel.args.require, *kernel.args.forbid)}
    packages: set[str] = set()
    for check in (check for policy in policies for check in policy.checks):
        from gpupolicy.policy.argument_checks import questions
        from gpupolicy.policy.expressions import texts_in

        arguments |= {question.argument for question in questions(check.assertion) if question.argument}
        words = texts_in(check.assertion)
        sysctls |= {word for word in words if "sysctl" in words and re.fullmatch(r"[\w-]+(?:\.[\w:@-]+)+", word)}
        modules |= words if "modules" in check.assertion else set()
        packages |= words if "packages" in check.assertion else set()
    return {
        "sysctls": sorted(name.translate({46: "/", 47: "."}) for name in sysctls),
        "modules": sorted(modules),
        "packages": sorted(packages),
        "kernel_args": sorted(arguments),
        "ask": _to_ask(policies),
        "vendors": vendors.for_the_probe(),
        **exposure.for_the_probe(),
    }


def _to_ask(policies: Sequence[Policy]) -> list[str]:
    """The services that may get a request: those that some policy would judge, unless any policy forbids requests."""
    names: set[str] = set()
    for policy in policies:
        if not policy.security.requests:
            return []
        if policy.rules.get("security.jupyter") != "off":
            names.add("jupyter")
        if policy.rules.get("security.services") != "off":
            names |= set(exposure.services()) - exposure.named(policy.security.allow_services)
    return sorted(names)
