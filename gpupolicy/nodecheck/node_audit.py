"""The audit that a node runs on itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpupolicy import audit
from gpupolicy.model.policy import Policy
from gpupolicy.model.report import Report
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.waiver import Waiver
from gpupolicy.report import line


@dataclass(frozen=True)
class NodeAudit:
    """What a node is checked against."""

    policies: Sequence[Policy]
    waivers: Sequence[Waiver] = ()
    only: Sequence[str] = ()
    timeout_s: float | None = None

    def request(self) -> dict[str, Any]:
        """Return what the probe must read."""
        return {**audit.probe_request(self.policies, self.only), "timeout": self.timeout_s}

    def judge(self, snapshot: Snapshot, node_name: str) -> Report:
        """Return the report of one node. Waivers and `match.hosts` see the name that its scheduler has for it."""
        named = replace(snapshot, host=node_name)
        return audit.evaluate([named], self.policies, only=self.only, waivers=self.waivers)


def summary_line(report: Report) -> str:
    """Return the worst finding in one line of plain characters: `gpupolicy: FAIL gpu.ecc 0000:23:00.0: ...`."""
    return "".join(line.render(report)).strip()
