"""Reports and facts as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from gpupolicy.model import evidence_age
from gpupolicy.model.bill import Bill
from gpupolicy.model.facts import Facts
from gpupolicy.model.host_summary import Packed
from gpupolicy.model.reading import Unread
from gpupolicy.model.report import FORMAT, HostReport, Report
from gpupolicy.model.to_json import compact, indented, plain
from gpupolicy.report import hardware, summary

_END = "\n}\n"


def render(report: Report) -> Iterator[str]:
    """Return the report as pieces of one JSON document."""
    age = evidence_age.of_report(report)
    header = {
        "format": FORMAT,
        "verdict": report.verdict,
        "headline": summary.headline(report),
        "evidence_age": age,
        **vars(report),
    }
    del header["hosts"]
    bills: dict[Bill, int] = {}
    hosts = _host_entries(report, bills, is_replay=age is not None)
    yield from _open_document(header, hosts, indent_hosts=len(report.hosts) == 1)
    if bills:
        yield ',\n  "bills": ['
        yield from _one_on_each_line(compact(bill) for bill in bills)
    yield _END


def _host_entries(report: Report, bills: dict[Bill, int], is_replay: bool) -> Iterator[str]:
    """Yield the JSON text of each host, and add each distinct bill to `bills`, with its place in their list.

    The text is put together from finished pieces, which is much faster for a large fleet.
    """
    result_json = lru_cache(maxsize=10_000)(compact)  # most hosts share most results
    for host in report.hosts:
        age_s = None
        if is_replay:
            age_s = evidence_age.age_s(host, report.started_at, report.as_of)
        fields = {
            "host": host.host,
            "verdict": host.verdict,
            "policy": host.policy,
            "error": host.error,
            "privileged": host.privileged,
            "kind": host.kind,
            "origin": host.origin,
            "collected_at": host.collected_at,
            "snapshot": host.snapshot,
            "age_s": age_s,
            "hardware": hardware.state_of(host),
            "counters": host.counters,
        }
        if host.bill:
            fields["bill_index"] = bills.setdefault(host.bill, len(bills))
        open_object = compact(fields).removesuffix("}")
        results = ",".join([result_json(result) for result in host.results])
        yield f'{open_object},"inventory":{_inventory_json(host)},"results":[{results}]}}'


def _inventory_json(host: HostReport) -> str:
    if isinstance(host.inventory, Packed):
        return host.inventory.text
    return compact(host.inventory)


def facts_entry(host: str, facts: Facts | None, error: str | None) -> str:
    """Return the JSON text of one host's facts, with the reason for each value not read."""
    unread: dict[str, Unread] = {}
    values = plain(facts, unread)
    reasons = {path: value.reason.value for path, value in unread.items()}
    entry = {"host": host, "error": error, "facts": values, "unread": reasons}
    return json.dumps(entry, separators=(",", ":"))


def render_facts(entries: Sequence[str]) -> Iterator[str]:
    """Return pieces of the JSON document that lists these texts from `facts_entry`."""
    yield from _open_document({"format": "gpupolicy.facts/1"}, entries, indent_hosts=len(entries) == 1)
    yield _END


def _open_document(header: dict[str, Any], hosts: Iterable[str], indent_hosts: bool) -> Iterator[str]:
    """Yield the header's fields and then the list `hosts`, as one JSON object without its end.

    Unless it is indented, each host is one line and one piece, so that the document of a large
    fleet is never in memory as a whole.
    """
    if indent_hosts:
        entries = [json.loads(host) for host in hosts]
        yield from _open_object({**header, "hosts": entries})
        return
    yield from _open_object(header)
    yield ',\n  "hosts": ['
    yield from _one_on_each_line(hosts)


def _open_object(fields: dict[str, Any]) -> Iterator[str]:
    """Yield an indented object without its end. A field such as `previous` can be as long as the hosts."""
    separator = "{"
    for name, value in fields.items():
        yield f'{separator}\n  "{name}": '
        for piece in indented(value):
            yield piece.replace("\n", "\n  ")
        separator = ","


def _one_on_each_line(items: Iterable[str]) -> Iterator[str]:
    """Yield the items of a list, and the list's end."""
    separator = ""
    for item in items:
        yield f"{separator}\n    {item}"
        separator = ","
    yield "\n  ]"
