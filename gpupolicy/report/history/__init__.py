"""The formats of `gpupolicy history`. Each is a pure function from a `History` to text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gpupolicy.model.errors import InputError
from gpupolicy.report import HISTORY_FORMATS

if TYPE_CHECKING:
    from gpupolicy.model.history import History
    from gpupolicy.report.screen import Screen


def pieces(history: History, format: str, screen: Screen) -> Iterable[str]:
    """Return a history in a format, as pieces of text to write one after another."""
    if format not in HISTORY_FORMATS:
        raise InputError(f"'{format}' is not one of the formats of a history: {', '.join(HISTORY_FORMATS)}")
    if format == "html":
        from gpupolicy.report.html import history as page

        return page.render(history)
    if format == "csv":
        from gpupolicy.report.history import spreadsheet

        return spreadsheet.render(history)
    if format == "json":
        from gpupolicy.report.history import json_format

        return json_format.render(history)
    from gpupolicy.report.history import terminal

    return [terminal.render(history, screen)]
