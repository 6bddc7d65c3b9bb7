from __future__ import annotations

import math
import re
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from gpupolicy.cli import options
from gpupolicy.cli.delivery import Delivery, delivery
from gpupolicy.model import units
from gpupolicy.model.errors import InputError
from gpupolicy.report import ENERGY_FORMATS

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source

DEFAULT_SECONDS = 60.0
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_NEEDS = {
    **dict.fromkeys(("label", "header", "ca_file", "step"), ("prometheus",)),
    **dict.fromkeys(("columns", "dates", "time_format", "decimal_mark"), ("csv",)),
    **dict.fromkeys(("since", "until", "max_gap"), ("csv", "prometheus")),
}


def _parsed(
    parse: Callable[[str], float], low: float = -math.inf, high: float = math.inf
) -> Callable[..., float | None]:
    def callback(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
        try:
            value = None if text is None else parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
        if value is not None and not low <= value <= high:
            raise click.BadParameter(f"'{text}' is not from {low:g} to {high:g}")
        return value

    return callback


def _moment(text: str) -> float:
    from gpupolicy.energy.sources import timestamps

    if text == "now" or re.fullmatch(r"\d{1,5} ?[mhd]", text):
        return int(time.time()) - (0 if text == "now" else units.seconds(text))
    try:
        return timestamps.parse(text, needs_time=False)[0]
    except ValueError:
        raise ValueError(
            f"'{text}' is not a time, such as 2026-10-01, 2026-10-01T06:00Z, now, or 90d for 90 days ago"
        ) from None


def _check(source: Source, given: dict[str, Any]) -> None:
    present = {name for name, value in given.items() if value not in (None, ())}
    problems = []
    for name, needs in _NEEDS.items():
        if name in present and not present & set(needs):
            problems.append(f"--{name.replace('_', '-')} needs {' or '.join(f'--{one}' for one in needs)}")
    ways = [f"--{name}" for name in ("duration", "csv", "prometheus") if name in present]
    if source.snapshots:
        ways.append("--snapshots")
    if len(ways) > 1:
        problems.append(f"give only one of {' and '.join(ways)}")
    if source.image is not None:
        problems.append("--image has no power to measure")
    if "prometheus" in present and "since" not in present:
        problems.append("--prometheus needs --since, as in --since 90d")
    until = time.time() if given["until"] is None and "prometheus" in present else given["until"]
    if None not in (given["since"], until) and given["since"] >= until:
        problems.append("--since must be before --until")
    if problems:
        raise InputError(*problems)


@options.hiding("image")
@click.command("energy", short_help="Measure energy, and check power caps and budgets.")
@options.policies
@options.source
@click.option(
    "--duration",
    metavar="TIME",
    callback=_parsed(units.seconds, 0.1, 3600),
    help="Measure for this long.  [default: 60s]",
)
@click.option(
    "--csv",
    metavar="FILE",
    multiple=True,
    type=click.Path(readable=False),
    help="Read a power log, such as nvidia-smi's. May be repeated.",
)
@click.option("--columns", metavar="NAMES", help="A log's columns, as they were given to --query-gpu.")
@click.option("--dates", type=click.Choice(["dmy", "mdy"], case_sensitive=False), help="How a log writes 01/02/2026.")
@click.option("--time-format", metavar="FORMAT", help="A log's times, as in '%Y%m%d %H%M%S', or excel for day numbers.")
@click.option(
    "--decimal-mark",
    type=click.Choice(list(_DECIMAL_MARKS), case_sensitive=False),
    help="Whether 1.200 in a log is 1.2 (point) or 1200 (comma).",
)
@click.option("--prometheus", metavar="URL", help="Read the history of DCGM's and AMD's exporters.")
@click.option("--label", metavar="NAME=VALUE", multiple=True, help="Only the series with this label. May be repeated.")
@click.option("--header", metavar="'NAME: VALUE'", multiple=True, help="Send this header, such as X-Scope-OrgID.")
@click.option("--ca-file", type=click.Path(readable=False), help="Trust these certificates for the server.")
@click.option(
    "--step",
    metavar="TIME",
    callback=_parsed(units.seconds, 0, 86400),
    help="Thin the samples to this; 0 reads all.  [default: by their number]",
)
@click.option("--since", metavar="TIME", callback=_parsed(_moment), help="The start of a history: 2026-10-01, or 90d.")
@click.option("--until", metavar="TIME", callback=_parsed(_moment), help="Its end. A date is that day's start, in UTC.")
@click.option(
    "--max-gap",
    metavar="TIME",
    callback=_parsed(units.seconds, 0.001, 86400),
    help="Readings further apart leave a gap.  [default: by their pace]",
)
@click.option(
    "--what-if-cap",
    metavar="WATTS",
    callback=_parsed(units.watts, 10, 5000),
    help="Show what this cap would provision and limit.",
)
@click.option(
    "--pue", metavar="X", callback=_parsed(units.number, 1, 10), help="The facility's power usage effectiveness."
)
@click.option("--price", metavar="P", callback=_parsed(units.number), help="The price of a kWh.")
@click.option("--carbon", metavar="G", callback=_parsed(units.number, 0, 5000), help="Grams of CO2e for each kWh.")
@delivery(ENERGY_FORMATS, "energy")
def command(names: tuple[str, ...], source: Source, delivery: Delivery, **given: Any) -> None:
    """Measure what the accelerators use, live or from history, and check power caps and budgets. Nothing is changed.

    With a history, -i and --hosts say which hosts must be in it and in which racks they stand, and none is contacted.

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
    from gpupolicy.cli.output import note
    from gpupolicy.collector.source import named_hosts
    from gpupolicy.energy import pipeline
    from gpupolicy.energy.meter import Settings
    from gpupolicy.energy.sources.power_log import logs
    from gpupolicy.energy.sources.prometheus import api
    from gpupolicy.energy.sources.prometheus import history as prometheus
    from gpupolicy.model.energy import Factors
    from gpupolicy.model.report import Scope
    from gpupolicy.report.energy_formats import pieces

    _check(source, given)
    policies = audit.load_policies(names)
    delivery.prepare(*given["csv"], *source.inventories, *(policy.path for policy in policies))
    until = given["until"] or (int(time.time()) if given["prometheus"] is not None else math.inf)
    settings = Settings(given["since"] or -math.inf, until, given["max_gap"], given["what_if_cap"])
    scope = Scope(source.kind, None, source.limit, source.over, source.target)
    if given["csv"]:
        columns = given["columns"] and given["columns"].split(",")
        named = named_hosts(source)
        decimal_mark = _DECIMAL_MARKS.get(given["decimal_mark"])
        history = logs.read(given["csv"], settings, columns, given["dates"], given["time_format"], decimal_mark)
        observed = pipeline.of_history(history, named, policies, source.limit is not None)
        scope = Scope("csv", None, source.limit, None, ", ".join(given["csv"]))
    elif given["prometheus"] is not None:
        server, named = (
            api.Server(given["prometheus"], given["header"], given["ca_file"]),
            named_hosts(source),
        )
        history = prometheus.read(server, settings, given["label"], [host.name for host in named], given["step"])
        observed = pipeline.of_history(history, named, policies)
        scope = Scope("prometheus", None, source.limit, None, " ".join((server.url, *given["label"])))
    elif source.snapshots:
        observed = pipeline.between_snapshots(source, policies)
    else:
        note(f"Measuring for {(seconds := given['duration'] or DEFAULT_SECONDS):g} s")
        observed = pipeline.live(source, policies, seconds, settings)
    report = pipeline.report(
        observed, scope, Factors(given["pue"], given["price"], given["carbon"]), given["what_if_cap"]
    )
    delivery.send(partial(pieces, report))
    raise SystemExit(report.exit_code)
