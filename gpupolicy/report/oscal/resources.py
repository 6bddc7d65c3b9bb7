"""The back matter: the plan, the catalog, and the files that the audit rests on, with their digests."""

from __future__ import annotations

import base64
import re
from urllib.parse import quote

from gpupolicy.model.report import Report
from gpupolicy.model.waiver import WaiverUse
from gpupolicy.report import summary
from gpupolicy.report.oscal import values
from gpupolicy.report.oscal.values import Json

_SHA256 = re.compile(r"[0-9a-f]{64}")
_NO_PLAN = (
    "This audit had no OSCAL assessment plan. Its policies say what was required, and its scope says what was read. "
    "If you have a plan, point import-ap to it."
)
_CATALOG = {
    "uuid": values.identifier("catalog"),
    "title": "NIST SP 800-53 revision 5",
    "props": values.standard_props({"type": "standard"}),
    "rlinks": [{"href": "https://doi.org/10.6028/NIST.SP.800-53r5"}],
}


def plan(report: Report, document_uuid: str) -> Json:
    """Return the resource that stands in for an assessment plan. Its content is the scope and the policies."""
    lines = [f"Scope: {summary.scope(report)}"]
    for policy in report.policies:
        if not policy.ignored:
            lines.append(f"Policy: {summary.policy_label(policy.name, policy.sha256, digits=64)}")
    content = "".join(f"{values.string(line)}\n" for line in lines)
    return {
        "uuid": values.identifier(document_uuid, "plan"),
        "title": "Assessment plan",
        "description": values.paragraphs(_NO_PLAN, *lines),
        "props": values.standard_props({"type": "plan"}),
        "base64": {
            "filename": "assessment-plan.txt",
            "media-type": "text/plain",
            "value": base64.b64encode(content.encode()).decode(),
        },
    }


def references(report: Report) -> list[Json]:
    """Return the catalog, and each policy, file of waivers and table once."""
    found = [_CATALOG]
    for policy in report.policies:
        title = f"Policy {policy.name}"
        if policy.ignored:
            title += " (ignored, because it has no match)"
        found.append(_file(title, "policy", policy.path, policy.sha256))
    for policy in report.policies:
        for layer in policy.extends:
            path = layer.get("path", "")
            found.append(_file(f"Extended policy {path.rpartition('/')[2]}", "policy", path, layer.get("sha256")))
    found += _waiver_files(report)
    for shipped in report.shipped_tables:
        found.append(_file(f"Shipped table {shipped.file}", "artifact", shipped.file, shipped.sha256, shipped.as_of))
    for table in report.site_tables:
        found.append(_file(f"Site table {table.table}", "artifact", table.path, table.sha256, table.as_of))

    by_uuid: dict[object, Json] = {}
    for resource in found:
        by_uuid.setdefault(resource["uuid"], resource)
    return list(by_uuid.values())


def _waiver_files(report: Report) -> list[Json]:
    """Return each file of waivers, with what came of each waiver. So a waiver that is no risk still shows."""
    by_file: dict[str, list[WaiverUse]] = {}
    for waiver in report.waivers:
        by_file.setdefault(waiver.file, []).append(waiver)
    found = []
    for path, waivers in by_file.items():
        texts = []
        for waiver in waivers:
            texts.append(f"{waiver.scope}: {waiver.state.replace('_', ' ')}; until {waiver.expires}; {waiver.grounds}")
        resource = _file("Waivers", "artifact", path, waivers[0].file_sha256)
        found.append({**resource, "description": values.paragraphs(*texts)})
    return found


def _file(title: str, kind: str, path: str, sha256: str | None, as_of: str | None = None) -> Json:
    """Return a resource for a file, with its path as the audit had it."""
    link: Json = {"href": quote(path, errors="replace") or "unnamed"}
    if sha256 and _SHA256.fullmatch(sha256):
        link["hashes"] = [{"algorithm": "SHA-256", "value": sha256}]
    return {
        "uuid": values.identifier("file", title, path, sha256 or ""),
        "title": values.markdown(title),
        "props": values.standard_props({"type": kind}) + values.props({"as-of": as_of}),
        "rlinks": [link],
    }
