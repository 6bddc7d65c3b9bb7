"""Chooses the format of an energy report."""

from __future__ import annotations

import json
from collections.abc import Iterable

from gpupolicy.model.energy import FORMAT, EnergyReport
from gpupolicy.model.to_json import plain
from gpupolicy.report.energy import spreadsheet, terminal
from gpupolicy.report.screen import Screen

_LARGE_FLEET = 50  # hosts, from which the JSON is not indented


def pieces(report: EnergyReport, format: str, screen: Screen) -> Iterable[str]:
    """Return an energy report in a format, as pieces of text to write one after another."""
    if format == "html":
        from gpupolicy.report.html import energy

        return energy.render(report)
    if format == "json":
        return [_json(report) + "\n"]
    if format == "csv":
        return spreadsheet.render(report)
    return [terminal.render(report, screen)]


def _json(report: EnergyReport) -> str:
    document = {"format": FORMAT, **plain(report)}
    if len(report.hosts) >= _LARGE_FLEET:
        return json.dumps(document)
    return json.dumps(document, indent=1)
