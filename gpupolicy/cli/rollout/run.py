"""apply, resume and rollback."""

from __future__ import annotations

import contextlib
import signal
import sys
import time
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import options
from gpupolicy.cli.rollout import settings
from gpupolicy.cli.rollout.status import plan_argument, show
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.model.rollout import Entry, Settings
    from gpupolicy.rollout.progress import Progress
    from gpupolicy.rollout.session import Verb, Watcher

_yes = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
_skip = click.option(
    "--skip", metavar="HOSTS", multiple=True, help="Go on without these hosts, and leave them as they are."
)


@click.command("apply", short_help="Carry out a plan.")
@plan_argument
@_yes
@settings.overrides(settings.OF_A_RUN)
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
@settings.overrides(settings.OF_A_RUN)
@options.output_format
def resume(**given: Any) -> None:
    """Go on with a rollout or its rollback: after a pause, which this approves, a halt, Ctrl-C or a crash.

    After a halt the failed hosts are judged again, before any other starts. After the end, skipped hosts get another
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
@settings.overrides(settings.OF_A_ROLLBACK)
@options.output_format
def rollback(**given: Any) -> None:
    """Restore each changed host's packages, settings, kernel arguments and caps, through the same drains and gate.

    Hosts that were only drained are released. The exit codes are those of apply.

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
    from gpupolicy.collector.inventory import expand
    from gpupolicy.rollout import files, planner, session

    planned = files.load_plan(path)
    names = {host.host for host in planned.plan.hosts}
    aside = [
        name for text in skip for name in ([text] if text in names else (host.name for host in expand(text, "--skip")))
    ]
    with contextlib.closing(files.Journal(planned)) as journal:
        progress, watcher = journal.progress, session.Watcher(journal, _show, _say)
        chosen = planner.overridden(progress.settings, overrides, len(names))

        def confirm() -> None:
            if not yes:
                _ask(verb, progress, chosen)
            _stop_on_signals(watcher)

        if session.has_work(verb, progress, path):
            try:
                session.run(verb, planned, watcher, chosen, aside, waivers, confirm)
            except KeyboardInterrupt:
                if not watcher.abort.is_set():
                    raise
            _say("")
    raise SystemExit(show(progress, False, path, output_format).exit_code)


def _say(text: str) -> None:
    """The terminal may be gone, and the step under way must still be finished."""
    from gpupolicy.cli.output import note

    with contextlib.suppress(OSError):
        note(text and f"{time.strftime('%H:%M:%S')} {text}")


def _show(entry: Entry) -> None:
    from gpupolicy.report.rollout_status import told

    if text := told(entry):
        _say(text)


def _ask(verb: Verb, progress: Progress, chosen: Settings) -> None:
    from dataclasses import replace

    from gpupolicy.cli.output import ask, screen
    from gpupolicy.report import rollout_plan
    from gpupolicy.report.screen import fold_names

    if not sys.stdin.isatty():
        raise InputError("there is no terminal to ask on; give --yes to change the hosts")
    if verb == "apply":
        click.echo("\n".join([*rollout_plan.lines(replace(progress.plan, settings=chosen), screen()), ""]), err=True)
    changed = fold_names(host for host, record in progress.records.items() if record.before)
    ask("Start this rollout?" if verb == "apply" else f"Drain, restore and reboot {changed or 'no host'}?")


def _stop_on_signals(watcher: Watcher) -> None:
    def stop(number: int, frame: Any) -> None:
        if watcher.stop.is_set() and number != signal.SIGHUP:
            watcher.abort.set()
        elif not watcher.stop.is_set():
            watcher.stop.set()
            with contextlib.suppress(RuntimeError):  # the signal came during another write
                _say("stopping once the step under way has ended; a second Ctrl-C cuts it short")

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
