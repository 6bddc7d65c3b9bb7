"""Finds what changed between two audit reports."""

from __future__ import annotations

from collections.abc import Iterator

from gpupolicy.compare.advisories import Audited
from gpupolicy.compare.fates import Fate, fates, findings_by_key
from gpupolicy.compare.swaps import swaps_between
from gpupolicy.model.comparison import Change
from gpupolicy.model.report import HostReport, Report, Result

_HOST_IS_MISSING = "the host is not in the new report"


def changes(old: Report, new: Report) -> Iterator[Change]:
    """Yield what became of each finding of either report, what is newly unknown, and which parts were swapped."""
    old_hosts = {host.host: host for host in old.parts}
    new_hosts = {host.host: host for host in new.parts}
    for name in old_hosts | new_hosts:
        if name not in new_hosts:
            yield from _changes_of_missing_host(old_hosts[name])
        elif name not in old_hosts:
            yield from _changes_of_added_host(new_hosts[name])
        else:
            yield from _changes_of_host(Audited(old, old_hosts[name]), Audited(new, new_hosts[name]))


def _changes_of_missing_host(host: HostReport) -> Iterator[Change]:
    findings = _findings(host)
    for result in findings:
        yield _change(host.host, Fate("unconfirmed", result, _HOST_IS_MISSING))
    if not findings:
        yield _lost_host(host.host, _HOST_IS_MISSING)


def _changes_of_added_host(host: HostReport) -> Iterator[Change]:
    for result in _findings(host):
        yield _change(host.host, Fate("new", result))
    for result in _gaps(host).values():
        yield _newly_unknown(host.host, result)
    if host.error:
        yield _lost_host(host.host, host.error)


def _changes_of_host(old: Audited, new: Audited) -> Iterator[Change]:
    name = new.host.host
    swapped = swaps_between(old.host, new.host)
    for swap in swapped:
        message = f"{swap.setting} was {swap.old} and is {swap.new}"
        yield Change("swapped", name, None, swap.subject, "pass", message, swap.note)

    vanished_rules = set()
    for fate in fates(old, new, swapped):
        if fate.state in ("fixed", "unconfirmed"):
            vanished_rules.add(fate.result.rule)
        yield _change(name, fate)

    old_gaps = _gaps(old.host)
    for key, result in _gaps(new.host).items():
        if key not in old_gaps and result.rule not in vanished_rules:
            yield _newly_unknown(name, result)
    if new.host.error and not _findings(old.host):  # or else its findings already say so
        yield _lost_host(name, new.host.error)


def _change(host: str, fate: Fate) -> Change:
    result = fate.result
    return Change(fate.state, host, result.rule, result.subject, result.status, result.message, fate.why)


def _newly_unknown(host: str, result: Result) -> Change:
    return _change(host, Fate("unconfirmed", result, "it is newly unknown"))


def _lost_host(host: str, why: str) -> Change:
    return Change("unconfirmed", host, None, None, "unknown", "nothing is known of it now", why)


def _findings(host: HostReport) -> list[Result]:
    findings = []
    for alike in findings_by_key(host).values():
        findings += alike
    return findings


def _gaps(host: HostReport) -> dict[tuple[str, str | None], Result]:
    """Return the unknown results that make a host incomplete, by rule and subject."""
    return {(result.rule, result.subject): result for result in host.results if result.leaves_gap}
