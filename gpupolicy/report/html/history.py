"""A history as an HTML page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpupolicy.model.history import Day, Finding, History
from gpupolicy.report import rising
from gpupolicy.report.history import groups, hosts, summary, timeline, wording
from gpupolicy.report.history.groups import Group
from gpupolicy.report.html import page, trend_chart
from gpupolicy.report.phrases import distinct, first_few

# The page says what these limits leave out.
GROUPS_SHOWN = 100  # of each status, among the open findings and among the unconfirmed ones
ROWS_SHOWN = 50  # of a group, and of the tables of hosts and counters
BOARDS_SHOWN = 20
FIXES_SHOWN = 20
TIMELINES_SHOWN = 20
EVENTS_SHOWN = 200  # of each timeline
_DEVICES_NAMED = 8
_DAYS_LISTED = 31


class Row(NamedTuple):
    """The findings of a group that have the same dates."""

    dates: str
    hosts: list[str]
    devices: str
    findings: int


class Card(NamedTuple):
    """A group of findings that are not fixed."""

    group: Group
    dates: str
    rows: list[Row]  # oldest first
    findings_left_out: int


class Timeline(NamedTuple):
    """The latest lines of a host's timeline."""

    host: str
    lines: list[timeline.Line]
    lines_left_out: int


def render(history: History) -> Iterator[str]:
    """Return the history as pieces of one HTML page."""
    word, tone = summary.banner(history)
    events = timeline.by_host(history)
    timelines = []
    for host in list(events)[:TIMELINES_SHOWN]:
        lines = timeline.lines(events[host], _DEVICES_NAMED)
        timelines.append(Timeline(host, lines[-EVENTS_SHOWN:], max(len(lines) - EVENTS_SHOWN, 0)))
    return page.render(
        "history.html",
        scripts=("scripts/query.js", "scripts/address.js", "scripts/history/timelines.js"),
        styles=(
            *page.SEARCH_STYLES,
            "styles/history.css",
        ),
        history=history,
        word=word,
        tone=tone,
        headline=summary.headline(history),
        header_rows=summary.header_rows(history),
        is_empty=summary.is_empty(history),
        drawings=trend_chart.drawings(history.trend),
        listed_days=_listed_days(history.trend),
        open_cards=_cards(history, "open"),
        unconfirmed_cards=_cards(history, "unconfirmed"),
        gaps=hosts.gaps(history),
        timelines=timelines,
        timelines_left_out=len(events) - len(timelines),
        offenders=groups.offenders(history),
        fixes=groups.fixes(history),
        rows_shown=ROWS_SHOWN,
        boards_shown=BOARDS_SHOWN,
        fixes_shown=FIXES_SHOWN,
        wording=wording,
        rising=rising,
    )


def _listed_days(trend: Sequence[Day]) -> Sequence[Day]:
    """Return the days for the table of the trend: each day of a short trend, or else the last day of each month."""
    if len(trend) <= _DAYS_LISTED:
        return trend
    by_month = {day.day[:7]: day for day in trend}
    return list(by_month.values())


def _cards(history: History, state: str) -> dict[str, tuple[list[Card], groups.Excerpt]]:
    """Return for each status the cards of its findings in a state, and the excerpt that says what is left out."""
    cards = {}
    for status, found in groups.by_status(history, state).items():
        excerpt = groups.excerpt(found, GROUPS_SHOWN)
        cards[status] = ([_card(group, history) for group in excerpt.shown], excerpt)
    return cards


def _card(group: Group, history: History) -> Card:
    alike: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in group.findings:
        own_row = None
        if finding.serial:
            own_row = finding.host  # a repair needs to know which board is in which host
        alike.setdefault((wording.dates(finding, history), own_row), []).append(finding)
    rows = [_row(dates, findings) for (dates, _), findings in list(alike.items())[:ROWS_SHOWN]]
    left_out = len(group.findings) - sum(row.findings for row in rows)
    return Card(group, wording.group_dates(group, history), rows, left_out)


def _row(dates: str, findings: list[Finding]) -> Row:
    names = distinct(finding.host for finding in findings)
    if len(names) == 1:
        devices = distinct(wording.device(finding) for finding in findings)
    else:
        devices = distinct(finding.subject for finding in findings)
    return Row(dates, names, first_few(devices, _DEVICES_NAMED), len(findings))
