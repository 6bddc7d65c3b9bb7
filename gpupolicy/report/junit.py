"""The audit as JUnit XML, with a suite for each host and a case for each result.

What could not be checked is an error, and never a skipped case.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from xml.sax.saxutils import escape, quoteattr

from gpupolicy.model import faults
from gpupolicy.model.host_summary import chassis_serial
from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.report import evidence, hardware, parts, results, since, summary
from gpupolicy.report.phrases import bulletin_days, join_present
from gpupolicy.report.screen import escape_controls

_ELEMENTS = {"fail": "failure", "unknown": "error", "skipped": "skipped", "waived": "skipped"}
_NOT_READ_SUITE = "(not read)"


def render(report: Report) -> Iterator[str]:
    """Yield the report as pieces of one XML document."""
    scope = summary.scope(report)
    is_replay = evidence.is_replay(report)
    counts = _counts(report.parts, skipped_cases=len(evidence.not_read(report)))
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield _open_tag("testsuites", name="gpupolicy", time=0, **counts) + ">\n"
    for host in report.parts:
        yield from _suite(host, report, scope, is_replay)
    if report.not_read:
        yield from _not_read_suite(report)
    yield "</testsuites>\n"


def _counts(hosts: Iterable[HostReport], skipped_cases: int = 0) -> dict[str, int]:
    """Return the attributes that count the cases of these hosts, plus further skipped cases."""
    elements: Counter[str | None] = Counter({"skipped": skipped_cases})
    for host in hosts:
        elements.update(_ELEMENTS.get(result.status) for result in host.results)
        if summary.why_unassessed(host):
            elements["error"] += 1
    return {
        "tests": elements.total(),
        "failures": elements["failure"],
        "errors": elements["error"],
        "skipped": elements["skipped"],
    }


def _suite(host: HostReport, report: Report, scope: str, is_replay: bool) -> Iterator[str]:
    suite = _open_tag(
        "testsuite",
        name=host.host,
        hostname=host.host,
        timestamp=report.started_at[:19],
        time=0,
        **_counts([host]),
    )
    properties = _properties(host, report, scope, is_replay)
    yield f"  {suite}>\n    <properties>{properties}</properties>\n"

    reason = summary.why_unassessed(host)
    if reason:
        error = _open_tag("error", type="not_assessed", message=reason) + "/>"
        yield _case(host.host, "assessed", error)

    seen: Counter[str] = Counter()
    for result in host.results:
        name = join_present(" ", result.rule, result.subject, faults.event_name(result))
        seen[name] += 1
        if seen[name] > 1:
            name += f" #{seen[name]}"  # CI systems keep only one of the cases that share a name
        yield _case(host.host, name, _outcome(host, result, report))
    yield "  </testsuite>\n"


def _properties(host: HostReport, report: Report, scope: str, is_replay: bool) -> str:
    properties = {"policy": host.policy or "", "verdict": host.verdict, "scope": scope}
    days = bulletin_days(report)
    if days:
        properties["bulletins_until"] = days
    if host.inventory:
        condition = summary.condition(host, report)
        if condition:
            properties["hardware"] = hardware.state_of(host)
            properties["condition"] = condition
        serial = chassis_serial(host.inventory)
        if serial:
            properties["chassis_serial"] = serial
        if is_replay or host.origin:
            properties["evidence"] = evidence.of_host(host, report)
    xml = ""
    for name, value in properties.items():
        xml += _open_tag("property", name=name, value=value) + "/>"
    return xml


def _outcome(host: HostReport, result: Result, report: Report) -> str:
    """Return the XML inside the case of a result."""
    if result.status == "pass":
        return ""
    lines = [f"{result.status}: {result.message}"]
    for label, text in results.details(result, report, parts.label(host, result)).items():
        lines.append(f"{label}: {text}")
    if result.since:
        lines.append(f"since: {since.day_with_age(result.since, host.collected_at)}")
    if result.cves:
        lines.append(f"CVEs: {', '.join(results.cve_ids(result))}")
    if result.status == "warn":
        return f"<system-out>{_content(lines)}</system-out>"

    message = result.message
    if result.status == "waived":
        message = f"waived: {message}"
    element = _ELEMENTS[result.status]
    tag = _open_tag(element, type=_outcome_type(result), message=message)
    return f"{tag}>{_content(lines)}</{element}>"


def _outcome_type(result: Result) -> str:
    if result.reason:
        return result.reason.value
    if result.status == "fail":
        return result.severity
    return result.status


def _not_read_suite(report: Report) -> Iterator[str]:
    """Yield a skipped case for each reason, since a file that was not read changes no verdict."""
    reasons = evidence.not_read(report)
    suite = _open_tag(
        "testsuite",
        name=_NOT_READ_SUITE,
        timestamp=report.started_at[:19],
        time=0,
        **_counts([], skipped_cases=len(reasons)),
    )
    yield f"  {suite}>\n"
    for reason, paths in reasons.items():
        skipped = _open_tag("skipped", type="not_read", message=reason)
        yield _case(_NOT_READ_SUITE, reason, f"{skipped}>{_content(paths)}</skipped>")
    yield "  </testsuite>\n"


def _case(suite: str, name: str, inner_xml: str) -> str:
    tag = _open_tag("testcase", classname=suite, name=name, time=0)
    return f"    {tag}>{inner_xml}</testcase>\n"


def _open_tag(element: str, **attributes: object) -> str:
    """Return a tag with its attributes, but without the closing ">" or "/>"."""
    tag = f"<{element}"
    for name, value in attributes.items():
        tag += f" {name}={quoteattr(_inert(str(value)))}"
    return tag


def _content(lines: Iterable[str]) -> str:
    """Return lines as the escaped content of an element."""
    return escape("\n".join(_inert(line) for line in lines))


def _inert(text: str) -> str:
    """Return text without control characters, and without anything that a CI server acts on.

    GitLab and Jenkins would attach the file that "[[ATTACHMENT|path]]" names.
    """
    return escape_controls(text).replace("[[", "[ [")
