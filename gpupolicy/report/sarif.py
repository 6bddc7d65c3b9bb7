"""SARIF 2.1.0 for GitHub code scanning.

Only failures are results, because GitHub and Heimdall show every result as one. The rest are notifications.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.report import evidence, hardware, summary
from gpupolicy.report.screen import escape_controls, fold_names
from gpupolicy.report.stories import stories

RESULT_LIMIT = 25_000  # GitHub refuses a run with more
NOTIFICATION_LIMIT = 1_000
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}


def _message(text: str, limit: int = 4000) -> dict[str, str]:
    """In SARIF's plain text, brackets make links and braces make placeholders."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", escape_controls(text)[:limit]))}


def _rule(rule_id: str, worst: Result, report: Report) -> dict[str, Any]:
    text, is_security = report.rules[rule_id], rule_id.startswith("security.")
    tags = ["security" if is_security else rule_id.partition(".")[0], *(f"NIST-800-53/{c}" for c in text.controls)]
    return {
        "id": rule_id,
        "shortDescription": _message(text.title or rule_id, 500),
        "fullDescription": _message(text.why or rule_id, 500 if re.search(r"[{}\[\]\\]", text.why) else 1024),
        "help": _message(text.fix + f" To confirm it: {text.confirm}" * bool(text.confirm) or rule_id),
        "defaultConfiguration": {"level": "error"},
        "properties": {"tags": tags[:20], **({"security-severity": _SCORES[worst.severity]} if is_security else {})},
    }


def _location(result: Result, host: HostReport, report: Report) -> dict[str, Any]:
    """The policy's line. When that is in a file outside the repository, the top of the policy that extends it."""
    own = next(policy.path for policy in report.policies if host.policy in (None, policy.name))
    file, line = result.policy_file or own, result.policy_line or 1
    if file not in report.locations and own in report.locations:
        file, line = own, 1
    path = report.locations.get(file) or (file.rpartition("/")[2] if file.startswith(("/", "..")) else file)
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(path or "policy.yaml", errors="replace")},
            "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2},
        }
    }


def _results(failures: list[tuple[HostReport, Result]], report: Report) -> Iterator[dict[str, Any]]:
    seen: Counter[str] = Counter()
    states = {host.host: hardware.state_of(host) for host in report.parts}
    for host, result in failures:
        identity = hashlib.sha256(ascii((result.rule, host.host, result.subject)).encode()).hexdigest()[:32]
        seen[identity] += 1
        more = "".join(f" {k.capitalize()}: {v.rstrip('.')}." for k, v in summary.details(result, report).items())
        yield {
            "ruleId": result.rule,
            "level": "error",
            "message": _message(f"{host.host}{f' ({result.subject})' * bool(result.subject)}: {result.message}.{more}"),
            "locations": [_location(result, host, report)],
            "partialFingerprints": {"primaryLocationLineHash": f"{identity}:{seen[identity]}"},
            "properties": {
                "host": escape_controls(host.host),
                "subject": result.subject and escape_controls(result.subject),
                "severity": result.severity,
                "hardware": states[host.host],
                "origin": host.origin and escape_controls(host.origin),
                "collected_at": host.collected_at and escape_controls(host.collected_at),
            },
        }


def _notifications(report: Report, left_out: int) -> Iterator[dict[str, Any]]:
    if left_out > 0:
        yield {"level": "error", "message": _message(f"The {left_out} least severe failures are left out.")}
    for why, hosts in summary.unassessed(report).items():
        yield {"level": "error", "message": _message(f"{fold_names(hosts)} not assessed: {why}")}
    for line in evidence.not_read_lines(report, most_reasons=50, most_paths=20):
        yield {"level": "warning", "message": _message(f"Not read: {line}")}
    for story in stories(report):
        if (result := story.result).status != "fail":
            rules = ", ".join(dict.fromkeys([result.rule, *(rule for rule, _ in story.consequences)]))
            level = "error" if result.leaves_gap else "note" if result.status == "waived" else "warning"
            text = f"{rules} {summary.WORDS[result.status]} on {fold_names(story.hosts)}: {result.message}"
            yield {"level": level, "message": _message(text)}
        elif hidden := [rule for rule, status in story.consequences if status == "unknown"]:
            text = f"{', '.join(hidden)} unknown on some of {fold_names(story.hosts)}, as {result.rule} failed"
            yield {"level": "error", "message": _message(text)}


def _category(report: Report) -> str:
    """An upload replaces the alerts of its category, so a partial audit must not share one with a whole."""
    scope = report.scope
    target = report.hosts[0].host if scope.source == "local" and report.hosts else (scope.target or "").rstrip("/")
    target = target if len(target) <= 100 else hashlib.sha256(ascii(target).encode()).hexdigest()[:16]
    parts = (
        "+".join(sorted(p.name for p in report.policies)),
        scope.source,
        target,
        scope.limit,
        ",".join(scope.only or ()),
    )
    return "gpupolicy/" + "".join(quote(part, safe="+,*", errors="replace") + "/" for part in parts if part)


def render(report: Report) -> Iterator[str]:
    failures = [(host, result) for host in report.parts for result in host.results if result.status == "fail"]
    failures.sort(key=lambda failure: summary.rank(failure[1]))
    worst = summary.by_rule(result for host in report.parts for result in host.results)
    invocation = {
        # Without it, an audit that could not look would close alerts as fixed.
        "executionSuccessful": not summary.unassessed(report)
        and not any(r.leaves_gap for h in report.parts for r in h.results),
        "exitCode": report.exit_code,
        "startTimeUtc": report.started_at,
        "toolExecutionNotifications": list(_notifications(report, len(failures) - RESULT_LIMIT))[:NOTIFICATION_LIMIT],
    }
    rules = [_rule(rule_id, result, report) for rule_id, result in worst.items()]
    run = {
        "tool": {"driver": {"name": "gpupolicy", "version": report.tool_version, "rules": rules}},
        "automationDetails": {"id": _category(report)},
        "invocations": [invocation],
        "results": list(_results(failures[:RESULT_LIMIT], report)),
        "properties": {
            "verdict": report.verdict,
            "headline": escape_controls(summary.headline(report)),
            "scope": escape_controls(summary.scope(report)),
        },
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    yield json.dumps(log, indent=1) + "\n"
