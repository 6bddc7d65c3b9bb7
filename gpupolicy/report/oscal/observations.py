"""Observations: one for each distinct result, whose subjects are all the hosts that have this result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpupolicy.model.bulletins import ADVISORIES_RULE
from gpupolicy.model.cve import Cve
from gpupolicy.model.report import FINDING_STATUSES, HostReport, Report, Result
from gpupolicy.model.units import count_of
from gpupolicy.report import parts, results, summary
from gpupolicy.report.oscal import inventory, values
from gpupolicy.report.oscal.values import Json
from gpupolicy.report.phrases import bulletins_covered, first_few, join_present

_HOSTS_IN_A_TEXT = 5
_NO_TIME = "Some of this evidence has no usable date. Where none has, `collected` is the time of the audit."


@dataclass
class Observation:
    """The hosts that have one result, or that were not assessed for one reason."""

    uuid: str
    hosts: list[HostReport] = field(default_factory=list)
    since: dict[str, str] = field(default_factory=dict)  # host: when it first had the finding, from a history


class _Times(NamedTuple):
    """When the evidence of some hosts was collected."""

    earliest: str | None
    some_are_unknown: bool


def of_results(report: Report, document_uuid: str) -> dict[Result, Observation]:
    """Return an observation for each distinct result, worst first."""
    found: dict[Result, Observation] = {}
    for host in report.parts:
        for result in host.results:
            shared = result
            if result.since:
                shared = replace(result, since=None)  # each host has its own
            observation = found.get(shared)
            if observation is None:
                observation = found[shared] = Observation(values.identifier(document_uuid, "result", len(found)))
            if result.since:
                observation.since.setdefault(host.host, result.since)
            if not observation.hosts or observation.hosts[-1] is not host:
                observation.hosts.append(host)
    return dict(sorted(found.items(), key=lambda entry: results.rank(entry[0])))


def of_unassessed_hosts(report: Report, document_uuid: str) -> dict[str, Observation]:
    """Return an observation for each reason why hosts were not assessed."""
    found: dict[str, Observation] = {}
    for host in report.hosts:
        reason = summary.why_unassessed(host)
        if not reason:
            continue
        if reason not in found:
            found[reason] = Observation(values.identifier(document_uuid, "not assessed", reason))
        found[reason].hosts.append(host)
    return found


def render(report: Report, by_result: dict[Result, Observation], unassessed: dict[str, Observation]) -> Iterator[Json]:
    """Yield each observation as OSCAL, first those of the hosts that were not assessed."""
    for reason, observation in unassessed.items():
        yield {
            "uuid": observation.uuid,
            "title": f"{count_of(len(observation.hosts), 'host')} not assessed",
            "description": values.paragraphs(f"Not assessed: {reason}", hosts_text(observation.hosts)),
            "props": values.props({"status": "not-assessed", "reason": reason}),
            "methods": ["TEST"],
            "origins": [values.BY_THE_TOOL],
            "subjects": [inventory.subject(host) for host in observation.hosts],
            "collected": report.started_at,
        }
    fleet_times = _collection_times([host for host in report.hosts if not host.error])
    for result, observation in by_result.items():
        times = fleet_times  # a result that spans hosts may rest on any host
        if not any(host.kind == "fleet" for host in observation.hosts):
            times = _collection_times(observation.hosts)
        yield _of_result(result, observation, times, report)


def hosts_text(hosts: Sequence[HostReport]) -> str:
    """Return text such as "Hosts: gpu01, gpu02 and 3 more"."""
    return f"Hosts: {first_few([host.host for host in hosts], _HOSTS_IN_A_TEXT)}"


def _of_result(result: Result, observation: Observation, times: _Times, report: Report) -> Json:
    is_finding = result.status in FINDING_STATUSES
    title = f"{result.rule} {results.STATUS_WORDS[result.status]}"
    fields = {
        "uuid": observation.uuid,
        "title": values.markdown(join_present(": ", title, result.subject)),
        "description": _description(result, observation, report),
        "props": _props(result, report) + [_cve_prop(cve) for cve in result.cves],
        "methods": ["EXAMINE" if result.predicted else "TEST"],
        "types": ["finding"] if is_finding else None,
        "origins": [values.BY_THE_TOOL],
        "subjects": [_subject(host, result, observation.since.get(host.host)) for host in observation.hosts],
        "relevant-evidence": _evidence(result),
        "collected": times.earliest or report.started_at,
        "remarks": _NO_TIME if times.some_are_unknown else None,
    }
    return values.without_empty(fields)


def _collection_times(hosts: Sequence[HostReport]) -> _Times:
    times = [values.time_of(moment) for moment in {host.collected_at for host in hosts}]
    known_times = [time for time in times if time]
    return _Times(min(known_times, default=None), None in times)


def _description(result: Result, observation: Observation, report: Report) -> str:
    texts = [f"{results.STATUS_WORDS[result.status].capitalize()}: {result.message}"]
    for label, detail in results.details(result, report).items():
        texts.append(f"{label.capitalize()}: {detail}")
    texts.append(hosts_text(observation.hosts))
    if result.rule == ADVISORIES_RULE:
        return values.paragraphs(*texts, values.sentence(bulletins_covered(report)))
    return values.paragraphs(*texts)


def _props(result: Result, report: Report) -> list[Json]:
    fields = {
        "rule": result.rule,
        "status": result.status,
        "severity": result.severity,
        "subject": result.subject,
        "expected": result.expected,
        "observed": result.observed,
        "cause": result.cause,
        "policy-line": results.policy_line(result),
        "controls": ", ".join(report.rules[result.rule].controls),
    }
    if result.status in FINDING_STATUSES:
        fields["fix"] = results.fix_of(result, report)
    if result.reason:
        fields["reason"] = result.reason.value
    if result.predicted:
        fields["predicted"] = "true"
    return values.props(fields)


def _cve_prop(cve: Cve) -> Json:
    """Return a CVE as a property whose class is its state, with the rest in the remarks."""
    facts = [cve.bulletin, cve.component]
    if cve.score is not None:
        facts.append(f"score {float(cve.score)}")
    if cve.fixed:
        facts.append(f"fixed in {cve.fixed}")
    (prop,) = values.props({"cve": values.string(cve.id) or "unnamed"})
    remarks = values.paragraphs(", ".join(facts), cve.note)
    return {**prop, "class": cve.state, "remarks": remarks}


def _subject(host: HostReport, result: Result, since: str | None) -> Json:
    """Return the reference to a host, with the serial number and slot of a finding's device, and its first time."""
    subject = inventory.subject(host)
    part = parts.label(host, result)
    if part or since:
        subject["props"] = values.props({"part": part, "since": since})
    return subject


def _evidence(result: Result) -> list[Json]:
    found = []
    for item in result.evidence:
        fields = {
            "description": values.paragraphs(join_present(": ", f"Read from {item.source}", item.value)),
            "props": values.props({"source": item.source, "value": item.value}),
        }
        found.append(values.without_empty(fields))
    return found
