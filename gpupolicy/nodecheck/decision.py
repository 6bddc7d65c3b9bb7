"""What a node's verdict does to its place in the scheduler. It is decided here for Kubernetes and for Slurm."""

from __future__ import annotations

from typing import Literal

from gpupolicy.model.report import Verdict

# new: it waits for its first pass. held: it was in service, and a failed audit took it out.
Standing = Literal["new", "in_service", "held"]


def wanted_standing(standing: Standing, verdict: Verdict) -> Standing:
    """Return the standing that a node should have after an audit.

    Only a pass puts a node into service, and only a failure takes it out. A change from `in_service` to `held` must
    still fit the `HoldLimit`.
    """
    if verdict == "compliant":
        return "in_service"
    if verdict == "noncompliant" and standing == "in_service":
        return "held"
    return standing
