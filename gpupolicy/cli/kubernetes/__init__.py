"""`gpupolicy kubernetes` and its commands."""

from __future__ import annotations

import click

from gpupolicy.cli.kubernetes import manifest, pod


@click.group("kubernetes", short_help="Keep pods off the Kubernetes nodes that are out of policy.")
def command() -> None:
    """Let each Kubernetes node audit itself, and keep new pods off it while it is out of policy.

    To audit a cluster once, and install nothing, give `audit` the option --transport kubernetes.

    \b
    Example:
      gpupolicy kubernetes manifest -p h100.yaml --container-image team/gpupolicy:1 -o gpupolicy.yaml
    """


command.add_command(manifest.command)
command.add_command(pod.agent)
command.add_command(pod.probe)
