"""From ansible-runner's events to what happened on each host.

Task names, messages and diffs are only shown. Decisions rest on each task's module, on its result's fields, and on
the three facts below.
"""

from __future__ import annotations

import difflib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.model.changes import ChangeKind, HostChanges, Move, TaskChange

Listener = Callable[[str, TaskChange], None]
Json = Mapping[str, Any]

FINISHED_FACT = "gpupolicy_finished"  # the play's last task sets it, to {"reboot_reasons": [...]}
_MOVES_FACT = "gpupolicy_package_moves"  # [{"name": "nvidia-imex", "old": null, "new": "595.91.07-1"}]
_SETTINGS_FACT = "gpupolicy_changed_settings"  # ["ecc", "libtpu"]
_SHARED_ROLE = "gpupolicy"


@dataclass
class _Host:
    """What one host's events have shown so far."""

    role: str = ""  # the role that is running. A task of the shared role counts for the role that includes it
    error: str | None = None
    is_finished: bool = False
    reboot: str | None = None
    changes: list[TaskChange] = field(default_factory=list)
    moves: tuple[Move, ...] = ()
    settings: set[str] = field(default_factory=set)


class Log:
    """Collects the events of one play, and tells a listener of each change."""

    def __init__(self, hosts: Iterable[str], listener: Listener) -> None:
        self._listener = listener
        self._hosts = {name: _Host() for name in hosts}

    def take(self, event: Json) -> None:
        """Record one event."""
        data = event.get("event_data", {})
        name = data.get("host")
        if name not in self._hosts:
            return
        host = self._hosts[name]
        result = data.get("res") or {}
        if data.get("role") not in (None, _SHARED_ROLE):
            host.role = data["role"]

        if event["event"] in ("runner_on_failed", "runner_on_unreachable"):
            if not data.get("ignore_errors") and host.error is None:
                host.error = _error_text(data, result)
        elif event["event"] == "runner_on_ok":
            _take_facts(host, data, result.get("ansible_facts") or {})
            if result.get("changed"):
                change = _change(data, result, host.role)
                host.changes.append(change)
                self._listener(name, change)

    def hosts(self, unfinished: str) -> Iterator[HostChanges]:
        """Yield each host's result. A host that neither failed nor reached the end gets the error `unfinished`."""
        for name, host in self._hosts.items():
            error = host.error
            if error is None and not host.is_finished:
                error = unfinished
            yield HostChanges(name, error, tuple(host.changes), host.reboot, host.moves, tuple(sorted(host.settings)))


def _take_facts(host: _Host, data: Json, facts: Json) -> None:
    try:
        if _MOVES_FACT in facts:
            host.moves = tuple(Move(**move) for move in facts[_MOVES_FACT])
        host.settings.update(facts.get(_SETTINGS_FACT, ()))
        if FINISHED_FACT in facts:
            host.reboot = "; ".join(facts[FINISHED_FACT]["reboot_reasons"]) or None
            host.is_finished = True
    except (LookupError, TypeError):
        if host.error is None:
            host.error = f"{data.get('task', '')}: its result cannot be read"


def _module(data: Json) -> str:
    """Return a task's module without its collection: "fail" for ansible.builtin.fail."""
    return str(data.get("task_action", "")).rpartition(".")[2]


def _error_text(data: Json, result: Json) -> str:
    """Return why a task failed. If the task is a loop, its first item that failed says why."""
    task = data.get("task", "")
    for item in result.get("results", ()):
        if item.get("failed"):
            result = item
            break
    output = result.get("stderr") or result.get("stdout")
    if "cmd" in result and output:
        last_lines = " ".join(output.splitlines()[-8:])
        return f"{task}: {last_lines[-800:]}"
    message = str(result.get("msg", "it failed"))[:1500]
    if _module(data) in ("fail", "assert"):  # a role's own refusal is a whole statement
        return message
    return f"{task}: {message}"


def _change(data: Json, result: Json, role: str) -> TaskChange:
    task_file = data.get("task_path", "").rpartition(":")[0]  # the path ends with a line number
    # One transaction serves all roles, so it does not count for the role that happens to start it.
    in_transaction = task_file.endswith("/packages.yml")
    if in_transaction:
        role = _SHARED_ROLE
    changed_items = [result]
    if "results" in result:
        changed_items = [item for item in result["results"] if item.get("changed")]

    kind: ChangeKind = "setting"
    if _module(data) == "debug" and in_transaction:
        kind = "packages"
    elif _module(data) == "debug" and role == "reboot":
        kind = "reboot"
    elif _module(data) == "file" and all(_is_folder(item) for item in changed_items):
        kind = "folder"

    lines = []
    for item in changed_items:
        lines += _describe(item)
    return TaskChange(role, data.get("task", ""), "\n".join(lines), kind)


def _diffs(result: Json) -> list[Json]:
    diffs = result.get("diff") or []
    if isinstance(diffs, dict):
        return [diffs]
    return list(diffs)


def _is_folder(result: Json) -> bool:
    """Say whether the file module made a folder. In a check the folder does not exist, and only the diff tells."""
    for diff in _diffs(result):
        after = diff.get("after")
        if isinstance(after, dict) and after.get("state") == "directory":
            return True
    return result.get("state") == "directory"


def _describe(result: Json) -> list[str]:
    """Return the lines that show one change: what it is about, the changed lines of a file, and what was printed."""
    lines = []
    subject = _subject(result)
    if isinstance(subject, str):
        lines.append(subject)
    for diff in _diffs(result):
        lines += _changed_lines(diff)
    lines += _device_changes(result.get("stdout_lines", ()))
    if result.get("_ansible_verbose_always"):  # a task that only reports
        if isinstance(result["msg"], str):
            lines.append(result["msg"])
        else:
            lines += result["msg"]
    return lines


def _subject(result: Json) -> object:
    item = result.get("item")
    if isinstance(item, dict):
        item = item.get("key")
    return result.get("dest") or result.get("path") or item or result.get("invocation", {}).get("dest")


def _changed_lines(diff: Json) -> list[str]:
    """Return the added and removed lines of a text file, unless the file is a public key."""
    after = diff.get("after")
    if not isinstance(after, str) or "PGP PUBLIC KEY" in after:
        return []
    lines = list(difflib.unified_diff(diff.get("before", "").splitlines(), after.splitlines(), n=0))
    return [line for line in lines[2:] if not line.startswith("@@")]


def _device_changes(output: Iterable[str]) -> list[str]:
    """Return what a role's program set. It prints lines like: {"change": "0000:19:00.0 700 W -> 500 W", ...}"""
    changes = []
    for line in output:
        try:
            printed = json.loads(line)
        except ValueError:
            continue
        if isinstance(printed, dict) and "change" in printed:
            changes.append(str(printed["change"]))
    return changes
