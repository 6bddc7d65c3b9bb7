"""The audit as Markdown that is short enough for a comment on a pull request."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from gpupolicy.model.report import Report
from gpupolicy.report import evidence, results, summary, waiver_views
from gpupolicy.report.finding_groups import FindingGroup, group_findings
from gpupolicy.report.screen import escape_controls, fold_names

SIZE_LIMIT = 60_000  # GitHub takes 65,536 characters in a comment
_TEXT_LIMIT = 1000
_WORD_JOINER = "&#8288;"  # invisible, but it ends a link or a mention
# Characters of Markdown's own syntax. The underscore in "max_age" is not one, but "_a_" has two.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# The start of what GitHub and GitLab link or replace: "@all", "#12", "!3", "://", ":fire:", "www.".
_AUTOLINK_START = re.compile(r"@|[#!](?=\d)|:(?=//|[a-z_]+:)|(?i:www)(?=\.)")
# A simple command between backticks, such as `nvidia-smi -q`.
_COMMAND = re.compile(r"(`[\w ./=:*-]+`)")


def render(report: Report) -> Iterator[str]:
    """Yield the report as Markdown. Entries that do not fit are counted and left out."""
    findings = [_finding(group, report) for group in group_findings(report)]
    small = SIZE_LIMIT // 6  # so that the other sections leave room for the findings
    sections = [
        ("Hosts", _hosts(report), small),
        ("Not assessed", _unassessed(report), small),
        ("Not read", _not_read(report), small),
        ("Findings", findings, SIZE_LIMIT),
        ("Waivers to remove or renew", _stale_waivers(report), small),
    ]
    text = _header(report)
    for title, entries, max_size in sections:
        if entries:
            text += f"\n### {title}\n\n"
            text += _fitting_entries(entries, min(max_size, SIZE_LIMIT - len(text)))
    yield text


def _fitting_entries(entries: list[str], room: int) -> str:
    """Return the entries that fit in `room` characters, and a line that counts the others."""
    text = ""
    for shown, entry in enumerate(entries):
        if len(text) + len(entry) > room:
            left_out = f"**{len(entries) - shown} more** are left out here."
            return f"{text}- {left_out} The HTML and JSON reports have them.\n"
        text += entry + "\n"
    return text


def _header(report: Report) -> str:
    policies = []
    for policy in summary.policies_used(report):
        policies.append(summary.policy_label(policy.name, policy.sha256, digits=12))
    rows = {
        "Result": summary.headline(report),
        "Scope": summary.scope(report),
        "Policy": ", ".join(policies),
        "Ignored": summary.ignored_policies(report),
        "Audited": f"{report.started_at} by gpupolicy {report.tool_version}",
        "Advisories up to": report.knowledge.get("advisories"),
        "Waivers": waiver_views.tally(report.waivers),
        "Changes": summary.changes(report),
    }
    header = f"## gpupolicy: {summary.VERDICTS[report.verdict].word}\n\n"
    for label, text in rows.items():
        if text:
            header += f"- **{label}:** {_escape(text)}\n"
    return header


def _hosts(report: Report) -> list[str]:
    hosts = evidence.hosts_to_list(report)
    return [f"- Host {_escape(summary.host_line(host, report))}" for host in hosts]


def _unassessed(report: Report) -> list[str]:
    entries = []
    for reason, hosts in summary.unassessed(report).items():
        entries.append(f"- Hosts {_escape(fold_names(hosts))}: {_escape(reason)}")
    return entries


def _not_read(report: Report) -> list[str]:
    lines = evidence.not_read_lines(report, max_reasons=20, max_paths=10)
    return [f"- Left out {_escape(line)}" for line in lines]


def _stale_waivers(report: Report) -> list[str]:
    entries = []
    for use in report.waivers:
        if use.state in ("expired", "unused"):
            scope = _escape(use.scope)
            entries.append(f"- Waiver for {scope}: {use.state} ({_escape(use.origin)})")
    return entries


def _finding(group: FindingGroup, report: Report) -> str:
    """Return a list item for a finding, with its details as a nested list."""
    result = group.result
    consequences = [f"{rule} {results.STATUS_WORDS[status]}" for rule, status in group.consequences]
    details = {
        "hosts": f"{fold_names(group.hosts)} ({len(group.hosts)})",
        "on": ", ".join(group.subjects),
        **results.details(result, report),
        "also": ", ".join(consequences),
    }
    status = f"**{result.status.upper()}** ({result.severity})"
    lines = [f"- {status} {_escape(result.rule)}: {_escape(result.message)}"]
    for label, text in details.items():
        if label == "fix":
            lines.append(f"  - Fix: {_escape_around_commands(text)}")
        elif text:
            lines.append(f"  - {label.capitalize()}: {_escape(text)}")
    return "\n".join(lines)


def _escape(text: str) -> str:
    """Return text in which nothing is markup, a link, a mention, an issue's number or an emoji."""
    if len(text) > _TEXT_LIMIT:
        text = f"{text[:_TEXT_LIMIT]}..."
    text = _MARKUP.sub(r"\\\g<0>", escape_controls(text))
    text = html.escape(text, quote=False)
    return _AUTOLINK_START.sub(rf"\g<0>{_WORD_JOINER}", text)


def _escape_around_commands(text: str) -> str:
    """Escape the text, but keep its commands as code."""
    parts = _COMMAND.split(text)  # prose and commands take turns
    for index in range(0, len(parts), 2):
        parts[index] = _escape(parts[index])
    return "".join(parts)
