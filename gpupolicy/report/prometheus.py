"""The audit as Prometheus text for node_exporter's textfile collector.

That collector refuses timestamps and repeated series.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gpupolicy.model import evidence_age
from gpupolicy.model.bulletins import covered_until_for
from gpupolicy.model.report import WORST_FIRST, Report
from gpupolicy.model.units import DAY_S, is_moment, seconds_since_1970
from gpupolicy.report import evidence, hardware, results, summary
from gpupolicy.report.screen import escape_controls


class Gauge:
    """The series of one metric."""

    def __init__(self, name: str, help_text: str) -> None:
        self.name = f"gpupolicy_{name}"
        self.help_text = help_text
        self.values: dict[str, float] = {}  # by the text of the labels

    def add(self, value: float, **labels: str | None) -> None:
        """Add a series. If its labels are already there, the lower value is kept."""
        key = ",".join(f'{name}="{_escape(text)}"' for name, text in labels.items())
        self.values[key] = min(value, self.values.get(key, value))

    def lines(self) -> Iterator[str]:
        """Yield the metric's text, or nothing if it has no series."""
        if not self.values:
            return
        yield f"# HELP {self.name} {self.help_text}\n# TYPE {self.name} gauge\n"
        for labels, value in self.values.items():
            if labels:
                yield f"{self.name}{{{labels}}} {value}\n"
            else:
                yield f"{self.name} {value}\n"


def render(report: Report) -> Iterator[str]:
    """Yield the report as lines such as `gpupolicy_host_assessed{host="gpu01"} 1`."""
    for gauge in _gauges(report):
        yield from gauge.lines()


def _gauges(report: Report) -> Iterator[Gauge]:
    yield from _audit_gauges(report)
    yield from _host_gauges(report)
    yield from _replay_gauges(report)
    yield _hardware_gauge(report)
    yield from _rule_gauges(report)
    yield _since_gauge(report)
    yield _waiver_gauge(report)
    yield _table_gauge(report)
    yield _bulletins_gauge(report)


def _audit_gauges(report: Report) -> Iterator[Gauge]:
    as_of = None
    if summary.is_as_of_another_day(report):
        as_of = report.as_of
    info = Gauge("audit_info", "The tool and the scope of the audit.")
    info.add(
        1,
        version=report.tool_version,
        source=report.scope.source,
        only=",".join(report.scope.only or ()),
        limit=report.scope.limit,
        as_of=as_of,
    )
    yield info
    yield _single("audit_timestamp_seconds", "When the audit began.", seconds_since_1970(report.started_at))
    yield _single(
        "audit_exit_code",
        "0 compliant, 1 non-compliant, 3 incomplete.",
        report.exit_code,
    )


def _host_gauges(report: Report) -> list[Gauge]:
    compliant = Gauge("host_compliant", "1 if nothing failed and nothing is unknown, else 0.")
    assessed = Gauge("host_assessed", "0 if no rule was checked on the host.")
    collected = Gauge("host_collected_timestamp_seconds", "When the host's evidence was read.")
    for host in report.hosts:
        compliant.add(int(host.verdict == "compliant"), host=host.host, policy=host.policy)
        assessed.add(int(not summary.why_unassessed(host)), host=host.host)
        if host.collected_at and is_moment(host.collected_at):
            collected.add(seconds_since_1970(host.collected_at), host=host.host)
    return [compliant, assessed, collected]


def _replay_gauges(report: Report) -> Iterator[Gauge]:
    """Yield the age and the kind of a replay's evidence, and the number of files not read."""
    age = evidence_age.of_report(report)
    if age is None:
        return
    if age.oldest_age_s is not None:
        yield _single(
            "evidence_oldest_age_seconds",
            "The age of the oldest evidence at the time of the audit.",
            age.oldest_age_s,
        )
    yield _single(
        "evidence_undated_hosts",
        "How many hosts have evidence with no date, or with a date in the future.",
        age.undated_hosts + age.future_hosts,
    )
    yield _single("files_not_read", "How many files were left out.", len(report.not_read))

    origins = Gauge("host_evidence_info", "The kind of file that the host's evidence came from.")
    for host in report.hosts:
        if host.inventory:
            origins.add(1, host=host.host, origin=evidence.kind_of(host))
    yield origins


def _hardware_gauge(report: Report) -> Gauge:
    gauge = Gauge("host_hardware", "1 for the state of the host's hardware.")
    for host in report.hosts:
        gauge.add(1, host=host.host, state=hardware.state_of(host))
    return gauge


def _rule_gauges(report: Report) -> list[Gauge]:
    host_rules = Gauge("host_rules", "How many of the host's rules have this status.")
    rule_status = Gauge("rule_status", "1 for the rule's worst status on the host.")
    for host in report.parts:
        worst = results.worst_by_rule(host.results)
        for rule, result in worst.items():
            rule_status.add(
                1,
                host=host.host,
                rule=rule,
                status=result.status,
                severity=result.severity,
            )
        if not host.error:
            counts = Counter(result.status for result in worst.values())
            for status in WORST_FIRST:
                host_rules.add(counts[status], host=host.host, status=status)
    return [host_rules, rule_status]


def _since_gauge(report: Report) -> Gauge:
    gauge = Gauge("finding_since_timestamp_seconds", "When the rule's oldest finding of this status was first seen.")
    for host in report.parts:
        for result in host.results:
            if result.since and is_moment(result.since):
                gauge.add(seconds_since_1970(result.since), host=host.host, rule=result.rule, status=result.status)
    return gauge


def _waiver_gauge(report: Report) -> Gauge:
    gauge = Gauge("waiver_expiry_timestamp_seconds", "When a waiver expires.")
    for waiver in report.waivers:
        if waiver.findings:
            gauge.add(
                seconds_since_1970(waiver.expires) + DAY_S,  # its last day counts in full
                rule=waiver.rule,
                hosts=",".join(waiver.hosts),
                subject=waiver.subject,
                owner=waiver.owner,
            )
    return gauge


def _table_gauge(report: Report) -> Gauge:
    gauge = Gauge("table_timestamp_seconds", "The day up to which a knowledge table is known.")
    for name, day in report.knowledge.items():
        gauge.add(seconds_since_1970(day), table=name)
    return gauge


def _bulletins_gauge(report: Report) -> Gauge:
    """Return the days of the hosts' vendors. A site without AMD devices needs no alert about AMD's bulletins."""
    gauge = Gauge("bulletins_timestamp_seconds", "The day up to which a vendor's security bulletins are covered.")
    for vendor, day in covered_until_for(report.hosts, report).items():
        gauge.add(seconds_since_1970(day), vendor=vendor)
    return gauge


def _single(name: str, help_text: str, value: int) -> Gauge:
    """Return a gauge that has one series and no labels."""
    gauge = Gauge(name, help_text)
    gauge.add(value)
    return gauge


def _escape(label_value: str | None) -> str:
    return escape_controls(label_value or "").replace("\\", "\\\\").replace('"', '\\"')
