"""The audit as an HTML page. Only the filters and the details of a host need scripts."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

from gpupolicy.model.bulletins import covered_until
from gpupolicy.model.report import SEVERITIES, WORST_FIRST, Report
from gpupolicy.report import controls, evidence, results, rising, since, summary, waiver_views
from gpupolicy.report.html import heat_map, hosts, page, power, sections
from gpupolicy.report.phrases import bulletin_days, distinct

_SCRIPTS = (
    *page.SEARCH_SCRIPTS,
    "scripts/audit/data.js",
    "scripts/audit/topology.js",
    "scripts/audit/host.js",
    "scripts/audit/search.js",
    "scripts/audit/heat_map.js",
    "scripts/audit/found_evidence.js",
    "scripts/audit/filters.js",
)
_STYLES = (*page.SEARCH_STYLES, "styles/findings.css", "styles/heat_map.css", "styles/host.css")


def render(report: Report) -> Iterator[str]:
    """Return the report as pieces of one HTML page."""
    today = date.fromisoformat(report.as_of)
    rows = heat_map.rows(report)
    tallies = controls.rule_tallies(report)
    families = distinct(results.family_of(rule) for rule in report.rules if rule in tallies)
    findings = sections.findings(report)
    return page.render(
        "audit.html",
        _SCRIPTS,
        _STYLES,
        report=report,
        summary=summary,
        results=results,
        evidence=evidence,
        rising=rising,
        since=since,
        waiver_views=waiver_views,
        today=today,
        STATUSES=WORST_FIRST,
        SEVERITIES=SEVERITIES,
        verdict_counts=summary.verdict_counts(report),
        bulletin_days=bulletin_days(report),
        advisories_age_days=_advisories_age_days(report, today),
        findings=findings,
        rows=rows,
        row_numbers={row.host.host: number for number, row in enumerate(rows)},
        families=families,
        family_totals=heat_map.totals(rows, families),
        tallies=tallies,
        controls=controls.control_summaries(report, tallies),
        budgets=power.budgets(report),
        caps=power.caps(report),
        changes=sections.changes(report),
        data=hosts.script_data(report, [row.host for row in rows], findings),
    )


def _advisories_age_days(report: Report, today: date) -> int | None:
    """Return the age of the bulletins' coverage, if it ends on one day for every vendor."""
    days = set(covered_until(report).values())
    if len(days) != 1:
        return None
    return (today - date.fromisoformat(days.pop())).days
