"""The pod's privileged half, and the agent's call to it.

It runs the probe on the node whenever the agent connects to its socket. It reads nothing from the agent, so the agent
cannot make it run anything else.
"""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Mapping
from typing import Any, NoReturn

import msgspec

from gpupolicy.collector.transports import local, payload
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import answers
from gpupolicy.storage.answers import Answer

_START_TIMEOUT_S = 30  # the two containers start at about the same time
_SEND_TIMEOUT_S = 30


def serve(socket_path: str, request: Mapping[str, Any]) -> NoReturn:
    """Answer each connection with the output of a new run of the probe."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(socket_path)  # of this container before a restart
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(socket_path)
        os.chmod(socket_path, 0o666)  # only this pod has the folder
        listener.listen()
        while True:
            connection, _ = listener.accept()
            with connection:
                answer = local.run_probe(request, arguments=["--enter-host"])
                connection.settimeout(_SEND_TIMEOUT_S)
                with contextlib.suppress(OSError):  # the agent has ended
                    connection.sendall(msgspec.json.encode(answer))


def ask(socket_path: str, node_name: str, timeout_s: float | None) -> Snapshot:
    """Return a new snapshot of the node, or a snapshot that says why there is none."""
    # A run for an agent that has ended may come before ours.
    wait_s = 2 * (payload.timeout_of({"timeout": timeout_s}) + payload.STARTUP_TIMEOUT_S)
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(wait_s)
            _connect(connection, socket_path)
            with connection.makefile("rb") as stream:
                answer = msgspec.json.decode(stream.read(), type=Answer)
    except OSError as error:
        answer = Answer(trouble=f"the pod's probe container does not answer: {error.strerror or error}")
    except msgspec.DecodeError:
        answer = Answer(trouble="the pod's probe container ended before it answered")
    return answers.snapshot_of(node_name, answer)


def _connect(connection: socket.socket, socket_path: str) -> None:
    deadline = time.monotonic() + _START_TIMEOUT_S
    while True:
        try:
            connection.connect(socket_path)
            return
        except (FileNotFoundError, ConnectionRefusedError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
