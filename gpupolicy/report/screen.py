"""Text for a terminal: wrapped, coloured on request, and without control characters."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

import click

from gpupolicy.model.hostlist import fold_names

__all__ = ["Screen", "escape_controls", "fold_names"]

_COLOURS = {
    "fail": "red",
    "warn": "yellow",
    "waived": "cyan",
    "unknown": "magenta",
    "pass": "green",
}
_MIN_TEXT_WIDTH = 30


def escape_controls(text: str) -> str:
    """Return the text with control characters written as escapes, and tabs and newlines as spaces.

    Host names, model names and log lines come from the node, and a terminal must not obey them.
    """
    if text.isprintable():
        return text
    shown = []
    for character in text:
        if character.isprintable():
            shown.append(character)
        elif character in "\t\n":
            shown.append(" ")
        else:
            shown.append(repr(character)[1:-1])
    return "".join(shown)


@dataclass(frozen=True)
class Screen:
    """How to write for one terminal."""

    width: int = 100
    colour: bool = False
    verbose: bool = False

    def paint(self, text: str, status: str = "") -> str:
        """Return the text in bold and in the colour of a status, if colour is switched on."""
        if not self.colour:
            return text
        return click.style(text, fg=_COLOURS.get(status), bold=True)

    def limit(self, count: int) -> int | None:
        """Return how many items of a long list to show: `count`, or None for all if verbose."""
        if self.verbose:
            return None
        return count

    def header(self, banner: tuple[str, str], headline: str, rows: Mapping[str, str], indent: int) -> list[str]:
        """Return a view's first lines: the banner's word in its status's colour, the headline, and labelled rows."""
        word, status = banner
        lines = self.entry(word, headline, len(word) + 2, status)
        for label, text in rows.items():
            lines += self.entry(label, text, indent)
        return lines

    def entry(self, label: str, text: str, indent: int, status: str | None = None) -> list[str]:
        """Return the lines of `text`, wrapped and indented, with `label` in the margin."""
        text = escape_controls(text)
        width = max(self.width - indent, _MIN_TEXT_WIDTH)
        lines = [text]
        if len(text) > width:
            lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]

        padding = indent - len(label)
        if label:
            padding = max(padding, 1)
        if status is not None:
            label = self.paint(label, status)
        first_line = label + " " * padding + lines[0]
        return [first_line.rstrip()] + [" " * indent + line for line in lines[1:]]
