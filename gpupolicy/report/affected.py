"""The views of `gpupolicy advisories affected`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields

from gpupolicy.model.affected import Affected, HostAnswer
from gpupolicy.model.cve import STATES_WORST_FIRST, name_of_component
from gpupolicy.report import csv_table
from gpupolicy.report.phrases import days_by_vendor, join_present
from gpupolicy.report.screen import Screen, escape_controls, fold_names

_LABELS = {"affected": "affected", "unknown": "unknown", "fixed": "fixed", "not_applicable": "not applicable"}
_COLOURS = {"affected": "fail", "unknown": "unknown", "fixed": "pass", "not_applicable": ""}
_MARGIN = len("NOT APPLICABLE  ")


def terminal(affected: Affected, screen: Screen) -> Iterator[str]:
    """Yield the lines for a terminal. Hosts with the same answer share an entry."""
    rating = f"{affected.score}, {affected.severity}" if affected.score is not None else "score not known"
    yield screen.paint(escape_controls(f"{affected.cve} ({rating}), from {', '.join(affected.bulletins)}"))
    counts = Counter(host.status for host in affected.hosts)
    yield "Hosts: " + ", ".join(f"{counts[status]} {_LABELS[status]}" for status in STATES_WORST_FIRST)

    for status in STATES_WORST_FIRST:
        hosts_by_text: dict[str, list[str]] = {}
        for host in affected.hosts:
            if host.status == status:
                hosts_by_text.setdefault(_explanation(host), []).append(host.host)
        for text, names in hosts_by_text.items():
            yield ""
            yield from screen.entry(_LABELS[status].upper(), fold_names(names), _MARGIN, _COLOURS[status])
            yield from screen.entry("", text, _MARGIN)

    yield ""
    days = sorted(host.collected_at[:10] for host in affected.hosts if host.collected_at)
    if days:
        span = days[0] if days[0] == days[-1] else f"{days[0]} to {days[-1]}"
        yield escape_controls(f"The evidence is of {span}.")
    yield f"Security bulletins are covered up to {days_by_vendor(affected.bulletins_until)}."


def _explanation(host: HostAnswer) -> str:
    installed = None
    if host.component and host.version:
        installed = f"{name_of_component(host.component)} {host.version}"
    fixed = None
    if host.fixed:
        fixed = f"{host.fixed} or later is safe" if host.status == "unknown" else f"fixed in {host.fixed}"
    return join_present("; ", installed, fixed, host.note)


def csv(affected: Affected) -> Iterator[str]:
    """Yield the lines of a CSV file, with one row for each host."""
    shared = {"cve": affected.cve, "score": affected.score, "bulletins": " ".join(affected.bulletins)}
    until = {"bulletins_until": days_by_vendor(affected.bulletins_until)}
    columns = [*(field.name for field in fields(HostAnswer)), *shared, *until]
    return csv_table.table(columns, ({**vars(host), **shared, **until} for host in affected.hosts))
