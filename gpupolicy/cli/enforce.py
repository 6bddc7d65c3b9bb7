from __future__ import annotations

import signal
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import options
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.model.errors import InputError
from gpupolicy.report import FORMATS

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source
    from gpupolicy.enforce.run import Assignment, Options
    from gpupolicy.model.changes import Changes


@options.hiding("image", "snapshots", "transport")
@click.command("enforce", short_help="Bring hosts to a policy with the Ansible roles, then audit them.")
@options.required_policies
@options.source
@click.option("--check", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--reboot", is_flag=True, help="Reboot, once, the hosts whose state calls for it.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@click.option("--image-mode", is_flag=True, help="This machine is an image being built: write configuration only.")
@click.option("--seal", is_flag=True, help="With --image-mode, end by removing its identity and build residue.")
@options.extra_vars
@options.waivers
@delivery(FORMATS, "audit")
def command(
    names: tuple[str, ...], source: Source, yes: bool, waivers: tuple[str, ...], delivery: Delivery, **flags: Any
) -> None:
    """Bring hosts to a policy with the Ansible roles, then audit them. It drains no host.

    \b
    Exit codes: the closing audit's, but 3 for 0 where the roles did not finish.
    With --check: 0 nothing would change, 1 something would, 3 a host was not checked.

    \b
    Examples:
      gpupolicy enforce -p h100.yaml -i inventory.yml --become --check
      gpupolicy enforce -p h100.yaml -i inventory.yml --limit gpu017 --become --reboot
      sudo gpupolicy enforce -p h100.yaml --image-mode --seal --yes
    """
    from gpupolicy import audit, report
    from gpupolicy.cli import output
    from gpupolicy.collector.source import Source
    from gpupolicy.enforce import run
    from gpupolicy.model.changes import FORMAT
    from gpupolicy.model.report import EXIT_CODES
    from gpupolicy.report import changes as view

    policies, accepted, wanted = audit.load_policies(names), audit.load_waivers(waivers), run.Options(**flags)
    run.validate(source, policies, wanted)
    if wanted.check and (delivery.saved or delivery.format not in ("terminal", "json")):
        raise InputError("--check writes the terminal format or json, and saves nothing")
    if not (yes or wanted.check or sys.stdin.isatty()):
        raise InputError("there is no terminal to ask on; give --yes to change the hosts, or --check")
    delivery.prepare(*waivers, *source.inventories, *(policy.path for policy in policies))
    assignment = run.assign(source, policies, wanted)
    if assignment.policies and not (yes or wanted.check or source.stop.is_set()):
        _ask(assignment, wanted)
    changes = _watched(source, assignment, wanted)
    if wanted.check:
        if delivery.format == "json":
            output.write_json({"format": FORMAT, "hosts": changes.hosts}, delivery.output)
        else:
            output.write_lines(view.lines(changes, output.screen(delivery.output), check=True), delivery.output)
        raise SystemExit(changes.exit_code)
    click.echo("\n".join(["", *view.lines(changes, output.screen(), check=False), ""]), err=True)
    if source.stop.is_set():
        raise KeyboardInterrupt
    result = audit.evaluate(Source(image="/") if wanted.image_mode else source, policies, waivers=accepted)
    delivery.send(partial(report.pieces, result))
    raise SystemExit(result.exit_code or EXIT_CODES["incomplete"] * any(host.error for host in changes.hosts))


def _ask(assignment: Assignment, wanted: Options) -> None:
    from gpupolicy.cli.output import ask, note
    from gpupolicy.report.screen import fold_names

    for name in dict.fromkeys(policy.name for policy in assignment.policies.values()):
        note(f"{name}: {fold_names(host for host, policy in assignment.policies.items() if policy.name == name)}")
    for host, why in assignment.left_out.items():
        note(f"left out: {host}: {why}")
    what = "Change and reboot" if wanted.reboot else "Change and seal" if wanted.seal else "Change"
    ask(f"{what} these hosts, all at once?")


def _watched(source: Source, assignment: Assignment, wanted: Options) -> Changes:
    from gpupolicy.cli.output import note
    from gpupolicy.enforce import run
    from gpupolicy.model.changes import TaskChange

    def show(host: str, change: TaskChange) -> None:
        if not wanted.check:
            subjects = [line for line in change.diff.splitlines() if not line.startswith(("+", "-"))]
            note(f"{host}: {change.role}: {change.task}" + f" ({', '.join(subjects)[:300]})" * bool(subjects))

    if sys.stderr.isatty():
        note("Checking what the roles would change..." if wanted.check else "Running the roles...")
    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        stops.append(signal.SIGHUP)
    earlier = {stop: signal.signal(stop, lambda *_: source.stop.set()) for stop in stops}
    try:
        return run.run(source, assignment, wanted, show)
    finally:
        for stop, handler in earlier.items():
            signal.signal(stop, handler)
