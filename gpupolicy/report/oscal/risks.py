"""Risks: an accepted one for each waiver in use, and an open one for each expired waiver and each fix that is due."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpupolicy.model.report import SEVERITIES, Report, Result
from gpupolicy.model.waiver import Waiver
from gpupolicy.report import results
from gpupolicy.report.oscal import values
from gpupolicy.report.oscal.observations import Observation, hosts_text
from gpupolicy.report.oscal.values import Json
from gpupolicy.report.phrases import distinct

_MESSAGES_IN_A_TEXT = 5
_OSCAL_SYSTEM = "http://csrc.nist.gov/ns/oscal"
_CVE_SYSTEM = "http://cve.mitre.org"


@dataclass
class Risk:
    """The results of one rule that have the same waiver, or that have no waiver and the same fix."""

    uuid: str
    rule: str
    waiver: Waiver | None
    is_accepted: bool
    observations: dict[Result, Observation] = field(default_factory=dict)


def of_results(report: Report, observations: Mapping[Result, Observation], document_uuid: str) -> list[Risk]:
    """Return the risks, in the order of the observations. A warning is a risk only if it has a waiver."""
    risks: dict[object, Risk] = {}
    for result, observation in observations.items():
        if result.status != "fail" and not result.waiver:
            continue
        is_accepted = result.status == "waived"
        key = (result.rule, is_accepted, result.waiver or results.fix_of(result, report))
        if key not in risks:
            uuid = values.identifier(document_uuid, "risk", len(risks))
            risks[key] = Risk(uuid, result.rule, result.waiver, is_accepted)
        risks[key].observations[result] = observation
    return list(risks.values())


def render(risk: Risk, report: Report) -> Json:
    """Return a risk as OSCAL."""
    rule = report.rules[risk.rule]
    fields = {
        "uuid": risk.uuid,
        "title": values.markdown(_title(risk)),
        "description": _description(risk),
        "statement": values.paragraphs(f"Required: {rule.title or risk.rule}", rule.why),
        "props": _props(risk),
        "status": "deviation-approved" if risk.is_accepted else "open",
        "origins": [values.BY_THE_TOOL],
        "characterizations": [{"origin": values.BY_THE_TOOL, "facets": _facets(risk)}],
        "deadline": _deadline(risk.waiver),
        "remediations": _remediations(risk, report),
        "related-observations": [{"observation-uuid": entry.uuid} for entry in risk.observations.values()],
    }
    return values.without_empty(fields)


def _title(risk: Risk) -> str:
    name = risk.rule
    if subject := _subject(risk):
        name += f" ({subject})"
    if not risk.waiver:
        return f"{name} failed"
    if risk.is_accepted:
        return f"{name} is waived until {risk.waiver.expires}"
    return f"{name} had a waiver that expired on {risk.waiver.expires}"


def _subject(risk: Risk) -> str | None:
    """Return the waiver's subject, such as a CVE, or else the subject that all of the risk's results have."""
    if risk.waiver and risk.waiver.subject:
        return risk.waiver.subject
    subjects = {result.subject for result in risk.observations}
    if len(subjects) == 1:
        return subjects.pop()
    return None


def _description(risk: Risk) -> str:
    messages = distinct(result.message for result in risk.observations)
    texts = messages[:_MESSAGES_IN_A_TEXT]
    if len(texts) < len(messages):
        texts.append(f"The related observations have {len(messages) - len(texts)} more.")
    hosts = {}
    for observation in risk.observations.values():
        for host in observation.hosts:
            hosts[host.host] = host
    return values.paragraphs(*texts, hosts_text(list(hosts.values())))


def _props(risk: Risk) -> list[Json]:
    found = values.props({"rule": risk.rule})
    if risk.is_accepted:
        found += values.standard_props({"accepted": "true"})
    waiver = risk.waiver
    if waiver:
        fields = {
            "waiver-owner": waiver.owner,
            "waiver-reason": waiver.reason,
            "waiver-ticket": waiver.ticket,
            "waiver-expires": waiver.expires,
            "waiver-scope": waiver.scope,
            "waiver-line": waiver.origin if waiver.file else None,
        }
        found += values.props(fields)
    return found


def _facets(risk: Risk) -> list[Json]:
    """Return the worst severity, and each CVE that is known to affect a host."""
    severity = min((result.severity for result in risk.observations), key=SEVERITIES.index)
    facets = [{"name": "severity", "system": _OSCAL_SYSTEM, "value": severity}]
    affected = []
    for result in risk.observations:
        affected += [values.string(cve.id) for cve in result.cves if cve.state == "affected"]
    for cve_id in distinct(affected):
        facets.append({"name": "cve-id", "system": _CVE_SYSTEM, "value": cve_id})
    return facets


def _deadline(waiver: Waiver | None) -> str | None:
    """Return the end of the waiver's last day."""
    if not waiver:
        return None
    return values.time_of(f"{waiver.expires}T23:59:59Z")


def _remediations(risk: Risk, report: Report) -> list[Json]:
    """Return the acceptance if there is one, and each fix."""
    found = []
    if risk.waiver and risk.is_accepted:
        found.append(
            {
                "uuid": values.identifier(risk.uuid, "accept"),
                "lifecycle": "completed",
                "title": values.markdown(f"Accepted until {risk.waiver.expires}"),
                "description": values.paragraphs(f"Accepted by {risk.waiver.grounds}"),
                "props": values.standard_props({"type": "accept"}),
            }
        )
    for fix in distinct(values.paragraphs(results.fix_of(result, report)) for result in risk.observations):
        found.append(
            {
                "uuid": values.identifier(risk.uuid, "fix", fix),
                "lifecycle": "recommendation",
                "title": "Fix",
                "description": fix,
                "props": values.standard_props({"type": "mitigate"}),
            }
        )
    return found
