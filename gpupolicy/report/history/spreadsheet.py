"""A history as CSV: a row for each finding."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields

from gpupolicy.model.history import Finding, History
from gpupolicy.report.csv_table import table

_COLUMNS = tuple(field.name for field in fields(Finding))


def render(history: History) -> Iterator[str]:
    """Return the lines of the findings as CSV. The columns are the fields of a finding in the JSON."""
    return table(_COLUMNS, (vars(finding) for finding in history.findings))
