"""`gpupolicy sweep`: find the power cap at which a workload needs the least energy."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.cli.energy_options import DECIMAL_MARKS
from gpupolicy.cli.sweep_options import SweepCommand, SweepOptions, show_only_its_transports, sweep_options
from gpupolicy.model.errors import InputError
from gpupolicy.report import SWEEP_FORMATS

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source
    from gpupolicy.model.policy import Policy


@show_only_its_transports
@options.hiding(*options.OF_IMAGES, *options.OF_KUBERNETES, "snapshots", "rack_variable", "forks", "timeout")
@click.command("sweep", cls=SweepCommand, short_help="Find the power cap at which a workload needs the least energy.")
@sweep_options
@options.policies
@options.source
@delivery(SWEEP_FORMATS, "sweep")
def command(given: SweepOptions, names: tuple[str, ...], source: Source, delivery: Delivery) -> None:
    """Find the power cap at which a workload needs the least energy, and is still fast enough.

    With --caps, it runs COMMAND at each cap on one idle node: this machine, or a host that ssh or
    Ansible reaches. That needs root. It asks first, and the old limits come back however it ends.
    With --results, it judges measurements that were made elsewhere, and changes nothing.

    A policy is optional. Its `power.host_overhead` gives the whole node's energy, and the devices
    in its `gpus.ignore` are left alone.

    \b
    Exit codes: 0 a cap is chosen, 1 the old limits may not be back, 2 bad input or a busy node,
    3 incomplete.

    \b
    Examples:
      gpupolicy sweep --become --caps 400,500,600,700 -- python train.py --steps 500
      gpupolicy sweep --hosts gpu017 --become --caps 60%,80%,100% --save html -- ./benchmark.sh
      gpupolicy sweep --results runs.csv --max-slowdown 5% -p h100.yaml
    """
    from gpupolicy.cli import sweep_live
    from gpupolicy.report import sweep_formats
    from gpupolicy.sweep import judge
    from gpupolicy.sweep.results import reader

    given.check(source)
    if given.restore:
        sweep_live.restore(source)
        return
    policy = _one_policy(names)
    delivery.prepare(given.results, *source.inventories, policy.path)

    limits_are_back = True
    if given.results is not None:
        measurements = reader.read(given.results, decimal_mark=DECIMAL_MARKS.get(given.decimal_mark or ""))
    else:
        measurements, limits_are_back = sweep_live.measure(source, given, policy)
    report = judge.judge(measurements, given.max_slowdown, policy.power)
    delivery.send(partial(sweep_formats.pieces, report))
    if not limits_are_back:
        raise SystemExit(sweep_live.LIMITS_NOT_BACK)
    raise SystemExit(report.exit_code)


def _one_policy(names: tuple[str, ...]) -> Policy:
    from gpupolicy import audit

    policies = audit.load_policies(names)
    if len(policies) > 1:
        raise InputError(f"a sweep takes one policy, and -p gives {len(policies)}")
    return policies[0]
