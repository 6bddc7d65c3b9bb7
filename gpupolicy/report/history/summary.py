"""What the terminal and the page say about a history as a whole."""

from __future__ import annotations

from collections import Counter

from gpupolicy.model.history import Day, History
from gpupolicy.model.report import FINDING_STATUSES
from gpupolicy.model.units import count_of
from gpupolicy.report.history import groups, hosts
from gpupolicy.report.phrases import join_present
from gpupolicy.report.results import STATUS_WORDS
from gpupolicy.report.summary import VERDICTS, Banner

_NO_EVIDENCE = Banner("NO EVIDENCE", "unknown")
_COMPARED_DAYS = 30


def banner(history: History) -> Banner:
    """Return the worst verdict that a selected host or a rack last had. An overdue host is incomplete."""
    verdicts = {host.verdict for host in history.hosts}
    if history.racks:
        verdicts.add(history.racks)
    if "noncompliant" in verdicts:
        return VERDICTS["noncompliant"]
    if not verdicts:
        return _NO_EVIDENCE
    if "incomplete" in verdicts or hosts.overdue(history):
        return VERDICTS["incomplete"]
    return VERDICTS["compliant"]


def is_empty(history: History) -> bool:
    """Say whether the history knows nothing about the selection."""
    return not history.hosts and not history.findings


def headline(history: History) -> str:
    """Return text such as "40 hosts on 2026-11-01: 38 compliant, 2 non-compliant"."""
    until = history.selection.until
    if not history.hosts:
        return _empty_headline(history)

    if len(history.hosts) == 1:
        (host,) = history.hosts
        name = join_present(" on ", host.host, until)
        verdict = VERDICTS[host.verdict].word.lower()
        text = f"{name}: {verdict} since {host.since[:10]}, last audited on {host.last_audited[:10]}"
        return join_present("; ", text, _racks(history))

    counts = Counter(VERDICTS[host.verdict].word.lower() for host in history.hosts)
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    when = f"as last audited, up to {(history.newest_evidence or '')[:10]}"
    if until:
        when = f"on {until}"
    text = f"{count_of(len(history.hosts), 'host')} {when}: {verdicts}"
    overdue = sum(len(names) for names in hosts.overdue(history).values())
    if overdue:
        text += f"; {overdue} of them not audited for over {hosts.OVERDUE_DAYS} days"
    return join_present("; ", text, _racks(history))


def _racks(history: History) -> str | None:
    """Return the racks' verdict, unless they are compliant or were not judged."""
    if not history.racks or history.racks == "compliant":
        return None
    return f"the racks are {VERDICTS[history.racks].word.lower()}"


def _empty_headline(history: History) -> str:
    if history.findings:
        return "no host is selected, only the findings that span hosts"
    text = "the history has no audit"
    if history.selection.hosts:
        text += f" of {', '.join(history.selection.hosts)}"
    if history.selection.until:
        text += f" up to {history.selection.until}"
    return text


def header_rows(history: History) -> dict[str, str]:
    """Return the lines below the headline, by their label."""
    if is_empty(history):
        return {"Scope": scope(history)}
    rows = {
        "Findings": _finding_counts(history),
        "Period": _period(history),
        "Trend": trend(history),
        "Scope": scope(history),
    }
    return {label: text for label, text in rows.items() if text}


def state_counts(history: History) -> Counter[str]:
    """Return how many findings are open, unconfirmed and fixed."""
    return Counter([finding.state for finding in history.findings])


def _finding_counts(history: History) -> str:
    if not history.findings and history.selection.rules:
        return "none of the selected rules has a finding. That is also so if they never ran"
    states = state_counts(history)
    statuses = Counter(finding.status for finding in history.findings if finding.state == "open")
    parts = [f"{statuses[status]} {STATUS_WORDS[status]}" for status in FINDING_STATUSES if statuses[status]]
    text = f"{states['open']} open"
    if parts:
        text += f" ({', '.join(parts)})"
    return f"{text}, {states['unconfirmed']} unconfirmed, {states['fixed']} fixed"


def _period(history: History) -> str | None:
    since = history.selection.since
    if not since:
        return None
    if (history.newest_evidence or "") < since:
        return f"no evidence was collected {period_words(history)}"
    found = len(groups.found_in_period(history))
    return f"{found} found and {state_counts(history)['fixed']} fixed {period_words(history)}"


def period_words(history: History) -> str:
    """Return "since 2026-12-01" or "from 2026-12-01 to 2026-12-24" for a selection that has a first day."""
    selection = history.selection
    if selection.until:
        return f"from {selection.since} to {selection.until}"
    return f"since {selection.since}"


def trend(history: History) -> str | None:
    """Return text such as "better than on 2026-12-01: findings not fixed 40 -> 31, hosts not compliant 5 -> 2".

    It compares with the first day of the period, or else with 30 days before. An incomplete host counts as not
    compliant, and an unconfirmed finding as not fixed, so seeing less of a fleet never makes it look better.
    """
    days = history.trend
    if not history.selection.since:
        days = days[-_COMPARED_DAYS - 1 :]
    if len(days) < 2:
        return None
    before = days[0]
    now = days[-1]
    figures = {"findings not fixed": (before.not_fixed, now.not_fixed)}
    if len(history.hosts) > 1 and not history.selection.rules:  # a verdict is of all the rules
        figures["hosts not compliant"] = (_not_compliant(before), _not_compliant(now))
    direction = _direction(list(figures.values()))
    if host_count(before) != host_count(now):
        figures["hosts in all"] = (host_count(before), host_count(now))
    changes = ", ".join(f"{name} {old} -> {new}" for name, (old, new) in figures.items())
    return f"{direction} on {before.day}: {changes}"


def _direction(changes: list[tuple[int, int]]) -> str:
    fell = any(new < old for old, new in changes)
    rose = any(new > old for old, new in changes)
    if fell and rose:
        return "partly better and partly worse than"
    if fell:
        return "better than"
    if rose:
        return "worse than"
    return "the same as"


def _not_compliant(day: Day) -> int:
    return day.noncompliant + day.incomplete


def host_count(day: Day) -> int:
    """Return how many hosts the history knew on a day."""
    return day.compliant + _not_compliant(day)


def scope(history: History) -> str:
    """Return what was selected, and everything that limits how much the history shows."""
    selection = history.selection
    parts = ["all hosts"]
    if selection.hosts:
        parts = [f"only {', '.join(selection.hosts)}"]
    if selection.rules:
        parts.append(f"only the findings of {', '.join(selection.rules)}, but the verdicts of all rules")
    if history.oldest_evidence and history.newest_evidence:
        first = history.oldest_evidence[:10]
        last = history.newest_evidence[:10]
        if first == last:
            parts.append(f"evidence of {first}")
        else:
            parts.append(f"evidence from {first} to {last}")
    if history.pruned_before:
        parts.append(f"what was fixed before {history.pruned_before} was pruned")
    return "; ".join(parts)
