"""Runs rules on one host, and turns their findings into results.

The engine decides what is the same for every rule: which vendors a rule sees, whether a missing
value is unknown or skipped, which findings are merged, and which failure is the cause of another.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from gpupolicy.audit.policy_keys import asked_keys, is_set
from gpupolicy.model.policy import Policy
from gpupolicy.model.reading import INAPPLICABLE, Reason, Unread
from gpupolicy.model.records import replace
from gpupolicy.model.report import Evidence, Result, Status
from gpupolicy.model.snapshot import FIRST_BOOT_REVISION, TOO_OLD
from gpupolicy.rules.base import Rule
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, guarded, listing, missing, skip, unique

TEXT_LIMIT = 1000

# Most results are the same on most hosts. One object for all of them is also pickled only once for a batch of hosts.
_shared_result = lru_cache(maxsize=2048)(Result)
_shared_evidence = lru_cache(maxsize=2048)(Evidence)

# How the ids of the rules start whose answer does not depend on the list of devices.
_NOT_ABOUT_DEVICES = (
    "host.",
    "security.jupyter",
    "security.services",
    "security.mining",
    "security.credentials",
)

# The rule whose failure would explain why a value is missing.
_CAUSES = {
    Reason.NO_DRIVER: ("gpu.bound_driver",),
    Reason.DRIVER_MISMATCH: ("driver.consistent",),
    Reason.TIMEOUT: ("gpu.responsive",),
    Reason.DEVICE_LOST: ("gpu.responsive",),
    Reason.NOT_LISTED: ("gpu.count",),
    Reason.NO_DEVICE: ("gpu.count",),
}

# For these reasons the source or the platform rules the question out, whatever the policy demands.
_ALWAYS_SKIPPED = (Reason.NOT_IN_SOURCE, Reason.NEEDS_NODE, Reason.GUEST, Reason.OPERATOR)


def judge(rules: Sequence[Rule], context: Context) -> tuple[Result, ...]:
    """Run rules on one host, and return their results in the order of the rules."""
    outcomes = []
    failed_rules = set()
    for rule in rules:
        for finding in _findings(rule, context):
            result = result_of(rule, finding, context.policy)
            if context.facts.is_image:
                result = _as_prediction(result)
            outcomes.append((result, finding))
            if result.status == "fail":
                failed_rules.add(rule.id)
    return tuple(_with_cause(result, finding, failed_rules) for result, finding in outcomes)


def turned_off(rule: Rule) -> Finding:
    """Return the finding for a rule that the policy turns off."""
    finding = skip(Reason.DISABLED, "the policy turns this rule off")
    return replace(finding, status="skipped", key=f"rules.{rule.id}")


def _findings(rule: Rule, context: Context) -> list[Finding]:
    """Return a rule's findings with their final statuses. There is always at least one."""
    if context.policy.rules.get(rule.id) == "off":
        return [turned_off(rule)]
    if rule.predicted_from and _can_predict(context):
        from gpupolicy.rules.first_boot.predictions import PREDICTIONS  # a node's audit starts sooner without them

        rule = replace(rule, judge=PREDICTIONS[rule.id])
    elif context.facts.is_image and not rule.images:
        return [replace(skip(Reason.NEEDS_NODE, "it needs a running node"), status="skipped")]
    if context.policy.in_guests and rule.on_request and not asked_keys(rule, context.policy):
        return [replace(skip(Reason.GUEST, "the policy asks this only of bare metal"), status="skipped")]
    try:
        findings = [_classify(rule, finding, context) for finding in _run(rule, context)]
        if not findings:
            return [missing(Unread(Reason.UNDETERMINED, "", "there was nothing to check"))]
        return _condense(findings, context)
    except MemoryError:
        raise
    except Exception as error:  # a bug in one rule must not stop the others, nor look like a verdict
        detail = f"the rule broke, which is a bug: {error!r}"[:300]
        return [missing(Unread(Reason.CHECK_ERROR, "gpupolicy", detail))]


def _can_predict(context: Context) -> bool:
    """Say whether this is an image whose snapshot has the evidence about its first boot."""
    return context.facts.is_image and context.snapshot_revision >= FIRST_BOOT_REVISION


def _as_prediction(result: Result) -> Result:
    """Mark what an image's files say about its first boot. A credential is in the image already."""
    if result.status in ("skipped", "unknown") or result.rule == "security.credentials":
        return result
    return replace(result, predicted=True, message=f"predicted: {result.message}")


def _run(rule: Rule, context: Context) -> Iterator[Finding]:
    """Yield what a rule finds on its vendors' devices, and then what the rule could not see."""
    uncovered = rule.uncovered_vendors(context.facts)
    if uncovered:
        context = dataclasses.replace(context, hidden_vendors=uncovered)
    yield from guarded(rule.judge, context)
    for why in uncovered.values():
        yield missing(why)

    # If a part of the bus could not be read, a device may have been missed, and its findings too.
    scanned = context.facts.bus_scanned
    if not isinstance(scanned, Unread) or scanned.reason in INAPPLICABLE:
        return
    if not rule.id.startswith(_NOT_ABOUT_DEVICES):
        yield missing(scanned)


def _classify(rule: Rule, finding: Finding, context: Context) -> Finding:
    """Decide whether a finding about a missing value is unknown or skipped."""
    unread = finding.unread
    if unread is None:
        return finding
    policy = context.policy
    is_demanded = rule.on_request or bool(finding.key)
    if context.job.leaves_to_guests(unread.other_driver):
        unread = context.job.not_here
    if rule.since > context.snapshot_revision:
        is_asked_for = is_demanded or rule.id in policy.rules or bool(asked_keys(rule, policy))
        unread = _for_an_older_snapshot(unread, is_asked_for)
    status = _status_of_missing(unread.reason, is_demanded, policy)
    return replace(finding, status=status, unread=unread, message=str(unread))


def _for_an_older_snapshot(unread: Unread, is_asked_for: bool) -> Unread:
    """Return why a rule lacks a value in a snapshot that is older than the rule.

    Such a rule never makes a stored snapshot incomplete, unless the policy asks for the rule.
    """
    if is_asked_for and unread.reason is Reason.OLDER_SNAPSHOT:
        return replace(unread, reason=Reason.NOT_COLLECTED)
    if is_asked_for or unread.reason in INAPPLICABLE:
        return unread
    return TOO_OLD


def _status_of_missing(reason: Reason, is_demanded: bool, policy: Policy) -> Status:
    """Return unknown or skipped. What a policy demands of a live node is never skipped."""
    if reason not in INAPPLICABLE:
        return "unknown"
    if reason in _ALWAYS_SKIPPED:
        return "skipped"
    if reason is Reason.NO_DEVICE and policy.gpus.count == 0:
        return "skipped"
    if is_demanded:
        return "unknown"
    return "skipped"


def _condense(findings: list[Finding], context: Context) -> list[Finding]:
    """Return one finding if the rule passes or is skipped everywhere, or else one for each problem.

    That the rule does not cover one of the host's vendors always stays visible, in a finding of its own.
    """
    passes = []
    skips = []
    problems = []
    for finding in findings:
        if finding.status == "pass":
            passes.append(finding)
        elif finding.status == "skipped":
            skips.append(finding)
        else:
            problems.append(finding)
    if not skips and not problems:
        return [_merge_passes(passes)]
    skips = _without_repeats(skips)
    not_covered = [finding for finding in skips if _is_about_an_uncovered_vendor(finding)]

    if problems:
        condensed = _without_repeats(problems)
    elif passes:
        condensed = [_merge_passes(passes)]
    elif context.facts.is_image and all(finding.subject for finding in skips):
        return skips
    else:
        return _without_repeats([replace(skips[0], subject=None), *not_covered])
    # A device that the rule could not look at stays visible. If every device was skipped, then
    # another part of the rule has checked them. A setting that an image leaves to the node stays visible too.
    if len(skips) < len(context.facts.gpus) or context.facts.is_image:
        condensed += [finding for finding in skips if finding.subject]
    return condensed + not_covered


def _is_about_an_uncovered_vendor(finding: Finding) -> bool:
    """Say whether a skip is for all devices of a kind that the rule's tables or logic do not cover."""
    return not finding.subject and finding.unread is not None and finding.unread.reason is Reason.NOT_COVERED


def _merge_passes(passes: list[Finding]) -> Finding:
    messages = unique([finding.message for finding in passes])
    observed = unique([finding.observed for finding in passes if finding.observed])
    return replace(passes[0], message="; ".join(messages), observed=listing(observed) or None)


def _without_repeats(findings: Iterable[Finding]) -> list[Finding]:
    by_content = {}
    for finding in findings:
        by_content[finding.status, finding.subject, finding.message, finding.observed] = finding
    return list(by_content.values())


def _with_cause(result: Result, finding: Finding, failed_rules: set[str]) -> Result:
    """Name the first failed rule that explains a result, if there is one."""
    candidates = finding.causes
    if not candidates and finding.unread is not None:
        candidates = _CAUSES.get(finding.unread.reason, ())
    for cause in candidates:
        if cause in failed_rules and cause != result.rule:
            return replace(result, cause=cause)
    return result


def result_of(rule: Rule, finding: Finding, policy: Policy) -> Result:
    """Return a finding as a result of the report, at the level that the policy gives the rule."""
    level = policy.rules.get(rule.id)
    warning_only = level == "warn" or (level is None and rule.warning_only)
    status = finding.status
    if status == "fail" and warning_only:
        status = "warn"
    elif status == "warn" and level == "fail":
        status = "fail"
    reason = None
    if finding.unread is not None:
        reason = finding.unread.reason
    policy_file, policy_line = _place_in_policy(rule, finding, policy)
    return _shared_result(
        rule=rule.id,
        status=status,
        severity=finding.severity or rule.severity,
        message=str(finding.message)[:TEXT_LIMIT],
        subject=_short_text(finding.subject),
        expected=_short_text(finding.expected),
        observed=_short_text(finding.observed),
        fix=finding.fix,
        reason=reason,
        evidence=_evidence_of(finding),
        policy_file=policy_file,
        policy_line=policy_line,
        warning_only=warning_only,
        cves=finding.cves,
    )


def _place_in_policy(rule: Rule, finding: Finding, policy: Policy) -> tuple[str | None, int | None]:
    """Return the file and line of the most specific policy key behind a finding."""
    own_keys = [key for key in rule.keys if key in policy.origins and is_set(policy, key)]
    for key in (finding.key, *own_keys, f"rules.{rule.id}"):
        if key and key in policy.origins:
            origin = policy.origins[key]
            return origin.file, origin.line
    return None, None


def _evidence_of(finding: Finding) -> tuple[Evidence, ...]:
    """Return the finding's own evidence, or else its observed value with where that was read."""
    source = finding.source
    if finding.unread is not None:
        source = finding.unread.source
    if finding.evidence:
        return tuple(_short_evidence(item.source, item.value) for item in finding.evidence)
    if source:
        return (_short_evidence(source, finding.observed),)
    return ()


def _short_evidence(source: str, value: object) -> Evidence:
    return _shared_evidence(str(source)[:TEXT_LIMIT], _short_text(value))


def _short_text(value: object) -> str | None:
    """Return a value as text of limited length. A node can send a value of any type and size."""
    if value is None:
        return None
    return str(value)[:TEXT_LIMIT]
