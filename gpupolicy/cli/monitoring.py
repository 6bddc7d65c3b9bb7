"""`gpupolicy monitoring`: print the alert rules and the dashboard for gpupolicy's metrics."""

from __future__ import annotations

import textwrap

import click

from gpupolicy.cli import options

# The Prometheus Operator's resource. Its `spec` has the form of a rule file.
_PROMETHEUS_RULE = """\
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gpupolicy
  labels:
    app.kubernetes.io/name: gpupolicy
spec:
"""


@click.group("monitoring", short_help="Print Prometheus alert rules or a Grafana dashboard.")
def command() -> None:
    """Print the Prometheus alert rules or the Grafana dashboard for gpupolicy's metrics.

    \b
    Examples:
      gpupolicy monitoring alerts -o gpupolicy.rules.yml
      gpupolicy monitoring dashboard -o gpupolicy.json
    """


@command.command("alerts", short_help="Print the Prometheus alert rules.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["prometheus", "kubernetes"], case_sensitive=False),
    default="prometheus",
    show_default=True,
    help="A rule file, or a PrometheusRule for the Prometheus Operator.",
)
@options.output
def alerts(output_format: str, output: str | None) -> None:
    """Print the Prometheus alert rules.

    \b
    Examples:
      gpupolicy monitoring alerts -o gpupolicy.rules.yml
      gpupolicy monitoring alerts --format kubernetes | kubectl apply -n gpupolicy -f -
    """
    from gpupolicy.cli.output import write
    from gpupolicy.files import shipped_folder

    text = (shipped_folder("monitoring") / "alerts.yml").read_text("utf-8")
    if output_format == "kubernetes":
        text = _PROMETHEUS_RULE + textwrap.indent(text, "  ")
    write(text, output)


@command.command("dashboard", short_help="Print the Grafana dashboard.")
@options.output
def dashboard(output: str | None) -> None:
    """Print the Grafana dashboard, as JSON to import.

    \b
    Example:
      gpupolicy monitoring dashboard -o gpupolicy.json
    """
    from gpupolicy.cli.output import write
    from gpupolicy.files import shipped_folder

    write((shipped_folder("monitoring") / "dashboard.json").read_text("utf-8"), output)
