"""The audit as Markdown that is short enough for a comment on a pull request."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.report import Report
from gpupolicy.report import evidence, results, rising, since, summary, waiver_views
from gpupolicy.report.finding_groups import FindingGroup, group_findings
from gpupolicy.report.markdown_text import escape, escape_around_commands
from gpupolicy.report.phrases import bulletin_days, join_present
from gpupolicy.report.screen import fold_names

SIZE_LIMIT = 60_000  # GitHub takes 65,536 characters in a comment
_PARTS_SHOWN = 8


def render(report: Report) -> Iterator[str]:
    """Yield the report as Markdown. Entries that do not fit are counted and left out."""
    findings = [_finding(group, report) for group in group_findings(report)]
    small = SIZE_LIMIT // 6  # so that the other sections leave room for the findings
    sections = [
        ("Hosts", _hosts(report), small),
        ("Not assessed", _unassessed(report), small),
        ("Not read", _not_read(report), small),
        (rising.TITLE, _rising_counters(report), small),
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
        "Advisories up to": bulletin_days(report),
        "Waivers": waiver_views.tally(report.waivers),
        "Changes": summary.changes(report),
    }
    header = f"## gpupolicy: {summary.VERDICTS[report.verdict].word}\n\n"
    for label, text in rows.items():
        if text:
            header += f"- **{label}:** {escape(text)}\n"
    return header


def _hosts(report: Report) -> list[str]:
    hosts = evidence.hosts_to_list(report)
    return [f"- Host {escape(summary.host_line(host, report))}" for host in hosts]


def _unassessed(report: Report) -> list[str]:
    entries = []
    for reason, hosts in summary.unassessed(report).items():
        entries.append(f"- Hosts {escape(fold_names(hosts))}: {escape(reason)}")
    return entries


def _not_read(report: Report) -> list[str]:
    lines = evidence.not_read_lines(report, max_reasons=20, max_paths=10)
    return [f"- Left out {escape(line)}" for line in lines]


def _rising_counters(report: Report) -> list[str]:
    entries = [f"- Host {escape(rising.line(counter))}" for counter in report.rising_counters]
    if entries:
        entries[0] = f"{rising.NOTE}\n\n{entries[0]}"
    return entries


def _stale_waivers(report: Report) -> list[str]:
    entries = []
    for use in report.waivers:
        if use.state in ("expired", "unused"):
            scope = escape(use.scope)
            entries.append(f"- Waiver for {scope}: {use.state} ({escape(use.origin)})")
    return entries


def _finding(group: FindingGroup, report: Report) -> str:
    """Return a list item for a finding, with its details as a nested list."""
    result = group.result
    consequences = []
    for rule, status, event in group.consequences:
        consequences.append(join_present(": ", f"{rule} {results.STATUS_WORDS[status]}", event))
    details = {
        "hosts": f"{fold_names(group.hosts)} ({len(group.hosts)})",
        "on": ", ".join(group.subjects),
        "part": "; ".join(group.part_lines(_PARTS_SHOWN)),
        "since": since.days_of_group(group) or "",
        **results.details(result, report),
        "also": ", ".join(consequences),
    }
    status = f"**{result.status.upper()}** ({result.severity})"
    lines = [f"- {status} {escape(result.rule)}: {escape(result.message)}"]
    for label, text in details.items():
        if label == "fix":
            lines.append(f"  - Fix: {escape_around_commands(text)}")
        elif text:
            lines.append(f"  - {label.capitalize()}: {escape(text)}")
    return "\n".join(lines)
