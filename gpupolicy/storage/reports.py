"""Stored JSON reports, read back whole."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from typing import Any

import msgspec

from gpupolicy.model.errors import InputError
from gpupolicy.model.host_summary import checked
from gpupolicy.model.report import FORMAT, SEVERITIES, Report
from gpupolicy.model.units import is_moment
from gpupolicy.storage import folders, stored_json

SIZE_LIMIT = 1 << 30


def stored_in(path: str) -> str:
    """A folder stands for the report that `--save json` wrote into it, or for its only snapshot."""
    if not os.path.isdir(path):
        return path
    found = [file for name in ("audit.json", "audit.json.gz") if os.path.isfile(file := os.path.join(path, name))]
    found = found or _evidence_in(path)
    if len(found) > 1 and not found[0].endswith("audit.json"):
        raise InputError(f"{path}: holds no audit.json, and {len(found)} other files; name one of them")
    return found[0]


def _evidence_in(folder: str) -> list[str]:
    entries = folders.expand([folder]).entries
    return [entry.path for entry in entries if entry.should_be_evidence] or [entry.path for entry in entries]


def load(path: str) -> Report:
    report = load_if_report(path := stored_in(path))
    if report is None:
        raise InputError(f"{path}: is not a report; `gpupolicy audit --format json` writes one, also from --snapshots")
    return report


def load_if_report(path: str) -> Report | None:
    """Returns None for a file that is something else, such as a snapshot."""
    document = None if os.path.isdir(path) else stored_json.load_object(path, SIZE_LIMIT)
    if document is None:
        return None
    kind = str(document.get("format"))
    if not kind.startswith("gpupolicy.report/"):
        return None
    if kind != FORMAT:
        raise InputError(f"{path}: its format is {kind[:40]!r}, and this release reads {FORMAT}")
    try:
        return from_json(document)
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: is damaged: {error}") from None


def from_json(document: dict[str, Any]) -> Report:
    """Raises ValueError or msgspec.ValidationError. Fields that a later release added are passed over."""
    report = msgspec.convert(document, Report)
    json.dumps([[host.inventory, host.provision and vars(host.provision)] for host in report.hosts], allow_nan=False)
    results = [result for part in report.parts for result in part.results]
    waivers = [*report.waivers, *(result.waiver for result in results if result.waiver)]
    days = {report.as_of, *report.knowledge.values(), *(waiver.expires for waiver in waivers)}
    if odd := {
        text for text in (*days, report.started_at) if not is_moment(text) or (len(text) == 10) != (text in days)
    }:
        raise ValueError(f"{min(odd)[:40]!r} is not a date")
    if not report.policies:
        raise ValueError("it names no policy")
    if missing := {result.rule for result in results} - set(report.rules):
        raise ValueError(f"`rules` lacks {min(missing)}")
    if missing := {host.policy for host in report.hosts if host.policy} - {policy.name for policy in report.policies}:
        raise ValueError(f"`policies` lacks {min(missing)}")
    if odd := {result.severity for result in results} - set(SEVERITIES):
        raise ValueError(f"{min(odd)!r} is not a severity")
    if len({host.host for host in report.hosts}) < len(report.hosts):
        raise ValueError("two hosts have one name")
    if document.get("verdict") != report.verdict:
        raise ValueError(f"its results make it {report.verdict}, and its verdict says otherwise")
    return replace(report, hosts=tuple(h if checked(h.inventory) else replace(h, inventory=None) for h in report.hosts))
