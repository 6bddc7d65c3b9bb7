"""Applies waivers to results. Only a failure or a warning can be waived: what is unknown stays unknown."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

from gpupolicy.model.report import HostReport, Result
from gpupolicy.model.waiver import Waiver, WaiverUse
from gpupolicy.policy.matching import host_fits


def _names(waiver: Waiver, host: str) -> bool:
    return any(host_fits(host, pattern) for pattern in waiver.hosts)


def _covers(waiver: Waiver, hosts: Sequence[str], result: Result) -> bool:
    if waiver.rule != result.rule or not all(_names(waiver, host) for host in hosts):
        return False
    if waiver.subject is None or result.subject is None:
        return waiver.subject is None
    return fnmatchcase(
        result.subject, re.sub(r"[\[?]", r"[\g<0>]", waiver.subject)
    )  # brackets belong to IPv6 addresses


def apply(
    waivers: Sequence[Waiver], hosts: Sequence[str], results: Sequence[Result], today: date
) -> tuple[Result, ...]:
    """A result about several hosts, as a rack's is, needs a waiver that names them all."""

    def one(result: Result) -> Result:
        fitting = [w for w in waivers if _covers(w, hosts, result)] if result.status in ("fail", "warn") else []
        if not fitting:
            return result
        waiver = max(fitting, key=lambda found: found.expires)
        if waiver.days_left(today) >= 0:
            return replace(result, status="waived", waiver=waiver)
        return replace(result, message=f"{result.message} (its waiver expired on {waiver.expires})", waiver=waiver)

    return tuple(map(one, results) if waivers else results)


def uses(
    waivers: Sequence[Waiver], hosts: Sequence[HostReport], shared: Sequence[Result], today: date
) -> Iterator[WaiverUse]:
    counts = Counter(result.waiver for host in hosts for result in host.results if result.waiver)
    counts.update(result.waiver for result in shared if result.waiver)
    for waiver in waivers:
        use = WaiverUse(**vars(waiver), findings=counts[waiver])
        if waiver.days_left(today) < 0:
            yield replace(use, state="expired")
        elif use.findings:
            yield replace(use, state="applied")
        else:
            results = (result for host in hosts if _names(waiver, host.host) for result in host.results)
            judged = any(r.rule == waiver.rule and r.status not in ("unknown", "skipped") for r in results)
            yield replace(use, state="unused" if judged else "out_of_scope")
