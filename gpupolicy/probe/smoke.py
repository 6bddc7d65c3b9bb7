"""Runs a policy's smoke commands, one after another. Only a request that names them gets here."""

import os
import re
import shutil
import signal
import subprocess
import time
from typing import Any, Dict, Mapping, Sequence

from . import commands, smoke_output
from .node import Node, ReadError

_KEPT_CHARACTERS = 900  # from the end of the output
# More is searched for secrets than is kept, because a secret's label may stand before that part.
_SEARCHED_BYTES = 16 * _KEPT_CHARACTERS


def collect(node: Node, smoke_tests: Sequence[Mapping[str, Any]]) -> None:
    """Run each command, and record its exit status, its duration and the end of its output."""
    for test in smoke_tests:
        node.extract("smoke " + test["id"], _run, test["run"], test["timeout"])


def _run(node: Node, argv: Sequence[str], timeout_s: float) -> Dict[str, Any]:
    """Run one command. Its status is None if it ran out of time."""
    process = commands.start([_find_program(node, argv[0]), *argv[1:]], stderr=subprocess.STDOUT)
    started = time.monotonic()
    tail = b""
    status = None
    try:
        for _, chunk in commands.output_chunks(process, started + timeout_s):
            tail = (tail + chunk)[-_SEARCHED_BYTES:]
        status = process.returncode
    except TimeoutError:
        pass
    finally:
        commands.stop(process)
        # A child that the command left behind would keep the devices busy.
        commands.signal_group(process, signal.SIGKILL)
    return {
        "status": status,
        "seconds": round(time.monotonic() - started, 1),
        "output": _without_secrets(tail),
    }


def _find_program(node: Node, name: str) -> str:
    """Return a program's absolute path. PATH comes first, and then the system folders."""
    path = shutil.which(name)
    if not path and "/" not in name:
        path = commands.find(node, name)
    if not path:
        raise ReadError("absent", f"{name} is not installed, or may not be run")
    return os.path.abspath(path)


def _without_secrets(tail: bytes) -> str:
    if len(tail) == _SEARCHED_BYTES:
        # The first line is cut, and may have lost the label of a secret.
        tail = re.sub(rb"\A[^\r\n]*", b"...", tail)
    text = smoke_output.reduce(tail.decode("utf-8", "replace"), os.environ)
    return text.strip()[-_KEPT_CHARACTERS:]
