"""The audit page's tables, each computed from the report alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpupolicy.model.comparison import Change
from gpupolicy.model.host_summary import Inventory
from gpupolicy.model.report import WORST_FIRST, HostReport, Report, Result, Status
from gpupolicy.report import summary
from gpupolicy.report.stories import Story, stories

ENTRIES_OF_A_RULE = 5


def family_of(rule: str) -> str:
    return rule.partition(".")[0]


@dataclass
class Entry(Story):
    """Stories that differ only in what was observed. Past a rule's first few, the rest are one entry too."""

    variants: list[Story] = field(default_factory=list)
    is_rest: bool = False


def findings(report: Report) -> list[Entry]:
    entries: dict[object, Entry] = {}
    counts: Counter[object] = Counter()
    for story in stories(report):
        result = story.result
        kind = (result.rule, result.status, result.severity)
        key: object = (kind, result.message, result.expected, result.waiver, result.fix)
        if key not in entries:
            counts[kind] += 1
            key = key if counts[kind] <= ENTRIES_OF_A_RULE else kind
        entry = entries.setdefault(key, Entry(result, is_rest=key == kind))
        entry.variants.append(story)
        entry.hosts |= story.hosts
        entry.subjects |= story.subjects
        entry.consequences = story.consequences | entry.consequences
    return list(entries.values())


@dataclass
class HeatRow:
    host: HostReport
    cells: dict[str, Result]  # family: its worst result

    @property
    def rank(self) -> tuple[int, tuple[int, int]]:
        order = ("non-compliant", "not assessed", "incomplete", "compliant").index(summary.standing(self.host))
        worst = min(map(summary.rank, self.cells.values()), default=(0, 0))
        return order, min(worst, (WORST_FIRST.index("pass"), 0))


def heat_map(report: Report) -> list[HeatRow]:
    """Worst first."""

    def cells(host: HostReport) -> dict[str, Result]:
        return {family_of(result.rule): result for result in sorted(host.results, key=summary.rank, reverse=True)}

    return sorted((HeatRow(host, cells(host)) for host in report.parts), key=lambda row: row.rank)


@dataclass
class Tally:
    """One rule over all hosts."""

    hosts: Counter[str] = field(default_factory=Counter)  # by status
    seen: Counter[Result] = field(default_factory=Counter)

    @property
    def status(self) -> Status:
        return next(status for status in WORST_FIRST if self.hosts[status])

    def examples(self) -> list[tuple[str, str]]:
        """What was observed and where, worst first and then the commonest."""
        results = sorted(self.seen, key=lambda result: (summary.rank(result), -self.seen[result]))
        return list(
            dict.fromkeys((r.observed or r.message, r.evidence[0].source if r.evidence else "") for r in results)
        )


def tallies(report: Report) -> dict[str, Tally]:
    found: dict[str, Tally] = {}
    for host in report.parts:
        for rule, result in summary.by_rule(host.results).items():
            tally = found.setdefault(rule, Tally())
            tally.hosts[result.status] += 1
            tally.seen[result] += 1
    return found


def controls(report: Report, by_rule: Mapping[str, Tally]) -> Iterator[tuple[str, str, list[str]]]:
    """Each control's id, the worst status among its rules, and the rules, worst first."""
    for control in report.controls:
        rules = [rule for rule in by_rule if control in report.rules[rule].controls]
        rules.sort(key=lambda rule: WORST_FIRST.index(by_rule[rule].status))
        if rules:
            yield control, by_rule[rules[0]].status, rules


@dataclass(frozen=True)
class CapGroup:
    policy: str
    model: str
    limit_w: float | None
    default_w: float | None
    status: str | None  # of power.cap; None when it was not judged


def caps(report: Report, inventories: Mapping[str, Inventory | None]) -> dict[CapGroup, list[str]]:
    """A host is named once for each of its devices in the group."""
    groups: dict[CapGroup, list[str]] = {}
    for host in report.hosts:
        statuses = {result.subject: result.status for result in host.results if result.rule == "power.cap"}
        inventory = inventories[host.host]
        for index, gpu in enumerate(inventory["gpus"] if inventory and host.policy else ()):
            # Where some devices have a finding, the others passed.
            status = statuses.get(gpu["address"] or f"device {index}", statuses.get(None, "pass" if statuses else None))
            limit, model = gpu["power"]["limit_w"], gpu["model"] or gpu["vendor"]
            group = CapGroup(
                host.policy or "",
                model,
                limit,
                gpu["power"]["default_w"],
                None if status == "pass" and not limit else status,
            )
            groups.setdefault(group, []).append(host.host)
    return dict(sorted(groups.items(), key=lambda item: (item[0].policy, item[0].model, -len(item[1]))))


def budgets(report: Report) -> dict[Result, list[str]]:
    """The results of power.budget, with their hosts, worst first."""
    found: dict[Result, list[str]] = {}
    for host in report.parts:
        for result in (result for result in host.results if result.rule == "power.budget"):
            found.setdefault(replace(result, evidence=()), []).append(host.host)
    return dict(sorted(found.items(), key=lambda item: summary.rank(item[0])))


def changes(found: Sequence[Change]) -> list[tuple[Change, list[str], list[str]]]:
    """Those that read alike, with their hosts and subjects."""
    groups: dict[Change, list[Change]] = {}
    for change in found:
        groups.setdefault(replace(change, host="", subject=None), []).append(change)
    order = ("new", "unconfirmed", "fixed", "open")
    return [
        (key, [one.host for one in same], list(dict.fromkeys(one.subject for one in same if one.subject)))
        for key, same in sorted(
            groups.items(), key=lambda item: (order.index(item[0].state), item[0].status != "fail", -len(item[1]))
        )
    ]
