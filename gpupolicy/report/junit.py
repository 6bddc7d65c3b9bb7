"""JUnit XML: a suite for each host and a case for each result. What was not judged is an error, and never a skip."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

from gpupolicy.model import evidence_age
from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.report import evidence, hardware, summary
from gpupolicy.report.screen import escape_controls

_TAGS = {"fail": "failure", "unknown": "error", "skipped": "skipped", "waived": "skipped"}
_NOT_READ = "(not read)"
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def _text(text: str) -> str:
    return escape_controls(text).replace(
        "[[", "[ ["
    )  # GitLab and Jenkins attach the file that [[ATTACHMENT|path]] names


def _open(tag: str, **attributes: object) -> str:
    return f"<{tag}" + "".join(f" {name}={quoteattr(_text(str(value)))}" for name, value in attributes.items())


def _counts(hosts: tuple[HostReport, ...]) -> dict[str, int]:
    tags = Counter(_TAGS.get(result.status) for host in hosts for result in host.results)
    tags["error"] += sum(bool(summary.why_unassessed(host)) for host in hosts)
    return {"tests": tags.total(), **{name: tags[tag] for name, tag in _COUNTS.items()}}


def _body(result: Result, report: Report) -> str:
    lines = [f"{result.status}: {result.message}", *(f"{k}: {v}" for k, v in summary.details(result, report).items())]
    text = escape("\n".join(map(_text, lines)))
    if result.status not in _TAGS:
        return f"<system-out>{text}</system-out>" if result.status == "warn" else ""
    kind = result.reason.value if result.reason else result.severity if result.status == "fail" else result.status
    message = "waived: " * (result.status == "waived") + result.message
    return f"{_open(_TAGS[result.status], type=kind, message=message)}>{text}</{_TAGS[result.status]}>"


def _suite(host: HostReport, report: Report, scope: str, is_replay: bool) -> Iterator[str]:
    head = _open(
        "testsuite", name=host.host, hostname=host.host, timestamp=report.started_at[:19], time=0, **_counts((host,))
    )
    facts = {"policy": host.policy or "", "verdict": host.verdict, "scope": scope}
    if condition := host.inventory and summary.condition(host, report):
        facts |= {"hardware": hardware.state_of(host), "condition": condition}
    if host.inventory and (is_replay or host.origin):
        facts["evidence"] = evidence.of_host(host, report)
    properties = "".join(_open("property", name=name, value=value) + "/>" for name, value in facts.items())
    yield f"  {head}>\n    <properties>{properties}</properties>\n"
    if why := summary.why_unassessed(host):
        error = _open("error", type="not_assessed", message=why)
        yield f"    {_open('testcase', classname=host.host, name='assessed', time=0)}>{error}/></testcase>\n"
    names: Counter[str] = Counter()
    for result in host.results:
        name = result.rule + f" {result.subject}" * bool(result.subject)
        names[name] += 1  # CI systems keep only one of the cases that share a name
        case = _open("testcase", classname=host.host, name=name + f" #{names[name]}" * (names[name] > 1), time=0)
        yield f"    {case}>{_body(result, report)}</testcase>\n"
    yield "  </testsuite>\n"


def _not_read_suite(report: Report) -> Iterator[str]:
    """A skipped case for each reason, since a file that was not read changes no verdict."""
    reasons = evidence.not_read(report)
    counts = {"tests": len(reasons), "failures": 0, "errors": 0, "skipped": len(reasons)}
    yield f"  {_open('testsuite', name=_NOT_READ, timestamp=report.started_at[:19], time=0, **counts)}>\n"
    for reason, paths in reasons.items():
        case = _open("testcase", classname=_NOT_READ, name=reason, time=0)
        skipped = _open("skipped", type="not_read", message=reason)
        names = escape("\n".join(map(_text, paths)))
        yield f"    {case}>{skipped}>{names}</skipped></testcase>\n"
    yield "  </testsuite>\n"


def render(report: Report) -> Iterator[str]:
    scope, is_replay = summary.scope(report), evidence_age.of_report(report) is not None
    counts, reasons = _counts(report.parts), len(evidence.not_read(report))
    counts["tests"] += reasons
    counts["skipped"] += reasons
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield _open("testsuites", name="gpupolicy", time=0, **counts) + ">\n"
    for host in report.parts:
        yield from _suite(host, report, scope, is_replay)
    if report.not_read:
        yield from _not_read_suite(report)
    yield "</testsuites>\n"
