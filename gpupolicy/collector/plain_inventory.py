"""The plainest INI inventories, read without the second that Ansible takes to start.

Anything beyond hosts, groups and simple variables is left to Ansible, and so is every inventory on a machine where
something could change how Ansible reads it. A test holds the two to the same answer.
"""

from __future__ import annotations

import ast
import os
import re
import shlex
import warnings
from pathlib import Path
from typing import Any

from gpupolicy.model.errors import InputError
from gpupolicy.model.hostlist import HOST_LIMIT

_SIZE_LIMIT = 16 << 20
_CUSTOMISATIONS = ("ansible.cfg", "~/.ansible.cfg", "/etc/ansible", "~/.ansible/plugins", "/usr/share/ansible")
_BESIDE = ("group_vars", "host_vars", "vars_plugins")
_SECTION = re.compile(r"\[([A-Za-z_]\w*)(:vars)?\]", re.ASCII)
_HOST = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_VARIABLE = re.compile(r"((?!ansible_group_priority)[A-Za-z_]\w*)=([^\s{}#][^{}#]*)", re.ASCII)


def listing(path: str) -> dict[str, Any] | None:
    """What `ansible-inventory --list` would print, or None where only Ansible can say."""
    file = Path(path)
    nearby = (str(folder / name) for folder in (file.parent, file.resolve().parent, Path()) for name in _BESIDE)
    if (
        file.suffix != ".ini"
        or any(name.startswith("ANSIBLE_") and not name.startswith("ANSIBLE_SSH_") for name in os.environ)
        or any(os.path.lexists(os.path.expanduser(place)) for place in (*_CUSTOMISATIONS, *nearby))
    ):
        return None
    try:
        plain = file.is_file() and file.stat().st_size < _SIZE_LIMIT and not os.access(file, os.X_OK)
        return _parse(file.read_text("ascii"), path) if plain else None
    except (OSError, ValueError):
        return None


def _variable(text: str) -> tuple[str, Any]:
    if not (found := _VARIABLE.fullmatch(text)):
        raise ValueError(text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            value = ast.literal_eval(found[2])
        except (ValueError, SyntaxError):
            return found[1], found[2]
    if not isinstance(value, str | int):
        raise ValueError(text)
    return found[1], value


def _parse(text: str, path: str) -> dict[str, Any]:
    """Raises ValueError at the first thing that is not plain."""
    members: dict[str, set[str]] = {}
    shared: dict[str, dict[str, Any]] = {}
    own: dict[str, dict[str, Any]] = {}
    group, of_variables = "", False
    for line in filter(None, map(str.strip, text.splitlines())):
        if line[0] in "#;":
            continue
        if section := _SECTION.fullmatch(line):
            group, of_variables = section[1], bool(section[2])
            shared.setdefault(group, {}) if of_variables else members.setdefault(group, set())
        elif of_variables:
            shared[group].update([_variable(line)])
        else:
            host, *words = shlex.split(line, comments=True)
            if not group or not _HOST.fullmatch(host):
                raise ValueError(line)
            members[group].add(host)
            own.setdefault(host, {}).update(map(_variable, words))
            if len(own) > HOST_LIMIT:
                raise InputError(f"{path}: the inventory has more than {HOST_LIMIT} hosts, which is the limit")
    if not own or members.keys() & {"all", "ungrouped", "_meta"} or shared.keys() - {"all", *members}:
        raise ValueError("a special or undeclared group")
    merged = {host: dict(shared.get("all", {})) for host in own}
    for name in sorted(members):
        for host in members[name]:
            merged[host] |= shared.get(name, {})
    return {
        "_meta": {"hostvars": {host: merged[host] | own[host] for host in own}},
        "all": {"children": list(members)},
        **{name: {"hosts": sorted(hosts)} for name, hosts in members.items()},
    }
