"""`gpupolicy demo`: both reports, for a simulated fleet."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.report import ENERGY_FORMATS, FORMATS

if TYPE_CHECKING:
    from gpupolicy.report.screen import Screen


@click.command("demo", short_help="Audit a small simulated fleet, and report its energy.")
@click.option(
    "--energy",
    "only_energy",
    is_flag=True,
    help="Write only the energy report, in any of its formats.",
)
@delivery(FORMATS, "demo")
def command(only_energy: bool, delivery: Delivery) -> None:
    """Audit a small simulated fleet, and report a week of its energy. No GPU is needed.

    Some of the hosts are broken on purpose, but the exit code is 0. Both reports come from the
    real engine. The terminal format shows both reports, and --save writes both.

    \b
    Examples:
      gpupolicy demo --save html
      gpupolicy demo --energy --format json
    """
    from gpupolicy import demo, report
    from gpupolicy.report import energy_formats

    if only_energy and delivery.format not in ENERGY_FORMATS:
        raise click.UsageError(f"The energy report's formats are {', '.join(ENERGY_FORMATS)}.")
    delivery.prepare()
    render_energy = partial(energy_formats.pieces, demo.energy())
    energy_delivery = replace(delivery, saved=_energy_paths(delivery))
    if only_energy:
        energy_delivery.send(render_energy)
        return

    audit_report = demo.run()

    def render_audit(format: str, screen: Screen) -> Iterator[str]:
        yield from report.pieces(audit_report, format, screen)
        if format == "terminal":
            yield "\n\n"
            yield from render_energy(format, screen)

    delivery.send(render_audit)
    replace(energy_delivery, format=None).send(render_energy)


def _energy_paths(delivery: Delivery) -> dict[str, str]:
    """Return where each format of the energy report is saved: demo-energy.html beside demo.html."""
    paths = {}
    for format, path in delivery.saved.items():
        if format in ENERGY_FORMATS:
            stem, suffix = os.path.splitext(path)
            paths[format] = f"{stem}-energy{suffix}"
    return paths
