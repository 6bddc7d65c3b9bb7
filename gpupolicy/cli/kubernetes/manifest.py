"""`gpupolicy kubernetes manifest`: print every object of the node check."""

from __future__ import annotations

import os
from collections.abc import Iterable

import click
from click.core import ParameterSource

from gpupolicy.cli import nodecheck_options, options
from gpupolicy.model import kubernetes_syntax, units
from gpupolicy.model.errors import InputError
from gpupolicy.nodecheck.hold_limit import HoldLimit
from gpupolicy.nodecheck.kubernetes.names import HOLD_TAINT, NAME, STARTUP_TAINT

_SHORTEST_INTERVAL_S = 5
_LONGEST_INTERVAL_S = 86400


def _parse_interval(text: str) -> float:
    seconds = units.seconds(text)
    if not _SHORTEST_INTERVAL_S <= seconds <= _LONGEST_INTERVAL_S:
        raise ValueError(f"'{text}' is not from {_SHORTEST_INTERVAL_S} seconds to one day")
    return seconds


def _parse_taint(text: str) -> str:
    if NAME not in kubernetes_syntax.key(text):
        raise ValueError(f"the key must contain '{NAME}', so that nobody else's taint is touched")
    return text


def _parse_selector(texts: Iterable[str]) -> dict[str, str]:
    selector = {"kubernetes.io/os": "linux"}
    for text in options.split_at_commas(texts):
        key, value = kubernetes_syntax.label(text)
        if selector.setdefault(key, value) != value:
            raise ValueError(f"no node has both {key}={selector[key]} and {key}={value}")
    return selector


def _parse_secrets(texts: Iterable[str]) -> list[str]:
    return [kubernetes_syntax.object_name(text) for text in texts]


@click.command("manifest", short_help="Print the DaemonSet that audits each node, with all that it needs.")
@options.required_policies
@click.option(
    "--container-image",
    "image",
    metavar="NAME",
    required=True,
    callback=options.checked_by(kubernetes_syntax.image),
    help="The image that you built from gpupolicy's Containerfile.",
)
@click.option(
    "--node-selector",
    metavar="KEY=VALUE",
    multiple=True,
    callback=options.checked_by(_parse_selector),
    help="Audit only the nodes that have this label. May be repeated.  [default: every Linux node]",
)
@click.option(
    "--taint",
    "taint_failing",
    is_flag=True,
    help="Keep new pods off a node that fails after it was in service.",
)
@click.option(
    "--hold-taint",
    metavar="KEY",
    default=HOLD_TAINT,
    show_default=True,
    callback=options.checked_by(_parse_taint),
    help="The taint that --taint gives such a node.",
)
@nodecheck_options.max_held
@click.option(
    "--startup-taint",
    metavar="KEY",
    default=STARTUP_TAINT,
    show_default=True,
    callback=options.checked_by(_parse_taint),
    help="The taint that your new nodes register with. It is removed when the node passes.",
)
@click.option(
    "--interval",
    "interval_s",
    metavar="TIME",
    default="10m",
    show_default=True,
    callback=options.checked_by(_parse_interval),
    help="The time from one audit of a node to the next.",
)
@options.only
@options.waivers
@options.knowledge
@options.timeout
@click.option(
    "--namespace",
    metavar="NAME",
    default=NAME,
    show_default=True,
    callback=options.checked_by(kubernetes_syntax.namespace),
    help="The namespace of the pods. The manifest makes only the default one; any other must exist.",
)
@click.option(
    "--image-pull-secret",
    "pull_secrets",
    metavar="NAME",
    multiple=True,
    callback=options.checked_by(_parse_secrets),
    help="A Secret in that namespace, for a private registry. May be repeated.",
)
@options.output
def command(
    names: tuple[str, ...],
    image: str,
    node_selector: dict[str, str],
    taint_failing: bool,
    hold_taint: str,
    max_held: HoldLimit,
    startup_taint: str,
    interval_s: float,
    only: tuple[str, ...],
    waivers: tuple[str, ...],
    timeout: float | None,
    namespace: str,
    pull_secrets: list[str],
    output: str | None,
) -> None:
    """Print a DaemonSet that audits each node, with the policy, a service account and its rights.

    Each node gets a condition with its worst finding, events and metrics. A new node loses its start-up taint when it
    passes. No pod is ever evicted. This command contacts no cluster: apply its output with kubectl.

    \b
    Examples:
      gpupolicy kubernetes manifest -p h100.yaml --container-image team/gpupolicy:1 -o gpupolicy.yaml
      gpupolicy kubernetes manifest -p h100.yaml --container-image team/gpupolicy:1 --taint --max-held 5
    """
    from gpupolicy import knowledge
    from gpupolicy.cli.output import note, refuse_overwrite, write
    from gpupolicy.nodecheck.kubernetes import manifest, settings

    has_limit = click.get_current_context().get_parameter_source("max_held") is ParameterSource.COMMANDLINE
    if has_limit and not taint_failing:
        raise InputError("--max-held needs --taint; without it, no node that is in service is held back")
    if hold_taint == startup_taint:
        raise InputError("--hold-taint and --startup-taint must differ")
    node_audit = nodecheck_options.load_node_audit(names, waivers, only, timeout)
    node_audit.check_usable_under("kubernetes")
    tables = [table.ref.path for table in knowledge.additions()]
    policy_files = []
    for policy in node_audit.policies:
        policy_files += [path for path, _ in policy.texts]
    refuse_overwrite(output, *policy_files, *waivers, *tables)

    chosen = settings.Settings(
        only=tuple(node_audit.only),
        timeout_s=timeout,
        interval_s=interval_s,
        startup_taint=startup_taint,
        hold_taint=hold_taint,
        taint_failing=taint_failing,
        max_held=str(max_held),
        node_selector=node_selector,
    )
    config = settings.pack(chosen, node_audit.policies, _with_texts(waivers), _with_texts(tables))
    write(manifest.render(chosen, config, image, namespace, pull_secrets), output, "utf-8")

    if len(node_selector) == 1:
        note("Every Linux node will be audited, also those without an accelerator. --node-selector chooses nodes.")
    if manifest.needs_server_side_apply(config):
        note("The ConfigMap is large. Apply the manifest with `kubectl apply --server-side`.")


def _with_texts(paths: Iterable[str]) -> list[tuple[str, str]]:
    """Return the path and the text of each file, which has been loaded once already."""
    from gpupolicy.nodecheck.kubernetes.settings import read_text

    files = []
    for path in dict.fromkeys(paths):
        if not os.path.isfile(path):
            raise InputError(f"{path}: is a pipe, and cannot be copied into the manifest; save it as a file")
        files.append((path, read_text(path)))
    return files
