"""One check of a Kubernetes node: judges a snapshot, then sets the node's taints, its condition and its events."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gpupolicy.collector import schedulers
from gpupolicy.model.report import Report, Verdict
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.nodecheck import decision, hold_limit
from gpupolicy.nodecheck.hold_limit import LimitReached
from gpupolicy.nodecheck.kubernetes import claims, condition, names, taints
from gpupolicy.nodecheck.kubernetes.api import Api, ApiError, ConflictError, Json
from gpupolicy.nodecheck.kubernetes.condition import Condition
from gpupolicy.nodecheck.kubernetes.settings import Settings
from gpupolicy.nodecheck.metrics import Outcome
from gpupolicy.nodecheck.node_audit import NodeAudit

# The longest random pause before each try to change the taints. Agents that fail together must come apart.
_PAUSES_S = (0, 0.2, 0.5, 1, 2, 4, 8, 15)


class NodeCheck:
    """The checks of one node."""

    def __init__(self, api: Api, node_name: str, namespace: str, settings: Settings, node_audit: NodeAudit) -> None:
        self._api = api
        self._node_name = node_name
        self._namespace = namespace
        self._settings = settings
        self._node_audit = node_audit
        self._announced: object = None  # what the last event about the condition stood for

    def run(self, snapshot: Snapshot) -> Outcome:
        """Judge a new snapshot of the node, and act on the verdict. A step that fails does not stop the next."""
        try:
            node = self._read_node()
        except ApiError as error:
            report = self._judge(snapshot, schedulers.failure(str(error)))
            return Outcome(report, None, scheduler_error=str(error))
        report = self._judge(snapshot, schedulers.kubernetes_resources(node))

        errors: list[str] = []
        tainted, limit_reached = node, None
        with _noting(errors):
            tainted, limit_reached = self._set_taints_with_retries(node, report.verdict)
        new_condition = condition.of_report(report, limit_reached)
        with _noting(errors):
            condition.publish(self._api, node, new_condition)
        with _noting(errors):
            self._announce_condition(node, new_condition, report)
        with _noting(errors):
            self._announce_taints(node, tainted, new_condition)
        standing = taints.standing_of(tainted, self._settings.startup_taint)
        return Outcome(report, standing, limit_reached, "; ".join(errors) or None)

    def withdraw_pass(self) -> None:
        """Make a passing condition Unknown, because nothing will keep it true. Taints and failures stay."""
        node = self._read_node()
        current = condition.of_node(node)
        if current and current.passes:
            stopped = condition.AGENT_STOPPED
            condition.publish(self._api, node, stopped)
            condition.record_event(self._api, node, stopped.reason, stopped.message, is_warning=False)

    def _read_node(self) -> Json:
        return self._api.get(f"{taints.NODES}/{self._node_name}")

    def _judge(self, snapshot: Snapshot, resources: Json) -> Report:
        return self._node_audit.judge(schedulers.with_evidence(snapshot, "kubernetes", resources), self._node_name)

    def _set_taints_with_retries(self, node: Json, verdict: Verdict) -> tuple[Json, LimitReached | None]:
        for pause_s in _PAUSES_S:
            if pause_s:
                time.sleep(random.uniform(0, pause_s))
                node = self._read_node()
            try:
                return self._set_taints(node, verdict)
            except ConflictError:
                continue
        raise ApiError(f"the taints were not changed: somebody else wrote first, in each of {len(_PAUSES_S)} tries")

    def _set_taints(self, node: Json, verdict: Verdict) -> tuple[Json, LimitReached | None]:
        """Return the node with the taints that it should have, and the limit if that kept it in service."""
        settings = self._settings
        standing = taints.standing_of(node, settings.startup_taint)
        wanted = decision.wanted_standing(standing, verdict)
        if standing == "in_service" and wanted == "held" and settings.taint_failing:
            limit = hold_limit.parse(settings.max_held)
            limit_reached = claims.claim(self._api, node, self._namespace, settings, limit)
            if limit_reached:
                return node, limit_reached
            return taints.add_hold(self._api, node), None

        unwanted = set()
        if wanted == "in_service":
            unwanted = {settings.startup_taint, names.HOLD_TAINT}
        elif not settings.taint_failing:  # turning the option off gives the nodes back
            unwanted = {names.HOLD_TAINT}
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

    def _announce_taints(self, before: Json, after: Json, new: Condition) -> None:
        added = taints.keys_of(after) - taints.keys_of(before)
        removed = taints.keys_of(before) - taints.keys_of(after)
        if names.HOLD_TAINT in added:
            message = f"Added the taint {names.HOLD_TAINT}. Running pods stay. {new.message}"
            condition.record_event(self._api, after, "NodeHeldBack", message, is_warning=True)
        for reason, key in (("NodeAdmitted", self._settings.startup_taint), ("NodeReleased", names.HOLD_TAINT)):
            if key in removed:
                condition.record_event(self._api, after, reason, f"Removed the taint {key}", is_warning=False)


@contextmanager
def _noting(errors: list[str]) -> Iterator[None]:
    """Add the message of an ApiError to the list, and go on."""
    try:
        yield
    except ApiError as error:
        errors.append(str(error))
