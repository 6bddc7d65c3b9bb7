"""Reports and facts as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from gpupolicy.model import evidence_age
from gpupolicy.model.facts import Facts
from gpupolicy.model.host_summary import Packed
from gpupolicy.model.reading import Unread
from gpupolicy.model.report import FORMAT as REPORT
from gpupolicy.model.report import HostReport, Report
from gpupolicy.model.to_json import compact, plain
from gpupolicy.report import hardware, summary


def _document(header: dict[str, Any], hosts: Iterable[str], indent: bool) -> Iterator[str]:
    """In pieces, with a line for each host: a large fleet's document must not be held in memory."""
    if indent:
        yield json.dumps({**header, "hosts": [json.loads(host) for host in hosts]}, indent=2) + "\n"
        return
    yield json.dumps(header, indent=2).removesuffix("\n}") + ',\n  "hosts": ['
    for number, host in enumerate(hosts):
        yield f"{',' * bool(number)}\n    {host}"
    yield "\n  ]\n}\n"


def render(report: Report) -> Iterator[str]:
    text_of = lru_cache(maxsize=10_000)(compact)  # most hosts share most results
    age = evidence_age.of_report(report)

    def host(found: HostReport) -> str:
        keys = ("host", "verdict", "policy", "error", "privileged", "kind", "origin", "collected_at")
        inventory = found.inventory.text if isinstance(found.inventory, Packed) else compact(found.inventory)
        results = ",".join(map(text_of, found.results))
        fields = {key: getattr(found, key) for key in keys}
        fields["age_s"] = evidence_age.age_s(found, report.started_at, report.as_of) if age else None
        fields["hardware"] = hardware.state_of(found)
        head = compact(fields)[:-1]
        return f'{head},"inventory":{inventory},"results":[{results}]}}'

    header = {
        "format": REPORT,
        "verdict": report.verdict,
        "headline": summary.headline(report),
        "evidence_age": plain(age),
        **plain(replace(report, hosts=())),
    }
    del header["hosts"]
    return _document(header, map(host, report.hosts), indent=len(report.hosts) == 1)


def facts_entry(host: str, facts: Facts | None, error: str | None) -> str:
    unread: dict[str, Unread] = {}
    values = plain(facts, unread)
    reasons = {path: why.reason.value for path, why in unread.items()}
    return json.dumps({"host": host, "error": error, "facts": values, "unread": reasons}, separators=(",", ":"))


def render_facts(entries: Sequence[str]) -> Iterator[str]:
    return _document({"format": "gpupolicy.facts/1"}, entries, indent=len(entries) == 1)
