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
from typing import Any

import msgspec

from gpupolicy.files import read_limited
from gpupolicy.model.errors import InputError
from gpupolicy.model.rollout import JOURNAL_FORMAT, PLAN_FORMAT, Entry, Plan, Settings
from gpupolicy.model.to_json import plain
from gpupolicy.rollout.progress import STEPS, Progress
from gpupolicy.storage import stored_json

SIZE_LIMIT = 1 << 30
_OF_A_HOST = (*STEPS, "promoted", "holding", "marked", "freed")


@dataclass(frozen=True)
class PlanFile:
    path: str
    plan: Plan
    sha256: str  # of its content, however it is laid out


def journal_of(path: str) -> str:
    return os.path.realpath(path) + ".journal"


def plan_text(plan: Plan) -> str:
    return json.dumps({"format": PLAN_FORMAT, **plain(plan)}, indent=1) + "\n"


def load_plan(path: str) -> PlanFile:
    document = stored_json.load_object(path, SIZE_LIMIT) or {}
    kind = str(document.get("format"))
    if not kind.startswith("gpupolicy.plan/"):
        raise InputError(f"{path}: is not a plan; `gpupolicy rollout plan` writes one")
    if kind != PLAN_FORMAT:
        raise InputError(f"{path}: its format is {kind[:40]!r}, and this release reads {PLAN_FORMAT}")
    try:
        plan = msgspec.convert(document, Plan)
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"{path}: is damaged: {error}") from None
    if problems := [f"{path}: {problem}" for problem in _problems(plan)]:
        raise InputError(*problems[:20])
    return PlanFile(path, plan, hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest())


def _problems(plan: Plan) -> Iterator[str]:
    """A reviewer may move hosts between waves."""
    placed = Counter(host for wave in plan.waves for host in wave)
    changing = {host.host: host for host in plan.hosts if host.action == "change"}
    if not plan.waves or not re.fullmatch("[0-9a-f]{8}", plan.id) or not _are_sound(plan.settings):
        yield "is damaged: its id, settings or waves are out of range"
    if not all(policy.files for policy in plan.policies) or len({h.host for h in plan.hosts}) < len(plan.hosts):
        yield "is damaged: a policy has no text, or two hosts have one name"
    yield from (f"{host} is in {times} waves" for host, times in placed.items() if times > 1)
    yield from (f"{host} is in a wave, and no change is planned for it" for host in placed if host not in changing)
    yield from (f"{host} is in no wave; plan again with --limit to leave it out" for host in changing.keys() - placed)
    names = {policy.name for policy in plan.policies}
    yield from (f"{name} has no policy" for name, host in changing.items() if host.policy not in names)


def _are_sound(settings: Settings) -> bool:
    times = (settings.soak, settings.drain_timeout, settings.reboot_timeout, settings.services_timeout)
    return settings.max_unavailable > 0 and all(0 <= seconds < 1e9 for seconds in times)


def _replay(planned: PlanFile, data: bytes) -> Progress:
    """A last line without its end was cut by a crash, before the step that it announced was taken."""
    path, progress = journal_of(planned.path), Progress(planned.plan)
    for number, line in enumerate(data.split(b"\n")[:-1], 1):
        try:
            document = json.loads(line)
            if number == 1:
                _check_header(planned, document)
                continue
            entry = msgspec.convert(document, Entry)
            if (entry.what in _OF_A_HOST) != (entry.host is not None) or not 0 <= entry.at < 1e11:
                raise ValueError(entry.what)
            progress.take(entry)
            progress.in_wave("done")
        except (ValueError, LookupError, TypeError, AttributeError, AssertionError, msgspec.ValidationError) as error:
            raise InputError(f"{path}:{number}: is damaged: {error}") from None
    return progress


def _check_header(planned: PlanFile, header: dict[str, Any]) -> None:
    path = journal_of(planned.path)
    if header.get("format") != JOURNAL_FORMAT:
        found = str(header.get("format"))[:40]
        raise InputError(f"{path}: its format is {found!r}, and this release reads {JOURNAL_FORMAT}")
    if header["plan_sha256"] != planned.sha256:
        raise InputError(f"{planned.path}: is not the plan that {path} was started with; put that one back")


def read_progress(planned: PlanFile) -> tuple[Progress, bool]:
    """Also whether a controller is at work."""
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
    """Lines of JSON that are only ever added to. Its lock ends with the controller, however that ends."""

    def __init__(self, planned: PlanFile) -> None:
        self._planned, self.path = planned, journal_of(planned.path)
        with self._writing():
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        try:
            with self._writing():
                self._lock()
                data = read_limited(self.path, SIZE_LIMIT)
                self.progress = _replay(planned, data)
                self._is_new = b"\n" not in data
                os.ftruncate(self._descriptor, data.rfind(b"\n") + 1)
        except BaseException:
            self.close()
            raise

    def _lock(self) -> None:
        for _ in range(10):  # `status` holds it for an instant
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(0.03)
        raise InputError(f"{self._planned.path}: another gpupolicy is at work on this rollout; see `rollout status`")

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.path}: cannot write: {(error.strerror or '').lower()}") from None

    def write(self, entry: Entry) -> None:
        header = {"format": JOURNAL_FORMAT, "plan": self._planned.plan.id, "plan_sha256": self._planned.sha256}
        line = {name: value for name, value in plain(entry).items() if value not in (None, [])}
        data = "".join(json.dumps(one) + "\n" for one in [*[header] * self._is_new, line]).encode()
        with self._writing():
            while data:
                data = data[os.write(self._descriptor, data) :]
            os.fsync(self._descriptor)
            if self._is_new:
                folder = os.open(os.path.dirname(self.path), os.O_RDONLY)
                with contextlib.suppress(OSError):  # some network file systems cannot
                    os.fsync(folder)
                os.close(folder)
        self._is_new = False

    def close(self) -> None:
        os.close(self._descriptor)
