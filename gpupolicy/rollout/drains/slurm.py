"""Drains through Slurm. No job is cancelled, requeued or signalled.

A node is ours while its reason is one that this plan wrote.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from gpupolicy.collector.schedulers import find
from gpupolicy.rollout.drains.tool import run_tool
from gpupolicy.rollout.ports import Claim, DrainProgress, DrainState
from gpupolicy.rollout.slurm_nodes import Node, aliases_of, parse_nodes, state_flags

_OUT_OF_SERVICE = {"DRAIN", "DOWN", "FAIL", "FUTURE", "REBOOT_REQUESTED", "REBOOT_ISSUED"}
_BUSY = {"ALLOCATED", "MIXED", "COMPLETING"}
_UNREADY = {"NOT_RESPONDING", "INVALID_REG"}
# Since 23.11 Slurm replaces the reason when a node registers with less than it should have:
# "gres/gpu count reported lower than configured (0 < 8)"
_REGISTRATION_FAULT = re.compile(
    r"gres/\S+ (count (too low|reported lower)|type \(\S+ reported but)|Low (RealMemory|CPUs|TmpDisk|socket\*)"
)


class Slurm:
    """The `Drain` that sets a node to DRAIN and waits for its jobs."""

    def __init__(self, plan_id: str) -> None:
        self._mark = f"gpupolicy rollout {plan_id}"
        self._node_names: dict[str, str] = {}  # by host
        self._changed_nodes: set[str] = set()

    def states(self, hosts: Mapping[str, Claim]) -> Mapping[str, DrainState]:
        """Return who has drained each host, and whether it is ready and busy."""
        nodes = self._nodes(list(hosts))
        for host, claim in hosts.items():
            name = self._node_names.get(host, "")
            if claim == "changed":
                self._changed_nodes.add(name)
            else:
                self._changed_nodes.discard(name)
        return {host: self.state_of(node) for host, node in nodes.items()}

    def hold(self, host: str, reason: str, is_last: bool = False) -> None:
        """Drain a host, with this rollout and `reason` as Slurm's reason."""
        if self._holder(host) != "other":
            self._update(host, "State=DRAIN", f"Reason={self._mark} ({_safe_reason(reason)})")

    def empty(self, hosts: Sequence[str]) -> Mapping[str, DrainProgress]:
        """Return the jobs that remain on each host."""
        return {host: self._progress(node) for host, node in self._nodes(hosts).items()}

    def release(self, host: str) -> None:
        """Resume a host that this rollout has drained."""
        if self._holder(host) == "us":
            self._update(host, "State=RESUME")

    def state_of(self, node: Mapping[str, str] | None) -> DrainState:
        """Return the state of one of the nodes that `parse_nodes` returns."""
        if node is None:
            return DrainState("other", "Slurm does not know it")
        reason = node.get("Reason", "")
        flags = state_flags(node)
        busy = bool(flags & _BUSY)
        description = f"Slurm has it as {node['State']}"
        unready = None
        if flags & _UNREADY:
            unready = description

        # After our change, a fault in the registration is ours to report, and no sign of another holder.
        if "DRAIN" in flags and node.get("NodeName") in self._changed_nodes and _REGISTRATION_FAULT.match(reason):
            if unready:
                unready += f": {reason}"
            return DrainState("us", unready=unready, busy=busy)
        if flags & _OUT_OF_SERVICE and self._is_our_reason(reason):
            return DrainState("us", unready=unready, busy=busy)
        if reason:
            return DrainState("other", f"{description}: {reason}", unready)
        if flags & _OUT_OF_SERVICE:
            return DrainState("other", description, unready)
        return DrainState("nobody", unready=unready, busy=busy)

    def _is_our_reason(self, reason: str) -> bool:
        """Say whether `hold` wrote a reason. Slurm adds to the reason of a node that is away for long."""
        return bool(re.fullmatch(rf"{self._mark} \([^()]*\)(?: : Not responding| : reboot complete)*", reason))

    def _nodes(self, hosts: Sequence[str]) -> dict[str, Node | None]:
        by_name = _show_nodes()
        aliases = aliases_of(by_name)
        for host in hosts:
            name = find(host, aliases)
            if name:
                self._node_names[host] = name
        return {host: by_name.get(self._node_names.get(host, "")) for host in hosts}

    def _holder(self, host: str) -> str:
        """Return who has drained a host now. It is read just before a change, as Slurm has no conditional update."""
        name = self._node_names.get(host)
        if name:
            node = _show_nodes(name).get(name)
        else:
            node = self._nodes([host])[host]
        return self.state_of(node).holder

    def _update(self, host: str, *settings: str) -> None:
        run_tool(["scontrol", "update", f"NodeName={self._node_names[host]}", *settings])

    def _progress(self, node: Node | None) -> DrainProgress:
        if node is None or self.state_of(node).busy:
            return DrainProgress("Slurm is still draining it")
        jobs = _jobs_on(node["NodeName"])  # a node with a suspended job counts as drained
        if jobs:
            return DrainProgress(f"Slurm has job {', '.join(jobs[:5])} on it")
        return DrainProgress()


def _show_nodes(*names: str) -> dict[str, Node]:
    return parse_nodes(run_tool(["scontrol", "--all", "show", "node", *names]))


def _jobs_on(node_name: str) -> list[str]:
    """Return the ids of a node's jobs. The operator's SQUEUE_ variables are unset, as they could hide some."""
    unset = [f"--unset={name}" for name in os.environ if name.startswith("SQUEUE_")]
    squeue = ["squeue", "--all", "--noheader", "--format=%i", f"--nodelist={node_name}"]
    return run_tool(["env", *unset, *squeue, "--states=RUNNING,SUSPENDED,STOPPED,COMPLETING,CONFIGURING"]).split()


def _safe_reason(reason: str) -> str:
    """Return a short reason in printable ASCII, without the round brackets that end our mark."""
    text = re.sub(r"[^ -~]|[\"|]", " ", reason).replace("(", "[").replace(")", "]")
    return " ".join(text.split())[:200]
