from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command("facts", short_help="Show what was read, without judging it.")
@options.source
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["terminal", "json", "labels"], case_sensitive=False),
    default="terminal",
)
@options.output
def command(source: Source, output_format: str, output: str | None) -> None:
    """Show what was read, without judging it.

    In the terminal, "-" does not apply and "?" could not be read. JSON has every fact, with null for both.
    `labels` is a feature file for Node Feature Discovery.

    \b
    Examples:
      gpupolicy facts
      gpupolicy facts --snapshots nvidia-smi.xml --format json
      gpupolicy facts --format labels -o /etc/kubernetes/node-feature-discovery/features.d/gpupolicy
    """
    from functools import partial

    from gpupolicy import audit
    from gpupolicy.cli.output import note, screen, write
    from gpupolicy.collector import source as sources
    from gpupolicy.model.errors import InputError
    from gpupolicy.model.facts import Facts
    from gpupolicy.model.version import natural_order
    from gpupolicy.report import facts_view, json_format, labels

    view = screen(output)

    def show(host: str, facts: Facts | None, error: str | None = None) -> str:
        if output_format == "labels":
            return labels.render(facts) if facts else ""
        return (
            json_format.facts_entry(host, facts, error)
            if output_format == "json"
            else facts_view.render(host, facts, error, view)
        )

    work = partial(audit.with_facts, lambda snapshot, facts: show(snapshot.host, facts))
    hosts = sorted(sources.each_host(source, (), work), key=lambda host: natural_order(host[0]))
    texts = [show(host, None, error) if text is None else text for host, text, error in hosts]
    if output_format == "labels" and len(hosts) != 1:
        raise InputError(f"--format labels describes one node, and {len(hosts)} were read")
    if output_format == "labels" and hosts[0][2]:
        note(f"{hosts[0][0]}: {hosts[0][2]}")
    # An earlier file of labels is emptied, or what is no longer known would go on being published.
    write(json_format.render_facts(texts) if output_format == "json" else "\n".join(texts), output)
    raise SystemExit(3 if any(error for _, _, error in hosts) else 0)
