from __future__ import annotations

from pathlib import Path

import click

from gpupolicy.cli import options


@click.command("schema", short_help="Print the JSON Schema of a file format.")
@click.argument(
    "name",
    type=click.Choice(
        ["policy", "waivers", "report", "energy", "facts", "snapshot", "changes", "plan", "journal", "rollout"],
        case_sensitive=False,
    ),
)
@options.output
def command(name: str, output: str | None) -> None:
    """Print the JSON Schema of a file that gpupolicy reads or writes.

    \b
    Example:
      gpupolicy schema report -o report.schema.json
    """
    from gpupolicy.cli.output import write
    from gpupolicy.files import shipped_folder

    write(Path(shipped_folder("schemas"), f"{name}.schema.json").read_text("utf-8"), output)
