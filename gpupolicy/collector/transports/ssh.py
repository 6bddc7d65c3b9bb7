"""The fast path: the system's OpenSSH with the user's own configuration, and no option that weakens it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpupolicy.collector.inventory import Host
from gpupolicy.collector.transports import payload, process
from gpupolicy.collector.transports.fleet import Fleet
from gpupolicy.model.errors import InputError
from gpupolicy.probe.frame import END
from gpupolicy.storage.answers import Answer

_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
# Variables that are honoured, with the only values that can be where those are limited.
_HONOURED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("host", "port", "user", "private_key_file", "timeout"), ()),
    **dict.fromkeys(("ssh_host", "ssh_port", "ssh_user", "ssh_private_key_file", "ssh_timeout"), ()),
    **dict.fromkeys(("ssh_args", "ssh_common_args", "ssh_extra_args", "ssh_executable", "python_interpreter"), ()),
    "connection": ("ssh", "smart", "ansible.builtin.ssh", "local", "ansible.builtin.local"),
    "become": _TRUE + _FALSE,
    "become_method": ("sudo", "ansible.builtin.sudo"),
    "become_user": ("root",),
    "host_key_checking": _TRUE,
    "ssh_host_key_checking": _TRUE,
    "shell_type": ("sh", "csh", "fish"),
}
# These change how a host is reached or who runs there. Any other variable is about modules and file transfer.
_ABOUT_CONNECTING = re.compile(
    r"ssh_(?!pipelining|transfer_method|retries|use_tty)|become|su_|sudo|pass|private_key|paramiko"
)


def _refusals(host: Host) -> Iterator[str]:
    for key, value in host.variables.items():
        name = key.removeprefix("ansible_")
        if value is None or (name not in _HONOURED and not _ABOUT_CONNECTING.match(name)):
            continue
        if name not in _HONOURED:
            yield f"cannot honour {key}"
        elif isinstance(value, dict | list) or re.search(r"\{[{%]", str(value)):
            yield f"cannot honour {key}, which is a template or is in a vault"
        elif _HONOURED[name] and str(value).lower() not in _HONOURED[name]:
            yield f"cannot honour {key}={value}"


def command(host: Host, become: bool) -> list[str]:
    def get(*names: str) -> Any:
        return next(
            (host.variables[f"ansible_{n}"] for n in names if host.variables.get(f"ansible_{n}") is not None), None
        )

    remote = ["sh", "-c", payload.shell_line(get("python_interpreter"))]
    if str(become if get("become") is None else get("become")).lower() in _TRUE:
        remote = ["sudo", "-n", "--", *remote]
    if str(get("connection")).endswith("local"):
        return remote
    argv = [get("ssh_executable") or "ssh", "-T", "-o", "BatchMode=yes"]
    for flag, value in (("-p", get("ssh_port", "port")), ("-l", get("ssh_user", "user"))):
        argv += [flag, str(value)] if value else []
    if key := get("ssh_private_key_file", "private_key_file"):
        argv += ["-i", os.path.expanduser(key)]
    if seconds := get("ssh_timeout", "timeout"):
        argv += ["-o", f"ConnectTimeout={seconds}"]
    for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"):
        argv += shlex.split(str(get(name) or ""))
    return [*argv, "--", str(get("ssh_host", "host") or host.name), shlex.join(remote)]


def _commands(fleet: Fleet) -> dict[str, list[str]]:
    """Every host is checked before any is contacted."""
    refused: dict[str, list[str]] = {}
    commands = {}
    for host in fleet.hosts:
        reasons = list(_refusals(host))
        try:
            commands[host.name] = [] if reasons else command(host, fleet.become)
        except ValueError:
            reasons = ["cannot honour ansible_ssh_*args or ansible_python_interpreter: a quotation is not closed"]
        for reason in reasons:
            refused.setdefault(reason, []).append(host.name)
    if refused:
        where = {
            reason: names[0] + f" and {len(names) - 1} more" * (len(names) > 1) for reason, names in refused.items()
        }
        raise InputError(
            *(f"--transport ssh {reason} (on {on}); use --transport ansible" for reason, on in where.items())
        )
    return commands


def run(fleet: Fleet) -> Iterator[tuple[str, Answer]]:
    commands, script = _commands(fleet), payload.build(fleet.request)
    with ThreadPoolExecutor(fleet.forks) as pool:
        running = {
            pool.submit(process.run, argv, script, fleet.seconds, fleet.stop, until=END.encode()): name
            for name, argv in commands.items()
        }
        try:
            for done in process.as_completed(running):
                yield running.pop(done), done.result()
        finally:
            if running:
                fleet.stop.set()
