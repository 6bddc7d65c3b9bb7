"""What a plan was made from, and whether that has changed since."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gpupolicy import audit
from gpupolicy.collector.inventory import SIZE_LIMIT, Host
from gpupolicy.collector.source import Source
from gpupolicy.enforce.run import variable_files
from gpupolicy.enforce.variables import PREFIX, SHORT_PREFIXES
from gpupolicy.files import read_limited, shipped_folder
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Policy
from gpupolicy.model.rollout import Inputs, Plan
from gpupolicy.policy import loader
from gpupolicy.rules import RULES

# The fields that Inputs and Source share.
SOURCE_FIELDS = ("inventories", "limit", "hosts", "rack_variable", "become", "forks", "timeout")


def source_of(inputs: Inputs) -> Source:
    """Return the fleet that a plan was made for."""
    return Source(**{name: getattr(inputs, name) for name in SOURCE_FIELDS})


def policies_of(plan: Plan) -> list[Policy]:
    """Return the policies whose texts a plan contains."""
    policies = []
    for planned in plan.policies:
        texts = [(file.path, file.text) for file in planned.files]
        policies.append(loader.from_texts(texts, RULES))
    return policies


def digests(inputs: Inputs, hosts: Sequence[Host]) -> dict[str, str]:
    """Return a hash of each file of hosts or variables, and one of the hosts as Ansible resolves them.

    That last hash covers group_vars and dynamic inventories.
    """
    found = {}
    inventory_files = [path for path in inputs.inventories if os.path.isfile(path)]
    for path in inventory_files + variable_files(inputs.extra_vars):
        found[path] = hashlib.sha256(read_limited(path, SIZE_LIMIT)).hexdigest()
    listing = [(host.name, host.groups, host.rack, _relevant_variables(host)) for host in hosts]
    found["the inventory"] = hashlib.sha256(json.dumps(listing, sort_keys=True).encode()).hexdigest()
    return found


def _relevant_variables(host: Host) -> Mapping[str, Any]:
    """Return a host's connection and role variables, and the variables that those mention.

    The others are left out, because a cloud's inventory has variables that change all the time.
    """
    relevant = dict(host.variables)
    for name, value in host.others.items():
        if name.startswith((PREFIX, *SHORT_PREFIXES)):
            relevant[name] = value
    while True:
        words = set(re.findall(r"\w+", json.dumps(relevant)))
        mentioned = words.intersection(host.others) - relevant.keys()
        if not mentioned:
            return relevant
        for name in mentioned:
            relevant[name] = host.others[name]


def changed_policies(plan: Plan) -> Iterator[str]:
    """Yield how the policies on disk differ from those in a plan.

    A shipped policy changes when gpupolicy is upgraded. That stops nothing, since the rollout uses the plan's copy.
    """
    planned = {}
    for policy in plan.policies:
        planned[policy.name] = [file.text for file in policy.files]
    try:
        now = {policy.name: policy for policy in audit.load_policies(plan.inputs.policies)}
    except InputError as error:
        yield f"the policy no longer loads: {error.problems[0]}"
        return
    for name in {**planned, **now}:
        if name not in now:
            yield f"the policy {name} is gone"
        elif name not in planned:
            if not _is_shipped(now[name].path):
                yield f"{now[name].path} has changed"
        else:
            edited = [path for path, text in now[name].texts if text not in planned[name] and not _is_shipped(path)]
            if edited:
                yield f"{', '.join(edited)} has changed"


def _is_shipped(path: str) -> bool:
    return Path(path).resolve().is_relative_to(shipped_folder("policies").resolve())


def changed_inventory(plan: Plan, hosts: Sequence[Host]) -> Iterator[str]:
    """Yield the hosts that were gained or lost since a plan was made, or else the first input that has changed."""
    before = {host.host for host in plan.hosts}
    now = {host.name for host in hosts}
    if now - before:
        yield f"the inventory has gained {_some_of(now - before)}"
    if before - now:
        yield f"the inventory has lost {_some_of(before - now)}"
    found = digests(plan.inputs, hosts)
    if before != now:
        return
    for name in {**found, **plan.digests}:
        if found.get(name) != plan.digests.get(name):
            yield f"{name} has changed"
            return


def _some_of(names: set[str]) -> str:
    text = ", ".join(sorted(names)[:5])
    if len(names) > 5:
        text += " and more"
    return text
