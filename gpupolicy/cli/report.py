"""`gpupolicy report`: write a stored report in another format."""

from __future__ import annotations

import click

from gpupolicy.cli import options, remembering
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.report import FORMATS


@click.command("report", short_help="Write a stored JSON report in another format.")
@click.argument("path", metavar="REPORT.json", type=options.PATH)
@options.previous
@remembering.option
@delivery(FORMATS, "audit")
def command(path: str, previous: str | None, history: str | None, delivery: Delivery) -> None:
    """Write a stored JSON report in another format.

    No host is read, and the exit code is that of the audit that made the report. If you give a
    folder, the audit.json that `--save json` wrote into it is read.

    \b
    Examples:
      gpupolicy report reports/audit.json --format html -o audit.html
      gpupolicy report q4.json --previous q3.json --save html,csv
      gpupolicy report q3.json --history fleet.db
    """
    from gpupolicy import audit

    if previous is None:
        stored = audit.load_report(path)
    else:
        stored = audit.since(audit.load_report(previous), audit.load_report(path))
    delivery.prepare(path, previous, history=history)
    remembering.check(history)
    remembering.add_and_send(stored, history, delivery)
    delivery.warn_of_partial_bill(stored)
    raise SystemExit(stored.exit_code)
