"""Findings: one for each NIST SP 800-53 control that the audit has evidence for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpupolicy.model.report import WORST_FIRST, Report, Result
from gpupolicy.model.version import natural_order
from gpupolicy.report import controls, results
from gpupolicy.report.controls import ControlSummary, RuleTally
from gpupolicy.report.oscal import catalog, gaps, values
from gpupolicy.report.oscal.observations import Observation
from gpupolicy.report.oscal.risks import Risk
from gpupolicy.report.oscal.values import Json
from gpupolicy.report.phrases import join_present

ONLY_A_PART = (
    "The rules are evidence for a part of a control only. `satisfied` means that this part holds on the hosts in "
    "scope. It does not mean that the whole control is met."
)
_MAPPING = "The mapping of rules to controls is model-labelled: a language model made it, and no person has checked it."
_WHY_NOT_SATISFIED = {
    "fail": "a rule failed",
    "unknown": "a rule is unknown",
    "warn": "a rule warns",
    "waived": "a finding is waived, which accepts its risk and does not fix it",
    "pass": "no rule found a fault, but the evidence has gaps",
}


@dataclass(frozen=True)
class Review:
    """The controls that the rules of one audit name."""

    tallies: Mapping[str, RuleTally]  # by rule
    reviewed: Mapping[str, ControlSummary]  # by the control's id in the catalog
    without_evidence: Sequence[str]  # all their rules are skipped
    not_in_catalog: Sequence[str]  # a site's own names
    audit_gaps: Sequence[str]


def review(report: Report) -> Review:
    """Sort the controls that the rules name. Two spellings of one control, as CM-6 and CM-06, are one control."""
    tallies = controls.rule_tallies(report)
    names: set[str] = set()
    for rule in tallies:
        names.update(report.rules[rule].controls)
    spellings: dict[str, list[str]] = {}
    not_in_catalog = []
    for name in sorted(names):
        control_id = catalog.control_id(name)
        if control_id:
            spellings.setdefault(control_id, []).append(name)
        else:
            not_in_catalog.append(name)

    reviewed = {}
    without_evidence = []
    for control_id in sorted(spellings, key=natural_order):
        same_control = sorted(spellings[control_id], key=len)
        rules = [rule for rule in tallies if set(report.rules[rule].controls).intersection(same_control)]
        control = controls.summarize(same_control[0], rules, tallies)
        if control.status == "skipped":
            without_evidence.append(control.id)
        else:
            reviewed[control_id] = control
    return Review(tallies, reviewed, without_evidence, not_in_catalog, gaps.of_audit(report))


def reviewed_controls(review: Review, report: Report) -> Json:
    """Return the controls that have a finding, and say which controls and rules have none."""
    selection: Json = {"include-controls": [{"control-id": control_id} for control_id in review.reviewed]}
    if not review.reviewed:
        # OSCAL has no empty selection, and `include-all` would claim that every control was reviewed.
        any_control = [{"control-id": "cm-6"}]
        selection = {
            "description": "No control was reviewed. This selection is empty.",
            "include-controls": any_control,
            "exclude-controls": any_control,
        }
    without_control = [rule for rule in review.tallies if not report.rules[rule].controls]
    remarks = values.paragraphs(
        _listing("These controls have no finding, because all their rules are skipped", review.without_evidence),
        _listing("These names are not controls of NIST, and have no finding", review.not_in_catalog),
        _listing("These rules name no control, and have only observations and risks", without_control),
    )
    description = f"Controls of NIST SP 800-53 revision 5. {ONLY_A_PART} {_MAPPING}"
    return values.without_empty({"description": description, "control-selections": [selection], "remarks": remarks})


def _listing(label: str, names: Sequence[str]) -> str | None:
    if not names:
        return None
    return f"{label}: {', '.join(names)}"


def render(
    control_id: str,
    review: Review,
    report: Report,
    observations: Mapping[Result, Observation],
    unassessed: Mapping[str, Observation],
    risks: Sequence[Risk],
    document_uuid: str,
) -> Json:
    """Return the finding for one control."""
    control = review.reviewed[control_id]
    own = {result: entry for result, entry in observations.items() if result.rule in control.rules}
    all_gaps = [*review.audit_gaps, *gaps.of_control(own)]
    props = values.props({"control": control.id, "status": control.status})
    for gap in all_gaps:
        props += values.props({"gap": gap})
    related = [*unassessed.values(), *own.values()]
    fields = {
        "uuid": values.identifier(document_uuid, "finding", control_id),
        "title": values.markdown(join_present(" ", control.id, report.controls.get(control.id))),
        "description": _description(control, review, report),
        "props": props,
        "origins": [values.BY_THE_TOOL],
        "target": {
            "type": "statement-id",
            "target-id": catalog.statement_id(control_id),
            "description": ONLY_A_PART,
            "status": _status(control, all_gaps),
        },
        "related-observations": [{"observation-uuid": entry.uuid} for entry in related],
        "related-risks": [{"risk-uuid": risk.uuid} for risk in risks if risk.rule in control.rules],
    }
    return values.without_empty(fields)


def _status(control: ControlSummary, all_gaps: Sequence[str]) -> Json:
    """Return `satisfied` only if a rule passed, no rule did worse, and nothing is missing."""
    if control.status == "pass" and not all_gaps:
        return {"state": "satisfied", "reason": "pass"}
    why = values.sentence(_WHY_NOT_SATISFIED[control.status])
    return {
        "state": "not-satisfied",
        "reason": "fail" if control.status == "fail" else "other",
        "remarks": values.paragraphs(why, *(f"Gap: {gap}" for gap in all_gaps)),
    }


def _description(control: ControlSummary, review: Review, report: Report) -> str:
    """Return a paragraph for each rule, with the number of hosts that have each status."""
    texts = []
    for rule in control.rules:
        hosts_by_status = review.tallies[rule].hosts_by_status
        counts = []
        for status in WORST_FIRST:
            if hosts_by_status[status]:
                counts.append(f"{hosts_by_status[status]} {results.STATUS_WORDS[status]}")
        texts.append(f"{rule} ({report.rules[rule].title}): {', '.join(counts)}")
    if not report.controls.get(control.id):
        texts.append("gpupolicy does not know this control, and has not checked that NIST's catalog has it.")
    return values.paragraphs(*texts)
