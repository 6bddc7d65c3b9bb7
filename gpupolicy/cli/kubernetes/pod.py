"""`gpupolicy kubernetes agent` and `probe`: the two containers of the manifest's pod."""

from __future__ import annotations

from typing import Any

import click


@click.command("agent", hidden=True)
@click.option("--node", envvar="NODE_NAME", required=True, show_envvar=True, help="The node that the pod runs on.")
@click.option("--namespace", envvar="POD_NAMESPACE", required=True, show_envvar=True, help="The pod's namespace.")
def agent(node: str, namespace: str) -> None:
    """Audit the node at an interval, and set its condition and taints. This runs only in the manifest's pod."""
    from gpupolicy.cli.output import note
    from gpupolicy.nodecheck.kubernetes import agent, api
    from gpupolicy.nodecheck.kubernetes.node_check import NodeCheck

    agent.run(NodeCheck(api.in_cluster(), node, namespace), note)


@click.command("probe", hidden=True)
def probe() -> None:
    """Read the node whenever the agent asks. This runs only in the manifest's pod."""
    from gpupolicy.nodecheck.kubernetes import names, probe_socket, settings

    def current_request() -> dict[str, Any]:
        with settings.mounted(names.CONFIG_FOLDER) as (_, node_audit):
            return node_audit.request()

    current_request()  # outside the pod, this ends the command
    probe_socket.serve(names.PROBE_SOCKET, current_request)
