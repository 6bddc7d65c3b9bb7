"""The energy report as an HTML page."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.model.energy import EnergyReport
from gpupolicy.report.energy import figures, findings, summary, tables
from gpupolicy.report.html import chart, page


def render(report: EnergyReport) -> Iterator[str]:
    """Return the report as pieces of one HTML page."""
    word, tone = summary.banner(report)
    rack_rows = [tables.budget_cells(rack) for rack in report.racks]
    return page.render(
        "energy.html",
        ("page.js",),
        report=report,
        summary=summary,
        figures=figures,
        word=word,
        tone=tone,
        findings=findings.group_findings(report),
        gaps=findings.group_gaps(report),
        drawings=[chart.draw(series) for series in report.charts if series.points],
        frame=(chart.LEFT, chart.RIGHT, chart.TOP, chart.BOTTOM),
        rack_rows=tables.without_empty_columns(rack_rows),
        rack_scale_w=_rack_scale_w(report),
        host_rows=tables.host_rows(report),
        device_rows={host.host: tables.device_rows(host, "Device") for host in report.hosts},
    )


def _rack_scale_w(report: EnergyReport) -> float:
    """Return the power at the right edge of the racks' bars, a little above the largest figure."""
    sizes = []
    for rack in report.racks:
        for watts in (rack.provisioned_w, rack.budget_w, rack.mean_w):
            if watts:
                sizes.append(watts)
    return max(sizes, default=1) * 1.02
