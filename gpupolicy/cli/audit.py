"""`gpupolicy audit`: check hosts against a policy."""

from __future__ import annotations

from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options, remembering
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.report import FORMATS

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command(
    "audit",
    short_help="Check this machine, a fleet, an image or snapshots against a policy.",
)
@options.policies
@options.source
@options.only
@click.option(
    "--smoke",
    is_flag=True,
    help="Also run the policy's smoke commands on each host. These commands use the host's devices.",
)
@options.waivers
@options.as_of
@options.max_age
@options.previous
@remembering.option
@delivery(FORMATS, "audit")
def command(
    names: tuple[str, ...],
    source: Source,
    only: tuple[str, ...],
    smoke: bool,
    waivers: tuple[str, ...],
    as_of: date | None,
    max_age: str | None,
    previous: str | None,
    history: str | None,
    delivery: Delivery,
) -> None:
    """Check this machine, a fleet, an image or snapshots against a policy. Nothing is changed.

    \b
    Exit codes: 0 compliant, 1 non-compliant, 2 bad input, 3 incomplete.

    \b
    Examples:
      sudo gpupolicy audit -p h100.yaml
      gpupolicy audit -p policies/ -i inventory.yml --become --save html,json
      gpupolicy audit -p h100.yaml --image rootfs.tar --format junit -o audit.xml
      gpupolicy audit -p next.yaml --snapshots last-night/ --only 'matrix.*'
      gpupolicy audit -p h100.yaml --snapshots last-night/ --max-age 36h
      gpupolicy audit -p h100.yaml --snapshots last-night/ --history fleet.db
    """
    from gpupolicy.collector.source import head_start

    source = click.get_current_context().with_resource(head_start(source))

    from gpupolicy import audit
    from gpupolicy.model.errors import InputError

    policies = audit.load_policies(names)
    if source.image is not None and len(policies) > 1:
        raise InputError(
            f"--image takes one policy, but {len(policies)} were given; "
            "an image has no hardware by which a policy could be chosen"
        )
    loaded_waivers = audit.load_waivers(waivers)
    earlier = None
    if previous is not None:
        from gpupolicy.storage.set_aside import SetAside

        earlier = SetAside(previous)
    policy_paths = [policy.path for policy in policies]
    delivery.prepare(previous, *waivers, *source.inventories, *policy_paths, history=history)
    remembering.check(history)

    result = audit.evaluate(
        replace(source, bill=delivery.has_bill),
        policies,
        only=options.split_at_commas(only),
        as_of=as_of,
        waivers=loaded_waivers,
        smoke=smoke,
        max_age=max_age,
    )
    if earlier is not None:
        result = audit.since(earlier.report(), result)
    remembering.add_and_send(result, history, delivery)
    delivery.warn_of_partial_bill(result)
    raise SystemExit(result.exit_code)
