"""What a history says about a fleet. Every format of `gpupolicy history` is made from a `History`.

Times are in UTC, as in 2026-12-25T06:00:00Z. Each is the time at which some evidence was collected, so nothing here
depends on when, or in which order, the audits were added.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gpupolicy.model.counters import RisingCounter
from gpupolicy.model.report import Verdict

FORMAT = "gpupolicy.history/1"
# open: the last audit of its rule reported it. unconfirmed: it is no longer reported, but not known to be fixed.
FindingState = Literal["open", "unconfirmed", "fixed"]
EventKind = Literal[
    "first_audit",
    "found",
    "changed",  # a finding has another status, or is reported again after it was unconfirmed
    "unconfirmed",
    "fixed",
    "version",
    "swapped",
    "not_assessed",
    "assessed",  # again, after it was not
]


@dataclass(frozen=True)
class Selection:
    """The part of a history that was asked for. The days are included."""

    hosts: tuple[str, ...] = ()  # names, ranges and globs. Empty: all
    rules: tuple[str, ...] = ()  # ids, families and globs. Empty: all
    since: str | None = None
    until: str | None = None


@dataclass(frozen=True)
class Finding:
    """One fault, from its first report until its fix. A fault that comes back after a fix is another finding."""

    host: str
    rule: str
    subject: str | None
    first_seen: str
    last_seen: str
    fixed_at: str | None
    state: FindingState
    age_s: int  # until its fix, or else until the history's `newest_evidence`
    status: str  # fail, warn or waived. This and the next three are as they were last reported
    severity: str
    message: str
    observed: str | None
    why: str | None  # why an unconfirmed finding does not count as fixed
    serial: str | None  # of the board, for a finding about an accelerator's hardware


@dataclass(frozen=True)
class HostState:
    """What was last known of a host."""

    host: str
    verdict: Verdict  # noncompliant while a failure is open, whatever a later partial audit says
    since: str  # it has had this verdict since then
    last_audited: str
    error: str | None  # why its last audit did not assess it


@dataclass(frozen=True)
class Event:
    """One line of a host's timeline."""

    host: str
    at: str
    kind: EventKind
    text: str  # such as "driver 570.86.15 -> 580.95.05", or a finding's message
    rule: str | None = None
    subject: str | None = None
    status: str | None = None  # of a finding


@dataclass(frozen=True)
class RepeatOffender:
    """A board that had hardware findings on more than one occasion, in one host or in several."""

    serial: str
    incidents: int  # findings that began in the same audit of one host are one incident
    hosts: tuple[str, ...]  # in the order in which it had findings there
    rules: tuple[str, ...]
    first_seen: str
    last_seen: str
    is_open: bool  # one of its findings is open


@dataclass(frozen=True)
class TimeToFix:
    """How long the fixed findings of a rule were open. Those that are not fixed are only counted."""

    rule: str | None  # None: all the rules together
    fixed: int
    not_fixed: int
    median_s: int | None  # None: none was fixed
    p90_s: int | None
    longest_s: int | None


@dataclass(frozen=True)
class Day:
    """The fleet at the end of one day. A host or a finding counts as it was last known."""

    day: str
    compliant: int  # hosts. Their verdicts are of all the rules, whichever were selected
    noncompliant: int
    incomplete: int
    not_fixed: int  # findings, open or unconfirmed
    found: int  # on this day
    fixed: int


@dataclass(frozen=True)
class History:
    """The selected part of a history, as it stood at the end of `selection.until`, or as it stands now."""

    selection: Selection
    oldest_evidence: str | None  # of the selected hosts. None: there is none
    newest_evidence: str | None
    pruned_before: str | None  # a day. What was fixed before it is forgotten
    hosts: tuple[HostState, ...]
    findings: tuple[Finding, ...]  # oldest first. Those that were fixed before `selection.since` are left out
    timeline: tuple[Event, ...]  # by host and then by time. Empty unless the selection names hosts
    repeat_offenders: tuple[RepeatOffender, ...]  # most incidents first
    time_to_fix: tuple[TimeToFix, ...]  # all the rules together, and then each rule, the slowest first
    rising_counters: tuple[RisingCounter, ...]
    trend: tuple[Day, ...]  # one for each day
    racks: Verdict | None = None  # of the results that span hosts, if there are any and they are selected
