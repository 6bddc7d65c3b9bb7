"""The audit as a page for a reviewer. All but the filters and a host's details can be read without scripts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import date

from gpupolicy.model.host_summary import checked
from gpupolicy.model.report import SEVERITIES, WORST_FIRST, Report
from gpupolicy.report import evidence, summary, waiver_views
from gpupolicy.report.html import hosts, page, sections


def render(report: Report) -> Iterator[str]:
    inventories = {host.host: checked(host.inventory) for host in report.hosts}
    rows, tallies, today = sections.heat_map(report), sections.tallies(report), date.fromisoformat(report.as_of)
    families = list(dict.fromkeys(map(sections.family_of, (rule for rule in report.rules if rule in tallies))))
    advisories = report.knowledge.get("advisories")
    return page.render(
        "audit.html",
        ("page.js", "topology.js", "host.js", "filters.js"),
        report=report,
        summary=summary,
        evidence=evidence,
        waiver_views=waiver_views,
        today=today,
        STATUSES=WORST_FIRST,
        SEVERITIES=SEVERITIES,
        standings=Counter(map(summary.standing, report.hosts)),
        advisories_age=advisories and (today - date.fromisoformat(advisories)).days,
        findings=sections.findings(report),
        rows=rows,
        numbers={row.host.host: number for number, row in enumerate(rows)},
        families=families,
        totals={f: Counter(row.cells[f].status for row in rows if f in row.cells) for f in families},
        tallies=tallies,
        unjudged={rule for rule, tally in tallies.items() if set(+tally.hosts) <= {"skipped", "unknown"}},
        budgets=sections.budgets(report),
        controls=list(sections.controls(report, tallies)),
        caps=sections.caps(report, inventories),
        changes=sections.changes(report.previous.changes if report.previous else ()),
        data={**hosts.data(report, [row.host for row in rows], inventories), "signs": page.SIGNS},
    )
