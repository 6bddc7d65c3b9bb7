"""Decides under which name and at which time each part of a report goes into a history."""

from __future__ import annotations

import re
import time
from typing import NamedTuple

from gpupolicy.compare.swaps import names_its_host
from gpupolicy.model import evidence_age
from gpupolicy.model.report import FLEET, HostReport, Report
from gpupolicy.model.units import is_moment, seconds_since_1970

_NUMBERED_NAME = re.compile(r"(?P<name>.+) \(\d+\)")  # gpu01 (2), as a report calls a name that comes again
_SOURCES_WITH_OWN_CLOCKS = ("inventory", "hosts", "cluster")
_LIVE_SOURCES = ("local", "image", *_SOURCES_WITH_OWN_CLOCKS)
_WRONG_CLOCK_S = 3600
_ONE_COLLECTION_S = 6 * 3600


class Dated(NamedTuple):
    """A host of a report, its name in the history, and when its evidence was collected."""

    host: HostReport
    name: str
    at: int


class LeftOut(NamedTuple):
    """A host of a report that has no place in the history."""

    host: str
    why: str


def dated_parts(report: Report, pruned_before: str | None) -> tuple[list[Dated], list[LeftOut]]:
    """Return the parts of a report that can be added, and those that cannot."""
    names = {host.host for host in report.hosts}
    collection_at = _time_of_collection(report, names)
    dated = []
    left_out = []
    for host in report.parts:
        at = _collected_at(host, report)
        if at is None and (host.error or host.host == FLEET):
            at = collection_at

        if at is None and host.host == FLEET:
            left_out.append(LeftOut(FLEET, "the racks' results rest on evidence of different times"))
        elif at is None:
            left_out.append(LeftOut(host.host, "the evidence has no date"))
        elif _is_in_the_future(at, host, report):
            left_out.append(LeftOut(host.host, "the evidence has a date in the future"))
        elif pruned_before and at < seconds_since_1970(pruned_before):
            left_out.append(LeftOut(host.host, f"the history was pruned before {pruned_before}"))
        else:
            dated.append(Dated(host, _name(host, report, names), at))
    return dated, left_out


def _time_of_collection(report: Report, names: set[str]) -> int | None:
    """Return the time of the newest evidence if a report shows the fleet at one time, and else None.

    It dates a host that has no evidence, and the racks. A stored report does not say which hosts are in a rack.
    """
    times = []
    for host in report.hosts:
        at = _collected_at(host, report)
        if at is None and host.error:
            continue
        if at is None or _name(host, report, names) != host.host:
            return None
        times.append(at)
    if not times or max(times) - min(times) > _ONE_COLLECTION_S:
        return None
    return max(times)


def _collected_at(host: HostReport, report: Report) -> int | None:
    """Return when a host's evidence was collected.

    A live audit also knows this of a host that did not answer, or whose clock is wrong.
    """
    collected_at = None
    if host.collected_at and is_moment(host.collected_at):
        collected_at = seconds_since_1970(host.collected_at)
    if report.scope.source not in _LIVE_SOURCES:
        return collected_at

    started_at = seconds_since_1970(report.started_at)
    if collected_at is None:
        return started_at if host.error else None
    if report.scope.source in _SOURCES_WITH_OWN_CLOCKS and abs(collected_at - started_at) > _WRONG_CLOCK_S:
        return started_at
    return collected_at


def _is_in_the_future(at: int, host: HostReport, report: Report) -> bool:
    """Say whether evidence is dated after today, or after its audit. It would hide every true audit until then."""
    if at > time.time() + evidence_age.TIME_ZONE_LEAD_S:
        return True
    if report.scope.source in _LIVE_SOURCES:
        return False
    age_s = evidence_age.age_s(host, report.started_at, report.as_of)
    return age_s is not None and age_s < 0


def _name(host: HostReport, report: Report, names: set[str]) -> str:
    """Return a host's name without the number that it got as one of several snapshots of that host."""
    if report.scope.source in _LIVE_SOURCES or not names_its_host(host.kind, host.origin):
        return host.host
    numbered = _NUMBERED_NAME.fullmatch(host.host)
    if numbered and numbered["name"] in names:
        return numbered["name"]
    return host.host
