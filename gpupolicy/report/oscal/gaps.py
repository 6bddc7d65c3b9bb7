"""Why an audit cannot show that a control is satisfied, although its rules found nothing wrong."""

from __future__ import annotations

from collections.abc import Iterable

from gpupolicy.model.reading import Reason
from gpupolicy.model.report import Report, Result
from gpupolicy.model.units import count_of
from gpupolicy.report import summary
from gpupolicy.report.phrases import distinct, first_few

_RULES_IN_A_TEXT = 10
# A rule that is skipped for one of these reasons has nothing to check. For any other reason, it did not look.
_NOTHING_TO_CHECK = (
    Reason.UNSUPPORTED,
    Reason.NO_DEVICE,
    Reason.NOT_INSTALLED,
    Reason.GUEST,
    Reason.PASSTHROUGH,
    Reason.OPERATOR,
    Reason.NEEDS_IMAGE,
)


def of_audit(report: Report) -> list[str]:
    """Return the gaps that every control has."""
    gaps = []
    unassessed = 0
    too_old = 0
    for host in report.hosts:
        if summary.why_unassessed(host):
            unassessed += 1
        if any(result.reason in (Reason.STALE, Reason.UNDATED) for result in host.results):
            too_old += 1
    if unassessed:
        gaps.append(f"{count_of(unassessed, 'host')} not assessed")
    if too_old:
        gaps.append(f"the evidence of {count_of(too_old, 'host')} does not meet --max-age")
    if report.not_read:
        gaps.append(f"{count_of(len(report.not_read), 'file')} not read")
    if report.scope.only:  # a report does not say which rules, and so which controls, were left out
        gaps.append("--only left rules out")
    if report.scope.limit:
        gaps.append("--limit left hosts out")
    return gaps


def of_control(results: Iterable[Result]) -> list[str]:
    """Return the gaps in the results of one control's rules."""
    rules: dict[str, list[str]] = {}
    for result in results:
        gap = _of_result(result)
        if gap:
            rules.setdefault(gap, []).append(result.rule)
    return [f"{gap}: {first_few(distinct(names), _RULES_IN_A_TEXT)}" for gap, names in rules.items()]


def _of_result(result: Result) -> str | None:
    if result.status == "unknown":
        return "unknown"
    if result.predicted:
        return "predicted from an image, and not seen on a node"
    if result.status != "skipped":
        return None
    if result.cause:  # such as a device that should be there, and is not
        return f"not checked, as {result.cause} failed"
    if result.reason in _NOTHING_TO_CHECK:
        return None
    if result.reason is None:
        return "not checked"
    return f"not checked ({result.reason.value})"
