"""Runs rules, and turns their findings into results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from gpupolicy.model.policy import Policy
from gpupolicy.model.reading import INAPPLICABLE, Reason, Unread
from gpupolicy.model.report import Evidence, Result, Status
from gpupolicy.rules.base import Context, Finding, Rule, guarded, listing, missing, skip

TEXT_LIMIT = 1000
# They say which devices are judged, and whose driver an image must hold.
ABOUT_EVERY_RULE = ("gpus.ignore", "gpus.bound_driver", "gpus.vendor", "gpus.model", "gpus.count", "match")
_NOT_OF_DEVICES = ("host.", "security.jupyter", "security.services", "security.mining", "security.credentials")
_EMPTY = Policy("")
# The rules that would explain why a value is missing.
_CAUSES = {
    Reason.NO_DRIVER: ("gpu.bound_driver",),
    Reason.DRIVER_MISMATCH: ("driver.consistent",),
    Reason.TIMEOUT: ("gpu.responsive",),
    Reason.DEVICE_LOST: ("gpu.responsive",),
    Reason.NOT_LISTED: ("gpu.count",),
    Reason.NO_DEVICE: ("gpu.count",),
}
# Even what the policy demands is skipped for these: the source or the platform rules the question out.
_BEYOND_DEMANDS = (Reason.NOT_IN_SOURCE, Reason.NEEDS_NODE, Reason.GUEST, Reason.OPERATOR)


def value_of(policy: Policy, key: str) -> object:
    """What the policy holds under a dotted key, such as `power.cap` or `checks.hbm`."""
    section, _, name = key.partition(".")
    if section in ("checks", "smoke"):
        return next((entry for entry in getattr(policy, section) if entry.id == name), None)
    return attrgetter(key)(policy)


def is_set(policy: Policy, key: str) -> bool:
    return value_of(policy, key) != value_of(_EMPTY, key)


def asked_keys(rule: Rule, policy: Policy) -> list[str]:
    return [key for key in rule.keys if is_set(policy, key)]


def applies(rule: Rule, policy: Policy) -> bool:
    return not rule.on_request or bool(asked_keys(rule, policy))


def judge(rules: Sequence[Rule], context: Context) -> tuple[Result, ...]:
    judged = [(rule, finding) for rule in rules for finding in _findings(rule, context)]
    results = [result_of(rule, finding, context.policy) for rule, finding in judged]
    failed = {result.rule for result in results if result.status == "fail"}

    def with_cause(result: Result, finding: Finding) -> Result:
        causes = finding.causes or (_CAUSES.get(finding.unread.reason, ()) if finding.unread is not None else ())
        cause = next((cause for cause in causes if cause in failed and cause != result.rule), None)
        return replace(result, cause=cause) if cause else result

    return tuple(with_cause(result, finding) for result, (_, finding) in zip(results, judged, strict=True))


def turned_off(rule: Rule) -> Finding:
    return replace(skip(Reason.DISABLED, "the policy turns this rule off"), status="skipped", key=f"rules.{rule.id}")


def _findings(rule: Rule, context: Context) -> list[Finding]:
    if context.policy.rules.get(rule.id) == "off":
        return [turned_off(rule)]
    if context.facts.is_image and not rule.images:
        return [replace(skip(Reason.NEEDS_NODE, "it needs a running node"), status="skipped")]
    try:
        found = [_classify(rule, finding, context) for finding in _judged(rule, context)]
        return _condense(found or [missing(Unread(Reason.UNDETERMINED, "", "there was nothing to judge"))], context)
    except MemoryError:
        raise
    except Exception as error:  # a fault of ours must cost one rule, and must not look like a verdict
        return [missing(Unread(Reason.CHECK_ERROR, "gpupolicy", f"the rule broke, which is a bug: {error!r}"[:300]))]


def _judged(rule: Rule, context: Context) -> Iterator[Finding]:
    """Where a part of the bus could not be read, a device may have been missed, and with it any finding about it."""
    yield from guarded(lambda: rule.judge(context))
    scanned = context.facts.bus_scanned
    if isinstance(scanned, Unread) and scanned.reason not in INAPPLICABLE and not rule.id.startswith(_NOT_OF_DEVICES):
        yield missing(scanned)


def _classify(rule: Rule, finding: Finding, context: Context) -> Finding:
    if finding.unread is None:
        return finding
    unread, declared = finding.unread, context.policy.gpus
    if unread.reason is Reason.NO_DRIVER and declared.bound_driver == "vfio-pci" and "vfio-pci" in unread.detail:
        unread = Unread(Reason.PASSTHROUGH, "", "the device is passed through to a guest")
    vacuous = unread.reason is Reason.NO_DEVICE and declared.count == 0
    demanded = (rule.on_request or finding.key) and unread.reason not in _BEYOND_DEMANDS and not vacuous
    status: Status = "skipped" if unread.reason in INAPPLICABLE and not demanded else "unknown"
    return replace(finding, status=status, unread=unread, message=str(unread))


def _condense(findings: list[Finding], context: Context) -> list[Finding]:
    """One result for a rule that holds or is skipped everywhere. Otherwise one for each device that is not well."""
    open_ = _unique(finding for finding in findings if finding.status not in ("pass", "skipped"))
    passes = [finding for finding in findings if finding.status == "pass"]
    skipped = _unique(finding for finding in findings if finding.status == "skipped")
    if passes and not open_:
        observed = list(dict.fromkeys(finding.observed for finding in passes if finding.observed))
        message = "; ".join(dict.fromkeys(finding.message for finding in passes))
        open_ = [replace(passes[0], message=message, observed=listing(observed) or None)]
    if open_:
        # A device that the rule could not look at stays visible, unless another part of the rule judged it.
        return open_ + [finding for finding in skipped if finding.subject and len(skipped) < len(context.facts.gpus)]
    return [replace(skipped[0], subject=None)]


def _unique(findings: Iterable[Finding]) -> list[Finding]:
    return list({(f.status, f.subject, f.message, f.observed): f for f in findings}.values())


def _text(value: object) -> str | None:
    """A node chooses the type and the length of what it sends."""
    return None if value is None else str(value)[:TEXT_LIMIT]


def result_of(rule: Rule, finding: Finding, policy: Policy) -> Result:
    level = policy.rules.get(rule.id)
    warning_only = level == "warn" or (level is None and rule.warning_only)
    status = finding.status
    if status in ("warn", "fail"):
        status = "warn" if warning_only else "fail" if level == "fail" else status
    keys = [*filter(None, [finding.key]), *asked_keys(rule, policy), f"rules.{rule.id}"]
    origin = next((policy.origins[key] for key in keys if key in policy.origins), None)
    unread = finding.unread
    source = finding.source if unread is None else unread.source
    evidence = finding.evidence or ((Evidence(source, finding.observed),) if source else ())
    return Result(
        rule=rule.id,
        status=status,
        severity=finding.severity or rule.severity,
        message=str(finding.message)[:TEXT_LIMIT],
        subject=_text(finding.subject),
        expected=_text(finding.expected),
        observed=_text(finding.observed),
        fix=finding.fix,
        reason=None if unread is None else unread.reason,
        evidence=tuple(Evidence(str(item.source)[:TEXT_LIMIT], _text(item.value)) for item in evidence),
        policy_file=origin.file if origin else None,
        policy_line=origin.line if origin else None,
        warning_only=warning_only,
    )
