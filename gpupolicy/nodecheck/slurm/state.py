"""What the checks of one host share on its disk: whether it has ever been in service, and a lock."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal

from gpupolicy.files import read_limited, write_atomically
from gpupolicy.model.errors import InputError
from gpupolicy.nodecheck.slurm.deadline import Deadline
from gpupolicy.rollout.ports import SchedulerError

STATE_FILE = "/var/lib/gpupolicy/slurm-check.json"
LOCK_FOLDER = "/run"
_SIZE_LIMIT = 1 << 20

History = Literal["new", "in_service"]


def _host() -> str:
    """Return the host's name. Unlike the node's name, it is known when slurmctld does not answer."""
    return os.uname().nodename.partition(".")[0]


def read() -> History | None:
    """Return the history in `{"host": "gpu01", "history": "new"}`.

    It is None if the file is missing or damaged, or if another host was in service, as in a file from an image. `new`
    counts for any host, because a host may get its name only after the check at boot.
    """
    try:
        stored = json.loads(read_limited(STATE_FILE, _SIZE_LIMIT))
    except (InputError, ValueError, RecursionError):
        return None
    if not isinstance(stored, dict):
        return None
    if stored.get("history") == "new":
        return "new"
    if stored.get("history") == "in_service" and stored.get("host") == _host():
        return "in_service"
    return None


def write(history: History) -> None:
    """Store this host's history. Raises OSError."""
    os.makedirs(os.path.dirname(STATE_FILE), exist_ok=True)
    write_atomically(STATE_FILE, json.dumps({"host": _host(), "history": history}).encode() + b"\n")


@contextmanager
def one_check_at_a_time(node_name: str, deadline: Deadline) -> Iterator[None]:
    """Wait until no other check reads or changes this node in Slurm. Raises SchedulerError at the deadline.

    Only root can have the lock, so that no user can block the check. Anybody else goes on without it.
    """
    with ExitStack() as stack:
        descriptor = None
        with suppress(OSError):
            descriptor = os.open(f"{LOCK_FOLDER}/gpupolicy-slurm-{node_name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        if descriptor is not None:
            stack.callback(os.close, descriptor)
            _lock(descriptor, deadline)
        yield


def _lock(descriptor: int, deadline: Deadline) -> None:
    while deadline.remaining_s():
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            deadline.sleep(0.1)
        else:
            return
    raise SchedulerError("the check's time ran out while it waited for its turn on this node")
