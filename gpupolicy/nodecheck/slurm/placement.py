"""Drains or undrains a node according to its verdict."""

from __future__ import annotations

from dataclasses import dataclass

from gpupolicy.model.report import Verdict
from gpupolicy.nodecheck.decision import Standing, wanted_standing
from gpupolicy.nodecheck.hold_limit import HoldLimit, LimitReached
from gpupolicy.nodecheck.slurm import limit, reasons
from gpupolicy.nodecheck.slurm.scontrol import Scontrol
from gpupolicy.rollout.slurm_nodes import Node, state_flags

STAYS_IN_SERVICE = "not drained"


@dataclass(frozen=True)
class Placement:
    """What became of a node. Its standing is `in_service` whenever the check does not hold it, whoever else may."""

    standing: Standing
    action: str
    limit_reached: LimitReached | None = None


@dataclass(frozen=True)
class Placer:
    """Applies verdicts to one node."""

    slurm: Scontrol
    max_held: HoldLimit
    is_new: bool  # it has booted, and has never been in service
    is_boot: bool

    def place(self, node: Node, verdict: Verdict, finding: str) -> Placement:
        """Give the node the standing that its verdict calls for. Raises SchedulerError."""
        if reasons.is_held_by_another(node):
            return Placement("in_service", f"left alone: Slurm has it as {node['State']}: {node.get('Reason', '')}")

        ours = reasons.our_drain(node)
        wanted = wanted_standing(self._standing(ours), verdict)
        if wanted == "in_service":
            if ours is None:
                return Placement("in_service", STAYS_IN_SERVICE)
            return self._release(node, ours)
        if wanted == "new":
            self.slurm.drain(node, reasons.write("new", finding))
            return Placement("new", "drained until its first pass")

        if ours is not None and verdict == "incomplete":
            finding = ours.finding  # the failure is still why it is held
        if ours is not None and ours.kind == "held":
            self.slurm.drain(node, reasons.write("held", finding))
            return Placement("held", "stays drained")
        return self._hold_within_limit(node, finding, is_pending=ours is not None)

    def _standing(self, ours: reasons.OurReason | None) -> Standing:
        if ours is not None and ours.kind != "new":
            return "held"
        if ours is not None or self.is_new:
            return "new"
        return "in_service"

    def _release(self, node: Node, ours: reasons.OurReason) -> Placement:
        flags = state_flags(node)
        # Slurm refuses to undrain a node whose registration is invalid. A reboot or power-down ASAP needs the drain.
        if flags & {"INVALID_REG", "REBOOT_REQUESTED", "POWER_DOWN"}:
            return Placement(self._standing(ours), f"stays drained while Slurm has it as {node['State']}")
        self.slurm.undrain(node)
        if "DOWN" in flags:
            return Placement("in_service", "undrained, and left DOWN for Slurm or an administrator to resume")
        return Placement("in_service", "resumed")

    def _hold_within_limit(self, node: Node, finding: str, is_pending: bool) -> Placement:
        name = node["NodeName"]
        # A node that steps back gets its reason again, so that ReturnToService=1 still applies to it. That setting
        # is not meant for a node that has rebooted, and after an undrain Slurm no longer sees the reboot.
        reason_if_down = reasons.LEFT_DOWN
        if node.get("Reason") and not is_pending and not self.is_boot:
            reason_if_down = node["Reason"]

        try:
            if is_pending:
                reached = limit.settle(self.slurm, name, finding, self.max_held, reason_if_down)
            else:
                reached = limit.hold(self.slurm, name, finding, self.max_held, reason_if_down)
        except limit.ChangedMeanwhile:
            return Placement("in_service", "left alone: somebody changed it during the check")
        if reached:
            return Placement("in_service", str(reached), reached)
        return Placement("held", "drained")
