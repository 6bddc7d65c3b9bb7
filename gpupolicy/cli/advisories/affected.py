"""`gpupolicy advisories affected`: list the hosts that have a CVE."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.model.cve import CVE_ID, spelt_as_usual

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


def _parse_cve(text: str) -> str:
    cve = spelt_as_usual(text)
    if not CVE_ID.fullmatch(cve):
        raise ValueError(f"'{text[:40]}' is not a CVE, such as CVE-2026-47591")
    return cve


@click.command("affected", short_help="List the hosts as affected, fixed, not applicable or unknown.")
@click.argument("cve", callback=options.checked_by(_parse_cve))
@options.source
@options.terminal_json_or("csv")
@options.output
def command(cve: str, source: Source, output_format: str, output: str | None) -> None:
    """List each host as affected by a CVE, fixed, not applicable or unknown.

    It needs no policy, and waivers do not change its answer.

    \b
    Exit codes: 1 a host is affected, 2 bad input or a CVE that the table
    does not have, 3 a host is unknown, 0 otherwise.

    \b
    Examples:
      gpupolicy advisories affected CVE-2026-47591 --snapshots last-night/
      gpupolicy advisories affected CVE-2025-23266 -i inventory.yml --format csv
    """
    from gpupolicy.audit.affected import find_affected
    from gpupolicy.cli.output import check_writable, screen, write, write_json, write_lines
    from gpupolicy.model.affected import FORMAT
    from gpupolicy.report import affected as views

    check_writable(output)
    affected = find_affected(cve, source)
    if output_format == "json":
        write_json({"format": FORMAT, **vars(affected)}, output)
    elif output_format == "csv":
        write(views.csv(affected), output, "utf-8")
    else:
        write_lines(views.terminal(affected, screen(output)), output)
    raise SystemExit(affected.exit_code)
