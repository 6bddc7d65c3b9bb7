"""The plan on disk, and the journal beside it."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import msgspec

from gpupolicy.files import read_limited
from gpupolicy.model import window
from gpupolicy.model.errors import InputError
from gpupolicy.model.rollout import JOURNAL_FORMAT, PLAN_FORMAT, Entry, HostEvent, Plan, Settings
from gpupolicy.model.to_json import plain
from gpupolicy.rollout.progress import STEPS, Progress
from gpupolicy.storage import stored_json

SIZE_LIMIT = 1 << 30
_ABOUT_ONE_HOST = (*STEPS, *get_args(HostEvent))
# What a line that is JSON, but no entry that we could have written, leads to.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, AssertionError, msgspec.ValidationError)


@dataclass(frozen=True)
class PlanFile:
    """A plan that was read from a file."""

    path: str
    plan: Plan
    sha256: str  # of its content, however it is laid out


def journal_of(plan_path: str) -> str:
    """Return the path of a plan's journal."""
    return os.path.realpath(plan_path) + ".journal"


def plan_text(plan: Plan) -> str:
    """Return the content of a plan's file."""
    return json.dumps({"format": PLAN_FORMAT, **plain(plan)}, indent=1) + "\n"


def load_plan(path: str) -> PlanFile:
    """Read a plan. Raise InputError if the file is not a plan that can be carried out."""
    document = stored_json.load_object(path, SIZE_LIMIT) or {}
    found_format = str(document.get("format"))
    if not found_format.startswith("gpupolicy.plan/"):
        raise InputError(f"{path}: is not a plan; `gpupolicy rollout plan` writes one")
    if found_format != PLAN_FORMAT:
        raise InputError(f"{path}: its format is {found_format[:40]!r}, and this release reads {PLAN_FORMAT}")
    try:
        plan = msgspec.convert(document, Plan)
        _check_windows(plan.settings.window, *(policy.window for policy in plan.policies))
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"{path}: is damaged: {error}") from None
    problems = [f"{path}: {problem}" for problem in _problems(plan)]
    if problems:
        raise InputError(*problems[:20])
    content = json.dumps(document, sort_keys=True)
    return PlanFile(path, plan, hashlib.sha256(content.encode()).hexdigest())


def _problems(plan: Plan) -> Iterator[str]:
    """Yield what is wrong with a plan. A reviewer may have edited it, to move hosts between waves."""
    if not plan.waves or not re.fullmatch("[0-9a-f]{8}", plan.id) or not _is_in_range(plan.settings):
        yield "is damaged: its id, settings or waves are out of range"
    host_names = {host.host for host in plan.hosts}
    if not all(policy.files for policy in plan.policies) or len(host_names) < len(plan.hosts):
        yield "is damaged: a policy has no text, or two hosts have one name"
    for policy in plan.policies:
        for name, hook in policy.hooks.by_name().items():
            if not hook.run or not 0 < hook.timeout < 1e9:
                yield f"is damaged: the hook {name} has no command, or its timeout is out of range"

    places: Counter[str] = Counter()
    for wave in plan.waves:
        places.update(wave)
    changing = {host.host: host for host in plan.hosts if host.action == "change"}
    for name, count in places.items():
        if count > 1:
            yield f"{name} is in {count} waves"
    for name in places:
        if name not in changing:
            yield f"{name} is in a wave, and no change is planned for it"
    for name in changing:
        if name not in places:
            yield f"{name} is in no wave; plan again with --limit to leave it out"
    policy_names = {policy.name for policy in plan.policies}
    for name, host in changing.items():
        if host.policy not in policy_names:
            yield f"{name} has no policy"


def _check_windows(*lists: tuple[str, ...]) -> None:
    """Raise ValueError unless each text is a window."""
    for texts in lists:
        for text in texts:
            window.parse(text)


def _is_in_range(settings: Settings) -> bool:
    times = (settings.soak, settings.drain_timeout, settings.reboot_timeout, settings.services_timeout)
    return settings.max_unavailable > 0 and all(0 <= seconds < 1e9 for seconds in times)


def _replay(planned: PlanFile, journal: bytes) -> Progress:
    """Return the progress that a journal records. An entry is a line like: {"at": 1.8e9, "what": "done", "host": "n1"}

    A last line without its end is ignored. A crash cut it, before the step that it announced was taken.
    """
    progress = Progress(planned.plan)
    for number, line in enumerate(journal.split(b"\n")[:-1], 1):
        try:
            if number == 1:
                _check_header(planned, json.loads(line))
            else:
                progress.take(_parse_entry(line))
                progress.in_wave("done")  # raises if the entry opened a wave that does not exist
        except _DAMAGE as error:
            raise InputError(f"{journal_of(planned.path)}:{number}: is damaged: {error}") from None
    return progress


def _parse_entry(line: bytes) -> Entry:
    entry = msgspec.convert(json.loads(line), Entry)
    needs_host = entry.what in _ABOUT_ONE_HOST
    has_host = entry.host is not None
    if needs_host != has_host or not 0 <= entry.at < 1e11:
        raise ValueError(entry.what)
    if entry.settings:
        _check_windows(entry.settings.window)
    return entry


def _check_header(planned: PlanFile, header: dict[str, Any]) -> None:
    path = journal_of(planned.path)
    if header.get("format") != JOURNAL_FORMAT:
        found = str(header.get("format"))[:40]
        raise InputError(f"{path}: its format is {found!r}, and this release reads {JOURNAL_FORMAT}")
    if header["plan_sha256"] != planned.sha256:
        raise InputError(f"{planned.path}: is not the plan that {path} was started with; put that one back")


def read_progress(planned: PlanFile) -> tuple[Progress, bool]:
    """Return a plan's progress, and whether a controller is at work on it."""
    path = journal_of(planned.path)
    if not os.path.lexists(path):
        return Progress(planned.plan), False
    is_locked = False
    with contextlib.suppress(OSError), open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            is_locked = True
    return _replay(planned, read_limited(path, SIZE_LIMIT)), is_locked


class Journal:
    """A plan's journal, open for adding entries. Its lock ends with the controller, however the controller ends."""

    def __init__(self, planned: PlanFile) -> None:
        self._planned = planned
        self.path = journal_of(planned.path)
        with self._reporting_errors():
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        try:
            with self._reporting_errors():
                self._lock()
                data = read_limited(self.path, SIZE_LIMIT)
                self.progress = _replay(planned, data)
                self._needs_header = b"\n" not in data
                os.ftruncate(self._descriptor, data.rfind(b"\n") + 1)  # drops a line that a crash cut
        except BaseException:
            self.close()
            raise

    def write(self, entry: Entry) -> None:
        """Add an entry, and return once it would survive a crash."""
        text = ""
        if self._needs_header:
            header = {"format": JOURNAL_FORMAT, "plan": self._planned.plan.id, "plan_sha256": self._planned.sha256}
            text += json.dumps(header) + "\n"
        fields = {name: value for name, value in plain(entry).items() if value not in (None, [])}
        text += json.dumps(fields) + "\n"

        unwritten = text.encode()
        with self._reporting_errors():
            while unwritten:
                count = os.write(self._descriptor, unwritten)
                unwritten = unwritten[count:]
            os.fsync(self._descriptor)
            if self._needs_header:
                self._sync_folder()
        self._needs_header = False

    def close(self) -> None:
        """Close the file, which releases the lock."""
        os.close(self._descriptor)

    def _lock(self) -> None:
        for _ in range(10):  # `rollout status` takes the lock for an instant
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(0.03)
        raise InputError(f"{self._planned.path}: another gpupolicy is at work on this rollout; see `rollout status`")

    def _sync_folder(self) -> None:
        folder = os.open(os.path.dirname(self.path), os.O_RDONLY)
        with contextlib.suppress(OSError):  # some network file systems cannot do it
            os.fsync(folder)
        os.close(folder)

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.path}: cannot write: {(error.strerror or '').lower()}") from None
