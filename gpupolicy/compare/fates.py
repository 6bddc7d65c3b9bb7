"""Follows one host's findings from one audit to another. Both `diff` and a history rest on it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from gpupolicy.compare import advisories
from gpupolicy.compare.advisories import Audited
from gpupolicy.compare.fixed import why_not_fixed
from gpupolicy.model import faults
from gpupolicy.model.comparison import Swap
from gpupolicy.model.report import FINDING_STATUSES, HostReport, Result

_Key = tuple[str, str | None]  # a result's rule and subject


class Fate(NamedTuple):
    """What became of a finding. `result` is of the new audit if it is new or open, and else of the old audit."""

    state: Literal["new", "open", "fixed", "unconfirmed"]
    result: Result
    why: str | None = None
    continues: Sequence[Result] = ()  # findings of the old audit. A failure that was a warning is new, and has one


def fates(old: Audited, new: Audited, swapped: Sequence[Swap]) -> Iterator[Fate]:
    """Yield what became of each finding of either audit."""
    old_cves = [result for result in old.findings if advisories.compares(result, old, new)]
    new_cves = [result for result in new.findings if advisories.compares(result, old, new)]
    yield from _fates_by_cves(old_cves, new_cves, old, new)

    other_boards = {swap.subject for swap in swapped if swap.subject}
    old_findings = findings_by_key(old.host, without=old_cves)
    new_findings = findings_by_key(new.host, without=new_cves)
    for rule, subject in old_findings | new_findings:
        before = old_findings.get((rule, subject), [])
        now = new_findings.get((rule, subject), [])
        continued = faults.match(before, now)
        if subject in other_boards and rule.startswith("gpu."):
            continued = {}  # what the new board has is its own fault
        for index, result in enumerate(now):
            if index in continued:
                earlier = before[continued[index]]
                yield Fate(_new_or_open(earlier, result), result, continues=[earlier])
            else:
                yield Fate("new", result)

        still_open = [now[index] for index in continued]
        for index, result in enumerate(before):
            if index not in continued.values():
                yield _vanished(result, still_open, old, new)


def findings_by_key(host: HostReport, without: Sequence[Result] = ()) -> dict[_Key, list[Result]]:
    """Return a host's findings by rule and subject. Different faults can have the same rule and subject."""
    findings: dict[_Key, list[Result]] = {}
    for result in host.results:
        if result.status in FINDING_STATUSES and result not in without:
            findings.setdefault((result.rule, result.subject), []).append(result)
    return findings


def _fates_by_cves(before: list[Result], now: list[Result], old: Audited, new: Audited) -> Iterator[Fate]:
    """Yield what became of the findings that are known by their CVEs, and not by their subjects."""
    successors = [(earlier, advisories.successor(earlier, old, new)) for earlier in before]
    still_open = []
    for result in now:
        state, why = advisories.outcome(result, old, new)
        if state == "open":
            still_open.append(result)
        yield Fate(state, result, why, continues=[earlier for earlier, later in successors if later is result])
    for earlier, later in successors:
        if later is None:
            yield _vanished(earlier, still_open, old, new)


def _vanished(finding: Result, still_open: list[Result], old: Audited, new: Audited) -> Fate:
    """Return the fate of a finding that is no longer reported."""
    why = why_not_fixed(finding, still_open, old, new)
    if why:
        return Fate("unconfirmed", finding, why)
    return Fate("fixed", finding)


def _new_or_open(old_result: Result, new_result: Result) -> Literal["new", "open"]:
    """Return the state of a finding that both audits have. A warning that became a failure is new."""
    if old_result.status != "fail" and new_result.status == "fail":
        return "new"
    return "open"
