"""`gpupolicy demo`: a tour of the commands, and the reports of a simulated fleet."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.report import ENERGY_FORMATS, FORMATS

if TYPE_CHECKING:
    from gpupolicy.report.screen import Screen


@click.command("demo", short_help="Take a short tour on a simulated fleet. No GPU is needed.")
@click.option(
    "--files",
    type=options.PATH,
    metavar="DIR",
    help="Keep the tour's files in this new or empty folder, to try its commands there.",
)
@click.option(
    "--energy",
    "only_energy",
    is_flag=True,
    help="Write only the energy report, in any of its formats.",
)
@delivery(FORMATS, "demo")
def command(files: str | None, only_energy: bool, delivery: Delivery) -> None:
    """Take a short tour of gpupolicy on a simulated fleet. No GPU is needed.

    The tour runs real commands on simulated files, in a temporary folder. Some hosts are broken on
    purpose, but the exit code is 0.

    With --verbose, the fleet's whole audit and energy report take the tour's place. Another --format
    gives the audit. --save writes both reports, and --save html also the history and the sweep.

    \b
    Examples:
      gpupolicy demo --save html
      gpupolicy demo --files tour
      gpupolicy demo --energy --format json
    """
    if only_energy and delivery.format not in ENERGY_FORMATS:
        raise click.UsageError(f"The energy report's formats are {', '.join(ENERGY_FORMATS)}.")
    if only_energy and files:
        raise click.UsageError("--files belongs to the tour, and does not go with --energy.")
    if only_energy:
        delivery.prepare()
        _send_energy(delivery)
        return

    from gpupolicy.cli.demo import shell
    from gpupolicy.cli.output import note

    if files:
        shell.check_empty(files)
    delivery.prepare()
    shows_tour = delivery.format == "terminal" and not delivery.verbose
    needs_tour = shows_tour or bool(files) or "html" in delivery.saved
    pages: dict[str, str] = {}
    if needs_tour and not files and not shell.has_temporary_folder():
        note("note: the tour is left out, because no temporary folder can be made. Give it one with --files.")
    elif needs_tour:
        text, pages = _take_tour(files, delivery)
        if shows_tour:
            replace(delivery, saved={}).send(lambda _format, _screen: [text])
            delivery = replace(delivery, format=None)

    if delivery.format or delivery.saved:
        _send_audit(delivery)
    if delivery.saved:
        _send_energy(replace(delivery, format=None))
    for name, page in pages.items():
        _save_page(page, _path_beside(delivery.saved["html"], name))


def _take_tour(files: str | None, delivery: Delivery) -> tuple[str, dict[str, str]]:
    """Return the tour's text, and its pages by name if HTML is saved."""
    from gpupolicy.cli.demo import shell, tour
    from gpupolicy.cli.output import screen

    is_terminal = delivery.output in (None, "-") and sys.stdout.isatty()
    with shell.among_tour_files(files):
        text = tour.render(screen(delivery.output), is_terminal, files)
        if "html" in delivery.saved:
            return text, tour.pages()
        return text, {}


def _send_audit(delivery: Delivery) -> None:
    """Write the fleet's audit. The terminal format also has the energy report."""
    from gpupolicy import demo, report
    from gpupolicy.report import energy_formats

    audit_report = demo.run()

    def render(format: str, screen: Screen) -> Iterator[str]:
        yield from report.pieces(audit_report, format, screen)
        if format == "terminal":
            yield "\n\n"
            yield from energy_formats.pieces(demo.energy(), format, screen)

    delivery.send(render)


def _send_energy(delivery: Delivery) -> None:
    from gpupolicy import demo
    from gpupolicy.report import energy_formats

    saved = {}
    for format, path in delivery.saved.items():
        if format in ENERGY_FORMATS:
            saved[format] = _path_beside(path, "energy")
    replace(delivery, saved=saved).send(partial(energy_formats.pieces, demo.energy()))


def _save_page(page: str, path: str) -> None:
    Delivery(None, None, {"html": path}, verbose=False).send(lambda _format, _screen: [page])


def _path_beside(path: str, name: str) -> str:
    """Return demo-energy.html for demo.html and the name `energy`."""
    stem, suffix = os.path.splitext(path)
    return f"{stem}-{name}{suffix}"
