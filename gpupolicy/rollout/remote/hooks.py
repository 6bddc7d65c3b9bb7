"""Runs one of the site's hooks on this host."""

import signal

from roles.gpupolicy.module_utils.gpupolicy_node.system import StopError

from ...probe import commands, smoke
from ...probe.node import Node
from . import record
from .identity import this_boot
from .record import Json, Request


def run_hook(request: Request) -> Json:
    """Run the hook, and return its `status` and `output`. `hosts` has the inventory's name for each host's boot.

    The lock makes it wait for the same hook, if a controller started that and was then lost.
    """
    host = request["hosts"].get(this_boot())
    if host is None:
        raise StopError("the host rebooted without being asked to")
    environment = {
        "GPUPOLICY_HOST": host,
        "GPUPOLICY_HOOK": request["hook"],
        "GPUPOLICY_PHASE": request["phase"],
        "GPUPOLICY_PLAN": request["plan"],
    }
    argv = [word.replace("{host}", host) for word in request["run"]]
    with record.locked():
        saved = record.read_record(record.path_of(request["plan"]))
        if saved:
            record.save_record(request["plan"], dict(saved, changed=True))
        process = smoke.start(Node("/", request["timeout"]), argv, environment)
        result = smoke.finish(process, request["timeout"])
        if result["status"] is None:
            commands.signal_group(process, signal.SIGKILL)
    return result
