"""Options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import completion
from gpupolicy.model import units

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source

_FILES_NOTED = 20


def _seconds(ctx: click.Context, param: click.Parameter, text: Any) -> float | None:
    try:
        seconds = None if text is None else units.seconds(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if seconds is not None and not 0 < seconds <= 3600:
        raise click.BadParameter("must be more than 0 and at most an hour")
    return seconds


_PATH = click.Path(readable=False)
_SOURCE = {
    "inventories": click.option(
        "-i", "--inventory", "inventories", multiple=True, type=_PATH, help="The hosts of an Ansible inventory."
    ),
    "limit": click.option(
        "--limit", metavar="PATTERN", help="Only these hosts of the inventory, as an Ansible pattern."
    ),
    "rack_variable": click.option(
        "--rack-var",
        "rack_variable",
        metavar="NAME",
        help="The inventory variable that names a host's rack.  [default: rack]",
    ),
    "hosts": click.option("--hosts", metavar="LIST", help="These hosts: 'gpu[001-500],head'."),
    "image": click.option("--image", type=_PATH, metavar="DIR-OR-TAR", help="Read an unbooted root file system."),
    "snapshots": click.option(
        "--snapshots",
        multiple=True,
        type=_PATH,
        help="Read saved evidence, and touch no node: what `collect` or the standalone probe wrote, an "
        "nvidia-bug-report.log.gz, a sosreport, a must-gather, or a saved `nvidia-smi -q`, `nvidia-smi -q -x`, "
        "`amd-smi static --json` or `rocm-smi --json`. A file, a folder or an archive; may be repeated.",
    ),
    "transport": click.option(
        "--transport",
        type=click.Choice(["ansible", "ssh", "slurm"], case_sensitive=False),
        help="How hosts are reached.  [default: ansible]",
    ),
    "forks": click.option(
        "--forks", type=click.IntRange(1, 1024), metavar="N", help="How many hosts at once.  [default: 32]"
    ),
    "become": click.option("--become", is_flag=True, help="Act as root, through sudo or the site's become method."),
    "timeout": click.option(
        "--timeout",
        metavar="SECONDS",
        callback=_seconds,
        help="How long a node's tools may take in all.  [default: 25]",
    ),
}


def stacked(options: Sequence[Callable[[Any], Any]], command: Callable[..., None]) -> Callable[..., None]:
    """As if they were written above it, in this order."""
    return functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)


def knowledge(command: Callable[..., None]) -> Callable[..., None]:
    """A site's tables are in use while the command runs."""

    @click.option(
        "--knowledge",
        "tables",
        multiple=True,
        type=_PATH,
        envvar="GPUPOLICY_KNOWLEDGE",
        help="Add to the shipped tables: advisories.yaml, services.yaml and the like, or a folder. May be repeated.",
    )
    @functools.wraps(command)
    def with_tables(tables: tuple[str, ...], **options: Any) -> None:
        from gpupolicy import audit

        with audit.site_tables(tables):
            command(**options)

    return with_tables


def _note_files_not_read(source: Source) -> None:
    """An audit's report lists them itself."""
    from gpupolicy.cli.output import note

    if click.get_current_context().info_name == "audit":
        return
    for entry in source.not_read[:_FILES_NOTED]:
        note(f"Not read: {entry.path}: {entry.reason}")
    if len(source.not_read) > _FILES_NOTED:
        note(f"Not read: {len(source.not_read) - _FILES_NOTED} more. `gpupolicy audit --format json` lists them all")


def _with_source(names: Sequence[str], command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def with_source(**options: Any) -> None:
        from gpupolicy.cli.progress import watched
        from gpupolicy.collector.source import Source

        source = watched(Source(**{name: options.pop(name) for name in names}))
        try:
            command(source=source, **options)
        except SystemExit:
            _note_files_not_read(source)
            raise
        _note_files_not_read(source)

    return stacked([_SOURCE[name] for name in names], knowledge(with_source))


def source(command: Callable[..., None]) -> Callable[..., None]:
    """The options that say what to read. The command gets them as one `source`; without any it is this machine."""
    return _with_source(list(_SOURCE), command)


def hiding(*names: str) -> Callable[[click.Command], click.Command]:
    """For source options that a command takes only to say why they do not apply."""

    def hide(command: click.Command) -> click.Command:
        for param in command.params:
            if isinstance(param, click.Option) and param.name in names:
                param.hidden = True
        return command

    return hide


def fleet(command: Callable[..., None]) -> Callable[..., None]:
    """As `source`, for running hosts that are reached through Ansible."""
    return _with_source([name for name in _SOURCE if name not in ("image", "snapshots", "transport")], command)


_policies = functools.partial(
    click.option, "-p", "--policy", "names", metavar="POLICY", multiple=True, shell_complete=completion.policies
)
_POLICY_HELP = "A file, a folder or a shipped policy's name. May be repeated."
policies = _policies(help=f"{_POLICY_HELP}  [default: baseline]")
required_policies = _policies(help=_POLICY_HELP, required=True)
extra_vars = click.option(
    "-e", "--extra-vars", metavar="VARS", multiple=True, help="Role variables: NAME=VALUE, JSON or @FILE."
)
as_of = click.option(
    "--as-of",
    type=click.DateTime(["%Y-%m-%d"]),
    callback=lambda ctx, param, moment: moment and moment.date(),
    metavar="DATE",
    help="Judge lifecycles and waivers as of this day, as in 2027-04-01.",
)
waivers = click.option(
    "--waivers",
    multiple=True,
    type=_PATH,
    metavar="FILE",
    help="Accept the findings that this file names. May be repeated.",
)
previous = click.option(
    "--previous", type=_PATH, metavar="REPORT", help="An earlier JSON report. Show what has changed since."
)
output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["terminal", "json"], case_sensitive=False),
    default="terminal",
    show_default=True,
)
output = click.option(
    "-o", "--output", type=click.Path(readable=False), help="Write to this file, not to standard output."
)
verbose = click.option(
    "-v", "--verbose", is_flag=True, help="List every result, also those that passed or were skipped."
)
