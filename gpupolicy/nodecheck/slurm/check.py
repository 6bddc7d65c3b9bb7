"""One check of this node: the audit, what it does in Slurm, and what it tells the administrator."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

from gpupolicy.collector import schedulers
from gpupolicy.collector.transports import local
from gpupolicy.model.report import Report, Verdict
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.nodecheck.hold_limit import HoldLimit
from gpupolicy.nodecheck.metrics import Outcome
from gpupolicy.nodecheck.node_audit import NodeAudit, summary_line
from gpupolicy.nodecheck.slurm import reasons, state
from gpupolicy.nodecheck.slurm.deadline import CHECK_S, Deadline
from gpupolicy.nodecheck.slurm.placement import STAYS_IN_SERVICE, Placement, Placer
from gpupolicy.nodecheck.slurm.scontrol import Scontrol, check_node_name
from gpupolicy.rollout.ports import SchedulerError
from gpupolicy.rollout.slurm_nodes import Node, state_flags

# routine: a node passes, and nothing changes.
Level = Literal["routine", "notice", "warning", "error"]

_BOOT_RETRIES = 6
_BOOT_RETRY_S = 10


class Check:
    """One check. Its time runs from the moment that it is made."""

    def __init__(
        self,
        node_name: str | None,
        max_held: HoldLimit,
        is_boot: bool,
        is_dry_run: bool,
        say: Callable[[Level, str], None],
        takes_over: bool = False,
    ) -> None:
        if node_name is not None:
            check_node_name(node_name)
        self.deadline = Deadline(is_boot)
        self._slurm = Scontrol(self.deadline, is_dry_run)
        self._node_name = node_name
        self._max_held = max_held
        self._is_boot = is_boot
        self._takes_over = takes_over
        self._say = say
        self._is_new = False

    def begin(self) -> None:
        """Find out whether the node is new, and store that before anything can go wrong."""
        history = state.read()
        if history is None:
            history = "new" if self._is_boot else "in_service"
            self._store(history)
        self._is_new = history == "new"

    def run(self, node_audit: NodeAudit) -> Outcome:
        """Audit this node, and drain or undrain it."""
        snapshot = self._collect(node_audit)
        if self._is_boot:
            snapshot = self._wait_for_slow_services(node_audit, snapshot)

        # Slurm is asked only now, so that a drain that somebody made during the audit is seen.
        with ExitStack() as stack:
            try:
                node = self._lock_and_read_node(stack)
            except SchedulerError as error:
                report = self._judge(node_audit, snapshot, schedulers.failure(str(error)))
                return self._without_slurm(report, error)

            report = self._judge(node_audit, snapshot, {"gres": node.get("Gres", "")})
            try:
                placement = self._place(node, report.verdict, summary_line(report))
            except SchedulerError as error:
                return self._without_slurm(report, error)
            if report.verdict == "compliant" and self._is_new:
                self._store("in_service")
        return Outcome(report, placement.standing, placement.limit_reached)

    def hold_if_new(self, problem: str) -> None:
        """Drain a new node whose audit gave no verdict. Any other node stays as it is."""
        if not self._is_new:
            return
        try:
            with ExitStack() as stack:
                node = self._lock_and_read_node(stack)
                self._place(node, "incomplete", f"gpupolicy: UNKNOWN not assessed: {problem}")
        except SchedulerError as error:
            self._say_scheduler_error(error)

    def _collect(self, node_audit: NodeAudit) -> Snapshot:
        timeout_s = self.deadline.tool_timeout_s(node_audit.timeout_s)
        return local.collect(replace(node_audit, timeout_s=timeout_s).request())

    def _wait_for_slow_services(self, node_audit: NodeAudit, snapshot: Snapshot) -> Snapshot:
        """Read a booting node again while it fails, because a service or a link may still be coming up."""
        for _ in range(_BOOT_RETRIES):
            has_time = self.deadline.remaining_s() > _BOOT_RETRY_S + CHECK_S
            if not has_time or node_audit.judge(snapshot, self._name()).verdict != "noncompliant":
                break
            self.deadline.sleep(_BOOT_RETRY_S)
            snapshot = self._collect(node_audit)
        return snapshot

    def _lock_and_read_node(self, stack: ExitStack) -> Node:
        if self._is_boot:
            self._slurm.wait_for_controller()
        if self._node_name is None:
            self._node_name = self._slurm.name_of_this_host()
        if not self._slurm.is_dry_run:
            stack.enter_context(state.one_check_at_a_time(self._node_name, self.deadline))
        if state.read() == "in_service":  # another check may have passed meanwhile
            self._is_new = False
        return self._slurm.node(self._node_name)

    def _judge(self, node_audit: NodeAudit, snapshot: Snapshot, slurm_evidence: dict[str, str]) -> Report:
        report = node_audit.judge(schedulers.with_evidence(snapshot, "slurm", slurm_evidence), self._name())
        level: Level = "routine" if report.verdict == "compliant" else "warning"
        self._say(level, summary_line(report))
        return report

    def _place(self, node: Node, verdict: Verdict, finding: str) -> Placement:
        if self._takes_over and reasons.is_held_by_another(node) and state_flags(node) & {"DRAIN", "DOWN"}:
            self._say("notice", f"{self._name()}: took over the reason: {node.get('Reason', '')}")
            reason = reasons.write("new", finding)
            self._slurm.drain(node, reason)
            node = {**node, "State": f"{node['State']}+DRAIN", "Reason": reason}
        placement = Placer(self._slurm, self._max_held, self._is_new, self._is_boot).place(node, verdict, finding)
        level: Level = "notice"
        if placement.limit_reached:
            level = "error"
        elif placement.action == STAYS_IN_SERVICE:
            level = "routine"
        self._say(level, f"{self._name()}: {placement.action}")
        return placement

    def _without_slurm(self, report: Report, error: SchedulerError) -> Outcome:
        self._say_scheduler_error(error)
        return Outcome(report, None, scheduler_error=str(error))

    def _say_scheduler_error(self, error: SchedulerError) -> None:
        self._say("error", f"{self._name()}: could not be read or changed in Slurm: {error}")

    def _name(self) -> str:
        return self._node_name or os.uname().nodename

    def _store(self, history: state.History) -> None:
        if self._slurm.is_dry_run:
            return
        try:
            state.write(history)
        except OSError as error:
            self._say("error", f"{state.STATE_FILE}: cannot write: {(error.strerror or '').lower()}")
