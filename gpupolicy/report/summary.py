"""What every format says about a host and about a whole report."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from gpupolicy.model.reading import Reason
from gpupolicy.model.report import WORST_FIRST, HostReport, PolicyRef, Report
from gpupolicy.model.units import count_of
from gpupolicy.report import evidence, hardware, results
from gpupolicy.report.phrases import join_present


class Banner(NamedTuple):
    """The word for a verdict, and the status whose colour and sign the word takes."""

    word: str
    status: str


VERDICTS = {
    "compliant": Banner("COMPLIANT", "pass"),
    "noncompliant": Banner("NON-COMPLIANT", "fail"),
    "incomplete": Banner("INCOMPLETE", "unknown"),
}
LIVE_SOURCES = {
    "local": "this machine, live",
    "inventory": "the inventory's hosts, live",
    "hosts": "the hosts named, live",
    "cluster": "the cluster's Nodes, live",
}
_SOURCES = {
    **LIVE_SOURCES,
    "image": "an unbooted image; its first boot is predicted, and rules that need a running node are skipped",
    "snapshots": "saved files",
    "demo": "a simulated fleet; no real machine was read",
}
_CHANGE_WORDS = {
    "new": "new",
    "fixed": "fixed",
    "open": "still open",
    "unconfirmed": "unconfirmed",
}


def why_unassessed(host: HostReport) -> str | None:
    """Return why no rule was checked on a host, or None if the host was assessed.

    Such a host must not look like a host without findings.
    """
    if host.error:
        return host.error
    if not host.results:
        return "no selected rule applies"
    if all(result.status == "skipped" for result in host.results):
        return "every selected rule is skipped"
    return None


def unassessed(report: Report) -> dict[str, list[str]]:
    """Return the names of the hosts that were not assessed, grouped by the reason."""
    hosts: dict[str, list[str]] = {}
    for host in report.hosts:
        reason = why_unassessed(host)
        if reason:
            hosts.setdefault(reason, []).append(host.host)
    return hosts


def host_verdict(host: HostReport) -> str:
    """Return "compliant", "non-compliant", "incomplete" or "not assessed"."""
    if why_unassessed(host):
        return "not assessed"
    return VERDICTS[host.verdict].word.lower()


def verdict_counts(report: Report) -> Counter[str]:
    """Return how many hosts have each `host_verdict`."""
    return Counter(host_verdict(host) for host in report.hosts)


def condition(host: HostReport, report: Report) -> str | None:
    """Return text such as "hardware sound, fails only for an old driver".

    An image has no condition, and neither has a host that was not assessed.
    """
    if not _is_assessed_node(host):
        return None
    text = f"hardware {hardware.WORDS[hardware.state_of(host)]}"
    if _fails_only_for_old_driver(host, report):
        text += ", fails only for an old driver"
    return text


def _is_assessed_node(host: HostReport) -> bool:
    return host.kind != "image" and not why_unassessed(host)


def _fails_only_for_old_driver(host: HostReport, report: Report) -> bool:
    if report.scope.only:
        return False  # a rule that `--only` left out might fail as well
    return hardware.fails_only_for_old_driver(host)


def host_line(host: HostReport, report: Report) -> str:
    """Return a host's name, verdict and hardware, and the kind and date of its evidence."""
    parts = (host_verdict(host), condition(host, report), evidence.of_host(host, report))
    return f"{host.host}: {join_present('; ', *parts)}"


def hardware_counts(report: Report) -> dict[hardware.State, int]:
    """Return how many of the assessed nodes have each hardware state, worst first."""
    counts: Counter[hardware.State] = Counter()
    for host in report.hosts:
        if _is_assessed_node(host):
            counts[hardware.state_of(host)] += 1
    return {state: counts[state] for state in hardware.WORDS if counts[state]}


def headline(report: Report) -> str:
    """Return the report in one sentence. It counts rules for one host, and hosts for a fleet."""
    if len(report.hosts) == 1:
        return _host_headline(report.hosts[0], report)
    return _fleet_headline(report)


def _host_headline(host: HostReport, report: Report) -> str:
    worst = results.worst_by_rule(host.results + report.results)
    if not worst:
        return f"{host.host}: not assessed"
    counts = Counter(result.status for result in worst.values())
    parts = [f"of {count_of(len(worst), 'rule')}"]
    for status in WORST_FIRST:
        if counts[status]:
            parts.append(f"{counts[status]} {results.STATUS_WORDS[status]}")
    return f"{host.host}: " + join_present("; ", ", ".join(parts), condition(host, report))


def _fleet_headline(report: Report) -> str:
    old_drivers = sum(_fails_only_for_old_driver(host, report) for host in report.hosts)
    verdicts = []
    for verdict, count in sorted(verdict_counts(report).items()):
        if verdict == "non-compliant" and old_drivers:
            verdicts.append(f"{count} {verdict} ({old_drivers} only for an old driver)")
        else:
            verdicts.append(f"{count} {verdict}")
    text = f"{count_of(len(report.hosts), 'host')}: {', '.join(verdicts)}"

    states = []
    for state, count in hardware_counts(report).items():
        states.append(f"{count} {hardware.WORDS[state]}")
    if states:
        text += f"; hardware: {', '.join(states)}"
    return text


def policies_used(report: Report) -> list[PolicyRef]:
    """Return the policies that applied to a host, or every policy if none did."""
    names = {host.policy for host in report.hosts}
    used = [policy for policy in report.policies if policy.name in names]
    return used or list(report.policies)


def policy_label(name: str, sha256: str, digits: int = 8) -> str:
    """Return text such as "h100 (sha256 9f2c41d0)"."""
    return f"{name} (sha256 {sha256[:digits]})"


def ignored_policies(report: Report) -> str | None:
    """Return a note that names the policies that were ignored, or None if none was."""
    names = []
    for policy in report.policies:
        if policy.ignored and policy.name != "baseline":
            names.append(policy.name)
    if not names:
        return None
    return (
        f"{', '.join(names)}: among several policies only those with a `match` apply. "
        "To add one to another, use `extends`"
    )


def scope(report: Report) -> str:
    """Return what was audited, and everything that limits how much the audit shows."""
    source = _SOURCES.get(report.scope.source, report.scope.source)
    kinds = evidence.kinds(report)
    if kinds:
        parts = [f"{source}: {kinds}", "another tool's output shows only a part of a node"]
    else:
        parts = [source]
    if any(host.privileged is False for host in report.hosts):
        parts.append("read without root")
    if report.scope.transport:
        parts.append(f"over {report.scope.transport}")
    if report.scope.limit:
        parts.append(f"limited to {report.scope.limit}")
    parts += evidence.age_phrases(report)
    older = _older_snapshots(report)
    if older:
        parts.append(older)
    if report.not_read:
        parts.append(f"{count_of(len(report.not_read), 'file')} not read")
    if report.scope.only:
        parts.append(f"only {', '.join(report.scope.only)}")
    parts.append(f"as of {report.as_of}")
    return "; ".join(parts)


def _older_snapshots(report: Report) -> str | None:
    """Return a phrase if checks were skipped because they are newer than a snapshot."""
    older = 0
    for host in report.hosts:
        if any(result.reason is Reason.OLDER_SNAPSHOT and result.status == "skipped" for result in host.results):
            older += 1
    if not older:
        return None
    if len(report.hosts) == 1:
        return "checks that are newer than the snapshot are skipped"
    return f"checks that are newer than the snapshot are skipped on {count_of(older, 'host')}"


def is_as_of_another_day(report: Report) -> bool:
    """Say whether `--as-of` named another day than the day on which the audit ran."""
    return report.as_of != report.started_at[:10]


def describe(host: HostReport) -> str:
    """Return text such as "8 x NVIDIA H100, driver 580.1 open, ubuntu 24.04, kernel 6.8.0"."""
    inventory = host.inventory
    if not inventory:
        return ""
    models: Counter[str] = Counter()
    for gpu in inventory["gpus"]:
        models[device_name(gpu["model"], gpu["vendor"], gpu["pci_id"])] += 1

    parts = []
    if models:
        parts.append(" + ".join(f"{count} x {model}" for model, count in models.items()))
    elif host.kind != "image" and not _gpu_count_is_unknown(host):
        parts.append("no accelerator")
    driver = inventory["driver"]
    if driver["version"]:
        parts.append(join_present(" ", "driver", driver["version"], driver["flavour"]))
    system = inventory["os"]
    parts.append(join_present(" ", system["id"], system["version"]))
    kernel_release = inventory["kernel"]["release"]
    if kernel_release:
        parts.append(f"kernel {kernel_release}")
    return join_present(", ", *parts)


def device_name(model: str | None, vendor: str, pci_id: str | None) -> str:
    """Return a device's model, or its vendor and PCI id if the model is not known."""
    return model or f"{vendor} {pci_id or 'device'}"


def _gpu_count_is_unknown(host: HostReport) -> bool:
    return any(result.rule == "gpu.count" and result.status == "unknown" for result in host.results)


def changes(report: Report) -> str | None:
    """Return the counts of changes since the previous report, or None if there is none."""
    if not report.previous:
        return None
    counts: Counter[str] = Counter(change.state for change in report.previous.changes)
    parts = [f"{counts[state]} {word}" for state, word in _CHANGE_WORDS.items()]
    if counts["swapped"]:
        parts.append(f"{count_of(counts['swapped'], 'part')} swapped")
    return f"since {report.previous.started_at[:10]}: {', '.join(parts)}"
