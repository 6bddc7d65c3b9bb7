"""`gpupolicy advisories` and its commands."""

from __future__ import annotations

import click

from gpupolicy.cli.advisories import affected, import_csaf


@click.group("advisories", short_help="Find the hosts that have a CVE, or import NVIDIA's bulletins.")
def command() -> None:
    """Find the hosts that have a CVE, or bring the table of security bulletins up to date.

    To check every known CVE, give `audit` the option --only security.advisories.

    \b
    Examples:
      gpupolicy advisories affected CVE-2026-47591 --snapshots last-night/
      gpupolicy advisories import product-security/ -o nvidia-advisories.yaml
    """


command.add_command(affected.command)
command.add_command(import_csaf.command)
