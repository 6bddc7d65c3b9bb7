"""`gpupolicy rollout plan`."""

from __future__ import annotations

import os
import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import options
from gpupolicy.cli.rollout import settings
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command("plan", short_help="Audit the fleet and write a plan to review. Nothing is changed.")
@options.required_policies
@options.fleet
@click.option("-o", "--output", required=True, type=click.Path(readable=False), metavar="PLAN", help="The plan's file.")
@options.extra_vars
@options.waivers
@settings.overrides(settings.PLAN_OPTIONS)
@click.option("-v", "--verbose", is_flag=True, help="Show the lines that change in each file.")
def command(
    names: tuple[str, ...],
    source: Source,
    output: str,
    extra_vars: tuple[str, ...],
    waivers: tuple[str, ...],
    overrides: dict[str, Any],
    verbose: bool,
) -> None:
    """Audit the fleet, check the roles and the repositories, and write a plan to review. Nothing is changed.

    \b
    Exit codes: 0 every host is planned or compliant, 2 bad input, 3 hosts are left out.

    \b
    Example:
      gpupolicy rollout plan -p next.yaml -i inventory.yml --become -o plan.json
    """
    from gpupolicy.cli.output import note, screen, write, write_lines
    from gpupolicy.enforce import variables
    from gpupolicy.model.rollout import Inputs
    from gpupolicy.report import rollout_plan
    from gpupolicy.rollout import files, inputs, planner

    if not source.over:
        raise InputError("a rollout reboots hosts from another machine; name them with -i or --hosts")
    _check_output(output)
    given = Inputs(
        directory=os.path.relpath(os.getcwd(), os.path.dirname(os.path.realpath(output))),
        policies=names,
        extra_vars=extra_vars,
        waivers=waivers,
        knowledge=click.get_current_context().params["tables"],
        **{name: getattr(source, name) for name in inputs.SOURCE_FIELDS},
    )
    plan = planner.make(given, source, overrides, _show_progress)
    _check_output(output)  # again, because planning can take minutes
    write(files.plan_text(plan), output)
    write_lines(rollout_plan.lines(plan, screen(None, verbose)))
    in_use = {host.policy for host in plan.hosts if host.action == "change"}
    for text in variables.not_enforced(policy for policy in inputs.policies_of(plan) if policy.name in in_use):
        note(text)
    if any(plan.waves):
        note(f"Saved {output}. To start: gpupolicy rollout apply {shlex.quote(output)}")
    else:
        note(f"Saved {output}.")
    raise SystemExit(plan.exit_code)


def _show_progress(text: str) -> None:
    from gpupolicy.cli.output import note

    if sys.stderr.isatty():
        note(text)


def _has_content(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def _check_output(path: str) -> None:
    """Raise InputError unless the path is free, or has a plan that was never started.

    A plan that was started is the only way to resume or roll back, and any other file may be an input.
    """
    from gpupolicy.cli.output import check_writable
    from gpupolicy.rollout import files

    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        raise InputError(f"{path}: a plan needs a file, beside which its journal is kept")
    check_writable(path)
    if _has_content(files.journal_of(path)):
        raise InputError(f"{path}: has a journal, which its status and rollback need; give the new plan another name")
    if _has_content(path):
        try:
            files.load_plan(path)
        except InputError:
            raise InputError(f"{path}: is not a plan, and would be overwritten") from None
