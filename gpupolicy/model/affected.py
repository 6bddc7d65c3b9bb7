"""The answer of `gpupolicy advisories affected`: which hosts have one CVE."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from gpupolicy.model.cve import CveState
from gpupolicy.model.report import EXIT_CODES, NotRead

FORMAT = "gpupolicy.affected/1"


@dataclass(frozen=True)
class HostAnswer:
    """What the CVE means for one host. If several versions are installed, it is about the worst one."""

    host: str
    status: CveState
    component: str | None = None
    version: str | None = None
    fixed: str | None = None  # the first version of the host's branch that has the fix
    note: str | None = None
    collected_at: str | None = None


@dataclass(frozen=True)
class Affected:
    """One CVE, and every host of a source."""

    cve: str
    score: float | None
    severity: str | None
    bulletins: tuple[str, ...]
    bulletins_until: Mapping[str, str]  # vendor: the day up to which all are known
    hosts: tuple[HostAnswer, ...]
    not_read: tuple[NotRead, ...] = ()

    @property
    def exit_code(self) -> int:
        """Return 1 if a host is affected, 3 if one is unknown or there is none, and otherwise 0."""
        statuses = {host.status for host in self.hosts}
        if "affected" in statuses:
            return EXIT_CODES["noncompliant"]
        if "unknown" in statuses or not statuses:
            return EXIT_CODES["incomplete"]
        return EXIT_CODES["compliant"]
