"""`gpupolicy kubernetes agent` and `probe`: the two containers of the manifest's pod."""

from __future__ import annotations

import click


@click.command("agent", hidden=True)
@click.option("--node", envvar="NODE_NAME", required=True, show_envvar=True, help="The node that the pod runs on.")
@click.option("--namespace", envvar="POD_NAMESPACE", required=True, show_envvar=True, help="The pod's namespace.")
def agent(node: str, namespace: str) -> None:
    """Audit the node at an interval, and set its condition and taints. This runs only in the manifest's pod."""
    from gpupolicy import audit
    from gpupolicy.cli.output import note
    from gpupolicy.nodecheck.kubernetes import agent, api, names, settings
    from gpupolicy.nodecheck.kubernetes.node_check import NodeCheck

    server = api.in_cluster()
    loaded = settings.load(names.CONFIG_FOLDER)
    with audit.site_tables(settings.table_paths(loaded, names.CONFIG_FOLDER)):
        node_audit = settings.load_node_audit(loaded, names.CONFIG_FOLDER)
        agent.run(NodeCheck(server, node, namespace, loaded, node_audit), node, loaded, note)


@click.command("probe", hidden=True)
def probe() -> None:
    """Read the node whenever the agent asks. This runs only in the manifest's pod."""
    from gpupolicy import audit
    from gpupolicy.nodecheck.kubernetes import names, probe_server, settings

    loaded = settings.load(names.CONFIG_FOLDER)
    with audit.site_tables(settings.table_paths(loaded, names.CONFIG_FOLDER)):
        request = settings.load_node_audit(loaded, names.CONFIG_FOLDER).request()
    probe_server.serve(names.PROBE_SOCKET, request)
