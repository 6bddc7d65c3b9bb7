"""What the results say about each NIST SP 800-53 control, for the audit's page and for OSCAL."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from gpupolicy.model.report import WORST_FIRST, Report, Result, Status
from gpupolicy.report import results


@dataclass
class RuleTally:
    """The worst result of one rule on each host, counted."""

    hosts_by_status: Counter[Status] = field(default_factory=Counter)
    hosts_by_result: Counter[Result] = field(default_factory=Counter)

    @property
    def status(self) -> Status:
        """Return the rule's worst status on any host."""
        return min(self.hosts_by_status, key=WORST_FIRST.index)

    @property
    def was_checked(self) -> bool:
        """Say whether the rule is neither skipped nor unknown on at least one host."""
        return any(status not in ("skipped", "unknown") for status in self.hosts_by_status)

    def examples(self) -> list[tuple[str, str]]:
        """Return what was observed and where it was read, worst first and then commonest first."""
        commonest_first = [result for result, _ in self.hosts_by_result.most_common()]
        examples: dict[tuple[str, str], None] = {}  # an ordered set
        for result in sorted(commonest_first, key=results.rank):
            source = ""
            if result.evidence:
                source = result.evidence[0].source
            examples[result.observed or result.message, source] = None
        return list(examples)


@dataclass(frozen=True)
class ControlSummary:
    """One control, with the rules that are evidence for it."""

    id: str
    status: Status  # the worst among its rules
    rules: list[str]  # worst first
    checked_rules: int


def rule_tallies(report: Report) -> dict[str, RuleTally]:
    """Return a tally for each rule that has a result."""
    tallies: dict[str, RuleTally] = {}
    for host in report.parts:
        for rule, result in results.worst_by_rule(host.results).items():
            if rule not in tallies:
                tallies[rule] = RuleTally()
            tallies[rule].hosts_by_status[result.status] += 1
            tallies[rule].hosts_by_result[result] += 1
    return tallies


def control_summaries(report: Report, tallies: Mapping[str, RuleTally]) -> list[ControlSummary]:
    """Return a summary of each control that has a rule with a result."""
    summaries = []
    for control in report.controls:
        rules = [rule for rule in tallies if control in report.rules[rule].controls]
        if rules:
            summaries.append(summarize(control, rules, tallies))
    return summaries


def summarize(control: str, rules: Iterable[str], tallies: Mapping[str, RuleTally]) -> ControlSummary:
    """Return the summary of one control. It needs at least one rule, and each rule needs a tally."""
    worst_first = sorted(rules, key=lambda rule: WORST_FIRST.index(tallies[rule].status))
    checked_rules = sum(tallies[rule].was_checked for rule in worst_first)
    return ControlSummary(control, tallies[worst_first[0]].status, worst_first, checked_rules)
