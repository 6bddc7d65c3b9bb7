"""The options that the node checks of Kubernetes and Slurm share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.nodecheck import hold_limit

if TYPE_CHECKING:
    from gpupolicy.nodecheck.node_audit import NodeAudit


def _parse_limit(ctx: click.Context, param: click.Parameter, text: str) -> hold_limit.HoldLimit:
    try:
        return hold_limit.parse(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


max_held = click.option(
    "--max-held",
    metavar="COUNT|PERCENT",
    default=hold_limit.DEFAULT,
    show_default=True,
    callback=_parse_limit,
    help="How many nodes may be held back after they were in service. Further failing nodes stay in service.",
)


def load_node_audit(
    names: Sequence[str], waivers: Sequence[str], only: Sequence[str], timeout_s: float | None
) -> NodeAudit:
    """Load what -p, --waivers and --only name. Raises InputError, also if `--only` selects no rule."""
    from gpupolicy import audit
    from gpupolicy.nodecheck.node_audit import NodeAudit

    policies = audit.load_policies(names)
    patterns = options.split_at_commas(only)
    audit.check_selection(policies, patterns)
    return NodeAudit(policies, audit.load_waivers(waivers), patterns, timeout_s)
