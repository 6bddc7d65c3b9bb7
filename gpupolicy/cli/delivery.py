"""Where a report goes: one format to standard output or a file, and more formats into a folder."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import options
from gpupolicy.cli.options import Command
from gpupolicy.model.errors import InputError, did_you_mean
from gpupolicy.report import BILL_FORMAT

if TYPE_CHECKING:
    from gpupolicy.model.report import Report
    from gpupolicy.report import Format
    from gpupolicy.report.screen import Screen


@dataclass(frozen=True)
class Delivery:
    """The formats in which a report is written, and the path of each."""

    format: str | None  # None: write only the saved formats
    output: str | None  # None: standard output
    saved: Mapping[str, str]  # the path of each format that --save names
    verbose: bool

    @property
    def has_bill(self) -> bool:
        """Whether a bill of materials is among the formats."""
        return self.format == BILL_FORMAT or BILL_FORMAT in self.saved

    @property
    def is_default(self) -> bool:
        """Whether only the terminal's format is written, to standard output."""
        return self.format == "terminal" and not self.output and not self.saved

    def warn_of_partial_bill(self, report: Report) -> None:
        """Say on standard error what the bill of materials lacks, if one is written."""
        if not self.has_bill:
            return
        from gpupolicy.cli.output import note
        from gpupolicy.report.cyclonedx.gaps import why_incomplete

        why = why_incomplete(report)
        if why:
            note(f"warning: the bill of materials is incomplete: {why}")

    def prepare(self, *inputs: str | None, history: str | None = None) -> None:
        """Check the output paths and make their folders. `inputs` are the files that the command reads.

        Call this before any host is contacted, so that a wrong path does not waste a run.
        No input may be overwritten, except that a JSON report may replace a JSON file. Nor may the history,
        whatever its name, and even if it is yet to be made.
        """
        from gpupolicy.cli.output import check_writable, refuse_overwrite

        for format, path in self._targets():
            if path and history and os.path.realpath(path) == os.path.realpath(history):
                raise InputError(f"{path}: is the history, and would be overwritten")
            for input_path in inputs:
                if input_path and not (format == "json" and input_path.endswith(".json")):
                    refuse_overwrite(path, input_path)
        for path in self.saved.values():
            from gpupolicy.storage import snapshots  # a query of a history starts sooner without it

            snapshots.prepare(os.path.dirname(path) or ".")
        check_writable(self.output)

    def send(self, render: Callable[[str, Screen], Iterable[str]]) -> None:
        """Write the report in each format. If one write fails, the others are still made."""
        from gpupolicy.cli.output import note, screen, write

        problems: list[str] = []
        for format, path in self._targets():
            encoding = None if format == "terminal" else "utf-8"
            try:
                write(render(format, screen(path, self.verbose)), path, encoding)
            except InputError as error:
                problems += error.problems
                continue
            if path in self.saved.values():
                note(f"Saved {path}")
        if problems:
            raise InputError(*problems)

    def _targets(self) -> list[tuple[str, str | None]]:
        """Return each format that is to be written, with its path."""
        targets: list[tuple[str, str | None]] = []
        if self.format:
            targets.append((self.format, self.output))
        targets.extend(self.saved.items())
        return targets


def delivery(formats: Mapping[str, Format], stem: str) -> Callable[[Command], Command]:
    """Return a decorator that adds the options that say where a report goes.

    The command gets them as one `delivery` argument. `stem` names the saved files: audit.html.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_delivery(
            format: str | None,
            output: str | None,
            save: list[str],
            report_dir: str | None,
            verbose: bool,
            **arguments: Any,
        ) -> None:
            if report_dir is not None and not save:
                raise click.UsageError("--report-dir needs --save, as in --save html,json.")
            if output and not format:
                _note_forgotten_format(output, formats)
            saved = {}
            for name in save:
                saved[name] = os.path.join(report_dir or "reports", stem + formats[name].suffix)
            command(delivery=Delivery(format or "terminal", output, saved, verbose), **arguments)

        return options.stacked(_delivery_options(formats), with_delivery)

    return decorate


def _delivery_options(formats: Mapping[str, Format]) -> list[Callable[[Any], Any]]:
    def parse_save(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str]:
        names = [name.lower() for name in options.split_at_commas(texts)]
        for name in names:
            if name not in formats:
                hint = did_you_mean(name, formats)
                raise click.BadParameter(f"'{name}' is not one of {', '.join(formats)}{hint}")
        return names

    return [
        click.option(
            "--format",
            type=click.Choice(list(formats), case_sensitive=False),
            help="The format of the report.  [default: terminal]",
        ),
        options.output,
        click.option(
            "--save",
            metavar="FORMATS",
            multiple=True,
            callback=parse_save,
            help="Also save the report in these formats, as in html,json.",
        ),
        click.option(
            "--report-dir",
            type=options.PATH,
            metavar="DIR",
            help="The folder that --save writes to.  [default: reports]",
        ),
        options.verbose,
    ]


def _note_forgotten_format(output: str, formats: Mapping[str, Format]) -> None:
    """Point out that `-o audit.html` alone does not write HTML."""
    fitting = [name for name in formats if output.lower().endswith(formats[name].suffix)]
    if fitting and fitting != ["terminal"]:
        name = max(fitting, key=lambda name: len(formats[name].suffix))  # .cdx.json says more than .json
        click.echo(f"note: writing the terminal format. For {name}, add --format {name}", err=True)
