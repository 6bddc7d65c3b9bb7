"""`gpupolicy energy`: measure energy, and check power caps and budgets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.cli.energy_options import DECIMAL_MARKS, DEFAULT_DURATION_S, EnergyOptions, energy_options
from gpupolicy.report import ENERGY_FORMATS

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source
    from gpupolicy.energy.meter import Settings
    from gpupolicy.energy.pipeline import Observed
    from gpupolicy.model.policy import Policy
    from gpupolicy.model.report import Scope


@options.hiding(*options.OF_IMAGES)
@click.command("energy", short_help="Measure energy, and check power caps and budgets.")
@options.policies
@options.source
@energy_options
@delivery(ENERGY_FORMATS, "energy")
def command(names: tuple[str, ...], source: Source, given: EnergyOptions, delivery: Delivery) -> None:
    """Measure the energy that accelerators use, and check power caps and budgets.

    It measures running hosts, or it reads a history: a power log, Prometheus, or snapshots.
    With a history, no host is contacted. Then -i and --hosts say which hosts must be in the
    history, and the inventory gives their racks. Nothing is changed.

    \b
    Exit codes: 0 measured, 1 a cap or a budget is exceeded, 2 bad input, 3 incomplete.

    \b
    Examples:
      gpupolicy energy -p h100.yaml --duration 60s --what-if-cap 400
      gpupolicy energy --prometheus http://prometheus:9090 --since 90d --pue 1.3 --price 0.12 --save html
      gpupolicy energy --csv gpu017.csv
      gpupolicy energy --snapshots monday/ --snapshots friday/
    """
    from gpupolicy import audit
    from gpupolicy.energy import pipeline
    from gpupolicy.energy.meter import Settings
    from gpupolicy.model.energy import Factors
    from gpupolicy.report import energy_formats

    given.check(source)
    policies = audit.load_policies(names)
    policy_paths = [policy.path for policy in policies]
    delivery.prepare(*given.csv, *source.inventories, *policy_paths)

    settings = Settings(given.since or -math.inf, given.end(), given.max_gap, given.what_if_cap)
    if given.csv:
        observed, scope = _read_logs(source, policies, given, settings)
    elif given.prometheus is not None:
        observed, scope = _read_prometheus(given.prometheus, source, policies, given, settings)
    else:
        observed, scope = _read_hosts(source, policies, given, settings)

    factors = Factors(given.pue, given.price, given.carbon)
    report = pipeline.report(observed, scope, factors, given.what_if_cap)
    delivery.send(partial(energy_formats.pieces, report))
    raise SystemExit(report.exit_code)


def _read_logs(
    source: Source,
    policies: Sequence[Policy],
    given: EnergyOptions,
    settings: Settings,
) -> tuple[Observed, Scope]:
    """Read the power logs that --csv names."""
    from gpupolicy.collector.source import named_hosts
    from gpupolicy.energy import pipeline
    from gpupolicy.energy.sources.power_log import logs
    from gpupolicy.model.report import Scope

    named = named_hosts(source)
    columns = None
    if given.columns:
        columns = given.columns.split(",")
    decimal_mark = DECIMAL_MARKS.get(given.decimal_mark or "")
    history = logs.read(given.csv, settings, columns, given.dates, given.time_format, decimal_mark)
    observed = pipeline.of_history(history, named, policies, is_limited=source.limited_to is not None)
    return observed, Scope("csv", limit=source.limited_to, target=", ".join(given.csv))


def _read_prometheus(
    url: str,
    source: Source,
    policies: Sequence[Policy],
    given: EnergyOptions,
    settings: Settings,
) -> tuple[Observed, Scope]:
    """Read the history from a Prometheus server."""
    from gpupolicy.collector.source import named_hosts
    from gpupolicy.energy import pipeline
    from gpupolicy.energy.sources.prometheus import api, history
    from gpupolicy.model.report import Scope

    server = api.Server(url, given.header, given.ca_file)
    named = named_hosts(source)
    host_names = [host.name for host in named]
    observation = history.read(server, settings, given.label, host_names, given.step)
    observed = pipeline.of_history(observation, named, policies)
    target = " ".join([server.url, *given.label])
    return observed, Scope("prometheus", limit=source.limited_to, target=target)


def _read_hosts(
    source: Source,
    policies: Sequence[Policy],
    given: EnergyOptions,
    settings: Settings,
) -> tuple[Observed, Scope]:
    """Measure running hosts, or compare the energy counters in their snapshots."""
    from gpupolicy.cli.output import note
    from gpupolicy.energy import pipeline
    from gpupolicy.model.report import Scope

    scope = Scope(source.kind, limit=source.limited_to, transport=source.over, target=source.target)
    if source.snapshots:
        return pipeline.between_snapshots(source, policies), scope
    seconds = given.duration or DEFAULT_DURATION_S
    note(f"Measuring for {seconds:g} s")
    return pipeline.live(source, policies, seconds, settings), scope
