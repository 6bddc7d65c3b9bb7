"""One check of a Kubernetes node: judges a snapshot, then sets the node's taints, its condition and its events."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gpupolicy.collector import schedulers
from gpupolicy.model.report import Report, Verdict
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.nodecheck import decision
from gpupolicy.nodecheck.hold_limit import LimitReached
from gpupolicy.nodecheck.kubernetes import claims, condition, taints
from gpupolicy.nodecheck.kubernetes.api import Api, ApiError, ConflictError, Json
from gpupolicy.nodecheck.kubernetes.condition import Condition
from gpupolicy.nodecheck.kubernetes.settings import Settings
from gpupolicy.nodecheck.metrics import Outcome
from gpupolicy.nodecheck.node_audit import NodeAudit

# The longest random pause before each try to change the taints. Agents that fail together must come apart.
_PAUSES_S = (0, 0.2, 0.5, 1, 2, 4, 8, 15)


class NodeCheck:
    """The checks of one node."""

    def __init__(self, api: Api, node_name: str, namespace: str) -> None:
        self.node_name = node_name
        self._api = api
        self._namespace = namespace
        self._announced: object = None  # what the last event about the condition stood for

    def run(self, snapshot: Snapshot, settings: Settings, node_audit: NodeAudit) -> Outcome:
        """Judge a new snapshot of the node, and act on the verdict. A step that fails does not stop the next."""
        try:
            before = self._read_node()
        except ApiError as error:
            report = self._judge(node_audit, snapshot, schedulers.failure(str(error)))
            return Outcome(report, None, scheduler_error=str(error))
        report = self._judge(node_audit, snapshot, schedulers.kubernetes_resources(before))

        errors: list[str] = []
        after, limit_reached = before, None
        with _noting(errors):
            after, limit_reached = self._set_taints_with_retries(before, report.verdict, settings)
        new_condition = condition.of_report(report, limit_reached, taints.stray_keys(after, settings))
        with _noting(errors):
            condition.publish(self._api, before, new_condition)
        with _noting(errors):
            self._announce_condition(before, new_condition, report)
        with _noting(errors):
            self._announce_taints(before, after, new_condition, settings)
        if settings.taint_failing and settings.hold_taint in taints.keys_of(before) - taints.keys_of(after):
            with _noting(errors):
                claims.give_up(self._api, self.node_name, self._namespace)
        return Outcome(report, taints.standing_of(after, settings), limit_reached, "; ".join(errors) or None)

    def withdraw_pass(self) -> None:
        """Make a passing condition Unknown, because nothing will keep it true. Taints and failures stay."""
        node = self._read_node()
        current = condition.of_node(node)
        if current and current.passes:
            stopped = condition.AGENT_STOPPED
            condition.publish(self._api, node, stopped)
            condition.record_event(self._api, node, stopped.reason, stopped.message, is_warning=False)

    def _read_node(self) -> Json:
        return self._api.get(f"{taints.NODES}/{self.node_name}")

    def _judge(self, node_audit: NodeAudit, snapshot: Snapshot, resources: Json) -> Report:
        return node_audit.judge(schedulers.with_evidence(snapshot, "kubernetes", resources), self.node_name)

    def _set_taints_with_retries(
        self, node: Json, verdict: Verdict, settings: Settings
    ) -> tuple[Json, LimitReached | None]:
        for pause_s in _PAUSES_S:
            if pause_s:
                time.sleep(random.uniform(0, pause_s))
                node = self._read_node()
            try:
                return self._set_taints(node, verdict, settings)
            except ConflictError:
                continue
        raise ApiError(f"the taints were not changed: somebody else wrote first, in each of {len(_PAUSES_S)} tries")

    def _set_taints(self, node: Json, verdict: Verdict, settings: Settings) -> tuple[Json, LimitReached | None]:
        """Return the node with the taints that it should have, and the limit if that kept it in service."""
        standing = taints.standing_of(node, settings)
        wanted = decision.wanted_standing(standing, verdict)
        if standing == "in_service" and wanted == "held" and settings.taint_failing:
            limit_reached = claims.claim(self._api, node, self._namespace, settings)
            if limit_reached:
                return node, limit_reached
            return taints.add(self._api, node, settings.hold_taint), None

        unwanted = set()
        if wanted == "in_service":
            unwanted = {settings.startup_taint, settings.hold_taint}
        elif not settings.taint_failing:  # turning the option off gives the nodes back
            unwanted = {settings.hold_taint}
        if unwanted & taints.keys_of(node):
            return taints.remove(self._api, node, unwanted), None
        return node, None

    def _announce_condition(self, node: Json, new: Condition, report: Report) -> None:
        """Record an event if the reason or the findings have changed. A new temperature in a message is no change."""
        findings = set()
        for result in report.hosts[0].results:
            if result.status == "fail" or result.leaves_gap:
                findings.add((result.rule, result.subject, result.status))
        state = (new.reason, findings)
        is_same_after_restart = self._announced is None and condition.of_node(node) == new
        if state != self._announced and not is_same_after_restart:
            condition.record_event(self._api, node, new.reason, new.message, is_warning=not new.passes)
        self._announced = state

    def _announce_taints(self, before: Json, after: Json, new: Condition, settings: Settings) -> None:
        added = taints.keys_of(after) - taints.keys_of(before)
        removed = taints.keys_of(before) - taints.keys_of(after)
        if settings.hold_taint in added:
            message = f"Added the taint {settings.hold_taint}. Running pods stay. {new.message}"
            condition.record_event(self._api, after, "NodeHeldBack", message, is_warning=True)
        for reason, key in (("NodeAdmitted", settings.startup_taint), ("NodeReleased", settings.hold_taint)):
            if key in removed:
                condition.record_event(self._api, after, reason, f"Removed the taint {key}", is_warning=False)


@contextmanager
def _noting(errors: list[str]) -> Iterator[None]:
    """Add the message of an ApiError to the list, and go on."""
    try:
        yield
    except ApiError as error:
        errors.append(str(error))
