"""Text for a terminal: wrapped, coloured on request, and with nothing in it that a terminal would obey."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

import click

from gpupolicy.model.hostlist import fold_names

__all__ = ["Screen", "escape_controls", "fold_names"]

_COLOURS = {"fail": "red", "warn": "yellow", "waived": "cyan", "unknown": "magenta", "pass": "green"}


def escape_controls(text: str) -> str:
    """Host names, model names and log lines come from the node."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c in "\t\n" else repr(c)[1:-1] for c in text)


@dataclass(frozen=True)
class Screen:
    width: int = 100
    colour: bool = False
    verbose: bool = False

    def paint(self, text: str, status: str = "") -> str:
        return click.style(text, fg=_COLOURS.get(status), bold=True) if self.colour else text

    def entry(self, label: str, text: str, indent: int, status: str | None = None) -> list[str]:
        """`text` wraps at column `indent`, with `label` in the margin."""
        width = max(self.width - indent, 30)
        first, *rest = textwrap.wrap(escape_controls(text), width, break_long_words=False, break_on_hyphens=False) or [
            ""
        ]
        margin = label if status is None else self.paint(label, status)
        return [
            f"{margin}{' ' * max(indent - len(label), int(bool(label)))}{first}".rstrip(),
            *(" " * indent + line for line in rest),
        ]
