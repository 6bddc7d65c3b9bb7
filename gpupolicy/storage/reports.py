"""Stored JSON reports, read back whole."""

from __future__ import annotations

import json
import os
from dataclasses import fields, replace
from typing import Any

import msgspec

from gpupolicy.model.bill import Bill
from gpupolicy.model.errors import InputError
from gpupolicy.model.host_summary import Packed
from gpupolicy.model.report import FORMAT, SEVERITIES, Report, Result
from gpupolicy.model.units import DAY_LENGTH, is_moment
from gpupolicy.storage import folders, json_stream, stored_json
from gpupolicy.storage.report_lists import DAMAGE, ReportLists

SIZE_LIMIT = 8 << 30
_FIELDS = {"format", "verdict", "bills", *(field.name for field in fields(Report))}


def stored_in(path: str) -> str:
    """Return the file that a path means. In a folder, that is the report of `--save json`, or the only snapshot."""
    if not os.path.isdir(path):
        return path
    for name in ("audit.json", "audit.json.gz"):
        if os.path.isfile(os.path.join(path, name)):
            return os.path.join(path, name)
    files = _evidence_in(path)
    if len(files) > 1 and not files[0].endswith("audit.json"):
        raise InputError(f"{path}: holds no audit.json, and {len(files)} other files; name one of them")
    return files[0]


def _evidence_in(folder: str) -> list[str]:
    entries = folders.expand([folder]).entries
    return [entry.path for entry in entries if entry.should_be_evidence] or [entry.path for entry in entries]


def load(path: str) -> Report:
    """Return the report in a file or a folder. Raise InputError for anything else."""
    path = stored_in(path)
    report = load_if_report(path)
    if report is None:
        raise InputError(f"{path}: is not a report; `gpupolicy audit --format json` writes one, also from --snapshots")
    return report


def with_plain_inventories(report: Report) -> Report:
    """Return the report with a `dict` as each host's inventory, as the public API gives it. That takes more memory."""
    hosts = []
    for host in report.hosts:
        if isinstance(host.inventory, Packed):
            hosts.append(replace(host, inventory=json.loads(host.inventory.text)))
        else:
            hosts.append(host)
    return replace(report, hosts=tuple(hosts))


def load_if_report(path: str) -> Report | None:
    """Return the report in a file, or None for a file that is something else, such as a snapshot."""
    if os.path.isdir(path):
        return None
    lists = ReportLists()
    document = stored_json.load_object(path, SIZE_LIMIT, lists.readers(), only=_FIELDS)
    if document is None:
        return None
    kind = str(document.get("format"))
    if not kind.startswith("gpupolicy.report/"):
        return None
    if kind != FORMAT:
        raise InputError(f"{path}: its format is {kind[:40]!r}, and this release reads {FORMAT}")
    try:
        return _checked_report(document, lists)
    except DAMAGE as error:
        raise InputError(f"{path}: is damaged: {error}") from None


def from_json(document: dict[str, Any]) -> Report:
    """Return the report in a JSON document. Fields that a later release added are ignored.

    Raise ValueError or msgspec.ValidationError if the document is damaged or contradicts itself.
    """
    lists = ReportLists()
    return _checked_report(json_stream.with_lists_read(document, lists.readers()), lists)


def _checked_report(document: dict[str, Any], lists: ReportLists) -> Report:
    """Return the report in a document whose long lists were already read by `lists`."""
    if lists.damage:
        raise ValueError(lists.damage)
    report = msgspec.convert(document, Report)
    results: list[Result] = []
    for part in report.parts:
        results += part.results
    _check_numbers(report)
    _check_dates(report, results)
    _check_names(report, results)
    if document.get("verdict") != report.verdict:
        raise ValueError(f"its results make it {report.verdict}, and its verdict says otherwise")

    bills = msgspec.convert(document.get("bills", []), list[Bill])
    hosts = [replace(host, bill=_bill_at(lists.bill_indexes[host.host], bills)) for host in report.hosts]
    return replace(report, hosts=tuple(hosts))


def _bill_at(index: object, bills: list[Bill]) -> Bill | None:
    """Return the bill that a host's `bill_index` names, if it has that field."""
    if index is None:
        return None
    if not isinstance(index, int) or not 0 <= index < len(bills):
        raise ValueError("`bills` lacks the bill of a host")
    return bills[index]


def _check_numbers(report: Report) -> None:
    """Refuse a number such as 1e999, which no format could write."""
    for host in report.hosts:
        if host.provision:
            json.dumps(vars(host.provision), allow_nan=False)
        if host.counters and not host.counters.is_sound:
            raise ValueError(f"the error counters of {host.host[:80]} are out of range")
    for counter in report.rising_counters:
        json.dumps(vars(counter), allow_nan=False)


def _check_dates(report: Report, results: list[Result]) -> None:
    days = {report.as_of, *report.knowledge.values(), *report.bulletins_until.values()}
    days.update(waiver.expires for waiver in report.waivers)
    days.update(result.waiver.expires for result in results if result.waiver)
    for day in sorted(days):
        if not is_moment(day) or len(day) != DAY_LENGTH:
            raise ValueError(f"{day[:40]!r} is not a date")
    if not is_moment(report.started_at) or len(report.started_at) == DAY_LENGTH:
        raise ValueError(f"{report.started_at[:40]!r} is not a date")


def _check_names(report: Report, results: list[Result]) -> None:
    """Check that each rule, policy and severity that is named exists, and that no host comes twice."""
    if not report.policies:
        raise ValueError("it names no policy")
    rules = {result.rule for result in results}
    if missing := rules - set(report.rules):
        raise ValueError(f"`rules` lacks {min(missing)}")
    policies = {host.policy for host in report.hosts if host.policy}
    if missing := policies - {policy.name for policy in report.policies}:
        raise ValueError(f"`policies` lacks {min(missing)}")
    severities = {result.severity for result in results}
    if unknown := severities - set(SEVERITIES):
        raise ValueError(f"{min(unknown)!r} is not a severity")
    if len({host.host for host in report.hosts}) < len(report.hosts):
        raise ValueError("two hosts have one name")
