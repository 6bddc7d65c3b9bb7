"""`gpupolicy facts`: show what was read from each host."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:
    from gpupolicy.collector.source import Source


@click.command("facts", short_help="Show what was read from each host, without checking it.")
@options.source
@options.terminal_json_or("labels")
@options.output
def command(source: Source, output_format: str, output: str | None) -> None:
    """Show what was read from each host, without checking it against a policy.

    In the terminal format, "-" means that a fact does not apply, and "?" means that it could not
    be read. The json format has every fact, and writes null in both cases. The labels format is a
    feature file for Node Feature Discovery.

    \b
    Examples:
      gpupolicy facts
      gpupolicy facts --snapshots nvidia-smi.xml --format json
      gpupolicy facts --format labels -o /etc/kubernetes/node-feature-discovery/features.d/gpupolicy
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import note, screen, write
    from gpupolicy.collector.source import each_host
    from gpupolicy.model.facts import Facts
    from gpupolicy.model.report import EXIT_CODES
    from gpupolicy.model.snapshot import Snapshot
    from gpupolicy.model.version import natural_order
    from gpupolicy.report import facts_view, json_format, labels

    output_screen = screen(output)

    def render(host: str, facts: Facts | None, error: str | None) -> str:
        if output_format == "json":
            return json_format.facts_entry(host, facts, error)
        if output_format == "terminal":
            return facts_view.render(host, facts, error, output_screen)
        if facts:
            return labels.render(facts)
        # An earlier file of labels must be emptied, or labels that are no longer known stay published.
        return ""

    def render_facts(snapshot: Snapshot, facts: Facts) -> str:
        return render(snapshot.host, facts, None)

    def read_host(snapshot: Snapshot) -> tuple[str, str, str | None]:
        host, text, error = audit.with_facts(render_facts, snapshot)
        if text is None:
            text = render(host, None, error)
        return host, text, error

    hosts = sorted(each_host(source, (), read_host), key=lambda entry: natural_order(entry[0]))
    if output_format == "labels":
        if len(hosts) != 1:
            raise InputError(f"--format labels describes one node, but {len(hosts)} were read")
        host, _, error = hosts[0]
        if error:
            note(f"{host}: {error}")

    texts = [text for _, text, _ in hosts]
    if output_format == "json":
        write(json_format.render_facts(texts), output)
    else:
        write("\n".join(texts), output)
    if any(error for _, _, error in hosts):
        raise SystemExit(EXIT_CODES["incomplete"])
