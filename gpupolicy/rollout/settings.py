"""A rollout's settings, from its policies and the command line.

`overrides` has the options of the command line, named as the keys of a policy's `rollout`. None means not given.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Amount, DrainCommands, Policy, RolloutDefaults
from gpupolicy.model.rollout import DrainKind, Settings
from gpupolicy.rollout import waves

Overrides = Mapping[str, Any]


def of_policies(policies: Sequence[Policy], fleet_size: int) -> Settings:
    """Return the settings that policies ask for. Where they differ, the most careful value counts."""
    sections = [policy.rollout for policy in policies]
    settings = Settings(pause=any(section.pause for section in sections))
    limits = [waves.count(section.max_unavailable, fleet_size) for section in sections if section.max_unavailable]
    if limits:
        settings = replace(settings, max_unavailable=min(limits))
    for name in ("soak", "drain_timeout", "reboot_timeout", "services_timeout"):
        times = [getattr(section, name) for section in sections if getattr(section, name) is not None]
        if times:
            settings = replace(settings, **{name: max(times)})
    return settings


def overridden(settings: Settings, overrides: Overrides, fleet_size: int) -> Settings:
    """Return the settings with the values that the command line gives."""
    given = {name: value for name, value in overrides.items() if value is not None and hasattr(settings, name)}
    if "max_unavailable" in given:
        given["max_unavailable"] = waves.count(given["max_unavailable"], fleet_size)
    if "ignore" in given:
        given["ignore"] = settings.ignore.plus(given["ignore"])
    return replace(settings, **given)


def canary_count(policy: Policy, overrides: Overrides) -> int:
    """Return the number of canaries for each hardware class of a policy's hosts. It may be 0."""
    if overrides.get("canary") is not None:
        return int(overrides["canary"])
    if policy.rollout.canary is not None:
        return policy.rollout.canary
    return RolloutDefaults.canary


def wave_sizes(policy: Policy, overrides: Overrides) -> Sequence[Amount]:
    """Return the sizes of the waves of a policy's hosts."""
    return overrides.get("waves") or policy.rollout.waves or RolloutDefaults.waves


def drain_kind(policy: Policy, overrides: Overrides) -> DrainKind:
    """Return how a policy's hosts are drained. If nothing says how, the policy's scheduler drains them."""
    chosen = overrides.get("drain") or policy.rollout.drain
    if isinstance(chosen, DrainCommands):
        return "commands"
    if chosen:
        return cast(DrainKind, chosen)
    if len(policy.scheduler) > 1:
        raise InputError(f"{policy.origin_of('scheduler')}: scheduler: names two; say in rollout.drain how to drain")
    if policy.scheduler:
        return cast(DrainKind, policy.scheduler[0])
    return "none"
