"""`gpupolicy rollout status`."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options

if TYPE_CHECKING:
    from gpupolicy.model.rollout import Status
    from gpupolicy.rollout.progress import Progress

_NOT_APPLIED = "It has not been applied. If its journal was lost, `gpupolicy rollout rollback` asks the hosts."
plan_argument = click.argument("path", metavar="PLAN", type=click.Path(readable=False))


@click.command("status", short_help="Show where a rollout stands, with each host before and after.")
@plan_argument
@options.output_format
@options.output
@click.option("-v", "--verbose", is_flag=True, help="Also list the faults that follow from another.")
def command(path: str, output_format: str, output: str | None, verbose: bool) -> None:
    """Show where a rollout stands, with each host before and after. It contacts no host, and works during a run.

    \b
    Exit codes: 0 finished, 1 halted, 2 bad input, 3 not finished, or hosts were skipped or left out.

    \b
    Example:
      gpupolicy rollout status plan.json --format json
    """
    from gpupolicy.cli.output import refuse_overwrite
    from gpupolicy.rollout import files

    refuse_overwrite(output, path, files.journal_of(path))
    progress, has_controller = files.read_progress(files.load_plan(path))
    status = show(progress, has_controller, path, output_format, output, verbose)
    raise SystemExit(status.exit_code)


def show(
    progress: Progress,
    has_controller: bool,
    path: str,
    output_format: str,
    output: str | None = None,
    verbose: bool = False,
) -> Status:
    """Write a rollout's status and return it. For a rollout that has not been applied, write its plan."""
    from gpupolicy.cli.output import screen, write_json, write_lines
    from gpupolicy.model.rollout import STATUS_FORMAT
    from gpupolicy.report import rollout_parts, rollout_plan, rollout_status
    from gpupolicy.rollout.status import status

    found = status(progress, has_controller)
    if output_format == "json":
        write_json({"format": STATUS_FORMAT, **vars(found)}, output)
    elif found.state == "planned":
        plan_lines = rollout_plan.lines(progress.plan, screen(output, verbose))
        windows = rollout_parts.window_lines(found.windows, screen(output, verbose))
        write_lines([*plan_lines, "", *windows, _NOT_APPLIED], output)
    else:
        write_lines(rollout_status.lines(found, shlex.quote(path), screen(output, verbose)), output)
    return found
