"""`gpupolicy rollout` and its commands."""

from __future__ import annotations

import click

from gpupolicy.cli.rollout import plan, run, status


@click.group("rollout", short_help="Move a fleet to a policy in audited waves, and back.")
def command() -> None:
    """Move a fleet to a policy: canaries first, then waves, each behind a fresh audit. No job is killed.

    \b
    Exit codes: 0 finished, 1 halted, 2 bad input, 3 paused, or hosts were skipped or left out.

    \b
    Example:
      gpupolicy rollout plan -p next.yaml -i inventory.yml --become -o plan.json
      gpupolicy rollout apply plan.json
    """


command.add_command(plan.command)
command.add_command(run.apply)
command.add_command(status.command)
command.add_command(run.resume)
command.add_command(run.rollback)
