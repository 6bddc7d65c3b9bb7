"""`gpupolicy ticket`: write a repair ticket for the hosts that have a hardware fault."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source

# The families of the hardware rules, and of the rules whose failure explains why those could not run.
_FAMILIES = ("gpu", "driver", "fabric", "pcie", "rdma", "host")
# What each exit code says of the hardware.
_OUTCOMES = {
    0: "no hardware has failed, or each failure is waived",
    1: "hardware has failed",
    3: "no hardware failure was found, but a host could not be fully checked",
}


@options.hiding(*options.OF_IMAGES)
@click.command("ticket", short_help="Write a repair ticket for the hosts with a hardware fault.")
@options.policies
@options.source
@options.waivers
@options.as_of
@options.max_age
@click.option(
    "--previous",
    type=options.PATH,
    metavar="REPORT",
    help="Take the serial number of a board that can no longer be read from this earlier JSON report.",
)
@options.output
def command(
    names: tuple[str, ...],
    source: Source,
    waivers: tuple[str, ...],
    as_of: date | None,
    max_age: str | None,
    previous: str | None,
    output: str | None,
) -> None:
    """Write what a vendor asks for, as Markdown: the part, the fault, its evidence and the versions.

    Only hardware faults and hardware warnings are in it. Use `audit` for drift from the policy. A
    policy tells it how many devices and links a host should have. Nothing is changed or sent.

    \b
    Exit codes: 0 no hardware failure, 1 a hardware failure, 2 bad input,
    3 none was found, but a host could not be fully checked.

    \b
    Examples:
      sudo gpupolicy ticket -o ticket.md
      gpupolicy ticket -p h100.yaml --hosts 'gpu[016-017]' --become -o ticket.md
      gpupolicy ticket --snapshots nvidia-bug-report.log.gz --previous q3.json
    """
    from dataclasses import replace

    from gpupolicy import audit
    from gpupolicy.cli.output import check_writable, note, refuse_overwrite, write
    from gpupolicy.report.ticket import markdown, triage

    if source.image is not None:
        raise InputError("--image: an image has no hardware to repair")
    policies = audit.load_policies(names)
    loaded_waivers = audit.load_waivers(waivers)
    previous_report = None
    if previous is not None:
        previous_report = audit.load_report(previous)
    policy_paths = [policy.path for policy in policies]
    refuse_overwrite(output, previous, *waivers, *source.inventories, *source.snapshots, *policy_paths)
    check_writable(output)

    report = audit.evaluate(source, policies, only=_FAMILIES, as_of=as_of, waivers=loaded_waivers, max_age=max_age)
    report = replace(report, scope=replace(report.scope, only=("hardware",)))
    hosts = [triage.triage(host) for host in report.hosts]
    write(markdown.render(report, hosts, previous_report), output, "utf-8")
    exit_code = triage.exit_code(hosts)
    if output and output != "-":
        note(f"Wrote {output}: {_OUTCOMES[exit_code]}")
    raise SystemExit(exit_code)
