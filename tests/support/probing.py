"""Runs the probe as it ships, and watches the processes that it starts."""

import sys
import time
from pathlib import Path

from gpupolicy.collector.request import request_for
from gpupolicy.collector.transports import local


def probe(node, root, python=sys.executable, **request):
    """Write a made-up node under `root`, and return its snapshot from a probe in a new process."""
    node.write(root)
    return local.collect({**request_for(()), "root": str(root), **request}, python)


def is_running(pid):
    """Say whether a process exists and is not a zombie."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
    return stat.rpartition(")")[2].split()[0] != "Z"


def ends(pid):
    """Wait up to ten seconds for a process to end, and say whether it did."""
    for _ in range(100):
        if not is_running(pid):
            return True
        time.sleep(0.1)
    return False
