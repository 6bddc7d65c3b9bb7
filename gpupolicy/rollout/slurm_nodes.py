"""Reads the output of `scontrol show node`, for a rollout's drain and for the node check."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gpupolicy.collector.schedulers import with_aliases
from gpupolicy.rollout.ports import SchedulerError

Node = dict[str, str]
# "   Reason=bad DIMM [root@2026-12-25T06:00:00]". A long reason goes on in lines that are indented further.
_REASON = re.compile(r"(?m)^ *Reason=(.*?)(?: \[[^\[\]]*@([^\[\]]*)\])?$((?:\n {7,}.*)*)")


def parse_nodes(text: str) -> dict[str, Node]:
    """Return the NodeName, NodeHostName, Gres, State, NextState, Reason and ReasonTime of each node in text such as:

    NodeName=n1 Arch=x86_64
       Gres=gpu:h100:8(S:0-1)
       NodeAddr=n1 NodeHostName=n1.example
       State=IDLE+DRAIN Weight=1
       Reason=bad DIMM [root@2026-12-25T06:00:00]
    """
    nodes = {}
    for block in re.split(r"(?m)^(?=NodeName=)", text)[1:]:
        node: Node = {}
        for key, value in re.findall(r"(?:^|\s)(NodeName|NodeHostName|Gres|State|NextState)=(\S+)", block):
            node.setdefault(key, value)  # the first counts, because free text comes last
        if "State" not in node or "NodeName" not in node:
            raise SchedulerError("scontrol: its output is cut short or damaged")
        reason = _REASON.search(block)
        if reason:
            node["Reason"] = " ".join((reason[1] + reason[3]).split())
            node["ReasonTime"] = reason[2] or ""
        nodes[node["NodeName"]] = node
    return nodes


def state_flags(node: Mapping[str, str]) -> set[str]:
    """Return the words of a node's state, such as `IDLE+DRAIN` or `DOWN*+DRAIN`."""
    return set(re.findall("[A-Z_]+", node["State"].replace("*", "+NOT_RESPONDING")))


def aliases_of(nodes: Mapping[str, Node]) -> dict[str, str]:
    """Return the table in which `schedulers.find` looks up the node of a host."""
    return with_aliases({name: [node.get("NodeHostName", name)] for name, node in nodes.items()})
