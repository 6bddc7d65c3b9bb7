from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command("outliers", short_help="Name the hosts that differ from their peers.")
@options.source
@options.output_format
@options.output
def command(source: Source, output_format: str, output: str | None) -> None:
    """Name the hosts that differ from others with the same accelerator, in versions, firmware, topology or caps.

    It needs no policy. The exit code is 1 if a host differs, and else 3 if one could not be read or has no peer.

    \b
    Examples:
      gpupolicy outliers -i inventory.yml --transport ssh
      gpupolicy outliers --snapshots last-night/
    """
    from collections.abc import Iterator
    from functools import partial

    from gpupolicy import audit
    from gpupolicy.cli.output import screen, write_json, write_lines
    from gpupolicy.collector import source as sources
    from gpupolicy.compare import hosts
    from gpupolicy.compare.profile import Profile, profile
    from gpupolicy.report import comparisons

    errors: dict[str, str] = {}
    distinct = sources.numbering()

    def profiles() -> Iterator[tuple[str, Profile]]:
        for host, found, error in sources.each_host(
            source, (), partial(audit.with_facts, lambda _, facts: profile(facts))
        ):
            if found:
                yield distinct(host), found
            else:
                errors[distinct(host)] = error or ""

    classes = hosts.outliers(profiles())
    if output_format == "json":
        write_json({"format": "gpupolicy.outliers/1", "classes": classes, "not_read": errors}, output)
    else:
        write_lines(comparisons.outliers(classes, errors, screen(output)), output)
    incomplete = errors or any(found.unread or len(found.hosts) == 1 for found in classes)
    raise SystemExit(1 if any(found.outliers for found in classes) else 3 if incomplete else 0)
