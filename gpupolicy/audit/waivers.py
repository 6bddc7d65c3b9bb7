"""Applies waivers to results. Only a failure or a warning can be waived, never an unknown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from operator import attrgetter

from gpupolicy.model.bulletins import ADVISORIES_RULE
from gpupolicy.model.cve import subject_of_component
from gpupolicy.model.report import HostReport, Result
from gpupolicy.model.waiver import Waiver, WaiverUse, subject_fits
from gpupolicy.policy.matching import host_fits


def apply(
    waivers: Sequence[Waiver], hosts: Sequence[str], results: Sequence[Result], today: date
) -> tuple[Result, ...]:
    """Return the results, with those marked that a waiver covers.

    A result about several hosts, such as a rack's, needs a waiver that names all of them.
    """
    if not waivers:
        return tuple(results)
    return tuple(_apply_to_result(waivers, hosts, result, today) for result in results)


def _apply_to_result(waivers: Sequence[Waiver], hosts: Sequence[str], result: Result, today: date) -> Result:
    if result.status not in ("fail", "warn"):
        return result
    covering = [waiver for waiver in waivers if _covers(waiver, hosts, result)]
    if not covering:
        return result
    waiver = max(covering, key=attrgetter("expires"))
    if waiver.days_left(today) >= 0:
        return replace(result, status="waived", waiver=waiver)
    message = f"{result.message} (its waiver expired on {waiver.expires})"
    return replace(result, message=message, waiver=waiver)


def _covers(waiver: Waiver, hosts: Sequence[str], result: Result) -> bool:
    if waiver.rule != result.rule:
        return False
    if not all(_names_host(waiver, host) for host in hosts):
        return False
    if waiver.subject is None:
        return True
    # A waiver for a component also covers those of its CVEs that have a finding of their own.
    if result.cves and subject_fits(subject_of_component(result.cves[0].component), waiver.subject):
        return True
    return result.subject is not None and subject_fits(result.subject, waiver.subject)


def cve_subjects(waivers: Sequence[Waiver], host: str) -> tuple[str, ...]:
    """Return the subjects of a host's waivers that name CVEs. The waiver that lasts longest comes first."""
    subjects = []
    for waiver in sorted(waivers, key=attrgetter("expires"), reverse=True):
        if waiver.rule != ADVISORIES_RULE or not waiver.subject:
            continue
        if waiver.subject.startswith("CVE-") and _names_host(waiver, host):
            subjects.append(waiver.subject)
    return tuple(subjects)


def _names_host(waiver: Waiver, host: str) -> bool:
    return any(host_fits(host, pattern) for pattern in waiver.hosts)


def waiver_uses(
    waivers: Sequence[Waiver],
    hosts: Sequence[HostReport],
    rack_results: Sequence[Result],
    today: date,
) -> tuple[WaiverUse, ...]:
    """Return each waiver with its state, and with the number of findings that it covers."""
    counts = Counter(result.waiver for result in rack_results if result.waiver)
    for host in hosts:
        counts.update(result.waiver for result in host.results if result.waiver)
    uses = []
    for waiver in waivers:
        use = WaiverUse(**vars(waiver), findings=counts[waiver])
        if waiver.days_left(today) < 0:
            uses.append(replace(use, state="expired"))
        elif use.findings:
            uses.append(replace(use, state="applied"))
        elif _rule_was_checked(waiver, hosts):
            uses.append(replace(use, state="unused"))
        else:
            uses.append(replace(use, state="out_of_scope"))
    return tuple(uses)


def _rule_was_checked(waiver: Waiver, hosts: Sequence[HostReport]) -> bool:
    """Say whether the waiver's rule gave an answer on any host that the waiver names."""
    for host in hosts:
        if not _names_host(waiver, host.host):
            continue
        for result in host.results:
            if result.rule == waiver.rule and result.status not in ("unknown", "skipped"):
                return True
    return False
