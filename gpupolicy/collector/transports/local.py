"""Runs the probe on this machine, in a child process: a thread that is stuck in a driver keeps its process alive."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import Any

from gpupolicy.collector.transports import payload, process
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.probe.frame import END
from gpupolicy.storage import answers
from gpupolicy.storage.answers import Answer


class EarlyProbe:
    """A probe that starts before the policies are loaded, and first reads what no policy changes.

    It runs from our own files, which root may be unable to read after sudo, as on NFS. So it is not used through sudo.
    """

    def __init__(self, vendors: Sequence[Mapping[str, Any]], timeout_s: float | None) -> None:
        python = [sys.executable, "-I", "-S"]
        # -I ignores the variables with which the user has said where bytecode may be written.
        if sys.dont_write_bytecode:
            python.append("-B")
        if sys.pycache_prefix:
            python += ["-X", f"pycache_prefix={sys.pycache_prefix}"]
        self._child = process.start([*python, str(Path(__file__).with_name("early_probe.py"))])
        start = {
            "vendors": vendors,
            "timeout": payload.timeout_of({"timeout": timeout_s}),
            "pynvml_path": payload.pynvml_path(),
        }
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):  # `collect` says why it has ended
            self._child.stdin.write(_line(start))

    def collect(self, request: Mapping[str, Any], meanwhile: Callable[[], None]) -> Snapshot:
        """Give the probe its whole request, call `meanwhile`, and return the snapshot."""
        answer = process.finish(
            self._child, _line(request), _time_allowed_s(request), Event(), until=END.encode(), meanwhile=meanwhile
        )
        return _snapshot_of(answer)

    def close(self) -> None:
        """Stop the probe and its tools, if they still run."""
        process.end(self._child)


def collect(request: Mapping[str, Any], python: str = sys.executable, become: bool = False) -> Snapshot:
    """Return a snapshot of this machine."""
    return _snapshot_of(run_probe(request, python, become))


def run_probe(
    request: Mapping[str, Any], python: str = sys.executable, become: bool = False, arguments: Sequence[str] = ()
) -> Answer:
    """Run the probe with the script's `arguments`, and return what it printed."""
    return run_script(payload.build(request), _time_allowed_s(request), Event(), become, python, arguments)


def run_script(
    script: bytes,
    timeout_s: float,
    stop: Event,
    become: bool,
    python: str = sys.executable,
    arguments: Sequence[str] = (),
) -> Answer:
    """Run a script from `payload`, and return what it printed."""
    argv = [python, "-I", "-S", "-", *arguments]
    if needs_sudo(become):
        argv = [*process.SUDO, *argv]
    return process.run(argv, script, timeout_s, stop, until=END.encode())


def needs_sudo(become: bool) -> bool:
    """Say whether `--become` changes the user."""
    return become and os.geteuid() != 0


def _time_allowed_s(request: Mapping[str, Any]) -> float:
    return payload.timeout_of(request) + payload.STARTUP_TIMEOUT_S


def _line(request: Mapping[str, Any]) -> bytes:
    return json.dumps(request).encode() + b"\n"


def _snapshot_of(answer: Answer) -> Snapshot:
    return answers.snapshot_of(os.uname().nodename, answer)
