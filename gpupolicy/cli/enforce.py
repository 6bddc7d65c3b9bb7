"""`gpupolicy enforce`."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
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
    from gpupolicy.model.changes import Changes, TaskChange
    from gpupolicy.model.waiver import Waiver


@options.hiding(*options.OF_IMAGES, *options.OF_KUBERNETES, "snapshots", "transport")
@click.command("enforce", short_help="Bring hosts to a policy with the Ansible roles, then audit them.")
@options.required_policies
@options.source
@click.option("--check", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--reboot", is_flag=True, help="Reboot the hosts that need it, at most once each.")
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
    Exit codes: those of the final audit, but 3 in place of 0 if the roles did not finish.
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
    from gpupolicy.enforce import run, variables
    from gpupolicy.model.report import EXIT_CODES
    from gpupolicy.report import changes as changes_report

    policies = audit.load_policies(names)
    loaded_waivers = audit.load_waivers(waivers)
    run_options = run.Options(**flags)
    run.validate(source, policies, run_options)
    if run_options.check and (delivery.saved or delivery.format not in ("terminal", "json")):
        raise InputError("--check writes the terminal format or json, and saves nothing")
    must_ask = not yes and not run_options.check
    if must_ask and not sys.stdin.isatty():
        raise InputError("there is no terminal to ask on; give --yes to change the hosts, or --check")
    delivery.prepare(*waivers, *source.inventories, *(policy.path for policy in policies))

    assignment = run.assign(source, policies, run_options)
    for text in variables.not_enforced(assignment.policies.values()):
        output.note(text)
    if must_ask and assignment.policies and not source.stop.is_set():
        _confirm(assignment, run_options)
    changes = _run_roles(source, assignment, run_options, loaded_waivers)
    if run_options.check:
        _write_check(changes, delivery)
        raise SystemExit(changes.exit_code)
    summary = changes_report.lines(changes, output.screen(), check=False)
    click.echo("\n".join(["", *summary, ""]), err=True)
    if source.stop.is_set():
        raise KeyboardInterrupt

    if run_options.image_mode:
        source = Source(image="/")
    result = audit.evaluate(source, policies, waivers=loaded_waivers)
    delivery.send(partial(report.pieces, result))
    if result.exit_code == 0 and any(host.error for host in changes.hosts):
        raise SystemExit(EXIT_CODES["incomplete"])
    raise SystemExit(result.exit_code)


def _write_check(changes: Changes, delivery: Delivery) -> None:
    from gpupolicy.cli import output
    from gpupolicy.model.changes import FORMAT
    from gpupolicy.report import changes as changes_report

    if delivery.format == "json":
        output.write_json({"format": FORMAT, "hosts": changes.hosts}, delivery.output)
    else:
        output.write_lines(changes_report.lines(changes, output.screen(delivery.output), check=True), delivery.output)


def _confirm(assignment: Assignment, run_options: Options) -> None:
    """Show which hosts get which policy, and end the command unless the operator agrees."""
    from gpupolicy.cli.output import ask, note
    from gpupolicy.report.screen import fold_names

    hosts_by_policy: dict[str, list[str]] = {}
    for host, policy in assignment.policies.items():
        hosts_by_policy.setdefault(policy.name, []).append(host)
    for name, hosts in hosts_by_policy.items():
        note(f"{name}: {fold_names(hosts)}")
    for host, why in assignment.left_out.items():
        note(f"left out: {host}: {why}")
    if run_options.reboot:
        ask("Change and reboot these hosts, all at once?")
    elif run_options.seal:
        ask("Change and seal these hosts, all at once?")
    else:
        ask("Change these hosts, all at once?")


def _run_roles(source: Source, assignment: Assignment, run_options: Options, waivers: Sequence[Waiver]) -> Changes:
    """Run the roles, and show each change when it is made. A signal stops the run, which then still reports."""
    from gpupolicy.cli.output import note
    from gpupolicy.enforce import reboots, run

    def show(host: str, change: TaskChange) -> None:
        if run_options.check:
            return
        text = f"{host}: {change.role}: {change.task}"
        if change.subjects():
            text += f" ({', '.join(change.subjects())[:300]})"
        note(text)

    def stop(number: int, frame: object) -> None:
        source.stop.set()

    if sys.stderr.isatty():
        if run_options.check:
            note("Checking what the roles would change...")
        else:
            note("Running the roles...")
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup has it ignored
        numbers.append(signal.SIGHUP)
    earlier_handlers = {number: signal.signal(number, stop) for number in numbers}
    try:
        if run_options.reboot and not run_options.check:
            return reboots.run_and_reboot(source, assignment, run_options, waivers, show)
        return run.run(source, assignment, run_options, show)
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
