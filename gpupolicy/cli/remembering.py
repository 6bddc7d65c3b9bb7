"""The `--history` option of `audit` and `report`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.cli.delivery import Delivery
    from gpupolicy.history.dating import LeftOut
    from gpupolicy.model.report import Report

option = click.option(
    "--history",
    type=options.PATH,
    metavar="FILE",
    help="Add the audit to this history, and say since when each finding is open. The file is made if it is missing.",
)


def check(history: str | None) -> None:
    """Refuse a history that cannot be written. Call this before any host is contacted."""
    if history is not None:
        from gpupolicy.history.database import check_writable

        check_writable(history)


def add_and_send(report: Report, history: str | None, delivery: Delivery) -> None:
    """Add a report to the history, if there is one, and write it in each format.

    If it cannot be added, it is still written, so that `report --history` can add it later.
    """
    from gpupolicy.report import pieces

    if history is None:
        delivery.send(partial(pieces, report))
        return

    from gpupolicy.history.adding import add

    try:
        added = add(history, report)
    except InputError as error:
        delivery.send(partial(pieces, report))
        raise InputError(*error.problems, "The audit was not added to the history.") from None
    delivery.send(partial(pieces, added.report))
    _warn_of(added.left_out)


def _warn_of(left_out: list[LeftOut]) -> None:
    from gpupolicy.cli.output import note
    from gpupolicy.report.screen import fold_names

    hosts_by_reason: dict[str, list[str]] = {}
    for host, why in left_out:
        hosts_by_reason.setdefault(why, []).append(host)
    for why, hosts in hosts_by_reason.items():
        note(f"warning: not added to the history, since {why}: {fold_names(hosts)}")
