"""Prometheus text, for node_exporter's textfile collector, which refuses timestamps and repeated series."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from gpupolicy.model import evidence_age
from gpupolicy.model.report import WORST_FIRST, Report
from gpupolicy.model.units import is_moment
from gpupolicy.report import evidence, hardware, summary
from gpupolicy.report.screen import escape_controls

Sample = tuple[Mapping[str, str | None], int]
_DAY = 86400


def _label(text: str | None) -> str:
    return escape_controls(text or "").replace("\\", "\\\\").replace('"', '\\"')


def _gauge(name: str, meaning: str, samples: Iterable[Sample]) -> Iterator[str]:
    series: dict[str, int] = {}
    for labels, value in samples:
        key = ",".join(f'{label}="{_label(text)}"' for label, text in labels.items())
        series[key] = min(value, series.get(key, value))
    if series:
        yield f"# HELP gpupolicy_{name} {meaning}\n# TYPE gpupolicy_{name} gauge\n"
        yield from (f"gpupolicy_{name}{f'{{{key}}}' * bool(key)} {value}\n" for key, value in series.items())


def _seconds(moment: str) -> int:
    """Of a day, its start."""
    return int(
        datetime.strptime(f"{moment}T00:00:00Z" if len(moment) == 10 else moment, "%Y-%m-%dT%H:%M:%S%z").timestamp()
    )


def _evidence(report: Report) -> Iterator[str]:
    """The gauges of a replay: the age and the kind of its evidence, and what was not read."""
    age = evidence_age.of_report(report)
    if age is None:
        return
    if age.oldest_age_s is not None:
        meaning = "The age of the oldest evidence when it was judged."
        yield from _gauge("evidence_oldest_age_seconds", meaning, [({}, age.oldest_age_s)])
    yield from _gauge(
        "evidence_undated_hosts",
        "How many hosts have evidence with no date, or with a date in the future.",
        [({}, age.undated_hosts + age.future_hosts)],
    )
    yield from _gauge("files_not_read", "How many files were left out.", [({}, len(report.not_read))])
    yield from _gauge(
        "host_evidence_info",
        "The kind of file that the host's evidence came from.",
        (({"host": host.host, "origin": evidence.kind_of(host)}, 1) for host in report.hosts if host.inventory),
    )


def render(report: Report) -> Iterator[str]:
    scope, worst = report.scope, [(host, summary.by_rule(host.results).values()) for host in report.parts]
    about = {
        "version": report.tool_version,
        "source": scope.source,
        "only": ",".join(scope.only or ()),
        "limit": scope.limit,
        "as_of": report.as_of if report.as_of != report.started_at[:10] else None,
    }
    yield from _gauge("audit_info", "The tool and the scope of the audit.", [(about, 1)])
    yield from _gauge("audit_timestamp_seconds", "When the audit began.", [({}, _seconds(report.started_at))])
    yield from _gauge("audit_exit_code", "0 compliant, 1 non-compliant, 3 incomplete.", [({}, report.exit_code)])
    yield from _gauge(
        "host_compliant",
        "1 if nothing failed and nothing is unknown, else 0.",
        (({"host": host.host, "policy": host.policy}, int(host.verdict == "compliant")) for host in report.hosts),
    )
    yield from _gauge(
        "host_assessed",
        "0 if no rule was judged on the host.",
        (({"host": host.host}, int(not summary.why_unassessed(host))) for host in report.hosts),
    )
    yield from _gauge(
        "host_collected_timestamp_seconds",
        "When the host's evidence was read.",
        (
            ({"host": host.host}, _seconds(host.collected_at))
            for host in report.hosts
            if host.collected_at and is_moment(host.collected_at)
        ),
    )
    yield from _evidence(report)
    yield from _gauge(
        "host_hardware",
        "1 for the state of the host's hardware.",
        (({"host": host.host, "state": hardware.state_of(host)}, 1) for host in report.hosts),
    )
    counts = [(host, Counter(result.status for result in results)) for host, results in worst if not host.error]
    yield from _gauge(
        "host_rules",
        "How many of the host's rules have this status.",
        (({"host": host.host, "status": status}, found[status]) for host, found in counts for status in WORST_FIRST),
    )
    yield from _gauge(
        "rule_status",
        "1 for the rule's worst status on the host.",
        (
            ({"host": host.host, "rule": result.rule, "status": result.status, "severity": result.severity}, 1)
            for host, results in worst
            for result in results
        ),
    )
    yield from _gauge(
        "waiver_expiry_timestamp_seconds",
        "When a waiver stops holding.",
        (
            (
                {"rule": use.rule, "hosts": ",".join(use.hosts), "subject": use.subject, "owner": use.owner},
                _seconds(use.expires) + _DAY,
            )
            for use in report.waivers
            if use.findings
        ),
    )
    yield from _gauge(
        "table_timestamp_seconds",
        "The day up to which a knowledge table is known.",
        (({"table": name}, _seconds(day)) for name, day in report.knowledge.items()),
    )
