"""`gpupolicy waivers`: check files of waivers, and list the waivers."""

from __future__ import annotations

from datetime import date, datetime, timezone

import click

from gpupolicy.cli import options
from gpupolicy.model import units


@click.command("waivers", short_help="Check files of waivers, and list the waivers by expiry date.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--expiring",
    metavar="TIME",
    callback=options.parsed_with(units.days),
    help="List only the waivers that have expired, or will expire within this time, as in 30d.",
)
@options.as_of
@options.output_format
@options.output
def command(
    files: tuple[str, ...],
    expiring: float | None,
    as_of: date | None,
    output_format: str,
    output: str | None,
) -> None:
    """Check files of waivers, and list the waivers. The one that expires first comes first.

    The exit code is 0 if the files are valid, even if a waiver has expired.

    \b
    Example:
      gpupolicy waivers waivers.yaml --expiring 30d
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import refuse_overwrite, screen, write_json, write_lines
    from gpupolicy.report import waiver_views

    refuse_overwrite(output, *files)
    today = as_of or datetime.now(timezone.utc).date()
    waivers = sorted(audit.load_waivers(files), key=lambda waiver: waiver.expires)
    listed = waivers
    if expiring is not None:
        listed = [waiver for waiver in waivers if waiver.days_left(today) <= expiring]

    if output_format == "json":
        write_json(waiver_views.document(listed, today), output)
    else:
        lines = waiver_views.listing(listed, len(waivers), expiring, today, screen(output))
        write_lines(lines, output)
