"""The options that the node checks of Kubernetes and Slurm share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from gpupolicy.cli import options
from gpupolicy.nodecheck import hold_limit

if TYPE_CHECKING:
    from gpupolicy.nodecheck.node_audit import NodeAudit


max_held = click.option(
    "--max-held",
    metavar="COUNT|PERCENT",
    default=hold_limit.DEFAULT,
    show_default=True,
    callback=options.checked_by(hold_limit.parse),
    help="How many nodes may be held back after they were in service. Further failing nodes stay in service.",
)


def load_node_audit(
    names: Sequence[str], waivers: Sequence[str], only: Sequence[str], timeout_s: float | None
) -> NodeAudit:
    """Load what -p, --waivers and --only name. Raises InputError."""
    from gpupolicy import audit
    from gpupolicy.nodecheck.node_audit import NodeAudit

    policies = audit.load_policies(names)
    return NodeAudit(policies, audit.load_waivers(waivers), options.split_at_commas(only), timeout_s)
