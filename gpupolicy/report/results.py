"""How every format orders results, and what it says about one result."""

from __future__ import annotations

from collections.abc import Iterable

from gpupolicy.model.report import FINDING_STATUSES, SEVERITIES, WORST_FIRST, Report, Result
from gpupolicy.report.phrases import distinct

STATUS_WORDS = {
    "fail": "failed",
    "unknown": "unknown",
    "warn": "warned",
    "waived": "waived",
    "pass": "passed",
    "skipped": "skipped",
}


def rank(result: Result) -> tuple[int, int]:
    """Return a sort key that puts the worst result first."""
    return WORST_FIRST.index(result.status), SEVERITIES.index(result.severity)


def worst_by_rule(results: Iterable[Result]) -> dict[str, Result]:
    """Return the worst result of each rule. Of equally bad results, the first is kept."""
    worst: dict[str, Result] = {}
    for result in results:
        if result.rule not in worst or rank(result) < rank(worst[result.rule]):
            worst[result.rule] = result
    return worst


def family_of(rule: str) -> str:
    """Return the family of a rule, such as "gpu" for "gpu.ecc"."""
    return rule.partition(".")[0]


def fix_of(result: Result, report: Report) -> str:
    """Return the result's own fix, or else the general fix of its rule."""
    return result.fix or report.rules[result.rule].fix


def policy_line(result: Result) -> str | None:
    """Return where the policy sets the expected value, such as "h100.yaml:12"."""
    if not result.policy_file:
        return None
    file_name = result.policy_file.rpartition("/")[2]
    return f"{file_name}:{result.policy_line}"


def sources(result: Result) -> str:
    """Return the files and commands that the result's evidence was read from."""
    if not result.evidence:
        return ""
    return ", ".join(distinct(item.source for item in result.evidence))


def cve_ids(result: Result) -> list[str]:
    """Return the id of each CVE that a result stands for, the worst first.

    A bulletin whose CVEs are not known has its own id in their place, and is left out.
    """
    return distinct(cve.id for cve in result.cves if cve.id != cve.bulletin)


def details(result: Result, report: Report, part: str | None = None) -> dict[str, str]:
    """Return the texts that explain a result beside its message, by their label. `part` names the device."""
    texts = {}
    if part:
        texts["part"] = part
    if result.reason:
        texts["reason"] = result.reason.value
    if result.expected:
        texts["expected"] = result.expected
    if result.observed:
        texts["observed"] = result.observed
    read_from = sources(result)
    if read_from:
        texts["read from"] = read_from
    if result.cause:
        texts["follows from"] = result.cause
    if result.status in FINDING_STATUSES and fix_of(result, report):
        texts["fix"] = fix_of(result, report)
    if result.waiver and result.status == "waived":
        texts["waiver"] = f"until {result.waiver.expires}; {result.waiver.grounds}"
    elif result.waiver:
        texts["waiver"] = f"expired {result.waiver.expires}; {result.waiver.grounds}"
    return texts
