"""`gpupolicy rollout apply`, `resume` and `rollback`."""

from __future__ import annotations

import contextlib
import signal
import sys
import time
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import options
from gpupolicy.cli.rollout import settings
from gpupolicy.cli.rollout.status import plan_argument, show
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.model.rollout import Entry, Settings
    from gpupolicy.rollout.progress import Progress
    from gpupolicy.rollout.session import Controller, Verb

_yes = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
_skip = click.option(
    "--skip", metavar="HOSTS", multiple=True, help="Go on without these hosts, and leave them as they are."
)


@click.command("apply", short_help="Carry out a plan.")
@plan_argument
@_yes
@settings.overrides(settings.RUN_OPTIONS)
@options.output_format
def apply(**given: Any) -> None:
    """Carry out a plan. Each host is drained, changed, rebooted at most once, audited, tested and released.

    \b
    Exit codes: 0 finished, 1 halted, 2 bad input, 3 paused, or hosts were skipped or left out.

    \b
    Example:
      gpupolicy rollout apply plan.json --max-unavailable 10 --soak 2h --pause
    """
    _run("apply", **given)


@click.command("resume", short_help="Go on after a pause, a halt, Ctrl-C or a crash.")
@plan_argument
@click.option("-y", "--yes", is_flag=True, expose_value=False, hidden=True)
@_skip
@options.waivers
@settings.overrides(settings.RUN_OPTIONS)
@options.output_format
def resume(**given: Any) -> None:
    """Go on with a rollout or its rollback: after a pause, which this approves, a halt, Ctrl-C or a crash.

    After a halt the failed hosts are audited again, before any other starts. After the end, skipped hosts get another
    turn. The exit codes are those of apply.

    \b
    Examples:
      gpupolicy rollout resume plan.json
      gpupolicy rollout resume plan.json --skip gpu017
    """
    _run("resume", yes=True, **given)


@click.command("rollback", short_help="Take the changed hosts back to what they were.")
@plan_argument
@_yes
@_skip
@options.waivers
@settings.overrides(settings.ROLLBACK_OPTIONS)
@options.output_format
def rollback(**given: Any) -> None:
    """Restore each changed host's packages, settings, kernel arguments and caps, through the same drains and gate.

    Hosts that were only drained are released. The other hosts are asked whether they have a change that the journal
    lacks. The exit codes are those of apply.

    \b
    Example:
      gpupolicy rollout rollback plan.json
    """
    _run("rollback", **given)


def _run(
    verb: Verb,
    path: str,
    yes: bool,
    overrides: dict[str, Any],
    output_format: str,
    skip: tuple[str, ...] = (),
    waivers: tuple[str, ...] = (),
) -> None:
    from gpupolicy.rollout import files, session
    from gpupolicy.rollout.settings import overridden

    planned = files.load_plan(path)
    host_names = {host.host for host in planned.plan.hosts}
    aside = _hosts_to_skip(skip, host_names)
    with contextlib.closing(files.Journal(planned)) as journal:
        progress = journal.progress
        controller = session.Controller(journal, _show_entry, _say)
        run_settings = overridden(progress.settings, overrides, len(host_names))

        def confirm(found: Collection[str]) -> None:
            if not yes:
                _confirm(verb, progress, run_settings, found)
            _stop_on_signals(controller)

        if session.has_work(verb, progress, path):
            try:
                session.run(verb, planned, controller, run_settings, aside, waivers, confirm)
            except KeyboardInterrupt:
                if not controller.abort.is_set():
                    raise
            _say("")
    status = show(progress, False, path, output_format)
    raise SystemExit(status.exit_code)


def _hosts_to_skip(skip: Sequence[str], host_names: Collection[str]) -> list[str]:
    """Return the hosts that --skip names. A value that is not a host's exact name may be a list with ranges."""
    from gpupolicy.collector.inventory import expand

    hosts = []
    for text in skip:
        if text in host_names:
            hosts.append(text)
        else:
            hosts += [host.name for host in expand(text, "--skip")]
    return hosts


def _say(text: str) -> None:
    """Show a line after the time. If the terminal is gone that is no error, as the step under way must be finished."""
    from gpupolicy.cli.output import note

    if text:
        text = f"{time.strftime('%H:%M:%S')} {text}"
    with contextlib.suppress(OSError):
        note(text)


def _show_entry(entry: Entry) -> None:
    from gpupolicy.report.rollout_entries import describe_entry

    text = describe_entry(entry)
    if text:
        _say(text)


def _confirm(verb: Verb, progress: Progress, run_settings: Settings, found: Collection[str]) -> None:
    """Show what is about to happen, and end the command unless the operator agrees.

    `found` are the changed hosts that the journal lacks.
    """
    from dataclasses import replace

    from gpupolicy.cli.output import ask, screen
    from gpupolicy.report import rollout_plan
    from gpupolicy.report.screen import fold_names

    if not sys.stdin.isatty():
        raise InputError("there is no terminal to ask on; give --yes to change the hosts")
    if verb == "apply":
        plan = replace(progress.plan, settings=run_settings)
        click.echo("\n".join([*rollout_plan.lines(plan, screen()), ""]), err=True)
        ask("Start this rollout?")
    else:
        changed = fold_names(host for host, record in progress.records.items() if record.before or host in found)
        ask(f"Drain, restore and reboot {changed or 'no host'}?")


def _stop_on_signals(controller: Controller) -> None:
    """Make a first signal stop the rollout after the step under way, and a second one stop it at once."""

    def stop(number: int, frame: object) -> None:
        if not controller.stop.is_set():
            controller.stop.set()
            with contextlib.suppress(RuntimeError):  # the signal came during another write
                _say("stopping once the step under way has ended; a second Ctrl-C cuts it short")
        elif number != signal.SIGHUP:
            controller.abort.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # nohup has SIGHUP ignored
            signal.signal(number, stop)
