"""The hosts of a run: from an Ansible inventory, or from a list with ranges."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from gpupolicy.collector import inventory_guard
from gpupolicy.model import hostlist
from gpupolicy.model.errors import InputError
from gpupolicy.model.snapshot import Snapshot

SIZE_LIMIT = inventory_guard.SIZE_LIMIT
TEMPLATE = re.compile(r"\{[{%]")  # the start of {{ a Jinja expression }} or {% a statement %}
_ANSIBLE_MESSAGE = re.compile(r"(?m)^(?:\[(?:WARNING|ERROR)\]:|ERROR[!:])\s*(.+)")
_ANSIBLE_SETTINGS = {
    # By default, a source that does not parse and a pattern that matches nothing only warn.
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1",
    "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
    # With export on, a group's variables are not listed with its hosts.
    "ANSIBLE_INVENTORY_EXPORT": "0",
    "ANSIBLE_NOCOLOR": "1",
    "ANSIBLE_VERBOSITY": "0",
    "LC_ALL": "C.UTF-8",
}


@dataclass(frozen=True)
class Host:
    """One host, with what the inventory says about it."""

    name: str
    groups: tuple[str, ...] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)  # those that start with ansible_
    rack: str | None = None
    rack_size: int | None = None
    others: Mapping[str, Any] = field(default_factory=dict, repr=False)  # the rest of its variables

    def placed(self, snapshot: Snapshot) -> Snapshot:
        """Return the snapshot with this host's groups and rack, where the inventory gives them."""
        if self.groups:
            snapshot = replace(snapshot, groups=self.groups)
        if self.rack is not None:
            snapshot = replace(snapshot, rack=self.rack, rack_size=self.rack_size)
        return snapshot


def expand(text: str, option: str = "--hosts") -> list[Host]:
    """Return the hosts of a list such as gpu[001-500,900],head."""
    try:
        return [Host(name) for name in hostlist.expand(text)]
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def ansible_program(name: str) -> str:
    """Return the path of an Ansible program. The copy beside gpupolicy comes first, even if it is not on PATH."""
    folders = [os.path.dirname(sys.executable), os.environ.get("PATH", "")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if not found:
        raise InputError(f"{name} is not installed; it comes with ansible-core")
    return found


def from_inventory(inventories: Sequence[str], limit: str | None, rack_variable: str | None = None) -> list[Host]:
    """Return the hosts that `limit` selects, sorted by name. A rack's size also counts the hosts left out."""
    with closing(Listing(inventories, limit, rack_variable)) as listing:
        return listing.hosts


class Listing:
    """A run of ansible-inventory, so that every format, plugin and pattern behaves as the site expects.

    The run starts at once, and `hosts` waits for it.
    """

    def __init__(self, inventories: Sequence[str], limit: str | None, rack_variable: str | None) -> None:
        self._inventories = inventories
        self._limit = limit
        self._rack_variable = rack_variable or "rack"
        argv = [ansible_program("ansible-inventory"), "--list"]
        for source in inventories:
            if "," not in source and not os.path.exists(source):
                raise InputError(f"{source}: no such file or directory")
            argv.append(f"--inventory={source}")
        if limit is not None:
            argv.append(f"--limit={limit}")
        self._child = subprocess.Popen(
            inventory_guard.guarded(argv),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | _ANSIBLE_SETTINGS,
        )

    @cached_property
    def hosts(self) -> list[Host]:
        """The hosts, as `from_inventory` returns them."""
        hosts = self._read_output()
        if self._limit is None or all(host.rack is None for host in hosts):
            return hosts
        all_hosts = from_inventory(self._inventories, None, self._rack_variable)
        rack_sizes = {host.rack: host.rack_size for host in all_hosts}
        return [replace(host, rack_size=rack_sizes.get(host.rack)) for host in hosts]

    def close(self) -> None:
        """End Ansible if it still runs. It first gets a moment to remove its temporary files."""
        with self._child:
            self._child.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(1)
            self._child.kill()

    def _read_output(self) -> list[Host]:
        where = ", ".join(self._inventories)
        if self._limit is not None:
            where += f" with --limit {self._limit}"
        stdout, raw_stderr = self._child.communicate()
        stderr = raw_stderr.decode(errors="replace").strip()
        if self._child.returncode == inventory_guard.REFUSED:
            raise InputError(stderr.splitlines()[-1])
        if self._child.returncode != 0:
            raise _unreadable(where, stderr)
        try:
            hosts = _parse_listing(json.loads(stdout), self._rack_variable)
        except ValueError:
            raise _unreadable(where, stderr) from None
        if not hosts:
            raise InputError(f"{where}: selects no host")
        return hosts


def _unreadable(where: str, stderr: str) -> InputError:
    """Return an error with Ansible's last messages, such as `[WARNING]: Unable to parse hosts.ini`."""
    messages = _ANSIBLE_MESSAGE.findall(stderr) or stderr.splitlines()[-1:] or ["Ansible cannot read it"]
    problems = [f"{where}: {message}" for message in messages[-5:]]
    return InputError(*problems)


def _parse_listing(listing: dict[str, Any], rack_variable: str) -> list[Host]:
    """Return the hosts in the output of `ansible-inventory --list`.

    {"_meta": {"hostvars": {"gpu01": {"rack": "r1"}}}, "all": {"children": ["h100"]}, "h100": {"hosts": ["gpu01"]}}
    """
    host_variables = listing.pop("_meta", {}).get("hostvars", {})
    parents: dict[str, set[str]] = defaultdict(set)
    groups: dict[str, set[str]] = defaultdict(set)
    for group, content in listing.items():
        for child in content.get("children", ()):
            parents[_unwrapped(child)].add(group)
        for name in content.get("hosts", ()):
            groups[_unwrapped(name)].add(group)

    hosts = []
    for name in sorted(groups):
        all_groups = _with_ancestors(groups[name], parents)
        hosts.append(_host(name, all_groups, host_variables.get(name, {}), rack_variable))
    rack_sizes = Counter(host.rack for host in hosts if host.rack)
    return [replace(host, rack_size=rack_sizes.get(host.rack or "")) for host in hosts]


def _host(name: str, groups: set[str], variables: Mapping[str, Any], rack_variable: str) -> Host:
    ansible_variables = {}
    other_variables = {}
    for key, value in variables.items():
        if key.startswith("ansible_"):
            ansible_variables[key] = _unwrapped(value)
        else:
            other_variables[key] = _unwrapped(value)
    rack = _rack_name(_unwrapped(variables.get(rack_variable)))
    return Host(name, tuple(sorted(groups)), ansible_variables, rack, others=other_variables)


def _with_ancestors(groups: set[str], parents: Mapping[str, set[str]]) -> set[str]:
    """Return these groups, their parents, the parents of those, and so on."""
    found = set(groups)
    to_visit = list(groups)
    while to_visit:
        for parent in parents.get(to_visit.pop(), ()):
            if parent not in found:
                found.add(parent)
                to_visit.append(parent)
    return found


def _unwrapped(value: Any) -> Any:
    """Return the text in {"__ansible_unsafe": "text"}, Ansible's mark for text that is not a template."""
    if isinstance(value, dict):
        return value.get("__ansible_unsafe", value)
    return value


def _rack_name(value: Any) -> str | None:
    """Return a variable's value as the name of a rack. A template is not evaluated, so it names no rack."""
    if not isinstance(value, str | int | float) or TEMPLATE.search(str(value)):
        return None
    return str(value).strip()[:200] or None
