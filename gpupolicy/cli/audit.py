from __future__ import annotations

from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import completion, options
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.report import FORMATS

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command("audit", short_help="Judge this machine, a fleet, an image or snapshots against a policy.")
@options.policies
@options.source
@click.option(
    "--only",
    metavar="PATTERN",
    multiple=True,
    shell_complete=completion.rules,
    help="Judge only these rules: `boot.*`, `gpu.ecc,power.cap`.",
)
@click.option("--smoke", is_flag=True, help="Also run the policy's smoke commands on each host. They use its devices.")
@options.waivers
@options.as_of
@click.option(
    "--max-age",
    metavar="TIME",
    help="Saved evidence that is older than this, or has no date, makes its host incomplete: 7d, 36h, 1h30m.",
)
@options.previous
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
    delivery: Delivery,
) -> None:
    """Judge this machine, a fleet, an image or snapshots against a policy. Nothing is changed.

    \b
    Exit codes: 0 compliant, 1 non-compliant, 2 bad input, 3 incomplete.

    \b
    Examples:
      sudo gpupolicy audit -p h100.yaml
      gpupolicy audit -p policies/ -i inventory.yml --become --save html,json
      gpupolicy audit -p h100.yaml --image rootfs.tar --format junit -o audit.xml
      gpupolicy audit -p next.yaml --snapshots last-night/ --only 'matrix.*'
      gpupolicy audit -p h100.yaml --snapshots last-night/ --max-age 36h
    """
    from gpupolicy import audit, report
    from gpupolicy.model.errors import InputError

    policies = audit.load_policies(names)
    if source.image is not None and len(policies) > 1:
        raise InputError(
            f"--image takes one policy, since an image has no hardware to match; {len(policies)} were given"
        )
    patterns = [pattern.strip() for text in only for pattern in text.split(",")]
    accepted, earlier = audit.load_waivers(waivers), None if previous is None else audit.load_report(previous)
    delivery.prepare(previous, *waivers, *source.inventories, *(policy.path for policy in policies))
    result = audit.evaluate(
        source, policies, only=patterns, as_of=as_of, waivers=accepted, smoke=smoke, max_age=max_age
    )
    delivery.send(partial(report.pieces, audit.since(earlier, result)))
    raise SystemExit(result.exit_code)
