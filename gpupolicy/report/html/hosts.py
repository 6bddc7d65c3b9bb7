"""The details of each host, as data for the page's scripts. templates/scripts/audit/data.js reads it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from markupsafe import Markup

from gpupolicy.model.host_summary import GpuSummary, Inventory, chassis_serial, typed_summary
from gpupolicy.model.report import HostReport, Report, Result
from gpupolicy.model.units import show_watts
from gpupolicy.report import evidence, parts, results, since, summary
from gpupolicy.report.finding_groups import group_key, root_cause
from gpupolicy.report.html import page, sections, topology
from gpupolicy.report.phrases import distinct, join_present
from gpupolicy.report.screen import escape_controls

_EN_DASH = "\u2013"


class _Pool:
    """A list in which each value is stored once. Hosts share most values, and refer to indexes."""

    def __init__(self, report: Report) -> None:
        self.texts: list[str] = []  # the JSON of each value
        self._report = report
        self._value_indexes: dict[str, int] = {}  # by the value's repr
        self._result_indexes: dict[Result, int] = {}

    def add(self, value: Any) -> int:
        """Store a value unless it is already there, and return its index."""
        key = repr(value)
        if key not in self._value_indexes:
            self._value_indexes[key] = len(self.texts)
            self.texts.append(page.script_json(_escape_all(value)))
        return self._value_indexes[key]

    def add_result(self, result: Result) -> int:
        """Store a result, whose message and details are indexes too, and return its index."""
        index = self._result_indexes.get(result)
        if index is not None:
            return index
        details = [self.add(pair) for pair in results.details(result, self._report).items()]
        if result.cves:
            details.append(self.add(("CVEs", results.cve_ids(result))))
        message = self.add(result.message)
        bulletins = " ".join(distinct(cve.bulletin for cve in result.cves))
        row = [result.status, result.severity, result.rule, result.subject, message, details, bulletins]
        index = self.add(row)
        self._result_indexes[result] = index
        return index


def script_data(
    report: Report,
    hosts: Sequence[HostReport],
    findings: Sequence[sections.FindingEntry],
) -> Iterator[Markup]:
    """Yield pieces of a JSON object with an entry for each of `hosts`, and the pool of values that they refer to."""
    pool = _Pool(report)
    is_replay = evidence.is_replay(report)
    entry_numbers = sections.entry_numbers(findings)
    yield Markup('{"hosts":[')
    yield from _with_commas(page.script_json(_entry(host, report, is_replay, entry_numbers, pool)) for host in hosts)
    yield Markup('],"pool":[')
    yield from _with_commas(pool.texts)
    controls = {rule: list(text.controls) for rule, text in report.rules.items()}
    yield Markup(f'],"controls":{page.script_json(_escape_all(controls))},"signs":{page.script_json(page.SIGNS)}}}')


def _with_commas(texts: Iterable[str]) -> Iterator[Markup]:
    """Yield the items of a list, from the texts that `page.script_json` made of them."""
    separator = ""
    for text in texts:
        yield Markup(separator + text)
        separator = ","


def _entry(
    host: HostReport,
    report: Report,
    is_replay: bool,
    entry_numbers: Mapping[object, int],
    pool: _Pool,
) -> dict[str, Any]:
    inventory = typed_summary(host.inventory)
    devices = []
    part_rows = []
    trees = []
    if inventory:
        devices = [_device_row(gpu) for gpu in inventory["gpus"]]
        part_rows = _part_rows(inventory["gpus"])
        trees = topology.trees(inventory, host.results)
    worst_first = sorted(host.results, key=results.rank)
    return {
        "name": escape_controls(host.host),
        "verdict": pool.add(_verdict(host)),
        "read": escape_controls(_how_read(host, report, is_replay)),
        "facts": pool.add(_facts(host, report, inventory)),
        "devices": pool.add(devices),
        # No two hosts share these, so they are apart from the values that hosts do share.
        "chassis": pool.add(chassis_serial(inventory)),
        "parts": pool.add(part_rows),
        "topology": pool.add(trees),
        "results": [pool.add_result(result) for result in worst_first],
        "findings": pool.add(_finding_rows(host, worst_first, entry_numbers, pool)),
    }


def _finding_rows(
    host: HostReport,
    worst_first: Sequence[Result],
    entry_numbers: Mapping[object, int],
    pool: _Pool,
) -> list[tuple[int, str | None, int, str | None]]:
    """Return for each of a host's findings its entry in the section Findings, its age, its cause and its part.

    The cause is the index of the result that it follows from, or else its own index.
    """
    rows = []
    for result in worst_first:
        if result.status in ("pass", "skipped"):
            continue
        age = since.of_result(result, host)
        if age:
            age = age.removeprefix("since ")
        cause = root_cause(result, host)
        rows.append((entry_numbers[group_key(cause)], age, pool.add_result(cause), parts.label(host, result)))
    return rows


def _verdict(host: HostReport) -> list[str | None]:
    """Return the verdict, the status that colours it, and why the host was not assessed."""
    status = summary.VERDICTS[host.verdict].status
    return [summary.host_verdict(host), status, summary.why_unassessed(host)]


def _how_read(host: HostReport, report: Report, is_replay: bool) -> str:
    text = host.collected_at or ""
    if host.inventory and (is_replay or host.origin):
        text = evidence.of_host(host, report)
    if host.privileged is False:
        text += " without root"
    return text


def _facts(host: HostReport, report: Report, inventory: Inventory | None) -> dict[str, str]:
    facts = {"Node": summary.describe(host), "Policy": host.policy}
    if inventory:
        runtimes = []
        for name, versions in inventory["runtime"].items():
            runtimes.append(f"{name} {' and '.join(versions)}")
        facts["Condition"] = summary.condition(host, report)
        facts["Next kernel"] = inventory["kernel"]["next"]
        facts["BIOS"] = inventory["bios"]
        facts["BMC"] = inventory.get("bmc")
        facts["Runtimes"] = ", ".join(runtimes)
        if "chassis" in inventory:
            facts["Chassis"] = join_present(" ", inventory["chassis"]["vendor"], inventory["chassis"]["model"])
    return {label: text for label, text in facts.items() if text}


def _device_row(gpu: GpuSummary) -> list[str]:
    memory = _cell(gpu["memory_mib"])
    if gpu["memory_mib"]:
        memory += " MiB"
    limit_w = gpu["power"]["limit_w"]
    limit = _cell(limit_w)
    if limit_w:
        limit = show_watts(limit_w)
    return [
        _cell(gpu["address"]),
        _cell(gpu["model"]),
        _cell(gpu["firmware"]),
        memory,
        limit,
        _cell(gpu["iommu"]),
    ]


def _part_rows(gpus: Sequence[GpuSummary]) -> list[list[str]]:
    """Return each device's address, slot, serial number and UUID, or no rows if only the addresses are known."""
    rows = [[gpu["address"], gpu.get("slot"), gpu.get("serial"), gpu.get("uuid")] for gpu in gpus]
    if not any(any(row[1:]) for row in rows):
        return []
    return [[_cell(value) for value in row] for row in rows]


def _cell(value: object) -> str:
    if value is None:
        return _EN_DASH
    return str(value)


def _escape_all(value: Any) -> Any:
    """Return a JSON value with the control characters of all its texts escaped."""
    if isinstance(value, str):
        return escape_controls(value)
    if isinstance(value, dict):
        return {key: _escape_all(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escape_all(item) for item in value]
    return value
