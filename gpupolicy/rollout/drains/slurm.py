"""Slurm. A node is ours while its reason is one that this plan wrote. No job is cancelled, requeued or signalled."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from gpupolicy.collector.schedulers import find, with_aliases
from gpupolicy.rollout.drains.tool import ask
from gpupolicy.rollout.ports import Claim, Emptiness, SchedulerError, Standing

_OUT = {"DRAIN", "DOWN", "FAIL", "FUTURE", "REBOOT_REQUESTED", "REBOOT_ISSUED"}
_BUSY = {"ALLOCATED", "MIXED", "COMPLETING"}
_UNREADY = {"NOT_RESPONDING", "INVALID_REG"}
# Since 23.11 Slurm puts one of these in place of the reason when a node registers with less than it should have.
_REGISTRATION = (
    r"gres/\S+ (count (too low|reported lower)|type \(\S+ reported but)|Low (RealMemory|CPUs|TmpDisk|socket\*)"
)


class Slurm:
    def __init__(self, plan_id: str) -> None:
        self._mark = f"gpupolicy rollout {plan_id}"
        self._names: dict[str, str] = {}
        self._changed: set[str] = set()  # by Slurm's names

    def _show(self, *name: str) -> dict[str, dict[str, str]]:
        return parse_nodes(ask(["scontrol", "--all", "show", "node", *name]))

    def _judge(self, node: Mapping[str, str] | None) -> Standing:
        if node is None:
            return Standing("other", "Slurm does not know it")
        state, reason = node["State"], node.get("Reason", "")
        flags = set(re.findall("[A-Z_]+", state.replace("*", "+NOT_RESPONDING")))
        unready = f"Slurm has it as {state}" if flags & _UNREADY else None
        if "DRAIN" in flags and node.get("NodeName") in self._changed and re.match(_REGISTRATION, reason):
            return Standing("us", "", unready and f"{unready}: {reason}", bool(flags & _BUSY))
        # Slurm adds to the reason of a node that is away for long.
        if flags & _OUT and re.fullmatch(rf"{self._mark} \([^()]*\)(?: : Not responding| : reboot complete)*", reason):
            return Standing("us", "", unready, bool(flags & _BUSY))
        if flags & _OUT or reason:
            return Standing("other", f"Slurm has it as {state}" + f": {reason}" * bool(reason), unready)
        return Standing("nobody", "", unready, bool(flags & _BUSY))

    def _nodes(self, hosts: Sequence[str]) -> dict[str, dict[str, str] | None]:
        known = self._show()
        names = with_aliases({name: [node.get("NodeHostName", name)] for name, node in known.items()})
        self._names |= {host: name for host in hosts if (name := find(host, names))}
        return {host: known.get(self._names.get(host, "")) for host in hosts}

    def standing(self, hosts: Mapping[str, Claim]) -> Mapping[str, Standing]:
        nodes = self._nodes(list(hosts))
        for host, claim in hosts.items():
            (self._changed.add if claim == "changed" else self._changed.discard)(self._names.get(host, ""))
        return {host: self._judge(node) for host, node in nodes.items()}

    def _holder(self, host: str) -> str:
        """Read just before a change, since Slurm has no conditional update."""
        name = self._names.get(host)
        return self._judge(self._show(name).get(name) if name else self._nodes([host])[host]).holder

    def hold(self, host: str, reason: str) -> None:
        if self._holder(host) != "other":
            text = " ".join(re.sub(r"[^ -~]|[\"|]", " ", reason).replace("(", "[").replace(")", "]").split())[:200]
            ask(["scontrol", "update", f"NodeName={self._names[host]}", "State=DRAIN", f"Reason={self._mark} ({text})"])

    def empty(self, hosts: Sequence[str]) -> Mapping[str, Emptiness]:
        return {host: Emptiness(self._left(node)) for host, node in self._nodes(hosts).items()}

    def _left(self, node: Mapping[str, str] | None) -> str | None:
        """A node with a suspended job counts as drained, so the queue is asked too."""
        if node is None or self._judge(node).busy:
            return "Slurm is still draining it"
        filters = (f"--unset={name}" for name in os.environ if name.startswith("SQUEUE_"))
        argv = ["env", *filters, "squeue", "--all", "--noheader", "--format=%i", f"--nodelist={node['NodeName']}"]
        jobs = ask([*argv, "--states=RUNNING,SUSPENDED,STOPPED,COMPLETING,CONFIGURING"]).split()
        return f"Slurm has job {', '.join(jobs[:5])} on it" if jobs else None

    def release(self, host: str) -> None:
        if self._holder(host) == "us":
            ask(["scontrol", "update", f"NodeName={self._names[host]}", "State=RESUME"])


def parse_nodes(text: str) -> dict[str, dict[str, str]]:
    """From `scontrol show node`. The first of each key counts, as free text comes last."""
    nodes = {}
    for block in re.split(r"(?m)^(?=NodeName=)", text)[1:]:
        node = dict(reversed(re.findall(r"(?:^|\s)(NodeName|NodeHostName|State)=(\S+)", block)))
        if "State" not in node or "NodeName" not in node:
            raise SchedulerError("scontrol: its output is cut short or damaged")
        if reason := re.search(r"(?m)^ *Reason=(.*?)(?: \[[^\[\]]*@[^\[\]]*\])?$((?:\n {7,}.*)*)", block):
            node["Reason"] = " ".join("".join(reason.groups()).split())
        nodes[node["NodeName"]] = node
    return nodes
