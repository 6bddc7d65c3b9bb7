"""Puts the OSCAL document together, and writes it in pieces."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator

from gpupolicy.model.bulletins import covered_until
from gpupolicy.model.errors import InputError
from gpupolicy.model.report import Report
from gpupolicy.report import evidence, json_format, summary
from gpupolicy.report.oscal import findings, inventory, observations, resources, risks, values
from gpupolicy.report.oscal.values import Json
from gpupolicy.report.phrases import bulletins_covered

OSCAL_VERSION = "1.2.1"


def render(report: Report) -> Iterator[str]:
    """Yield the report as pieces of one JSON document. The same report always gives the same text."""
    if not values.time_of(report.started_at):
        raise InputError(f"the report's time is {report.started_at}, and OSCAL takes only the years 1900 to 2999")
    document_uuid = _document_uuid(report)
    plan = resources.plan(report, document_uuid)
    references = resources.references(report)
    document = {
        "uuid": document_uuid,
        "metadata": {
            "title": "gpupolicy assessment results",
            "last-modified": report.started_at,
            "version": report.started_at,
            "oscal-version": OSCAL_VERSION,
            "links": [{"href": f"#{resource['uuid']}", "rel": "reference"} for resource in references],
        },
        "import-ap": {"href": f"#{plan['uuid']}"},
        "results": [_result(report, document_uuid)],
        "back-matter": {"resources": iter([plan, *references])},
    }
    yield from _pieces({"assessment-results": document}, indent="")
    yield "\n"


def _document_uuid(report: Report) -> str:
    """Return a UUID that follows from everything in the report."""
    digest = hashlib.sha256()
    for piece in json_format.render(report):
        digest.update(piece.encode())
    return values.identifier("document", digest.hexdigest())


def _result(report: Report, document_uuid: str) -> Json:
    """Return the audit as OSCAL's `result`. Its long lists are iterators, which are filled as they are written."""
    by_result = observations.of_results(report, document_uuid)
    unassessed = observations.of_unassessed_hosts(report, document_uuid)
    all_risks = risks.of_results(report, by_result, document_uuid)
    review = findings.review(report)

    definitions: Json = {"assessment-assets": inventory.assessment_assets(report)}
    if report.results:
        definitions["components"] = [inventory.fleet()]
    if report.hosts:
        definitions["inventory-items"] = (inventory.item(host, report) for host in report.hosts)
    result: Json = {
        "uuid": values.identifier(document_uuid, "audit"),
        "title": f"Audit: {summary.VERDICTS[report.verdict].word}",
        "description": _description(report),
        "start": report.started_at,
        "props": iter(_props(report)),
        "local-definitions": definitions,
        "reviewed-controls": findings.reviewed_controls(review, report),
    }
    if by_result or unassessed:
        result["observations"] = observations.render(report, by_result, unassessed)
    if all_risks:
        result["risks"] = (risks.render(risk, report) for risk in all_risks)
    if review.reviewed:
        result["findings"] = (
            findings.render(control_id, review, report, by_result, unassessed, all_risks, document_uuid)
            for control_id in review.reviewed
        )
    return result


def _description(report: Report) -> str:
    not_read = evidence.not_read_lines(report, max_reasons=None, max_paths=None)
    return values.paragraphs(
        summary.headline(report),
        f"Scope: {summary.scope(report)}",
        summary.ignored_policies(report),
        values.sentence(bulletins_covered(report)),
        *(f"Not read: {line}" for line in not_read),
    )


def _props(report: Report) -> list[Json]:
    fields = {
        "verdict": report.verdict,
        "as-of": report.as_of,
        "source": report.scope.source,
        "target": report.scope.target,
        "limit": report.scope.limit,
        "only": ", ".join(report.scope.only or ()),
    }
    found = values.props(fields)
    for vendor, day in covered_until(report).items():
        (prop,) = values.props({"bulletins-until": day})
        found.append({**prop, "class": values.token(vendor)})
    return found


def _pieces(value: object, indent: str) -> Iterator[str]:
    """Yield a value as indented JSON. An iterator becomes a list with one item on each line."""
    inner = f"{indent}  "
    separator = ""
    if isinstance(value, dict):
        yield "{"
        for name, item in value.items():
            yield f'{separator}\n{inner}"{name}": '
            yield from _pieces(item, inner)
            separator = ","
        yield f"\n{indent}}}"
    elif isinstance(value, list | Iterator):
        yield "["
        for item in value:
            yield f"{separator}\n{inner}"
            if isinstance(value, list):
                yield from _pieces(item, inner)
            else:
                yield json.dumps(item, separators=(",", ":"))
            separator = ","
        yield f"\n{indent}]"
    else:
        yield json.dumps(value)
