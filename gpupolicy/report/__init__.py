"""The output formats. Each format is a pure function from a report to text."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.model.report import Report
    from gpupolicy.report.screen import Screen


class Format(NamedTuple):
    """The module that renders a format, and the suffix of the format's files."""

    module: str  # imported only when it is used
    suffix: str


# The formats that show an audit's results.
RESULT_FORMATS = {
    "terminal": Format("terminal", ".txt"),
    "json": Format("json_format", ".json"),
    "html": Format("html.audit", ".html"),
    "junit": Format("junit", ".xml"),
    "sarif": Format("sarif", ".sarif"),
    "csv": Format("spreadsheet", ".csv"),
    "markdown": Format("markdown", ".md"),
    "prometheus": Format("prometheus", ".prom"),
    "line": Format("line", ".line"),
    "oscal": Format("oscal.document", ".oscal.json"),
}
BILL_FORMAT = "cyclonedx"
FORMATS = {**RESULT_FORMATS, BILL_FORMAT: Format("cyclonedx.document", ".cdx.json")}
ENERGY_FORMATS = {name: FORMATS[name] for name in ("terminal", "json", "csv", "html")}
SWEEP_FORMATS = ENERGY_FORMATS
HISTORY_FORMATS = {name: FORMATS[name] for name in ("terminal", "json", "csv", "html")}


def pieces(report: Report, format: str, screen: Screen | None = None) -> Iterable[str]:
    """Return an audit report in a format, as pieces of text to write one after another."""
    if format not in FORMATS:
        raise InputError(f"'{format}' is not one of the formats: {', '.join(FORMATS)}")
    module = import_module(f"gpupolicy.report.{FORMATS[format].module}")
    render: Callable[..., Iterable[str]] = module.render
    if format == "terminal":
        return render(report, screen)
    return render(report)
