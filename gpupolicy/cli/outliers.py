"""`gpupolicy outliers`: find the hosts that differ from their peers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command("outliers", short_help="List the hosts that differ from their peers.")
@options.source
@options.output_format
@options.output
def command(source: Source, output_format: str, output: str | None) -> None:
    """List the hosts that differ from other hosts with the same accelerator.

    It compares versions, firmware, topology and power caps. It needs no policy.

    \b
    Exit codes: 1 a host differs, 2 bad input,
    3 a host could not be read or has no peer to compare with, 0 otherwise.

    \b
    Examples:
      gpupolicy outliers -i inventory.yml --transport ssh
      gpupolicy outliers --snapshots last-night/
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import screen, write_json, write_lines
    from gpupolicy.collector.source import each_host, numbering
    from gpupolicy.compare import hosts
    from gpupolicy.compare.profile import Profile, profile
    from gpupolicy.model.report import EXIT_CODES
    from gpupolicy.report import comparisons

    errors: dict[str, str] = {}
    distinct_name = numbering()
    read_profile = partial(audit.with_facts, lambda _, facts: profile(facts))

    def profiles() -> Iterator[tuple[str, Profile]]:
        for host, host_profile, error in each_host(source, (), read_profile):
            if host_profile:
                yield distinct_name(host), host_profile
            else:
                errors[distinct_name(host)] = error or ""

    classes = hosts.outliers(profiles())
    if output_format == "json":
        write_json({"format": "gpupolicy.outliers/1", "classes": classes, "not_read": errors}, output)
    else:
        write_lines(comparisons.outliers(classes, errors, screen(output)), output)

    if any(peers.outliers for peers in classes):
        raise SystemExit(EXIT_CODES["noncompliant"])
    if errors or any(peers.unread or len(peers.hosts) == 1 for peers in classes):
        raise SystemExit(EXIT_CODES["incomplete"])
