"""What a signed statement says about an audit. Every digest in it was recorded by the audit itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from gpupolicy.model.file_ref import FileRef
from gpupolicy.model.hostlist import fold_names
from gpupolicy.model.report import HostReport, PolicyRef, Report, Scope, Verdict
from gpupolicy.model.tables import ShippedTable, TableRef

FORMAT = "gpupolicy.attestation/1"
_EARLIER_RELEASE = "the release that wrote the report did not record them"
NOT_A_JSON_REPORT = (
    "the verdict, the policies, the waivers, the tables and the snapshots: only an audit's JSON report names them"
)


@dataclass(frozen=True)
class PolicyFile:
    """A policy's own file, or one that it extends."""

    path: str
    sha256: str | None
    shipped: bool  # it is known to come with the release


@dataclass(frozen=True)
class UsedPolicy:
    """A policy that the audit was given."""

    name: str
    file: PolicyFile
    extends: tuple[PolicyFile, ...]


@dataclass(frozen=True)
class AuditedHost:
    """A host, and the saved evidence from which it was judged."""

    host: str
    verdict: Verdict
    collected_at: str | None
    snapshot: FileRef | None  # None: `not_known` says why


@dataclass(frozen=True)
class Audit:
    """The outcome of an audit, and all that it rests on."""

    verdict: Verdict
    tool_version: str
    started_at: str
    as_of: str
    scope: Scope
    policies: tuple[UsedPolicy, ...]
    waivers: tuple[FileRef, ...]
    table_dates: Mapping[str, str]  # table: the day up to which it is known, with the site's additions
    bulletins_until: Mapping[str, str]
    shipped_tables: tuple[ShippedTable, ...]
    site_tables: tuple[TableRef, ...]
    hosts: tuple[AuditedHost, ...]

    def site_files(self) -> list[FileRef]:
        """Return the inputs that do not come with the release, each once."""
        files = []
        for policy in self.policies:
            files += [FileRef(file.path, file.sha256) for file in (policy.file, *policy.extends) if not file.shipped]
        files += self.waivers
        files += [FileRef(table.path, table.sha256) for table in self.site_tables]
        files += [host.snapshot for host in self.hosts if host.snapshot]
        return list(dict.fromkeys(files))


@dataclass(frozen=True)
class Predicate:
    """The predicate of a statement."""

    signed_at: str  # by the signer's own clock
    audit: Audit | None  # None: the signed file is not an audit's JSON report
    not_known: tuple[str, ...]  # each thing that the statement cannot name, and why


def of_report(report: Report | None, signed_at: str) -> Predicate:
    """Return the predicate for a JSON report, or for a file in another format if there is no such report."""
    if report is None:
        return Predicate(signed_at, None, (NOT_A_JSON_REPORT,))
    waiver_files = dict.fromkeys(FileRef(waiver.file, waiver.file_sha256) for waiver in report.waivers)
    audit = Audit(
        verdict=report.verdict,
        tool_version=report.tool_version,
        started_at=report.started_at,
        as_of=report.as_of,
        scope=report.scope,
        policies=tuple(_used_policy(policy, report) for policy in report.policies),
        waivers=tuple(waiver_files),
        table_dates=report.knowledge,
        bulletins_until=report.bulletins_until,
        shipped_tables=report.shipped_tables,
        site_tables=report.site_tables,
        hosts=tuple(AuditedHost(host.host, host.verdict, host.collected_at, host.snapshot) for host in report.hosts),
    )
    return Predicate(signed_at, audit, tuple(_not_known(report, audit)))


def _used_policy(policy: PolicyRef, report: Report) -> UsedPolicy:
    def file(path: str, sha256: str | None) -> PolicyFile:
        return PolicyFile(path, sha256 or None, path in report.shipped_policies)

    extends = tuple(file(layer.get("path", ""), layer.get("sha256")) for layer in policy.extends)
    return UsedPolicy(policy.name, file(policy.path, policy.sha256), extends)


def _not_known(report: Report, audit: Audit) -> list[str]:
    """Return a sentence about each kind of digest that the report lacks."""
    gaps = []
    for policy in audit.policies:
        if policy.file.sha256 is None:
            gaps.append(f"the digest of the policy {policy.name}: it was not read from a file")
    is_of_earlier_release = not report.shipped_tables
    if is_of_earlier_release:
        gaps.append(f"the digests of the waiver files, the shipped tables and the snapshots: {_EARLIER_RELEASE}")
        return gaps
    if any(file.sha256 is None for file in audit.waivers):
        gaps.append("the digest of some waivers: they were not read from a file")
    hosts_by_reason: dict[str, list[str]] = {}
    for host in report.hosts:
        if reason := _why_no_snapshot(host):
            hosts_by_reason.setdefault(reason, []).append(host.host)
    for reason, hosts in hosts_by_reason.items():
        gaps.append(f"the snapshot of {fold_names(hosts)}: {reason}")
    return gaps


def _why_no_snapshot(host: HostReport) -> str | None:
    """Say why a host's evidence has no digest, or return None if it has one."""
    if host.snapshot and host.snapshot.sha256:
        return None
    if host.snapshot:
        return "it was read from a pipe or from an unpacked sosreport, and only a file has a digest"
    if host.error:
        return "the host was not assessed"
    if host.kind == "image":
        return "the image was read directly, and no snapshot was stored"
    return "the audit was live, and no snapshot was stored"
