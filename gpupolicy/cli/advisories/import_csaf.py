"""`gpupolicy advisories import`: turn NVIDIA's CSAF files into a site table."""

from __future__ import annotations

from datetime import datetime, timezone

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError


@click.command("import", short_help="Turn NVIDIA's CSAF files into a table for --knowledge.")
@click.argument("sources", metavar="PATH-OR-URL...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=options.PATH,
    required=True,
    help="The table to write. Its name must contain 'advisories'. - is standard output.",
)
@click.option(
    "--covers-until",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="State that no bulletin up to this day is missing, as in 2026-10-31. "
    "By default it is the day of the newest bulletin, if the input is a whole copy.",
)
def command(sources: tuple[str, ...], output: str, covers_until: datetime | None) -> None:
    """Turn NVIDIA's security bulletins into a table for --knowledge.

    Give CSAF files, folders, or a zip or tar archive of github.com/NVIDIA/product-security, as paths or URLs. A fix
    that cannot be read for certain is listed, and an audit then warns of it.

    \b
    Exit codes: 0 the table is written, 2 bad input or no readable bulletin,
    3 the table is written, but a file could not be read.

    \b
    Example:
      gpupolicy advisories import product-security/ -o nvidia-advisories.yaml
    """
    from gpupolicy.cli.output import check_writable, note, refuse_overwrite, write
    from gpupolicy.csaf import importer, summary, table_file
    from gpupolicy.model.report import EXIT_CODES

    today = datetime.now(timezone.utc).date()
    stated_day = covers_until.date() if covers_until else None
    if stated_day and stated_day > max(today, datetime.now().astimezone().date()):
        raise InputError(f"--covers-until: {stated_day} is in the future")
    check_writable(output)
    refuse_overwrite(output, *sources)
    if output != "-":
        table_file.check_name(output)

    imported = importer.import_bulletins(sources, today, stated_day)
    write(table_file.render(imported), output)
    for line in summary.lines(imported, is_day_stated=stated_day is not None):
        note(line)
    if output != "-":
        note(f"Wrote {output}. To use it, give `audit` the option --knowledge {output}")
    if imported.files.not_read:
        raise click.exceptions.Exit(EXIT_CODES["incomplete"])
