"""`gpupolicy collect`: save a snapshot of each host."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.collector.inventory import Host
    from gpupolicy.collector.source import Source


@click.command("collect", short_help="Save a snapshot of each host, to audit later.")
@options.policies
@options.source
@click.option(
    "-o",
    "--output",
    required=True,
    type=options.PATH,
    metavar="DIR",
    help="The folder to write to. For one host, you can give a file instead: NAME.json or NAME.json.gz.",
)
def command(names: tuple[str, ...], source: Source, output: str) -> None:
    """Save a snapshot of each host, for `audit --snapshots`, `diff`, `outliers` and `energy`.

    No policy is checked. If you give one, the sysctls, packages and scheduler that it names are
    collected too. A snapshot also has what a bill of materials needs. If the run is interrupted,
    each host that was not reached gets a snapshot that says so.

    \b
    Exit codes: 0 every host was read, 2 bad input, 3 a host could not be read.

    \b
    Examples:
      gpupolicy collect -i inventory.yml --become -o last-night/
      sudo gpupolicy collect -o gpu017.json
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import check_writable
    from gpupolicy.collector import pending
    from gpupolicy.collector.source import each_host, named_hosts, numbering
    from gpupolicy.model.snapshot import Snapshot
    from gpupolicy.storage import snapshots

    policies = audit.load_policies(names)
    named = named_hosts(source)
    is_file = output.endswith((".json", ".json.gz")) and not os.path.isdir(output)
    if not is_file:
        snapshots.prepare(output)
    elif source.snapshots or len(named) > 1:
        raise InputError(
            f"{output}: a file takes one host that is read now; for several hosts or for --snapshots, give a folder"
        )
    else:
        check_writable(output)

    def path_of(host: str) -> str:
        if is_file:
            return output
        return snapshots.path_of(host, output)

    # Saved evidence can have two hosts of one name, and each needs a file of its own.
    # One process must therefore see all the names.
    distinct_name = numbering()
    if source.snapshots:
        source = replace(source, forks=1)

    def save(snapshot: Snapshot) -> tuple[str, str | None]:
        collection.save(snapshot, path_of(distinct_name(snapshot.host)))
        return snapshot.host, snapshot.error

    expected = {path_of(host.name): host for host in _live_hosts(source, named)}
    source = replace(source, measure=0, bill=True, chosen=tuple(named))
    with pending.Collection(expected) as collection:
        outcomes = list(each_host(source, policies, save))
    raise SystemExit(_summarise(outcomes, output))


def _live_hosts(source: Source, named: list[Host]) -> list[Host]:
    """Return the running hosts that will be contacted. An image or saved evidence has none."""
    from gpupolicy.collector.inventory import Host

    if source.over:
        return named
    if source.kind == "local":
        return [Host(os.uname().nodename)]
    return []


def _summarise(outcomes: list[tuple[str, str | None]], output: str) -> int:
    """Print the errors and how many hosts were read, and return the exit code."""
    from gpupolicy.cli.output import note, write
    from gpupolicy.model.report import EXIT_CODES
    from gpupolicy.model.units import count_of
    from gpupolicy.report.screen import escape_controls, fold_names

    read_count = 0
    hosts_by_error: dict[str, list[str]] = {}
    for host, error in outcomes:
        if error is None:
            read_count += 1
        else:
            hosts_by_error.setdefault(error, []).append(host)

    for error, hosts in hosts_by_error.items():
        note(f"{fold_names(hosts)}: {error}")
    summary = f"Read {read_count} of {count_of(len(outcomes), 'host')} into {output}"
    write(escape_controls(summary) + "\n")
    if hosts_by_error:
        return EXIT_CODES["incomplete"]
    return 0
