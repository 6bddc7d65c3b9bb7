"""The pod's privileged half, and the socket between it and the agent.

The agent opens the socket when it wants a snapshot. The probe container connects, runs the probe on the node, and sends
the output. It reads nothing from the agent, so the agent cannot make it run anything else. It is the one that
connects, because SELinux does not let an ordinary container connect to a privileged one.
"""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from gpupolicy.collector.transports import local, payload
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage import answers
from gpupolicy.storage.answers import Answer

_POLL_S = 0.2
_SEND_TIMEOUT_S = 30


def serve(socket_path: str, current_request: Callable[[], Mapping[str, Any]]) -> NoReturn:
    """Send the output of a new run of the probe whenever the agent listens."""
    while True:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_SEND_TIMEOUT_S)
            if connection.connect_ex(socket_path) == 0:
                answer = local.run_probe(current_request(), arguments=["--enter-host"])
                with contextlib.suppress(OSError):  # the agent has ended
                    connection.sendall(msgspec.json.encode(answer))
        time.sleep(_POLL_S)


def ask(socket_path: str, node_name: str, timeout_s: float | None) -> Snapshot:
    """Return a new snapshot of the node, or a snapshot that says why there is none."""
    # Longer than one run of the probe. The container may still be busy with a run for an agent that has ended.
    wait_s = payload.timeout_of({"timeout": timeout_s}) + 2 * payload.STARTUP_TIMEOUT_S
    try:
        with _accept(socket_path, wait_s) as connection, connection.makefile("rb") as stream:
            connection.settimeout(wait_s)
            answer = msgspec.json.decode(stream.read(), type=Answer)
    except OSError as error:
        answer = Answer(trouble=f"the pod's probe container does not answer: {error.strerror or error}")
    except msgspec.DecodeError:
        answer = Answer(trouble="the pod's probe container ended before it answered")
    return answers.snapshot_of(node_name, answer)


def _accept(socket_path: str, wait_s: float) -> socket.socket:
    Path(socket_path).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(wait_s)
        listener.bind(socket_path)
        listener.listen()
        connection, _ = listener.accept()
    return connection
