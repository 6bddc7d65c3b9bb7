"""Options that several commands share."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import completion
from gpupolicy.model import units

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source

Command = Callable[..., None]
# click does not check the path. The code that opens it gives a better message.
PATH = click.Path(readable=False)

SITE_TABLES_VARIABLE = "GPUPOLICY_KNOWLEDGE"
_MOST_FILES_NOTED = 20
OF_IMAGES = ("image", "kernel", "kernel_args")
OF_KUBERNETES = ("node_selector", "namespace", "container_image")
_NOT_FOR_A_FLEET = (*OF_IMAGES, *OF_KUBERNETES, "snapshots", "transport")
_POLICY_HELP = "A policy file, a folder of them, or the name of a shipped policy. May be repeated."


def split_at_commas(texts: Iterable[str]) -> list[str]:
    """Return the values of an option that may be both repeated and a list, as `--only a,b --only c`."""
    values = []
    for text in texts:
        for value in text.split(","):
            values.append(value.strip())
    return values


def checked_by(parse: Callable[[Any], Any]) -> Callable[..., Any]:
    """Return a click callback that parses an option's value, if it has one. A ValueError becomes a usage error."""

    def callback(ctx: click.Context, param: click.Parameter, value: Any) -> Any:
        if value is None:
            return None
        try:
            return parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def parsed_with(
    parse: Callable[[str], float],
    lowest: float = -math.inf,
    highest: float = math.inf,
) -> Callable[..., float | None]:
    """Return a click callback that parses an option's text into a number, and checks its range."""

    def parse_in_range(text: str) -> float:
        value = parse(text)
        if not lowest <= value <= highest:
            raise ValueError(f"'{text}' is not from {lowest:g} to {highest:g}")
        return value

    return checked_by(parse_in_range)


def _parse_timeout(text: str) -> float:
    seconds = units.seconds(text)
    if not 0 < seconds <= 3600:
        raise ValueError("must be more than 0 and at most an hour")
    return seconds


def _as_date(ctx: click.Context, param: click.Parameter, moment: datetime | None) -> date | None:
    if moment is None:
        return None
    return moment.date()


def day_option(name: str, help: str) -> Callable[[Any], Any]:
    """Return an option that takes a day, such as 2027-04-01, and gives it as a `date`."""
    return click.option(name, type=click.DateTime(["%Y-%m-%d"]), callback=_as_date, metavar="DATE", help=help)


# The options that say what to read, each under the name of its field in `Source`.
_SOURCE_OPTIONS = {
    "inventories": click.option(
        "-i",
        "--inventory",
        "inventories",
        multiple=True,
        type=PATH,
        help="Use the hosts of this Ansible inventory. May be repeated.",
    ),
    "limit": click.option(
        "--limit",
        metavar="PATTERN",
        help="Use only the hosts of the inventory that match this Ansible pattern.",
    ),
    "rack_variable": click.option(
        "--rack-var",
        "rack_variable",
        metavar="NAME",
        help="The inventory variable that names a host's rack.  [default: rack]",
    ),
    "hosts": click.option(
        "--hosts",
        metavar="LIST",
        help="Use these hosts, as in 'gpu[001-500],head'.",
    ),
    "image": click.option(
        "--image",
        type=PATH,
        metavar="PATH",
        help="Read an image that is not booted: a folder, a raw or qcow2 disk, squashfs, erofs, cpio, tar, "
        "or a container image that was saved as an archive.",
    ),
    "kernel": click.option(
        "--kernel",
        metavar="RELEASE",
        help="With --image: the kernel that the provisioner boots, as `uname -r` prints it.",
    ),
    "kernel_args": click.option(
        "--kernel-args",
        metavar="ARGUMENTS",
        help="With --image: the whole command line that the provisioner gives the kernel.",
    ),
    "snapshots": click.option(
        "--snapshots",
        multiple=True,
        type=PATH,
        help="Read saved evidence, and contact no host. Give a file, a folder or an archive. "
        "The evidence can be what `collect` or the standalone probe wrote, an "
        "nvidia-bug-report.log.gz, a sosreport, a must-gather, or the saved output of "
        "`nvidia-smi -q`, `nvidia-smi -q -x`, `amd-smi static --json` or `rocm-smi --json`. "
        "May be repeated.",
    ),
    "transport": click.option(
        "--transport",
        type=click.Choice(["ansible", "ssh", "slurm", "kubernetes"], case_sensitive=False),
        help="How to reach the hosts. kubernetes runs a privileged pod on each, through kubectl. "
        "It reads every Node unless -i or --hosts names some.  [default: ansible]",
    ),
    "node_selector": click.option(
        "--node-selector",
        metavar="LABELS",
        help="With --transport kubernetes: use only the Nodes with these labels, as in 'pool=gpu,zone!=a'.",
    ),
    "namespace": click.option(
        "--namespace",
        metavar="NAME",
        help="With --transport kubernetes: the namespace for the pods.  [default: your kubeconfig's]",
    ),
    "container_image": click.option(
        "--container-image",
        metavar="NAME",
        help="With --transport kubernetes: the image for the pods. It needs python3.  [default: python:3.12-slim]",
    ),
    "forks": click.option(
        "--forks",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="How many hosts to work on at the same time.  [default: 32; for saved evidence, 8]",
    ),
    "become": click.option(
        "--become",
        is_flag=True,
        help="Act as root on each host, through sudo or the site's Ansible become method.",
    ),
    "timeout": click.option(
        "--timeout",
        metavar="SECONDS",
        callback=parsed_with(_parse_timeout),
        help="The total time that the tools on one host, such as nvidia-smi, may take.  [default: 25]",
    ),
}


def stacked(options: Sequence[Callable[[Any], Any]], command: Command) -> Command:
    """Return the command with these decorators, as if they were written above it in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def gathered(kind: type[Any], options: Sequence[Callable[[Any], Any]], command: Command) -> Command:
    """Add options to a command, which gets them as one `given` argument: a `kind`, with a field for each."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        values = {field.name: arguments.pop(field.name) for field in dataclasses.fields(kind)}
        command(given=kind(**values), **arguments)

    return stacked(options, with_options)


def knowledge(command: Command) -> Command:
    """Add --knowledge to a command, and use the site's tables while the command runs."""

    @click.option(
        "--knowledge",
        "tables",
        multiple=True,
        type=PATH,
        envvar=SITE_TABLES_VARIABLE,
        help="Add your own entries to the shipped tables. Give a file, such as advisories.yaml "
        "or services.yaml, or a folder of such files. May be repeated.",
    )
    @functools.wraps(command)
    def with_tables(tables: tuple[str, ...], **arguments: Any) -> None:
        if not tables:  # the command may want to start its work before the engine is loaded
            command(**arguments)
            return
        from gpupolicy import audit

        with audit.site_tables(tables):
            command(**arguments)

    return with_tables


def source(command: Command) -> Command:
    """Add the options that say what to read. The command gets them as one `source` argument.

    If the user gives none of them, the source is this machine.
    """
    return _with_source(list(_SOURCE_OPTIONS), command)


def fleet(command: Command) -> Command:
    """Add the options of `source` that apply to running hosts that are reached through Ansible."""
    names = [name for name in _SOURCE_OPTIONS if name not in _NOT_FOR_A_FLEET]
    return _with_source(names, command)


def _with_source(names: Sequence[str], command: Command) -> Command:
    """Add the named source options and --knowledge, and join the former into a `Source`."""

    @functools.wraps(command)
    def with_source(**arguments: Any) -> None:
        from gpupolicy.cli.output import note
        from gpupolicy.cli.progress import with_progress
        from gpupolicy.collector.source import Source

        values = {name: arguments.pop(name) for name in names}
        source = with_progress(Source(**values, note=note))
        try:
            command(source=source, **arguments)
        except SystemExit:
            _note_files_not_read(source)
            raise
        _note_files_not_read(source)

    return stacked([_SOURCE_OPTIONS[name] for name in names], knowledge(with_source))


def _note_files_not_read(source: Source) -> None:
    """Print which saved files were left out. The report of `audit` lists them itself."""
    from gpupolicy.cli.output import note

    if click.get_current_context().info_name == "audit":
        return
    for entry in source.not_read[:_MOST_FILES_NOTED]:
        note(f"Not read: {entry.path}: {entry.reason}")
    remaining = len(source.not_read) - _MOST_FILES_NOTED
    if remaining > 0:
        note(f"Not read: {remaining} more. `gpupolicy audit --format json` lists them all")


def terminal_json_or(*other_formats: str) -> Callable[[Any], Any]:
    """Return the option --format, with the choices terminal, json and these others."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["terminal", "json", *other_formats], case_sensitive=False),
        default="terminal",
        show_default=True,
        help="The format of the output.",
    )


def hiding(*names: str) -> Callable[[click.Command], click.Command]:
    """Return a decorator that leaves these source options out of a command's help.

    The command still accepts them, so that it can say why they do not apply.
    """

    def hide(command: click.Command) -> click.Command:
        for param in command.params:
            if isinstance(param, click.Option) and param.name in names:
                param.hidden = True
        return command

    return hide


def _policy_option(help: str, required: bool) -> Callable[[Command], Command]:
    return click.option(
        "-p",
        "--policy",
        "names",
        metavar="POLICY",
        multiple=True,
        required=required,
        shell_complete=completion.policies,
        help=help,
    )


policies = _policy_option(f"{_POLICY_HELP}  [default: baseline]", required=False)
required_policies = _policy_option(_POLICY_HELP, required=True)
extra_vars = click.option(
    "-e",
    "--extra-vars",
    metavar="VARS",
    multiple=True,
    help="Set role variables, as NAME=VALUE, JSON or @FILE. May be repeated.",
)
only = click.option(
    "--only",
    metavar="PATTERN",
    multiple=True,
    shell_complete=completion.rules,
    help="Check only these rules, as in `boot.*` or `gpu.ecc,power.cap`.",
)
timeout = _SOURCE_OPTIONS["timeout"]
as_of = day_option("--as-of", "Check end-of-life dates and waivers as if today were this date, as in 2027-04-01.")
max_age = click.option(
    "--max-age",
    metavar="TIME",
    help="Report a host as incomplete if its saved evidence is older than this, or has no date. "
    "Examples: 7d, 36h, 1h30m.",
)
waivers = click.option(
    "--waivers",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="Accept the findings that this file of waivers names. May be repeated.",
)
previous = click.option(
    "--previous",
    type=PATH,
    metavar="REPORT",
    help="Also show what has changed since this earlier JSON report.",
)
output_format = terminal_json_or()
output = click.option(
    "-o",
    "--output",
    type=PATH,
    help="Write to this file instead of standard output.",
)
verbose = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    help="List every result, including those that passed or were skipped.",
)
