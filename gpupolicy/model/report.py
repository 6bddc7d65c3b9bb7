"""Results and reports. The verdict and the exit code are decided here, once, for every format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, get_args

from gpupolicy.model.bill import Bill
from gpupolicy.model.comparison import Change
from gpupolicy.model.counters import Counters, RisingCounter
from gpupolicy.model.cve import Cve
from gpupolicy.model.file_ref import FileRef
from gpupolicy.model.reading import Reason
from gpupolicy.model.tables import ShippedTable, TableRef
from gpupolicy.model.waiver import Waiver, WaiverUse

FORMAT = "gpupolicy.report/1"
Status = Literal["pass", "warn", "fail", "waived", "unknown", "skipped"]
Verdict = Literal["compliant", "noncompliant", "incomplete"]
Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES = get_args(Severity)
WORST_FIRST: tuple[Status, ...] = ("fail", "unknown", "warn", "waived", "pass", "skipped")
FINDING_STATUSES = ("fail", "warn", "waived")
FLEET = "(fleet)"
EXIT_CODES = {"compliant": 0, "noncompliant": 1, "incomplete": 3}


@dataclass(frozen=True)
class Evidence:
    """A file or command that a result rests on, and the value that was read there."""

    source: str
    value: str | None


@dataclass(frozen=True)
class Result:
    """What one rule found on a host, or on one of its devices, listeners or files (the `subject`)."""

    rule: str
    status: Status
    severity: str
    message: str
    subject: str | None = None
    expected: str | None = None
    observed: str | None = None
    fix: str | None = None  # for this finding, where it says more than the rule's own
    reason: Reason | None = None
    cause: str | None = None  # the failed rule that this result follows from
    evidence: tuple[Evidence, ...] = ()
    policy_file: str | None = None
    policy_line: int | None = None
    warning_only: bool = False  # the rule only warns, so an unknown result of it changes no verdict
    waiver: Waiver | None = None  # on a failure or a warning, this is a waiver that has expired
    predicted: bool = False  # it is what an image's files say about the first boot, and was not seen on a node
    cves: tuple[Cve, ...] = ()  # of security.advisories: every CVE that this result stands for, the worst first
    since: str | None = None  # when this finding was first seen, if the audit was given a history

    @property
    def leaves_gap(self) -> bool:
        """Say whether this result keeps its host from being compliant, without failing it."""
        return self.status == "unknown" and not self.warning_only


def verdict_of(results: Iterable[Result]) -> Verdict:
    """Return a host's verdict. To be compliant, it needs no failure, no gap, and at least one rule that was checked."""
    checked_something = False
    has_gap = False
    for result in results:
        if result.status == "fail":
            return "noncompliant"
        if result.status in ("pass", "warn", "waived"):
            checked_something = True
        elif result.leaves_gap:
            has_gap = True
    if checked_something and not has_gap:
        return "compliant"
    return "incomplete"


class LimitRange(TypedDict):
    """The power limits that one device can be given. None means that a value is not known."""

    min_w: float | None
    max_w: float | None
    floor_w: float | None  # the lowest limit that keeps to the policy's floor; 0 without a floor
    can_be_capped: bool


@dataclass(frozen=True)
class Provision:
    """What a host may draw at once, for its rack's sum."""

    watts: float  # of the limits that were read
    lacking: str | None = None  # why some limits were not read
    is_unbounded: bool = False  # a limit is switched off
    rack: str | None = None
    rack_size: int | None = None  # the rack's hosts in the whole inventory
    rack_budget_w: float | None = None
    overhead_w: float = 0  # what the policy says that the host draws besides its accelerators
    ranges: tuple[LimitRange, ...] | None = None  # None: not every device was read


@dataclass(frozen=True)
class Tray:
    """A host's place among the trays that should share one NVLink domain."""

    rack: str  # such as "rack r1", or "chassis 1820000000001" where the inventory names no rack
    domain: str | None  # None: it was not read


@dataclass(frozen=True)
class HostReport:
    """One host's results. `inventory` is a summary of its hardware and versions, as host_summary.py makes it."""

    host: str
    policy: str | None
    error: str | None  # why the host was not assessed
    privileged: bool | None
    kind: str  # live, image, or capture for a vendor tool's saved output
    collected_at: str | None
    inventory: Mapping[str, Any] | None
    results: tuple[Result, ...] = ()
    provision: Provision | None = None  # of a host in a rack
    origin: str | None = None  # the kind of file that a capture was made from, such as "nvidia-bug-report"
    tray: Tray | None = None  # of a host that is, or may be, in a multi-node NVLink domain
    bill: Bill | None = None  # of an image, and of a node if the audit was asked for a bill of materials
    snapshot: FileRef | None = None  # the saved file or archive that the host was read from
    counters: Counters | None = None  # None in the report of an earlier release

    @property
    def verdict(self) -> Verdict:
        """Return the verdict of the host's results. A host that was not assessed is incomplete."""
        if self.error:
            return "incomplete"
        return verdict_of(self.results)


@dataclass(frozen=True)
class RuleText:
    """What a report says about a rule in general."""

    title: str
    why: str
    fix: str
    controls: tuple[str, ...] = ()
    confirm: str | None = None  # a command with which to check it by hand


@dataclass(frozen=True)
class MatrixRow:
    """A row of a policy's matrix, as text."""

    name: str
    columns: Mapping[str, str]


@dataclass(frozen=True)
class VersionSpread:
    """The hosts of one policy that have one value in one of the matrix's columns."""

    policy: str
    column: str
    value: str | None  # None: it was not read
    hosts: tuple[str, ...]
    # The rows that allow the value. None if no row has this column, or the value was not read.
    rows: tuple[str, ...] | None
    golden: bool = False


@dataclass(frozen=True)
class PolicyRef:
    """What a report records about a policy that it used."""

    name: str
    path: str
    sha256: str
    extends: tuple[Mapping[str, str], ...] = ()
    ignored: bool = False  # it is one of several, has no `match`, and no other extends it
    demands: Mapping[str, str] = field(default_factory=dict)  # rule: a hash of what the policy asks of it
    matrix: tuple[MatrixRow, ...] = ()
    cap: str | None = None  # as it was written
    # rule: the kind of hash that a report without this field has in `demands`
    legacy_demands: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Scope:
    """Which hosts and rules an audit covered, and how it reached the hosts."""

    source: str  # local, inventory, hosts, cluster, image, snapshots or demo
    only: tuple[str, ...] | None = None
    limit: str | None = None
    transport: str | None = None
    target: str | None = None  # the inventory, host list, image or snapshots, as they were named


@dataclass(frozen=True)
class NotRead:
    """A file among the saved evidence, or a host in such a file, that was left out."""

    path: str
    reason: str


@dataclass(frozen=True)
class Previous:
    """An earlier report, and what has changed since."""

    started_at: str
    verdict: Verdict
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Report:
    """The whole outcome of one audit. Every output format is made from it."""

    tool_version: str
    started_at: str
    as_of: str
    scope: Scope
    policies: tuple[PolicyRef, ...]
    rules: Mapping[str, RuleText]
    hosts: tuple[HostReport, ...]
    results: tuple[Result, ...] = ()  # results that span hosts, such as a rack's power budget
    knowledge: Mapping[str, str] = field(default_factory=dict)  # table: the date up to which it is known
    site_tables: tuple[TableRef, ...] = ()
    controls: Mapping[str, str] = field(default_factory=dict)  # control: its title, for those that `rules` name
    waivers: tuple[WaiverUse, ...] = ()
    versions: tuple[VersionSpread, ...] = ()
    locations: Mapping[str, str] = field(default_factory=dict)  # a policy's file: its path in the repository
    previous: Previous | None = None
    bulletins_until: Mapping[str, str] = field(default_factory=dict)  # vendor: the day up to which all are known
    not_read: tuple[NotRead, ...] = ()
    max_age_s: float | None = None  # older evidence makes its host incomplete
    shipped_tables: tuple[ShippedTable, ...] = ()  # empty only in the report of an earlier release
    shipped_policies: tuple[str, ...] = ()  # the paths in `policies` of the files that come with the release
    rising_counters: tuple[RisingCounter, ...] = ()  # if the audit was given a history

    @property
    def parts(self) -> tuple[HostReport, ...]:
        """Return the hosts, and then the results that span hosts as if they were one more host."""
        if not self.results:
            return tuple(self.hosts)
        fleet = HostReport(
            host=FLEET,
            policy=None,
            error=None,
            privileged=None,
            kind="fleet",
            collected_at=None,
            inventory=None,
            results=self.results,
        )
        return (*self.hosts, fleet)

    @property
    def verdict(self) -> Verdict:
        """Return the worst verdict of the hosts and of the results that span hosts. Without hosts it is incomplete."""
        verdicts = {host.verdict for host in self.hosts}
        if "noncompliant" in verdicts or any(result.status == "fail" for result in self.results):
            return "noncompliant"
        if verdicts != {"compliant"} or any(result.leaves_gap for result in self.results):
            return "incomplete"
        return "compliant"

    @property
    def exit_code(self) -> int:
        """Return the exit code for the verdict: 0, 1 or 3."""
        return EXIT_CODES[self.verdict]
