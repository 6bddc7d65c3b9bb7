"""`gpupolicy report`: write a stored report in another format."""

from __future__ import annotations

from functools import partial

import click

from gpupolicy.cli import options
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.report import FORMATS


@click.command("report", short_help="Write a stored JSON report in another format.")
@click.argument("path", metavar="REPORT.json", type=options.PATH)
@options.previous
@delivery(FORMATS, "audit")
def command(path: str, previous: str | None, delivery: Delivery) -> None:
    """Write a stored JSON report in another format.

    No host is read, and the exit code is that of the audit that made the report. If you give a
    folder, the audit.json that `--save json` wrote into it is read.

    \b
    Examples:
      gpupolicy report reports/audit.json --format html -o audit.html
      gpupolicy report q4.json --previous q3.json --save html,csv
    """
    from gpupolicy import audit, report

    previous_report = None
    if previous is not None:
        previous_report = audit.load_report(previous)
    stored = audit.since(previous_report, audit.load_report(path))
    delivery.prepare(path, previous)
    delivery.send(partial(report.pieces, stored))
    delivery.warn_of_partial_bill(stored)
    raise SystemExit(stored.exit_code)
