"""Reduces a host's part of a report to what lasts, so that an unchanged host gives equal values every day.

What is left is all that `compare` needs to follow a finding. Times, file paths and the readings behind a passed rule
are left out, and so are the settings of a device that move with its load.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpupolicy.model import faults
from gpupolicy.model.bulletins import ADVISORIES_RULE
from gpupolicy.model.host_summary import typed_summary
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import FINDING_STATUSES, FLEET, HostReport, PolicyRef, Report, Result, RuleText, Scope

Check = tuple[str, str | None, str, bool]  # a result that is no finding: rule, subject, status and warning_only

_DEVICE_PARTS = ("gpus", "nics", "chassis")
_MOVING_GPU_FIELDS = {
    "path": None,
    "power": {"limit_w": None, "default_w": None},
    "partitioning": None,
    "instances": None,
}


def audit_of(report: Report, host: HostReport) -> Report:
    """Return how a host was judged: a report with its policy and tables, and the host without its evidence."""
    policies = [_policy(policy) for policy in report.policies if host.policy in (None, policy.name)]
    if host.error:
        policies = []
    tables = [replace(table, path="") for table in report.site_tables if table.table == "advisories"]
    rules = {}
    if ADVISORIES_RULE in report.rules:
        rules[ADVISORIES_RULE] = RuleText("", "", "")
    name = ""
    scope = Scope("", report.scope.only)
    if host.host == FLEET:
        name = FLEET
        scope = replace(scope, limit=report.scope.limit)  # it may leave racks out
    return Report(
        tool_version="",
        started_at="",
        as_of="",
        scope=scope,
        policies=tuple(policies),
        rules=rules,
        hosts=(HostReport(name, host.policy, host.error, None, host.kind, None, None, origin=host.origin),),
        knowledge={name: day for name, day in report.knowledge.items() if name == "advisories"},
        bulletins_until=report.bulletins_until,
        site_tables=tuple(tables),
    )


def _policy(policy: PolicyRef) -> PolicyRef:
    extends = policy.extends
    if policy.demands:
        extends = ()  # they have paths, and are compared only where there are no demands
    return replace(policy, path="", extends=extends, ignored=False, matrix=(), cap=None)


def software_and_devices(inventory: Mapping[str, Any] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the two halves of a host's summary. Many hosts share the first, and the second seldom changes."""
    software: dict[str, Any] = dict(typed_summary(inventory) or {})
    if not software:
        return {}, {}
    devices = {name: software.pop(name) for name in _DEVICE_PARTS if name in software}
    software["other_devices"] = []
    devices["gpus"] = [_gpu(gpu) for gpu in devices["gpus"]]
    if devices["nics"]:
        devices["nics"] = [{**nic, "path": None} for nic in devices["nics"]]
    return software, devices


def _gpu(gpu: Mapping[str, Any]) -> dict[str, Any]:
    lasting = {**gpu, **_MOVING_GPU_FIELDS}
    lasting.pop("active_links", None)
    if gpu["address"]:
        lasting.pop("index", None)
    return lasting


def checks_of(host: HostReport) -> tuple[Check, ...]:
    """Return the results that are no findings. That of --max-age is left out, since it is about the audit's day."""
    checks = []
    for result in host.results:
        if result.status not in FINDING_STATUSES and result.reason not in (Reason.STALE, Reason.UNDATED):
            checks.append((result.rule, result.subject, result.status, result.warning_only))
    return tuple(checks)


def finding_of(result: Result) -> Result:
    """Return what lasts of a finding."""
    observed = result.observed
    if not result.evidence and result.rule not in faults.NAMED_BY_OBSERVED:
        observed = None  # it was not read on the host, and may count days, as the age of a table does
    return replace(result, observed=observed, fix=None, policy_file=None, policy_line=None, waiver=None, since=None)
