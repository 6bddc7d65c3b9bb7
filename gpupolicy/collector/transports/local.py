"""Runs the probe on this machine, in a child: a thread that is stuck in a driver would keep its process from ending."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from threading import Event
from typing import Any

from gpupolicy.collector.transports import payload, process
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.probe.frame import END
from gpupolicy.storage import answers


def collect(request: Mapping[str, Any], python: str = sys.executable, become: bool = False) -> Snapshot:
    argv = [*(["sudo", "-n", "--"] if become and os.geteuid() else []), python, "-I", "-S", "-"]
    seconds = payload.timeout_of(request) + payload.STARTUP_TIMEOUT_S
    answer = process.run(argv, payload.build(request), seconds, Event(), until=END.encode())
    return answers.snapshot_of(os.uname().nodename, answer)
