"""Where a report goes: one format to standard output or a file, and further ones into a folder."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from gpupolicy.report import Format
    from gpupolicy.report.screen import Screen

Command = Callable[..., None]


@dataclass(frozen=True)
class Delivery:
    format: str | None  # None: only what is saved
    output: str | None
    saved: Mapping[str, str]  # format: path
    verbose: bool

    def prepare(self, *inputs: str | None) -> None:
        """Before any host is contacted, so that a wrong path costs no run. Only a JSON report may replace an input."""
        from gpupolicy.cli.output import check_writable, refuse_overwrite
        from gpupolicy.storage import snapshots

        for format, path in ((self.format, self.output), *self.saved.items()):
            refuse_overwrite(path, *(one for one in inputs if one and not (format == "json" and one.endswith(".json"))))
        for folder in {os.path.dirname(path) or "." for path in self.saved.values()}:
            snapshots.prepare(folder)
        check_writable(self.output)

    def send(self, pieces: Callable[[str, Screen], Iterable[str]]) -> None:
        """A write that fails keeps none of the others from being made."""
        from gpupolicy.cli.output import note, screen, write

        problems: list[str] = []
        for format, path in (*([(self.format, self.output)] if self.format else []), *self.saved.items()):
            try:
                write(pieces(format, screen(path, self.verbose)), path, None if format == "terminal" else "utf-8")
            except InputError as error:
                problems += error.problems
            else:
                if path in self.saved.values():
                    note(f"Saved {path}")
        if problems:
            raise InputError(*problems)


def delivery(formats: Mapping[str, Format], stem: str) -> Callable[[Command], Command]:
    """The options that say where a report goes. The command gets them as one `delivery`."""

    def names(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str]:
        chosen = [name.strip().lower() for text in texts for name in text.split(",")]
        for name in chosen:
            if name not in formats:
                raise click.BadParameter(f"'{name}' is not one of {', '.join(formats)}{did_you_mean(name, formats)}")
        return chosen

    declared = (
        click.option(
            "--format", "format", type=click.Choice([*formats], case_sensitive=False), help="[default: terminal]"
        ),
        options.output,
        click.option(
            "--save",
            metavar="FORMATS",
            multiple=True,
            callback=names,
            help="Also write these into the report folder: html,json.",
        ),
        click.option(
            "--report-dir",
            type=click.Path(readable=False),
            metavar="DIR",
            help="The folder for --save.  [default: reports]",
        ),
        options.verbose,
    )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_delivery(
            format: str | None, output: str | None, save: list[str], report_dir: str | None, verbose: bool, **rest: Any
        ) -> None:
            if report_dir is not None and not save:
                raise click.UsageError("--report-dir needs --save, as in --save html,json.")
            meant = [name for name, one in formats.items() if (output or "").lower().endswith(one.suffix)]
            if not format and meant and meant != ["terminal"]:
                click.echo(f"note: writing the terminal format. For {meant[0]}, add --format {meant[0]}", err=True)
            saved = {name: os.path.join(report_dir or "reports", stem + formats[name].suffix) for name in save}
            command(delivery=Delivery(format or "terminal", output, saved, verbose), **rest)

        return options.stacked(declared, with_delivery)

    return decorate
