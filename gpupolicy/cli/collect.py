from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command("collect", short_help="Save a snapshot of each host, to judge later.")
@options.policies
@options.source
@click.option(
    "-o",
    "--output",
    "folder",
    required=True,
    type=click.Path(readable=False),
    metavar="DIR",
    help="The folder to write to. For one host, also a file: NAME.json or NAME.json.gz.",
)
def command(names: tuple[str, ...], source: Source, folder: str) -> None:
    """Save a snapshot of each host, for `audit --snapshots`, `diff`, `outliers` and `energy`.

    A policy only adds to what is collected: its sysctls, packages and scheduler.
    The exit code is 3 if a host gave nothing. If the run is interrupted, hosts that were not reached get a snapshot
    that says so.

    \b
    Examples:
      gpupolicy collect -i inventory.yml --become -o last-night/
      sudo gpupolicy collect -o gpu017.json
    """
    from collections import defaultdict
    from dataclasses import replace

    from gpupolicy import audit
    from gpupolicy.cli.output import check_writable, note, write
    from gpupolicy.collector import pending
    from gpupolicy.collector import source as sources
    from gpupolicy.collector.inventory import Host
    from gpupolicy.model.snapshot import Snapshot
    from gpupolicy.model.units import count_of
    from gpupolicy.report.screen import escape_controls, fold_names
    from gpupolicy.storage import snapshots

    policies = audit.load_policies(names)
    named = sources.named_hosts(source)
    is_file = folder.endswith((".json", ".json.gz")) and not os.path.isdir(folder)
    if is_file and (source.snapshots or len(named) > 1):
        raise InputError(f"{folder}: a file takes one host that is read now; give a folder")
    if is_file:
        check_writable(folder)
    else:
        snapshots.prepare(folder)

    def path_of(host: str) -> str:
        return folder if is_file else snapshots.path_of(host, folder)

    distinct = sources.numbering()  # saved files can hold two hosts of one name, and each needs a file
    if source.snapshots:
        source = replace(source, forks=1)

    def save(snapshot: Snapshot) -> tuple[str, str | None]:
        collection.save(snapshot, path_of(distinct(snapshot.host)))
        return snapshot.host, snapshot.error

    live_hosts = []
    if source.over:
        live_hosts = named
    elif source.kind == "local":
        live_hosts = [Host(os.uname().nodename)]
    outcomes: dict[str | None, list[str]] = defaultdict(list)
    with pending.Collection({path_of(host.name): host for host in live_hosts}) as collection:
        for host, error in sources.each_host(replace(source, measure=0, chosen=tuple(named)), policies, save):
            outcomes[error].append(host)
    read = len(outcomes.pop(None, ()))
    for error, hosts in outcomes.items():
        note(f"{fold_names(hosts)}: {error}")
    write(
        escape_controls(f"Read {read} of {count_of(read + sum(map(len, outcomes.values())), 'host')} into {folder}")
        + "\n"
    )
    raise SystemExit(3 if outcomes else 0)
