from __future__ import annotations

from datetime import date, datetime, timezone

import click

from gpupolicy.cli import options


def _days(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    from gpupolicy.model import units

    try:
        return None if text is None else units.days(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("waivers", short_help="Check waivers, and list them by expiry.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--expiring", metavar="TIME", callback=_days, help="Only those that end within this time, or have: 30d.")
@options.as_of
@options.output_format
@options.output
def command(
    files: tuple[str, ...], expiring: float | None, as_of: date | None, output_format: str, output: str | None
) -> None:
    """Check waiver files, and list the waivers with the soonest expiry first. It exits with 0 if the files are valid.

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
    chosen = [waiver for waiver in waivers if expiring is None or waiver.days_left(today) <= expiring]
    if output_format == "json":
        write_json(waiver_views.document(chosen, today), output)
    else:
        write_lines(waiver_views.listing(chosen, len(waivers), expiring, today, screen(output)), output)
