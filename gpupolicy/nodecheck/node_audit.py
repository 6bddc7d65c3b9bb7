"""The audit that a node runs on itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpupolicy import audit
from gpupolicy.model.errors import InputError
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import Report
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.waiver import Waiver
from gpupolicy.report import line


@dataclass(frozen=True)
class NodeAudit:
    """What a node is checked against."""

    policies: Sequence[Policy]
    waivers: Sequence[Waiver] = ()
    only: Sequence[str] = ()
    timeout_s: float | None = None

    def check_usable_under(self, scheduler: str) -> None:
        """Raise InputError if `only` selects no rule, or if a policy asks for something that a node cannot know."""
        audit.check_selection(self._node_policies(), self.only)
        problems = []
        for policy in self.policies:
            if policy.match and policy.match.groups:
                problems.append(
                    f"{policy.origin_of('match.groups') or policy.path}: match.groups: a node that audits itself "
                    "has no inventory, and so no groups; match by hosts or by models"
                )
            rule_ids = {rule.id for rule in audit.rules_of(policy, self.only)}
            asks_scheduler = "scheduler.gpus" in rule_ids and policy.rules.get("scheduler.gpus") != "off"
            if asks_scheduler and set(policy.scheduler) != {scheduler}:
                problems.append(
                    f"{policy.origin_of('scheduler') or policy.path}: scheduler: this check can ask only {scheduler}; "
                    "name only that one, or leave the rule out with --only"
                )
        if problems:
            raise InputError(*problems)

    def without_service(self, name: str) -> NodeAudit:
        """Return this audit without one of the policies' `host.services`."""
        policies = []
        for policy in self.policies:
            services = tuple(unit for unit in policy.host.services if unit.removesuffix(".service") != name)
            policies.append(replace(policy, host=replace(policy.host, services=services)))
        return replace(self, policies=policies)

    def request(self) -> dict[str, Any]:
        """Return what the probe must read."""
        return {**audit.probe_request(self._node_policies(), self.only), "timeout": self.timeout_s}

    def judge(self, snapshot: Snapshot, node_name: str) -> Report:
        """Return the report of one node. Waivers and `match.hosts` see the name that its scheduler has for it."""
        named = replace(snapshot, host=node_name)
        return audit.evaluate([named], self._node_policies(), only=self.only, waivers=self.waivers)

    def _node_policies(self) -> list[Policy]:
        """Return the policies without their rack's budget, which only an audit of the whole rack can check."""
        return [replace(policy, power=replace(policy.power, rack_budget=None)) for policy in self.policies]


def summary_line(report: Report) -> str:
    """Return the worst finding in one line of plain characters: `gpupolicy: FAIL gpu.ecc 0000:23:00.0: ...`."""
    return "".join(line.render(report)).strip()
