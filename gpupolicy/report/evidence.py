"""What every format says about saved evidence: its kind, its age, and the files not read."""

from __future__ import annotations

from collections import Counter

from gpupolicy.model import evidence_age
from gpupolicy.model.report import HostReport, Report
from gpupolicy.model.units import count_of, show_age, show_seconds
from gpupolicy.report.phrases import first_few

_MAX_LISTED_HOSTS = 12


def is_replay(report: Report) -> bool:
    """Say whether the report was made from saved files."""
    return evidence_age.of_report(report) is not None


def kind_of(host: HostReport) -> str:
    """Return the kind of file that a host's evidence came from."""
    if host.origin:
        return host.origin
    if host.kind == "capture":
        return "vendor tool output"
    return "snapshot"


def kinds(report: Report) -> str | None:
    """Return text such as "nvidia-bug-report (3), snapshot (1)".

    Return None if gpupolicy collected all the evidence itself.
    """
    if not any(host.kind == "capture" for host in report.hosts):
        return None
    if len(report.hosts) == 1:
        return kind_of(report.hosts[0])
    counts: Counter[str] = Counter()
    for host in report.hosts:
        if host.kind == "capture" or not host.error:
            counts[kind_of(host)] += 1
    return ", ".join(f"{kind} ({count})" for kind, count in counts.most_common())


def of_host(host: HostReport, report: Report) -> str:
    """Return text such as "nvidia-bug-report, collected 2026-12-01T06:00:00Z, 26 days old"."""
    age_s = evidence_age.age_s(host, report.started_at, report.as_of)
    if age_s is None:
        return f"{kind_of(host)}, no date"
    if age_s < 0:
        return f"{kind_of(host)}, collected {host.collected_at}, in the future"
    return f"{kind_of(host)}, collected {host.collected_at}, {show_age(age_s)} old"


def hosts_to_list(report: Report, verbose: bool = False) -> list[HostReport]:
    """Return the hosts that each get a line with the kind and the date of their file.

    Hosts are listed for a few captures, and for any replay if verbose.
    """
    if len(report.hosts) == 1:
        return []
    few_captures = len(report.hosts) <= _MAX_LISTED_HOSTS and kinds(report) is not None
    if few_captures or (verbose and is_replay(report)):
        return [host for host in report.hosts if host.inventory]
    return []


def age_phrases(report: Report) -> list[str]:
    """Return phrases for a replay's scope: the dates of the evidence, its age, and the limit."""
    age = evidence_age.of_report(report)
    if age is None:
        return []
    phrases = []
    if age.oldest_collected_at and age.oldest_age_s is not None:
        phrases.append(_collected(report, age.oldest_collected_at[:10], age.oldest_age_s))
    if age.undated_hosts:
        phrases.append(f"{_whose_evidence(report, age.undated_hosts)} has no date")
    if age.future_hosts:
        phrases.append(f"{_whose_evidence(report, age.future_hosts)} has a date in the future")
    if report.max_age_s is not None:
        phrases.append(f"max age {show_seconds(report.max_age_s)}")
    return phrases


def _collected(report: Report, oldest_day: str, oldest_age_s: int) -> str:
    age = show_age(oldest_age_s)
    newest_day = _newest_day(report)
    if oldest_day != newest_day:
        return f"collected {oldest_day} to {newest_day}, the oldest {age} old"
    if len(report.hosts) > 1:
        return f"collected {oldest_day}, the oldest {age} old"
    return f"collected {oldest_day}, {age} old"


def _whose_evidence(report: Report, host_count: int) -> str:
    if len(report.hosts) == 1:
        return "the evidence"
    return f"the evidence of {count_of(host_count, 'host')}"


def _newest_day(report: Report) -> str:
    """Return the last day on which evidence was collected. Dates in the future do not count."""
    days = []
    for host in report.hosts:
        age_s = evidence_age.age_s(host, report.started_at, report.as_of)
        if host.collected_at and age_s is not None and age_s >= 0:
            days.append(host.collected_at[:10])
    return max(days)


def not_read(report: Report) -> dict[str, list[str]]:
    """Return the paths that were left out, grouped by the reason, commonest reason first."""
    paths: dict[str, list[str]] = {}
    for entry in report.not_read:
        paths.setdefault(entry.reason, []).append(entry.path)
    return dict(sorted(paths.items(), key=lambda item: -len(item[1])))


def not_read_lines(report: Report, max_reasons: int | None, max_paths: int | None) -> list[str]:
    """Return a line for each reason, with its first paths. The other paths are only counted."""
    lines = []
    other_paths = 0
    for position, (reason, paths) in enumerate(not_read(report).items()):
        if max_reasons is None or position < max_reasons:
            lines.append(f"{first_few(paths, max_paths)}: {reason}")
        else:
            other_paths += len(paths)
    if other_paths:
        lines.append(f"{other_paths} more, for other reasons. The JSON report lists them all")
    return lines
