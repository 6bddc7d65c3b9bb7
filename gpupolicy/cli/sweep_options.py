"""The options of `gpupolicy sweep`, and which of them go together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from gpupolicy.cli import options
from gpupolicy.cli.energy_options import DECIMAL_MARKS
from gpupolicy.cli.options import Command
from gpupolicy.model import units

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source
    from gpupolicy.model.policy import Amount

MOST_REPEATS = 20
MOST_SLOWDOWN_PERCENT = 1000
_OF_A_LIVE_SWEEP = ("repeats", "run_timeout", "user", "ignore_process")
_MARK_THE_COMMAND = (
    "Put gpupolicy's options first, then --, then your command, as in --caps 400,700 -- python train.py --steps 500."
)


class SweepCommand(click.Command):
    """A command that never takes an option of the workload, such as its -o or its -y, for one of its own."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the arguments. Refuse them if an option follows the workload's first word, and no -- is before both."""
        words = list(args)  # click empties the list
        try:
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if "--caps" in [word.partition("=")[0] for word in words] and "--" not in words:
                raise click.UsageError(f"No such option '{error.option_name}'. {_MARK_THE_COMMAND}", ctx) from None
            raise
        if ctx.resilient_parsing or ctx.params["caps"] is None:
            return rest
        workload = ctx.params["workload"]
        if workload and tuple(words[-len(workload) :]) != workload:
            raise click.UsageError(f"It is not clear where the command ends. {_MARK_THE_COMMAND}", ctx)
        return rest


@dataclass(frozen=True)
class SweepOptions:
    """What the user gave."""

    caps: tuple[Amount, ...] | None
    workload: tuple[str, ...]
    repeats: int
    run_timeout: float
    user: str | None
    ignore_process: tuple[str, ...]
    yes: bool
    restore: bool
    results: str | None
    decimal_mark: str | None
    max_slowdown: float  # in percent

    def check(self, source: Source) -> None:
        """Raise a usage error unless the options ask for exactly one thing."""
        if [self.caps is not None, self.results is not None, self.restore].count(True) != 1:
            raise click.UsageError("Give one of --caps LIST -- COMMAND, --results FILE.csv and --restore.")
        if self.caps is not None and not self.workload:
            raise click.UsageError("--caps needs the command to run, as in --caps 400,700 -- python train.py.")
        if self.caps is None:
            if self.workload:
                raise click.UsageError(f"'{self.workload[0]}' is taken as a command to run, and that needs --caps.")
            for name in _OF_A_LIVE_SWEEP:
                if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
                    raise click.UsageError(f"--{name.replace('_', '-')} needs --caps.")
        if self.decimal_mark and self.results is None:
            raise click.UsageError("--decimal-mark needs --results.")
        if self.results is not None and source.kind != "local":
            raise click.UsageError("--results contacts no host, and takes no other source.")
        if source.timeout is not None:
            raise click.UsageError("The time limit of a sweep is --run-timeout.")


def _parse_caps(text: str) -> tuple[Amount, ...]:
    from gpupolicy.sweep.live.caps import parse_caps

    return parse_caps(text)


def _parse_slowdown(text: str) -> float:
    """Return 10 for `10%`. A bare number is refused, since 0.1 could mean 10% or 0.1%."""
    text = text.strip()
    if not text.endswith("%") and text != "0":
        raise ValueError(f"'{text}' is not a percentage, such as 10%")
    return units.number(text.removesuffix("%").strip())


def _parse_run_timeout(text: str) -> float:
    seconds = units.seconds(text)
    if not 1 <= seconds <= units.DAY_S:
        raise ValueError("must be from 1s to 24h")
    return seconds


_OPTIONS = (
    click.argument("workload", nargs=-1, metavar="[-- COMMAND...]"),
    click.option(
        "--caps",
        metavar="LIST",
        callback=options.checked_by(_parse_caps),
        help="The limits to try, for each device: 400,500,700 in watts, or 60%,80%,100% of the default limit.",
    ),
    click.option(
        "--repeats",
        type=click.IntRange(1, MOST_REPEATS),
        default=3,
        metavar="N",
        help="How many times to run the command at each cap.  [default: 3]",
    ),
    click.option(
        "--run-timeout",
        metavar="TIME",
        default="1h",
        callback=options.parsed_with(_parse_run_timeout),
        help="Stop a run that takes longer, and count it as failed.  [default: 1h]",
    ),
    click.option(
        "--user",
        metavar="NAME",
        help="Run the command as this user of the node.  [default: the user who called sudo, or else root]",
    ),
    click.option(
        "--ignore-process",
        metavar="NAME",
        multiple=True,
        help="A process of this name is no job, although it has the devices open. May be repeated.",
    ),
    click.option("-y", "--yes", is_flag=True, help="Do not ask first."),
    click.option(
        "--restore",
        is_flag=True,
        help="Only set back the limits that a sweep has left changed, if all of its processes were killed.",
    ),
    click.option(
        "--results",
        type=options.PATH,
        metavar="FILE.csv",
        help="Judge the runs in this file. Its columns are cap_w, seconds and mean_w.",
    ),
    click.option(
        "--decimal-mark",
        type=click.Choice(list(DECIMAL_MARKS), case_sensitive=False),
        help="Whether 1.200 in the file means 1.2 (point) or 1200 (comma).",
    ),
    click.option(
        "--max-slowdown",
        metavar="PERCENT",
        default="10%",
        callback=options.parsed_with(_parse_slowdown, 0, MOST_SLOWDOWN_PERCENT),
        help="How much longer than at the highest cap the workload may take.  [default: 10%]",
    ),
)


def sweep_options(command: Command) -> Command:
    """Add the options. The command gets them as one `given` argument."""
    return options.gathered(SweepOptions, _OPTIONS, command)


def show_only_its_transports(command: click.Command) -> click.Command:
    """Leave the transports that a sweep refuses out of its help. It still accepts them, to say what to use instead."""
    for param in command.params:
        if isinstance(param, click.Option) and param.name == "transport":
            param.metavar = "[ansible|ssh]"
            param.help = "How to reach the host.  [default: ansible]"
    return command
