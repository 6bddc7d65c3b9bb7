"""Each host's details, as data for the page's script. What hosts share is stored once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from gpupolicy.model import evidence_age
from gpupolicy.model.host_summary import Inventory
from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.model.units import show_watts
from gpupolicy.report import evidence, summary
from gpupolicy.report.html import topology
from gpupolicy.report.screen import escape_controls


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return escape_controls(value) if isinstance(value, str) else value


def _facts(host: HostReport, report: Report, inventory: Inventory | None) -> dict[str, str | None]:
    facts = {"Node": summary.describe(host), "Policy": host.policy}
    if inventory:
        facts["Condition"] = summary.condition(host, report)
        runtimes = (f"{name} {' and '.join(versions)}" for name, versions in inventory["runtime"].items())
        facts |= {
            "Next kernel": inventory["kernel"]["next"],
            "BIOS": inventory["bios"],
            "Runtimes": ", ".join(runtimes),
        }
    return {label: text for label, text in facts.items() if text}


def _devices(inventory: Inventory) -> list[list[str]]:
    return [
        [
            "\u2013" if value is None else str(value)
            for value in (
                gpu["address"],
                gpu["model"],
                gpu["firmware"],
                gpu["memory_mib"] and f"{gpu['memory_mib']} MiB",
                gpu["power"]["limit_w"] and show_watts(gpu["power"]["limit_w"]),
                gpu["iommu"],
            )
        ]
        for gpu in inventory["gpus"]
    ]


def data(report: Report, hosts: Sequence[HostReport], inventories: Mapping[str, Inventory | None]) -> dict[str, Any]:
    numbers: dict[str, int] = {}
    pool: list[Any] = []
    is_replay = evidence_age.of_report(report) is not None

    def pooled(value: Any) -> int:
        number = numbers.setdefault(repr(value), len(pool))
        if number == len(pool):
            pool.append(_printable(value))
        return number

    @cache
    def result(one: Result) -> int:
        details = [pooled(pair) for pair in summary.details(one, report).items()]
        return pooled([one.status, one.severity, one.rule, one.subject, pooled(one.message), details])

    def entry(host: HostReport) -> dict[str, Any]:
        inventory = inventories.get(host.host)
        read = host.collected_at or ""
        if host.inventory and (is_replay or host.origin):
            read = evidence.of_host(host, report)
        if host.privileged is False:
            read += " without root"
        return {
            "name": escape_controls(host.host),
            "standing": pooled(
                [summary.standing(host), summary.VERDICTS[host.verdict][1], summary.why_unassessed(host)]
            ),
            "read": escape_controls(read),
            "facts": pooled(_facts(host, report, inventory)),
            "devices": pooled(_devices(inventory) if inventory else []),
            "topology": pooled(topology.tree(inventory, host.results) if inventory else []),
            "results": [result(one) for one in sorted(host.results, key=summary.rank)],
        }

    return {"hosts": [entry(host) for host in hosts], "pool": pool}
