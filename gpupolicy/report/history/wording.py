"""The words that the terminal and the page use for a history's findings, boards and times to fix."""

from __future__ import annotations

from collections.abc import Sequence

from gpupolicy.model.history import Finding, History, RepeatOffender, TimeToFix
from gpupolicy.model.units import count_of, show_age
from gpupolicy.report import since
from gpupolicy.report.history import hosts
from gpupolicy.report.history.groups import Group
from gpupolicy.report.phrases import join_present

STATUS_PLURALS = {"fail": "failures", "warn": "warnings", "waived": "waived findings"}
UNCONFIRMED_NOTE = "They are no longer reported, but no audit has shown that they are fixed."
TIME_TO_FIX_HEADINGS = ("Rule", "Fixed", "Not fixed", "Median", "90% within", "Longest")
TIME_TO_FIX_NOTE = "From a finding's first report to the audit that showed its fix. Only fixed findings have a time."


def device(finding: Finding) -> str:
    """Return text such as "0000:19:00.0 serial 1654922001234". It is empty for a finding about a whole host."""
    if finding.serial:
        return join_present(" ", finding.subject, f"serial {finding.serial}")
    return finding.subject or ""


def dates(finding: Finding, history: History) -> str:
    """Return "since 2026-11-03 (58 days)", or for a fixed finding "fixed 2026-11-06 after 3 days"."""
    if finding.state == "fixed":
        return f"fixed {(finding.fixed_at or '')[:10]} after {show_age(finding.age_s)}"
    text = f"since {since.day_with_age(finding.first_seen, history.newest_evidence)}"
    if finding.state == "unconfirmed":
        return f"{text}, unconfirmed, last seen {finding.last_seen[:10]}"
    if finding.last_seen < hosts.overdue_before(history):
        return f"{text}, last seen {finding.last_seen[:10]}"
    return text


def group_dates(group: Group, history: History) -> str:
    """Return the dates of a group that is not fixed: those of its oldest finding, and the day of its newest."""
    text = dates(group.first, history)
    newest = group.findings[-1].first_seen[:10]
    if newest != group.first.first_seen[:10]:
        text += f"; the newest since {newest}"
    return text


def more_boards(left_out: Sequence[RepeatOffender]) -> str:
    """Return text such as "31 more boards, 5 of them open"."""
    text = count_of(len(left_out), "more board")
    open_count = sum(offender.is_open for offender in left_out)
    if open_count:
        text += f", {open_count} of them open"
    return text


def incidents(offender: RepeatOffender) -> str:
    """Return text such as "3 incidents from 2026-02-01 to 2026-11-03"."""
    return f"{count_of(offender.incidents, 'incident')} from {offender.first_seen[:10]} to {offender.last_seen[:10]}"


def time_to_fix_cells(entry: TimeToFix) -> list[str]:
    """Return a text for each of `TIME_TO_FIX_HEADINGS`."""
    cells = [entry.rule or "all rules", str(entry.fixed), str(entry.not_fixed)]
    for seconds in (entry.median_s, entry.p90_s, entry.longest_s):
        if seconds is None:
            cells.append("-")
        else:
            cells.append(show_age(seconds))
    return cells
