"""Markdown for a pull request, short enough for a comment."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from gpupolicy.model.report import Report
from gpupolicy.report import evidence, summary, waiver_views
from gpupolicy.report.screen import escape_controls, fold_names
from gpupolicy.report.stories import Story, stories

SIZE_LIMIT = 60_000  # GitHub takes 65,536 characters in a comment
_JOINER = "&#8288;"


def _text(text: str, limit: int = 1000) -> str:
    """No markup, and nothing that a forge would turn into a link, a mention, an issue's number or an emoji."""
    shown = escape_controls(text if len(text) <= limit else f"{text[:limit]}...")
    escaped = html.escape(re.sub(r"[\\`*\[\]|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", r"\\\g<0>", shown), quote=False)
    return re.sub(r"@|[#!](?=\d)|:(?=//|[a-z_]+:)|(?i:www)(?=\.)", rf"\g<0>{_JOINER}", escaped)


def _advice(text: str) -> str:
    """Its commands stay code."""
    parts = re.split(r"(`[\w ./=:*-]+`)", text)
    return "".join(part if index % 2 else _text(part) for index, part in enumerate(parts))


def _story(story: Story, report: Report) -> str:
    result = story.result
    lines = [f"- **{result.status.upper()}** ({result.severity}) {_text(result.rule)}: {_text(result.message)}"]
    facts = {"hosts": f"{fold_names(story.hosts)} ({len(story.hosts)})", "on": ", ".join(story.subjects)}
    facts |= summary.details(result, report)
    facts["also"] = ", ".join(f"{rule} {summary.WORDS[status]}" for rule, status in story.consequences)
    lines += [
        f"  - {label.capitalize()}: {(_advice if label == 'fix' else _text)(text)}"
        for label, text in facts.items()
        if text
    ]
    return "\n".join(lines)


def _header(report: Report) -> Iterator[str]:
    yield f"## gpupolicy: {summary.VERDICTS[report.verdict][0]}\n"
    policies = (f"{policy.name} (sha256 {policy.sha256[:12]})" for policy in summary.policies_used(report))
    facts = {
        "Result": summary.headline(report),
        "Scope": summary.scope(report),
        "Policy": ", ".join(policies),
        "Ignored": summary.ignored_policies(report),
        "Audited": f"{report.started_at} by gpupolicy {report.tool_version}",
        "Advisories up to": report.knowledge.get("advisories"),
        "Waivers": waiver_views.tally(report.waivers),
        "Changes": summary.changes(report),
    }
    yield from (f"- **{label}:** {_text(text)}" for label, text in facts.items() if text)


def render(report: Report) -> Iterator[str]:
    sections = {
        "Hosts": [f"- Host {_text(summary.host_line(host, report))}" for host in evidence.hosts_to_list(report)],
        "Not assessed": [
            f"- Hosts {_text(fold_names(h))}: {_text(why)}" for why, h in summary.unassessed(report).items()
        ],
        "Not read": [f"- Left out {_text(line)}" for line in evidence.not_read_lines(report, 20, 10)],
        "Findings": [_story(story, report) for story in stories(report)],
        "Waivers to remove or renew": [
            f"- Waiver for {_text(use.scope)}: {use.state} ({_text(use.origin)})"
            for use in report.waivers
            if use.state in ("expired", "unused")
        ],
    }
    text = "\n".join(_header(report)) + "\n"
    for title, entries in sections.items():
        text += f"\n### {title}\n\n" * bool(entries)
        room = min(SIZE_LIMIT, len(text) + SIZE_LIMIT // (1 if title == "Findings" else 6))
        for number, entry in enumerate(entries):
            if len(text) + len(entry) > room:
                text += f"- **{len(entries) - number} more** are left out here. The HTML and JSON reports have them.\n"
                break
            text += entry + "\n"
    yield text
