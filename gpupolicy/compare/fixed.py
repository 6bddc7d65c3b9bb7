"""Decides whether a finding that is no longer reported is fixed.

It is fixed only if the same requirement was checked again and is now met.
"""

from __future__ import annotations

from gpupolicy.compare import advisories
from gpupolicy.compare.advisories import Audited
from gpupolicy.model.bulletins import ADVISORIES_RULE, is_unread_bulletin
from gpupolicy.model.report import FINDING_STATUSES, FLEET, HostReport, PolicyRef, Result

POLICY_CHANGED = "the policy asks something else now"  # histories store this text


def why_not_fixed(finding: Result, still_open: list[Result], old: Audited, new: Audited) -> str | None:
    """Return why a finding that is no longer reported may not be fixed, or None if it is fixed.

    The findings in `still_open` were reported beside it, so they do not hide it. A new one may have replaced it.
    """
    if new.host.error:
        return "the host was not assessed"
    new_results = [result for result in new.host.results if result.rule == finding.rule]
    if not new_results:
        return "the rule was not judged"
    if policy_changed(old, new, finding.rule):
        return POLICY_CHANGED
    if finding.subject in _addresses(old.host) - _addresses(new.host):
        return "the device is gone"
    if new.host.host == FLEET and not any(result.subject == finding.subject for result in new_results):
        return "the rack was not judged"

    statuses = set()
    for result in new_results:
        if is_unread_bulletin(result):
            statuses.add("pass")  # it stands in place of its component's pass
        if result in still_open:
            continue
        if finding.subject is None or result.subject in (None, finding.subject):
            statuses.add(result.status)
    if "unknown" in statuses:
        return "the rule is unknown now"
    if "skipped" in statuses and "pass" not in statuses:
        return "the rule is skipped now"
    if statuses.intersection(FINDING_STATUSES):
        return "the rule still has a finding on the host"

    if new.host.collected_at and new.host.collected_at < (old.host.collected_at or ""):
        return "the new report's evidence is the older"
    if new.report.as_of < old.report.as_of:
        return "it was judged as of an earlier day"
    if finding.rule == ADVISORIES_RULE:
        return advisories.why_not_fixed(finding, old, new)
    return None


def _policies(audited: Audited) -> list[PolicyRef]:
    """Return a host's policy, or every policy for the results that span hosts."""
    return [policy for policy in audited.report.policies if audited.host.policy in (None, policy.name)]


def policy_changed(old: Audited, new: Audited, rule: str) -> bool:
    """Say whether two audits of a host ask something different of a rule."""
    old_policies = _policies(old)
    new_policies = _policies(new)
    if len(old_policies) != len(new_policies):
        return True
    for old_policy, new_policy in zip(old_policies, new_policies, strict=True):
        if not _asks_the_same(old_policy, new_policy, rule):
            return True
    return False


def _asks_the_same(old: PolicyRef, new: PolicyRef, rule: str) -> bool:
    """Say whether two policies ask the same of a rule, by the best kind of hash that both have."""
    if not old.demands or not new.demands:
        return old.sha256 == new.sha256 and old.extends == new.extends
    if old.legacy_demands and new.legacy_demands:
        return old.demands.get(rule) == new.demands.get(rule)
    # A report without `legacy_demands` has that kind of hash in `demands`.
    old_hashes = old.legacy_demands or old.demands
    new_hashes = new.legacy_demands or new.demands
    return old_hashes.get(rule) == new_hashes.get(rule)


def _addresses(host: HostReport) -> set[str]:
    """Return the PCI addresses of a host's accelerators and NICs."""
    if not host.inventory:
        return set()
    gpus = host.inventory.get("gpus", ())
    nics = host.inventory.get("nics") or ()
    return {device["address"] for device in (*gpus, *nics)}
