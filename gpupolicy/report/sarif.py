"""The audit as SARIF 2.1.0, for GitHub code scanning.

Only failures become SARIF results, because GitHub and Heimdall show every result as a failure.
Everything else becomes a notification.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import quote

from gpupolicy.model import faults
from gpupolicy.model.bulletins import ADVISORIES_RULE, covered_until
from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.model.to_json import indented
from gpupolicy.model.units import is_moment
from gpupolicy.report import evidence, hardware, parts, results, since, summary
from gpupolicy.report.finding_groups import FindingGroup, group_findings
from gpupolicy.report.phrases import bulletins_covered, distinct, first_few, join_present
from gpupolicy.report.screen import escape_controls, fold_names

RESULT_LIMIT = 25_000  # GitHub refuses a run with more
NOTIFICATION_LIMIT = 1_000
_TAG_LIMIT = 20
_CVES_IN_A_MESSAGE = 50
_MAX_TARGET_LENGTH = 100
_SECURITY_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}
_BRACKET_OR_BACKSLASH = re.compile(r"[\\\[\]]")
_BRACE = re.compile(r"[{}]")


def render(report: Report) -> Iterator[str]:
    """Yield the report as one SARIF log."""
    failures = _failures(report)
    driver = {"name": "gpupolicy", "version": report.tool_version, "rules": _rules(report)}
    notifications = _notifications(report, left_out=len(failures) - RESULT_LIMIT)
    invocation = {
        # Without this field, an audit that could not read a host would close its alerts as fixed.
        "executionSuccessful": _is_complete(report),
        "exitCode": report.exit_code,
        "startTimeUtc": report.started_at,
        "toolExecutionNotifications": list(islice(notifications, NOTIFICATION_LIMIT)),
    }
    run = {
        "tool": {"driver": driver},
        "automationDetails": {"id": _category(report)},
        "invocations": [invocation],
        "results": list(_sarif_results(failures[:RESULT_LIMIT], report)),
        "properties": {
            "verdict": report.verdict,
            "headline": escape_controls(summary.headline(report)),
            "scope": escape_controls(summary.scope(report)),
            "bulletins_until": covered_until(report),
        },
    }
    log = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }
    yield from indented(log, indent=1)
    yield "\n"


def _all_results(report: Report) -> Iterator[Result]:
    for host in report.parts:
        yield from host.results


def _failures(report: Report) -> list[tuple[HostReport, Result]]:
    """Return each failure with its host, worst first."""
    failures = []
    for host in report.parts:
        for result in host.results:
            if result.status == "fail":
                failures.append((host, result))
    return sorted(failures, key=lambda failure: results.rank(failure[1]))


def _is_complete(report: Report) -> bool:
    if summary.unassessed(report):
        return False
    return not any(result.leaves_gap for result in _all_results(report))


def _rules(report: Report) -> list[dict[str, Any]]:
    worst = results.worst_by_rule(_all_results(report))
    return [_rule(rule_id, result.severity, report) for rule_id, result in worst.items()]


def _rule(rule_id: str, severity: str, report: Report) -> dict[str, Any]:
    text = report.rules[rule_id]
    tags = [results.family_of(rule_id)]
    tags += [f"NIST-800-53/{control}" for control in text.controls]
    properties: dict[str, object] = {"tags": tags[:_TAG_LIMIT]}
    if rule_id.startswith("security."):
        properties["security-severity"] = _SECURITY_SCORES[severity]

    help_text = text.fix
    if text.confirm:
        help_text += f" To confirm it: {text.confirm}"
    # GitHub takes 1,024 characters, and escaping can double the length of a text.
    why_limit = 1024
    if _BRACKET_OR_BACKSLASH.search(text.why) or _BRACE.search(text.why):
        why_limit = 500
    return {
        "id": rule_id,
        "shortDescription": _message(text.title or rule_id, 500),
        "fullDescription": _message(text.why or rule_id, why_limit),
        "help": _message(help_text or rule_id),
        "defaultConfiguration": {"level": "error"},
        "properties": properties,
    }


def _sarif_results(
    failures: list[tuple[HostReport, Result]],
    report: Report,
) -> Iterator[dict[str, Any]]:
    seen: Counter[str] = Counter()
    states = {host.host: hardware.state_of(host) for host in report.parts}
    for host, result in failures:
        identity = _identity(host, result)
        seen[identity] += 1
        entry = {
            "ruleId": result.rule,
            "level": "error",
            "message": _message(_failure_text(host, result, report)),
            "locations": [_location(result, host, report)],
            "partialFingerprints": {"primaryLocationLineHash": f"{identity}:{seen[identity]}"},
            "properties": {
                "host": escape_controls(host.host),
                "subject": _escape_optional(result.subject),
                "severity": result.severity,
                "hardware": states[host.host],
                "origin": _escape_optional(host.origin),
                "collected_at": _escape_optional(host.collected_at),
                **_cve_properties(result),
            },
        }
        first_seen = result.since or ""
        if is_moment(first_seen):
            entry["provenance"] = {"firstDetectionTimeUtc": first_seen}
        yield entry


def _cve_properties(result: Result) -> dict[str, list[str]]:
    if not result.cves:
        return {}
    return {"cves": [escape_controls(cve) for cve in results.cve_ids(result)]}


def _identity(host: HostReport, result: Result) -> str:
    """Return what keeps a failure the same alert from one upload to the next.

    An event's name is a part of it, or an alert that was dismissed for one Xid would hide the next Xid.
    """
    event = faults.event_name(result)
    if event:
        return _sha256((result.rule, host.host, result.subject, event))[:32]
    return _sha256((result.rule, host.host, result.subject))[:32]


def _failure_text(host: HostReport, result: Result, report: Report) -> str:
    text = host.host
    if result.subject:
        text += f" ({result.subject})"
    text += f": {result.message}."
    for label, detail in results.details(result, report, parts.label(host, result)).items():
        text += f" {label.capitalize()}: {detail.rstrip('.')}."
    if result.since:
        text += f" Since: {since.day_with_age(result.since, host.collected_at)}."
    if result.cves:  # GitHub shows no properties
        text += f" CVEs: {first_few(results.cve_ids(result), _CVES_IN_A_MESSAGE)}."
    covered = bulletins_covered(report)
    if covered and result.rule == ADVISORIES_RULE:
        text += f" The {covered}."
    return text


def _location(result: Result, host: HostReport, report: Report) -> dict[str, Any]:
    """Return the line of the policy that a failure violates.

    If that line is in a file outside the repository, return the top of the policy that extends it.
    """
    host_policy = _policy_file(host, report)
    file = result.policy_file or host_policy
    line = result.policy_line or 1
    if file not in report.locations and host_policy in report.locations:
        file = host_policy
        line = 1
    uri = quote(_repository_path(file, report) or "policy.yaml", errors="replace")
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2},
        }
    }


def _policy_file(host: HostReport, report: Report) -> str:
    """Return the file of a host's policy. Results that span hosts get the first policy's file."""
    for policy in report.policies:
        if host.policy in (None, policy.name):
            return policy.path
    return ""


def _repository_path(file: str, report: Report) -> str:
    """Return a file's path in the repository, or only its name if the file is outside."""
    if report.locations.get(file):
        return report.locations[file]
    if file.startswith(("/", "..")):
        return file.rpartition("/")[2]
    return file


def _notifications(report: Report, left_out: int) -> Iterator[dict[str, Any]]:
    """Yield a notification for everything that is neither a listed failure nor a pass."""
    if left_out > 0:
        yield _notification("error", f"The {left_out} least severe failures are left out.")
    for reason, hosts in summary.unassessed(report).items():
        yield _notification("error", f"{fold_names(hosts)} not assessed: {reason}")
    for line in evidence.not_read_lines(report, max_reasons=50, max_paths=20):
        yield _notification("warning", f"Not read: {line}")
    for group in group_findings(report):
        if group.result.status != "fail":
            notification = _notification(_level(group.result), _group_text(group))
            if group.result.cves:
                notification["properties"] = _cve_properties(group.result)
            yield notification
        elif group.unknown_rules:
            rules = ", ".join(group.unknown_rules)
            where = f"some of {fold_names(group.hosts)}"
            text = f"{rules} unknown on {where}, as {group.result.rule} failed"
            yield _notification("error", text)


def _level(result: Result) -> str:
    if result.leaves_gap:
        return "error"
    if result.status == "waived":
        return "note"
    return "warning"


def _group_text(group: FindingGroup) -> str:
    result = group.result
    rules = distinct([result.rule] + [rule for rule, _, _ in group.consequences])
    status = results.STATUS_WORDS[result.status]
    text = f"{', '.join(rules)} {status} on {fold_names(group.hosts)}: {result.message}"
    return join_present("; ", text, since.of_group(group))


def _notification(level: str, text: str) -> dict[str, Any]:
    return {"level": level, "message": _message(text)}


def _category(report: Report) -> str:
    """Return the run's category, such as "gpupolicy/h100/inventory/hosts.ini/".

    An upload replaces the alerts of its category, so a partial audit must not have the same
    category as a whole audit.
    """
    scope = report.scope
    if scope.source == "local" and report.hosts:
        target = report.hosts[0].host
    else:
        target = (scope.target or "").rstrip("/")
    if len(target) > _MAX_TARGET_LENGTH:
        target = _sha256(target)[:16]

    policies = "+".join(sorted(policy.name for policy in report.policies))
    category = "gpupolicy/"
    for part in (policies, scope.source, target, scope.limit, ",".join(scope.only or ())):
        if part:
            category += quote(part, safe="+,*", errors="replace") + "/"
    return category


def _message(text: str, limit: int = 4000) -> dict[str, str]:
    """Return a SARIF message. In its text, brackets would make links and braces placeholders."""
    text = _BRACKET_OR_BACKSLASH.sub(r"\\\g<0>", escape_controls(text)[:limit])
    return {"text": _BRACE.sub(r"\g<0>\g<0>", text)}


def _escape_optional(text: str | None) -> str | None:
    if text is None:
        return None
    return escape_controls(text)


def _sha256(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
