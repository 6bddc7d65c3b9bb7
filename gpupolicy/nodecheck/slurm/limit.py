"""Drains a node that was in service, if it fits the limit.

Slurm has no conditional update, and it starts the checks of all nodes in the same second. So a check takes its place
in a queue that every node can read:

1. It counts the nodes that are held or pending. If they fill the limit, it stops.
2. It drains its node as `pending`. slurmctld stamps the reason with its own clock, to the second.
3. It waits for that second to end. Whoever drains from then on has a later time.
4. It counts the nodes that are ahead of it: those that are held, and the pending ones with an earlier time, or with
   the same time and an earlier name. If they leave room it changes `pending` to `held`. Otherwise it undrains.

Of any nodes that end as held, the last in the queue has counted all the others, so they fit the limit. The first that
steps back has counted only nodes that stay, so the limit is filled. If a check is killed, the node's next check goes
on at step 3.
"""

from __future__ import annotations

import random
from collections.abc import Mapping

from gpupolicy.knowledge import vendors
from gpupolicy.nodecheck.hold_limit import HoldLimit, LimitReached
from gpupolicy.nodecheck.slurm import reasons
from gpupolicy.nodecheck.slurm.scontrol import Scontrol
from gpupolicy.rollout.ports import SchedulerError
from gpupolicy.rollout.slurm_nodes import Node, state_flags

_WAIT_S = 1.2  # longer than the second to which Slurm rounds the time of a reason
_LEAST_TIME_S = 4.0  # with less, a check would probably leave its node pending
_STAGGER_PER_NODE_S = 0.02
_MOST_STAGGER_S = 10.0


class ChangedMeanwhile(Exception):
    """Somebody else has drained or resumed the node during the check."""


def counted_nodes(nodes: Mapping[str, Node]) -> int:
    """Return what a percentage is of: the running nodes with an accelerator in their Gres, or all if none has one."""
    accelerators = {entry.slurm_gres for entry in vendors.entries()}
    running = [node for node in nodes.values() if _is_running(node)]
    count = 0
    for node in running:
        resources = {gres.partition(":")[0] for gres in node.get("Gres", "").split(",")}
        if resources & accelerators:
            count += 1
    return count or len(running)


def _is_running(node: Node) -> bool:
    """Say whether a node exists and has been in service. Most nodes of a cloud cluster are only names."""
    ours = reasons.our_drain(node)
    if ours is not None and ours.kind == "new":
        return False
    return not state_flags(node) & {"FUTURE", "POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"}


def limit_reached(nodes: Mapping[str, Node], name: str, limit: HoldLimit) -> LimitReached | None:
    """Return why the nodes that are ahead of this one leave no room for it, or None if they do."""
    ahead = 0
    for other in nodes.values():
        if other["NodeName"] != name and _is_ahead(other, nodes[name]):
            ahead += 1
    allowed = limit.among(counted_nodes(nodes))
    if ahead >= allowed:
        return LimitReached(ahead, allowed)
    return None


def _is_ahead(other: Node, node: Node) -> bool:
    theirs = reasons.our_drain(other)
    if theirs is None or theirs.kind == "new":
        return False
    if theirs.kind == "held" or theirs.is_extended:  # an extended reason has lost the time that was its place
        return True
    if not _is_pending(node):
        return True
    return _place_in_queue(other) < _place_in_queue(node)


def _is_pending(node: Node) -> bool:
    ours = reasons.our_drain(node)
    return ours is not None and ours.kind == "pending"


def _place_in_queue(node: Node) -> tuple[int, str]:
    seconds = node.get("ReasonTime", "")
    if not seconds.isdecimal():
        raise SchedulerError(f"scontrol: the reason of {node['NodeName']} has no time")
    return int(seconds), node["NodeName"]


def hold(slurm: Scontrol, name: str, finding: str, limit: HoldLimit, reason_if_down: str) -> LimitReached | None:
    """Drain a node that is in service, or return why it stays in service. Raises ChangedMeanwhile."""
    nodes = _nodes_with(slurm, name)
    reached = limit_reached(nodes, name, limit)
    if reached or slurm.is_dry_run:
        return reached

    # If a whole cluster fails at once, most nodes should find the limit reached, and never be drained at all.
    stagger_s = min(len(nodes) * _STAGGER_PER_NODE_S, _MOST_STAGGER_S, slurm.deadline.remaining_s() / 3)
    slurm.deadline.sleep(random.uniform(0, stagger_s))
    nodes = _nodes_with(slurm, name)
    if reasons.is_held_by_another(nodes[name]):
        raise ChangedMeanwhile
    reached = limit_reached(nodes, name, limit)
    if reached:
        return reached

    if slurm.deadline.remaining_s() < _LEAST_TIME_S:
        raise SchedulerError("the check has too little time left to drain the node")
    slurm.drain(nodes[name], reasons.write("pending", finding))
    return settle(slurm, name, finding, limit, reason_if_down)


def settle(slurm: Scontrol, name: str, finding: str, limit: HoldLimit, reason_if_down: str) -> LimitReached | None:
    """Hold a pending node, or undrain it and return why. Raises ChangedMeanwhile."""
    slurm.deadline.sleep(_WAIT_S)
    nodes = _nodes_with(slurm, name)
    if not _is_pending(nodes[name]):
        raise ChangedMeanwhile
    reached = limit_reached(nodes, name, limit)
    if reached:
        slurm.undrain(nodes[name], reason_if_down)
    else:
        slurm.drain(nodes[name], reasons.write("held", finding))
    return reached


def _nodes_with(slurm: Scontrol, name: str) -> dict[str, Node]:
    nodes = slurm.nodes()
    if name not in nodes:
        raise SchedulerError(f"Slurm has no node {name}")
    return nodes
