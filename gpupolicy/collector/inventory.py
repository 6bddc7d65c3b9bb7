"""Which hosts a run is about: an Ansible inventory, or a list with ranges."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpupolicy.collector import inventory_guard, plain_inventory
from gpupolicy.model import hostlist
from gpupolicy.model.errors import InputError
from gpupolicy.model.snapshot import Snapshot

SIZE_LIMIT = inventory_guard.SIZE_LIMIT


@dataclass(frozen=True)
class Host:
    name: str
    groups: tuple[str, ...] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)  # those that start with ansible_
    rack: str | None = None
    rack_size: int | None = None
    others: Mapping[str, Any] = field(default_factory=dict, repr=False)  # the rest of its variables

    def placed(self, snapshot: Snapshot) -> Snapshot:
        """With what the inventory says of the host, where it says anything."""
        snapshot = replace(snapshot, groups=self.groups or snapshot.groups)
        return snapshot if self.rack is None else replace(snapshot, rack=self.rack, rack_size=self.rack_size)


def expand(text: str, option: str = "--hosts") -> list[Host]:
    """The hosts of a list such as gpu[001-500,900],head."""
    try:
        return [Host(name) for name in hostlist.expand(text)]
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def ansible_program(name: str) -> str:
    """The one that was installed with gpupolicy, even when its folder is not on PATH."""
    found = shutil.which(name, path=os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")]))
    if not found:
        raise InputError(f"{name} is not installed; it comes with ansible-core")
    return found


def from_inventory(inventories: Sequence[str], limit: str | None, rack_variable: str = "rack") -> list[Host]:
    plain = plain_inventory.listing(inventories[0]) if len(inventories) == 1 and limit is None else None
    hosts = _hosts(plain, rack_variable) if plain else ask_ansible(inventories, limit, rack_variable)
    if limit is None or all(host.rack is None for host in hosts):
        return hosts
    sizes = {host.rack: host.rack_size for host in from_inventory(inventories, None, rack_variable)}
    return [replace(host, rack_size=sizes.get(host.rack)) for host in hosts]


def ask_ansible(inventories: Sequence[str], limit: str | None, rack_variable: str = "rack") -> list[Host]:
    """So that every format, plugin and pattern behaves as the site expects."""
    for source in inventories:
        if "," not in source and not os.path.exists(source):
            raise InputError(f"{source}: no such file or directory")
    argv = [ansible_program("ansible-inventory"), "--list", *(f"--inventory={source}" for source in inventories)]
    if limit is not None:
        argv.append(f"--limit={limit}")
    # By default a source that does not parse, or a pattern that matches nothing, only warns.
    strict = {
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1",
        "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
        "ANSIBLE_INVENTORY_EXPORT": "0",  # else a group's variables are not given with its hosts
        "ANSIBLE_NOCOLOR": "1",
    }
    run = subprocess.run(
        inventory_guard.guarded(argv),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | strict | {"ANSIBLE_VERBOSITY": "0", "LC_ALL": "C.UTF-8"},
        check=False,
    )
    if run.returncode == inventory_guard.REFUSED:
        raise InputError(run.stderr.decode(errors="replace").splitlines()[-1])
    where = ", ".join(inventories) + (f" with --limit {limit}" if limit is not None else "")
    try:
        hosts = _hosts(json.loads(run.stdout) if run.returncode == 0 else json.loads(""), rack_variable)
    except ValueError:
        errors = run.stderr.decode(errors="replace").strip()
        said = re.findall(r"(?m)^(?:\[(?:WARNING|ERROR)\]:|ERROR[!:])\s*(.+)", errors) or errors.splitlines()[-1:]
        raise InputError(*(f"{where}: {line}" for line in said[-5:] or ["Ansible cannot read it"])) from None
    if not hosts:
        raise InputError(f"{where}: selects no host")
    return hosts


def _text(value: Any) -> Any:
    """Ansible wraps text that must not be used as a template."""
    return value.get("__ansible_unsafe", value) if isinstance(value, dict) else value


def _rack(value: Any) -> str | None:
    """A template is not evaluated, and so names no rack."""
    is_plain = isinstance(value, str | int | float) and not re.search(r"\{[{%]", str(value))
    return str(value).strip()[:200] or None if is_plain else None


def _hosts(listing: dict[str, Any], rack_variable: str = "rack") -> list[Host]:
    variables = listing.pop("_meta", {}).get("hostvars", {})
    parents: dict[str, set[str]] = {}
    groups: dict[str, set[str]] = {}
    for group, content in listing.items():
        for child in content.get("children", ()):
            parents.setdefault(_text(child), set()).add(group)
        for host in content.get("hosts", ()):
            groups.setdefault(_text(host), set()).add(group)

    def with_ancestors(names: set[str]) -> set[str]:
        more = {parent for name in names for parent in parents.get(name, ())} - names
        return with_ancestors(names | more) if more else names

    racks = {name: _rack(_text(variables.get(name, {}).get(rack_variable))) for name in groups}
    sizes = Counter(filter(None, racks.values()))
    return [
        Host(
            name,
            tuple(sorted(with_ancestors(groups[name]))),
            {key: _text(value) for key, value in variables.get(name, {}).items() if key.startswith("ansible_")},
            racks[name],
            sizes.get(racks[name] or ""),
            {key: _text(value) for key, value in variables.get(name, {}).items() if not key.startswith("ansible_")},
        )
        for name in sorted(groups)
    ]
