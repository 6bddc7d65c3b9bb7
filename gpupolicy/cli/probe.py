"""`gpupolicy probe`: print the probe as a standalone script."""

from __future__ import annotations

import click

from gpupolicy.cli import options


@click.command("probe", short_help="Print the probe as one script that you can run yourself.")
@options.policies
@options.knowledge
@options.output
def command(names: tuple[str, ...], output: str | None) -> None:
    """Print the probe, which reads a node, as one script that needs only Python 3.6.

    Run the script on a node by any means, and give its output to `audit --snapshots`.

    \b
    Example:
      gpupolicy probe -p h100.yaml -o probe.py
      sudo python3 probe.py > node.log
    """
    from gpupolicy import audit
    from gpupolicy.cli.output import write
    from gpupolicy.collector.request import request_for
    from gpupolicy.collector.transports import payload

    request = request_for(audit.load_policies(names))
    script = payload.build({**request, "measure": 0, "bill": True})
    write(script.decode(), output)
