"""Reads and changes nodes with scontrol, within the check's deadline. Each method may raise SchedulerError."""

from __future__ import annotations

import os
import re
from threading import Event

from gpupolicy.collector import schedulers
from gpupolicy.collector.transports import process
from gpupolicy.model.errors import InputError
from gpupolicy.nodecheck.slurm import reasons
from gpupolicy.nodecheck.slurm.deadline import Deadline
from gpupolicy.rollout.ports import SchedulerError
from gpupolicy.rollout.slurm_nodes import Node, aliases_of, parse_nodes, state_flags

_OUTPUT_LIMIT = 128 << 20
_NO_CONTROLLER = re.compile("Unable to contact slurm controller|Socket timed out")
_PINGS = 30
_PING_PAUSE_S = 5
_AFTER_WAITING_S = 35
_NODE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")


def check_node_name(name: str) -> None:
    """Raise InputError unless this is the name of one node. scontrol would also take a list, a range or ALL."""
    if not _NODE_NAME.fullmatch(name) or name.upper() == "ALL":
        raise InputError(f"'{name}' is not the name of one Slurm node")


class Scontrol:
    """The cluster, as one check sees it. In a dry run nothing is changed."""

    def __init__(self, deadline: Deadline, is_dry_run: bool = False) -> None:
        self.deadline = deadline
        self.is_dry_run = is_dry_run

    def wait_for_controller(self) -> None:
        """Wait while slurmctld does not answer, as after a power cut, but leave time to ask it."""
        for _ in range(_PINGS):
            try:
                self._run("--all", "show", "partition")
                return
            except SchedulerError as error:
                if not _NO_CONTROLLER.search(str(error)) or self.deadline.remaining_s() < _AFTER_WAITING_S:
                    return  # the next command says what is wrong
            self.deadline.sleep(_PING_PAUSE_S)

    def name_of_this_host(self) -> str:
        """Return the name of this host's node: from slurm.conf, or from the controller for a cloud or dynamic node."""
        host = os.uname().nodename
        names = self._run("show", "aliases").split()
        if len(names) > 1:
            raise InputError(f"this host is several Slurm nodes ({', '.join(names)}); name one with --node")
        if names:
            return names[0]
        name = schedulers.find(host, aliases_of(self.nodes()))
        if name is None:
            raise SchedulerError(f"Slurm has no node for the host {host}; if it has another name there, give --node")
        return name

    def node(self, name: str) -> Node:
        """Return one node."""
        nodes = parse_nodes(self._run("--all", "show", "node", name))
        if name not in nodes:
            raise SchedulerError(f"Slurm has no node {name}")
        return nodes[name]

    def nodes(self) -> dict[str, Node]:
        """Return all nodes by name, also those of hidden partitions."""
        return parse_nodes(self._run("--all", "show", "node"))

    def drain(self, node: Node, reason: str) -> None:
        """Keep new jobs off a node, or change the reason for that. Its jobs go on."""
        if "DRAIN" not in state_flags(node) or node.get("Reason") != reason:
            self._update(node, "State=DRAIN", f"Reason={reason}")

    def undrain(self, node: Node, reason_if_down: str = reasons.LEFT_DOWN) -> None:
        """End a node's drain. Unlike RESUME, this leaves a node DOWN, which then needs a reason that is still true."""
        settings = ["State=UNDRAIN"]
        if "DOWN" in state_flags(node):
            settings.append(f"Reason={reason_if_down}")
        try:
            self._update(node, *settings)
        except SchedulerError:
            # Slurm undrains a node that has never registered (UNKNOWN), and still answers "Invalid node state".
            if "DRAIN" in state_flags(self.node(node["NodeName"])):
                raise

    def _update(self, node: Node, *settings: str) -> None:
        if not self.is_dry_run:
            self._run("update", f"NodeName={node['NodeName']}", *settings)

    def _run(self, *arguments: str) -> str:
        seconds = round(self.deadline.remaining_s(), 1)
        if not seconds:
            raise SchedulerError("scontrol: the check has no time left")
        # Times are compared, so they are asked for in seconds since 1970, which have no time zone.
        argv = ["env", "SLURM_TIME_FORMAT=%s", "scontrol", *arguments]
        answer = process.run(argv, b"", seconds, Event(), _OUTPUT_LIMIT)
        error = process.complaint("scontrol", answer)
        if error:
            raise SchedulerError(error.replace("scontrol: scontrol:", "scontrol:"))
        return answer.stdout
