"""One playbook through ansible-runner, with the site's own configuration."""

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

PLAYBOOK, HOSTS, _LIMIT, _PID = "play.json", "hosts.json", "limit", "pid"
# ansible-runner has the playbook ignore a hang-up, so it would go on changing hosts after we were killed.
_LEASH = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(1, signal.SIGTERM)  # PR_SET_PDEATHSIG
with open(sys.argv[1], "w") as file:
    file.write(str(os.getpid()))
os.execvp(sys.argv[2], sys.argv[2:])
"""


@dataclass(frozen=True)
class Job:
    folder: Path  # it holds PLAYBOOK, and HOSTS for a run without inventories
    inventories: Sequence[str]
    hosts: Collection[str]
    forks: int
    stop: Event
    arguments: Sequence[str] = ()
    environment: dict[str, str] = field(default_factory=dict)


def _cancelling(job: Job) -> Callable[[], bool]:
    """ansible-runner would kill the playbook alone. Asked to end, the playbook ends its workers too."""
    asked: list[float] = []

    def is_over() -> bool:
        if job.stop.is_set() and not asked:
            asked.append(time.monotonic())
            with contextlib.suppress(OSError, ValueError):
                os.kill(int((job.folder / _PID).read_text()), signal.SIGTERM)
        return bool(asked) and time.monotonic() > asked[0] + 1

    return is_over


def run(job: Job, on_event: Callable[[dict[str, Any]], None]) -> list[str]:
    """Gives the errors that Ansible printed."""
    import ansible_runner

    complaints: list[str] = []

    def handle(event: dict[str, Any]) -> bool:
        on_event(event)
        complaints.extend(re.findall(r"(?:\[ERROR\]:|ERROR!)\s*(.{1,300})", event.get("stdout", "")))
        return False  # so that it is not written to disk

    sources = [source if "," in source else os.path.abspath(source) for source in job.inventories]
    (job.folder / _LIMIT).write_text("\n".join(job.hosts), "utf-8")
    programs = os.path.dirname(ansible_program("ansible-playbook"))
    runner = ansible_runner.interface.init_runner(
        private_data_dir=str(job.folder),
        project_dir=os.getcwd(),  # where the site's ansible.cfg is looked for
        playbook=str(job.folder / PLAYBOOK),
        inventory=sources or [str(job.folder / HOSTS)],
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
        cancel_callback=_cancelling(job),
        suppress_env_files=True,
        quiet=True,
    )
    # ansible-runner turns host-key checking off unless the environment has a say, which would override ansible.cfg.
    if "ANSIBLE_HOST_KEY_CHECKING" not in os.environ:
        del runner.config.env["ANSIBLE_HOST_KEY_CHECKING"]
    runner.config.command = [sys.executable, "-I", "-S", "-c", _LEASH, str(job.folder / _PID), *runner.config.command]
    runner.run()
    return complaints
