"""What a plan was made from, and whether that is still so."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gpupolicy import audit
from gpupolicy.collector.inventory import SIZE_LIMIT, Host
from gpupolicy.collector.source import Source
from gpupolicy.files import read_limited, shipped_folder
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Policy
from gpupolicy.model.rollout import Inputs, Plan
from gpupolicy.policy import loader
from gpupolicy.rules import RULES

OF_THE_SOURCE = ("inventories", "limit", "hosts", "rack_variable", "become", "forks", "timeout")


def source_of(inputs: Inputs) -> Source:
    return Source(**{name: getattr(inputs, name) for name in OF_THE_SOURCE})


def policies_of(plan: Plan) -> list[Policy]:
    return [loader.from_texts([(file.path, file.text) for file in policy.files], RULES) for policy in plan.policies]


def digests(inputs: Inputs, hosts: Sequence[Host]) -> dict[str, str]:
    """Of each file, and of the hosts as Ansible has them, which covers group_vars and dynamic inventories."""
    paths = [*filter(os.path.isfile, inputs.inventories), *(text[1:] for text in inputs.extra_vars if text[:1] == "@")]
    found = {path: hashlib.sha256(read_limited(path, SIZE_LIMIT)).hexdigest() for path in paths}
    prefixes = tuple(f"{role.name}_" for role in shipped_folder("roles").iterdir())
    listing = [(host.name, host.groups, host.rack, _relevant(host, prefixes)) for host in hosts]
    return found | {"the inventory": hashlib.sha256(json.dumps(listing, sort_keys=True).encode()).hexdigest()}


def _relevant(host: Host, prefixes: tuple[str, ...]) -> Mapping[str, Any]:
    """Connection and role variables, and those that they name. A cloud's inventory has others that never rest."""
    found = {**host.variables, **{key: value for key, value in host.others.items() if key.startswith(prefixes)}}
    while named := set(re.findall(r"\w+", json.dumps(found))).intersection(host.others) - found.keys():
        found |= {key: host.others[key] for key in named}
    return found


def changed_policies(plan: Plan) -> Iterator[str]:
    planned = {policy.name: [file.text for file in policy.files] for policy in plan.policies}
    try:
        now = {policy.name: policy for policy in audit.load_policies(plan.inputs.policies)}
    except InputError as error:
        yield f"the policy no longer loads: {error.problems[0]}"
        return
    for name in {**planned, **now}:
        if name not in now:
            yield f"the policy {name} is gone"
        elif [text for _, text in now[name].texts] != planned.get(name):
            edited = [path for path, text in now[name].texts if text not in planned.get(name, ())]
            yield f"{', '.join(edited) or now[name].path} has changed"


def changed_inventory(plan: Plan, hosts: Sequence[Host]) -> Iterator[str]:
    before, now = {host.host for host in plan.hosts}, {host.name for host in hosts}
    for names, how in ((now - before, "gained"), (before - now, "lost")):
        if names:
            yield f"the inventory has {how} {', '.join(sorted(names)[:5])}{' and more' * (len(names) > 5)}"
    found = digests(plan.inputs, hosts)
    edited = [name for name in {**found, **plan.digests} if found.get(name) != plan.digests.get(name)]
    yield from (f"{name} has changed" for name in edited[:1] if before == now)
