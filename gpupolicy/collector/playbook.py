"""Runs one playbook through ansible-runner, with the site's own configuration."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import sys
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from gpupolicy.collector.inventory import ansible_program

PLAYBOOK = "play.json"
HOSTS = "hosts.json"
_LIMIT = "limit"
_PID = "pid"
_GRACE_S = 1  # between asking the playbook to end and killing it
# "[ERROR]: the role 'x' was not found", or "ERROR! the role 'x' was not found" from an older Ansible.
_ANSIBLE_ERROR = re.compile(r"(?:\[ERROR\]:|ERROR!)\s*(.{1,300})")
# ansible-runner has the playbook ignore a hang-up, so the playbook would go on changing hosts after we were killed.
# This program asks the kernel for a SIGTERM when we end, writes its process id to a file, and becomes the playbook.
_PDEATHSIG_WRAPPER = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(1, signal.SIGTERM)  # PR_SET_PDEATHSIG
with open(sys.argv[1], "w") as file:
    file.write(str(os.getpid()))
os.execvp(sys.argv[2], sys.argv[2:])
"""


@dataclass(frozen=True)
class Job:
    """One run of ansible-playbook."""

    folder: Path  # it contains PLAYBOOK, and HOSTS for a run without inventories
    inventories: Sequence[str]
    hosts: Collection[str]
    forks: int
    stop: Event
    arguments: Sequence[str] = ()
    environment: dict[str, str] = field(default_factory=dict)


class _Canceller:
    """Ends a job that must stop. ansible-runner would kill only the playbook; SIGTERM makes it end its workers too."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._asked_at: float | None = None

    def should_kill(self) -> bool:
        if not self._job.stop.is_set():
            return False
        if self._asked_at is None:
            self._asked_at = time.monotonic()
            with contextlib.suppress(OSError, ValueError):
                os.kill(int((self._job.folder / _PID).read_text()), signal.SIGTERM)
        return time.monotonic() > self._asked_at + _GRACE_S


def _inventories(job: Job) -> list[str]:
    if not job.inventories:
        return [str(job.folder / HOSTS)]
    sources = []
    for source in job.inventories:
        if "," in source:  # a list of hosts, and not a path
            sources.append(source)
        else:
            sources.append(os.path.abspath(source))
    return sources


def run(job: Job, on_event: Callable[[dict[str, Any]], None]) -> list[str]:
    """Run a job, pass each of its events to `on_event`, and return the errors that Ansible printed."""
    import ansible_runner

    errors: list[str] = []

    def handle(event: dict[str, Any]) -> bool:
        on_event(event)
        errors.extend(_ANSIBLE_ERROR.findall(event.get("stdout", "")))
        return False  # so that the event is not written to disk

    (job.folder / _LIMIT).write_text("\n".join(job.hosts), "utf-8")
    programs = os.path.dirname(ansible_program("ansible-playbook"))
    runner = ansible_runner.interface.init_runner(
        private_data_dir=str(job.folder),
        project_dir=os.getcwd(),  # where the site's ansible.cfg is looked for
        playbook=str(job.folder / PLAYBOOK),
        inventory=_inventories(job),
        limit=f"@{job.folder / _LIMIT}",
        forks=job.forks,
        cmdline=shlex.join(job.arguments) or None,
        envvars={
            "PATH": os.pathsep.join([programs, os.environ.get("PATH", "")]),
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_NOCOLOR": "1",
            "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.005",  # the default spends a tenth of a core on waiting
            **job.environment,
        },
        settings={"pexpect_timeout": 0.2},
        event_handler=handle,
        cancel_callback=_Canceller(job).should_kill,
        suppress_env_files=True,
        quiet=True,
    )
    # ansible-runner turns host-key checking off unless the environment sets it, and that would override ansible.cfg.
    if "ANSIBLE_HOST_KEY_CHECKING" not in os.environ:
        del runner.config.env["ANSIBLE_HOST_KEY_CHECKING"]
    wrapper = [sys.executable, "-I", "-S", "-c", _PDEATHSIG_WRAPPER, str(job.folder / _PID)]
    runner.config.command = [*wrapper, *runner.config.command]
    runner.run()
    return errors
