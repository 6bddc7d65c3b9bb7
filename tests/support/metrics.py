"""The product's real metrics, for the tests of the alert rules and the dashboard.

A target is a dict from a series, as Prometheus names it after a scrape, to its value. The clock is set so that the
present is second 0: a timestamp's value is how far it lies ahead.
"""

import re
from dataclasses import replace
from datetime import timedelta
from functools import cache

import yaml

import gpupolicy
from gpupolicy import Snapshot, Waiver
from gpupolicy.model.report import Result
from gpupolicy.model.units import timestamp
from gpupolicy.nodecheck import metrics
from gpupolicy.nodecheck.hold_limit import LimitReached
from tests.support import reports
from tests.support.cases.devices import cap_lost
from tests.support.helpers import ROOT, TODAY, policy

NOW = 1_798_156_800  # the start of TODAY
HOUR, DAY = 3600, 86400
LIMIT = LimitReached(held=1, allowed=1)
RACK_FAILS = Result("power.budget", "fail", "high", "the rack may draw too much")
RACK_UNKNOWN = replace(RACK_FAILS, status="unknown")
RULE_FILE = ROOT / "monitoring/alerts.yml"
_CHANGES = {"good": None, "hot": cap_lost, "narrow": reports.narrow_uplink, "blind": reports.no_kernel_log}


def alert_rules():
    """Return each alert rule by its name."""
    groups = yaml.safe_load(RULE_FILE.read_text())["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


@cache
def _snapshot(kind):
    if kind == "down":
        return Snapshot("node", error="unreachable")
    return reports.snapshot("node", _CHANGES[kind])


def waiver(rule, hosts, days_left):
    return Waiver(rule, (hosts,), "ops", "A test.", (TODAY + timedelta(days_left)).isoformat())


def audit(name="capped", age_s=0, evidence_age_s=None, table_age_days=10, waivers=(), rack=(), **kinds):
    """Return the report of an audit. Each further keyword is a host: good, hot, narrow, blind or down."""
    collected_at = timestamp(NOW - (evidence_age_s or age_s))
    snapshots = []
    for host, kind in kinds.items():
        snapshot = replace(_snapshot(kind), host=host)
        if not snapshot.error:
            snapshot = replace(snapshot, collected_at=collected_at)
        snapshots.append(snapshot)
    loaded = _policy(name)
    only = ["power.cap", "pcie.link", "gpu.kernel_errors"]
    report = gpupolicy.evaluate(snapshots, [loaded], as_of=TODAY, waivers=waivers, only=only)
    knowledge = {**report.knowledge, "advisories": (TODAY - timedelta(table_age_days)).isoformat()}
    return replace(report, started_at=timestamp(NOW - age_s), knowledge=knowledge, results=tuple(rack))


def with_bulletins(report, **age_days):
    """Return the report as if it had checked each keyword's vendor against bulletins of that age."""
    days = {vendor: (TODAY - timedelta(age)).isoformat() for vendor, age in age_days.items()}
    rules = {**report.rules, "security.advisories": reports.mixed().rules["security.advisories"]}
    return replace(report, rules=rules, bulletins_until=days)


@cache
def _policy(name):
    return policy(f"name: {name}\npower: {{cap: 500 W}}")


def node_check(report, standing="in_service", duration_s=2, interval_s=None, **outcome):
    """Return the metrics of a node check."""
    return metrics.render(metrics.Outcome(report, standing, **outcome), duration_s, interval_s)


def samples(text):
    """Yield the name, the text of the labels and the value of each series."""
    for name, labels, value in re.findall(r"(?m)^(\w+)(?:\{(.*)\})? (\S+)$", text):
        yield name, labels, float(value)


def scraped(text, up=1, **target_labels):
    """Return the target that serves this text."""
    added = ",".join(f'{name}="{value}"' for name, value in target_labels.items())
    target = {f"up{{{added}}}": up}
    for name, labels, value in samples(text):
        series = f"{name}{{{added},{labels}".removesuffix(",") + "}"
        target[series] = value - NOW if name.endswith("_timestamp_seconds") else value
    return target


def agent(report, instance=None, interval_s=300, **check):
    """Return the target of an agent's pod."""
    node = report.hosts[0].host
    text = node_check(report, interval_s=interval_s, **check)
    return scraped(text, job="gpupolicy", instance=instance or f"pod-{node}", node=node)


def silent_agent(node, up):
    """Return the target of an agent that is down, or that serves an empty page."""
    return scraped("", up, job="gpupolicy", instance=f"pod-{node}", node=node)


def slurm(report, **check):
    """Return the target of a node_exporter that serves the Slurm check's file."""
    return scraped(node_check(report, **check), job="node", instance=report.hosts[0].host)


def textfile(report, instance="admin"):
    """Return the target of a node_exporter that serves the file of `gpupolicy audit`."""
    return scraped(gpupolicy.render(report, "prometheus"), job="node", instance=instance)


def no_textfile(instance, up=1):
    return scraped("", up, job="node", instance=instance)


def moves_with_the_clock(series):
    """Say whether each new audit renews this timestamp."""
    return series.startswith(("gpupolicy_audit_timestamp_seconds", "gpupolicy_host_collected_timestamp_seconds"))
