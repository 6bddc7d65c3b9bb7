"""`gpupolicy history`: show what a history remembers, or prune it."""

from __future__ import annotations

from datetime import date, datetime, timezone
from functools import partial

import click

from gpupolicy.cli import options
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.report import HISTORY_FORMATS


@click.command("history", short_help="Show since when findings are open, and which ones come back.")
@click.argument("path", metavar="FILE", type=options.PATH)
@click.option(
    "--host",
    "hosts",
    metavar="LIST",
    multiple=True,
    help="Show only these hosts, with their timelines, as in 'gpu[001-008],gpu1*'. May be repeated.",
)
@click.option(
    "--rule",
    "rules",
    metavar="RULES",
    multiple=True,
    help="Show only these rules or families, as in gpu.ecc,pcie. May be repeated.",
)
@options.day_option("--since", "Leave out what was over before this day.")
@options.day_option("--until", "Show the fleet as it stood at the end of this day.")
@delivery(HISTORY_FORMATS, "history")
@options.day_option("--prune-before", "Delete what was over before this day, and show nothing.")
@click.option(
    "--forget",
    metavar="LIST",
    multiple=True,
    help="Delete these hosts with all their findings, and show nothing. May be repeated.",
)
def command(
    path: str,
    hosts: tuple[str, ...],
    rules: tuple[str, ...],
    since: date | None,
    until: date | None,
    prune_before: date | None,
    forget: tuple[str, ...],
    delivery: Delivery,
) -> None:
    """Show what the audits in a history say over time. `audit --history FILE` adds them.

    It shows the open findings by age, the boards that fail again and again, rising error counters, and the time to
    fix. Days are in UTC. The exit code is 0, whatever the findings.

    \b
    Examples:
      gpupolicy history fleet.db
      gpupolicy history fleet.db --host gpu05
      gpupolicy history fleet.db --until 2026-09-30 --format csv -o q3.csv
      gpupolicy history fleet.db --format html -o trend.html
      gpupolicy history fleet.db --prune-before 2025-01-01
    """
    if prune_before or forget:
        if hosts or rules or since or until or not delivery.is_default:
            raise click.UsageError("--prune-before and --forget delete, and take no option that selects or shows.")
        _delete(path, prune_before, forget)
        return

    from gpupolicy.history.reading import read
    from gpupolicy.model.history import Selection
    from gpupolicy.report.history import pieces

    delivery.prepare(history=path)
    selection = Selection(
        hosts=hosts,
        rules=tuple(options.split_at_commas(rules)),
        since=since.isoformat() if since else None,
        until=until.isoformat() if until else None,
    )
    delivery.send(partial(pieces, read(path, selection)))


def _delete(path: str, prune_before: date | None, forget: tuple[str, ...]) -> None:
    """Forget hosts, prune, and say what was deleted."""
    from gpupolicy.cli.output import note
    from gpupolicy.history import pruning
    from gpupolicy.model.errors import InputError
    from gpupolicy.model.units import count_of
    from gpupolicy.report.screen import fold_names

    if prune_before and prune_before > datetime.now(timezone.utc).date():
        raise InputError(f"--prune-before {prune_before} is in the future; no audit could be added until then")
    if forget:
        names, findings = pruning.forget(path, forget)
        note(f"Deleted {count_of(len(names), 'host')} and {count_of(findings, 'finding')}: {fold_names(names)}")
    if prune_before:
        findings = pruning.prune(path, prune_before.isoformat())
        note(f"Deleted the audits before {prune_before}, and {count_of(findings, 'finding')} fixed before then.")
