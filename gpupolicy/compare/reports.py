"""Finds what changed between two audit reports.

A finding is fixed only if the same requirement was checked again and is now met.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from gpupolicy.compare import advisories
from gpupolicy.compare.swaps import Machine, swaps
from gpupolicy.model import faults
from gpupolicy.model.bulletins import ADVISORIES_RULE, is_unread_bulletin
from gpupolicy.model.comparison import Change, Swap
from gpupolicy.model.host_summary import typed_summary
from gpupolicy.model.report import HostReport, PolicyRef, Report, Result

_Key = tuple[str, str | None]  # a result's rule and subject
_FINDING_STATUSES = ("fail", "warn", "waived")
_HOST_IS_MISSING = "the host is not in the new report"


def changes(old: Report, new: Report) -> Iterator[Change]:
    """Yield what became of each finding of either report, what is newly unknown, and which parts were swapped."""
    old_hosts = {host.host: host for host in old.parts}
    new_hosts = {host.host: host for host in new.parts}
    for name in old_hosts | new_hosts:
        yield from _host_changes(name, old, old_hosts.get(name), new, new_hosts.get(name))


def _host_changes(
    name: str,
    old: Report,
    old_host: HostReport | None,
    new: Report,
    new_host: HostReport | None,
) -> Iterator[Change]:
    swapped = _swaps(old_host, new_host)
    for swap in swapped:
        message = f"{swap.setting} was {swap.old} and is {swap.new}"
        yield Change("swapped", name, None, swap.subject, "pass", message, swap.note)
    other_boards = {swap.subject for swap in swapped if swap.subject}

    old_findings = _findings(old_host)
    new_findings = _findings(new_host)
    had_findings = bool(old_findings)
    vanished_rules = set()
    if old_host and new_host:
        old_side = _advisories(old, old_host)
        new_side = _advisories(new, new_host)
        before = [result for result in old_side.findings if advisories.compares(result, old_side, new_side)]
        now = [result for result in new_side.findings if advisories.compares(result, old_side, new_side)]
        old_findings = _findings(old_host, without=before)
        new_findings = _findings(new_host, without=now)
        for change in _cve_changes(before, now, old_side, new_side):
            if change.state in ("fixed", "unconfirmed"):
                vanished_rules.add(ADVISORIES_RULE)
            yield change

    for rule, subject in old_findings | new_findings:
        before = old_findings.get((rule, subject), [])
        now = new_findings.get((rule, subject), [])
        continued = faults.match(before, now)
        if subject in other_boards and rule.startswith("gpu."):
            continued = {}  # what the new board has is its own fault
        for index, result in enumerate(now):
            if index in continued:
                yield _change(_new_or_open(before[continued[index]], result), name, result)
            else:
                yield _change("new", name, result)

        still_open = [now[index] for index in continued]
        for index, result in enumerate(before):
            if index in continued.values() or not old_host:
                continue
            vanished_rules.add(rule)
            yield _vanished(result, still_open, old, old_host, new, new_host)

    old_gaps = _gaps(old_host)
    for key, result in _gaps(new_host).items():
        if key not in old_gaps and result.rule not in vanished_rules:
            yield _change("unconfirmed", name, result, "it is newly unknown")

    if had_findings:
        return  # if the host is gone, its findings already say so
    if new_host is None:
        yield _lost_host(name, _HOST_IS_MISSING)
    elif new_host.error:
        yield _lost_host(name, new_host.error)


def _advisories(report: Report, host: HostReport) -> advisories.Audited:
    findings = []
    for result in host.results:
        if result.rule == ADVISORIES_RULE and result.status in _FINDING_STATUSES:
            findings.append(result)
    return advisories.Audited(report, host, findings)


def _cve_changes(
    before: Sequence[Result],
    now: Sequence[Result],
    old: advisories.Audited,
    new: advisories.Audited,
) -> Iterator[Change]:
    """Yield what became of the findings that are known by their CVEs, and not by their subjects."""
    name = new.host.host
    still_open = []
    for result in now:
        state, why = advisories.outcome(result, old, new)
        if state == "open":
            still_open.append(result)
        yield _change(state, name, result, why)
    for result in before:
        if not advisories.is_continued(result, old, new):
            yield _vanished(result, still_open, old.report, old.host, new.report, new.host)


def _vanished(
    finding: Result,
    still_open: list[Result],
    old: Report,
    old_host: HostReport,
    new: Report,
    new_host: HostReport | None,
) -> Change:
    """Return the change for a finding that is no longer reported."""
    why = _why_not_fixed(finding, still_open, old, old_host, new, new_host)
    if not why and new_host and finding.rule == ADVISORIES_RULE:
        why = advisories.why_not_fixed(finding, _advisories(old, old_host), _advisories(new, new_host))
    if why:
        return _change("unconfirmed", old_host.host, finding, why)
    return _change("fixed", old_host.host, finding)


def _change(
    state: Literal["new", "open", "fixed", "unconfirmed"],
    host: str,
    result: Result,
    why: str | None = None,
) -> Change:
    return Change(state, host, result.rule, result.subject, result.status, result.message, why)


def _lost_host(host: str, why: str) -> Change:
    return Change("unconfirmed", host, None, None, "unknown", "nothing is known of it now", why)


def _swaps(old: HostReport | None, new: HostReport | None) -> list[Swap]:
    machines = []
    for host in (old, new):
        inventory = typed_summary(host.inventory) if host else None
        if not host or not inventory:
            return []
        machines.append(Machine(host.host, inventory, host.kind, host.origin))
    return swaps(*machines)


def _new_or_open(old_result: Result, new_result: Result) -> Literal["new", "open"]:
    """Return the state of a finding that both reports have. A warning that became a failure is new."""
    if old_result.status != "fail" and new_result.status == "fail":
        return "new"
    return "open"


def _findings(host: HostReport | None, without: Sequence[Result] = ()) -> dict[_Key, list[Result]]:
    """Return a host's findings. Different faults can have the same rule and subject."""
    if host is None:
        return {}
    findings: dict[_Key, list[Result]] = {}
    for result in host.results:
        if result.status in _FINDING_STATUSES and result not in without:
            findings.setdefault((result.rule, result.subject), []).append(result)
    return findings


def _gaps(host: HostReport | None) -> dict[_Key, Result]:
    """Return the unknown results that make a host incomplete."""
    if host is None:
        return {}
    return {(result.rule, result.subject): result for result in host.results if result.leaves_gap}


def _why_not_fixed(
    finding: Result,
    still_open: list[Result],
    old: Report,
    old_host: HostReport,
    new: Report,
    new_host: HostReport | None,
) -> str | None:
    """Return why a finding that is no longer reported may not be fixed, or None if it is fixed.

    The findings in `still_open` were reported beside it, so they do not hide it. A new one may have replaced it.
    """
    if new_host is None:
        return _HOST_IS_MISSING
    if new_host.error:
        return "the host was not assessed"
    new_results = [result for result in new_host.results if result.rule == finding.rule]
    if not new_results:
        return "the rule was not judged"
    if _policy_changed(_policies(old, old_host), _policies(new, new_host), finding.rule):
        return "the policy asks something else now"
    if finding.subject in _addresses(old_host) - _addresses(new_host):
        return "the device is gone"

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
    if statuses.intersection(_FINDING_STATUSES):
        return "the rule still has a finding on the host"

    if new_host.collected_at and new_host.collected_at < (old_host.collected_at or ""):
        return "the new report's evidence is the older"
    if new.as_of < old.as_of:
        return "it was judged as of an earlier day"
    return None


def _policies(report: Report, host: HostReport) -> list[PolicyRef]:
    """Return a host's policy, or every policy for the results that span hosts."""
    return [policy for policy in report.policies if host.policy in (None, policy.name)]


def _policy_changed(old: list[PolicyRef], new: list[PolicyRef], rule: str) -> bool:
    if len(old) != len(new):
        return True
    for old_policy, new_policy in zip(old, new, strict=True):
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
