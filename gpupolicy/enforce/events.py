"""From ansible-runner's events to what happened on each host.

Task names, messages and diffs are only shown. Decisions rest on each task's module, on its result's fields, and on
the facts below.
"""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.model.changes import ChangeKind, HostChanges, LackingModules, Move, TaskChange

Listener = Callable[[str, TaskChange], None]
Json = Mapping[str, Any]

FINISHED_FACT = "gpupolicy_finished"  # the play's last task sets it, to {"reboot_reasons": [...]}
SHORT_NAMES_FACT = "__gpupolicy_short_names"  # the arguments of _ignored_variables
_REASONS_FACT = "gpupolicy_reboot_reasons"
_SETTINGS_FACT = "__gpupolicy_changed_settings"  # ["ecc", "libtpu"]
_PACKAGES_MODULE = "gpupolicy_packages"
_PRIVATE_KEYS_MODULE = "gpupolicy_private_keys"
_DEVICES_MODULE = "gpupolicy_devices"
_SHARED_ROLE = "gpupolicy"


@dataclass
class _Host:
    """What one host's events have shown so far."""

    role: str = ""  # the role that is running. A task of the shared role counts for the role that includes it
    error: str | None = None
    is_finished: bool = False
    reasons_so_far: str = ""  # for a reboot
    reboot: str | None = None  # the reasons that are left at the end
    changes: list[TaskChange] = field(default_factory=list)
    moves: tuple[Move, ...] = ()
    lacking_modules: tuple[LackingModules, ...] | None = None  # as the first transaction, that of all roles, sees it
    settings: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


class Log:
    """Collects the events of one play, and tells a listener of each change."""

    def __init__(self, hosts: Iterable[str], listener: Listener, is_check: bool = False) -> None:
        self._is_check = is_check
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

        has_failed = event["event"] in ("runner_on_failed", "runner_on_unreachable")
        if has_failed and not data.get("ignore_errors") and host.error is None:
            host.error = _error_text(data, result)
        # A transaction that failed halfway has changed the host too.
        failed_halfway = has_failed and _module(data) == _PACKAGES_MODULE and result.get("changed")
        if event["event"] == "runner_on_ok" or failed_halfway:
            _take_result(host, data, result)
            if result.get("changed"):
                for change in _changes(data, result, host):
                    host.changes.append(change)
                    self._listener(name, change)

    def hosts(self, unfinished: str) -> Iterator[HostChanges]:
        """Yield each host's result. A host that neither failed nor reached the end gets the error `unfinished`."""
        for name, host in self._hosts.items():
            error = host.error
            if error is None and not host.is_finished:
                error = unfinished
            changes = list(host.changes)
            if self._is_check and host.reboot:
                changes.append(TaskChange("reboot", "Needs a reboot", host.reboot, "reboot"))
            settings = tuple(sorted(host.settings))
            lacking = host.lacking_modules or ()
            yield HostChanges(
                name, error, tuple(changes), host.reboot, host.moves, settings, tuple(host.notes), lacking
            )


def _take_result(host: _Host, data: Json, result: Json) -> None:
    """Note what a task that succeeded reports in its fields and its facts."""
    facts = result.get("ansible_facts") or {}
    try:
        if _module(data) == _PACKAGES_MODULE:
            host.moves = tuple(Move(**move) for move in result["moves"])
            if host.moves:
                host.notes += result["notes"]
            if host.lacking_modules is None:
                host.lacking_modules = tuple(_lacking_modules(result))
        elif _module(data) == _DEVICES_MODULE:
            host.settings.update(result["settings"])
        elif _module(data) == _PRIVATE_KEYS_MODULE:
            host.notes += result["notes"]
        host.settings.update(facts.get(_SETTINGS_FACT, ()))
        if facts.get(_REASONS_FACT):
            host.reasons_so_far = "; ".join(facts[_REASONS_FACT])
        if SHORT_NAMES_FACT in facts:
            host.notes += _ignored_variables(**facts[SHORT_NAMES_FACT])
        if FINISHED_FACT in facts:
            host.reboot = "; ".join(facts[FINISHED_FACT]["reboot_reasons"]) or None
            host.is_finished = True
    except (LookupError, TypeError):
        if host.error is None:
            host.error = f"{data.get('task', '')}: its result cannot be read"


def _lacking_modules(result: Json) -> Iterator[LackingModules]:
    for group in result.get("lacking_modules", ()):
        yield LackingModules(group["kernel"], tuple(group["names"]), group["package"], group["is_certain"])


def _ignored_variables(of_the_site: Iterable[str], hidden: Json) -> list[str]:
    """Return a note for each short name that the site sets and the policy hides. -e gives a hidden name a value."""
    notes = []
    for name in sorted(of_the_site):
        if name in hidden and not hidden[name]:
            notes.append(f"The inventory's {name} is not applied. For these roles, name it gpupolicy_{name}")
    return notes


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
    if _module(data) in ("fail", "assert") or _module(data).startswith("gpupolicy_"):  # ours are whole statements
        return message
    return f"{task}: {message}"


def _changes(data: Json, result: Json, host: _Host) -> list[TaskChange]:
    """Return what a task changed."""
    task = data.get("task", "")
    if _module(data) == _PACKAGES_MODULE:
        return _transaction_changes(task, result)
    if _module(data) == "reboot":
        return [TaskChange(host.role, task, host.reasons_so_far, "reboot")]
    changed_items = [result]
    if "results" in result:
        changed_items = [item for item in result["results"] if item.get("changed")]
    kind: ChangeKind = "setting"
    if _module(data) == "file" and all(_is_folder(item) for item in changed_items):
        kind = "folder"
    lines = []
    for item in changed_items:
        subject = _subject(item)
        if isinstance(subject, str):
            lines.append(subject)
        for diff in _diffs(item):
            lines += _diff_lines(diff, with_path=subject is None)
    return [TaskChange(host.role, task, "\n".join(lines), kind)]


def _transaction_changes(task: str, result: Json) -> list[TaskChange]:
    """Return the transaction's files and its packages. It serves all roles, so it counts for none of them."""
    files = []
    packages = []
    for diff in _diffs(result):
        if "prepared" in diff:
            packages += _diff_lines(diff, with_path=False)
        else:
            files += _diff_lines(diff, with_path=True)
    changes = []
    if files:
        changes.append(TaskChange(_SHARED_ROLE, "Write keys, repositories and pins", "\n".join(files), "setting"))
    if packages:
        changes.append(TaskChange(_SHARED_ROLE, task, "\n".join(packages), "packages"))
    return changes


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


def _subject(result: Json) -> object:
    item = result.get("item")
    if isinstance(item, dict):
        item = item.get("key")
    return result.get("dest") or result.get("path") or item or result.get("invocation", {}).get("dest")


def _diff_lines(diff: Json, with_path: bool) -> list[str]:
    """Return a module's own description of a change, or else the added and removed lines of a text file."""
    if "prepared" in diff:
        return str(diff["prepared"]).splitlines()
    lines = []
    if with_path and "after_header" in diff:
        lines.append(diff["after_header"])
    after = diff.get("after")
    if isinstance(after, str) and "PGP PUBLIC KEY" not in after + diff.get("before", ""):
        compared = list(difflib.unified_diff(diff.get("before", "").splitlines(), after.splitlines(), n=0))
        lines += [line for line in compared[2:] if not line.startswith("@@")]
    return lines
