from __future__ import annotations

import click

from gpupolicy.cli import options


@click.command("probe", short_help="Print the probe as one script, to run by other means.")
@options.policies
@options.knowledge
@options.output
def command(names: tuple[str, ...], output: str | None) -> None:
    """Print the probe as one script that needs only Python 3.6. `--snapshots` reads what it prints.

    \b
    Example:
      gpupolicy probe -p h100.yaml -o probe.py
      sudo python3 probe.py > node.log
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import write
    from gpupolicy.collector import source
    from gpupolicy.collector.transports import payload

    write(payload.build({**source.request_for(audit.load_policies(names)), "measure": 0}).decode(), output)
