"""A history for a terminal: how the fleet stands, what is open and since when, and what keeps coming back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from gpupolicy.model.history import Finding, History
from gpupolicy.model.units import count_of
from gpupolicy.report import rising
from gpupolicy.report.history import groups, hosts, summary, timeline, wording
from gpupolicy.report.history.groups import Group
from gpupolicy.report.phrases import distinct, first_few, join_present, paragraphs
from gpupolicy.report.screen import Screen, escape_controls, fold_names

_MARGIN = 9
_TIMELINE_MARGIN = 31
_OPEN_SHOWN = {"fail": 10, "warn": 5, "waived": 3}  # groups
_ENTRIES_SHOWN = 5
_NAMES_SHOWN = 3
_FOLDED_NAMES_LENGTH = 50
_TIMELINES_SHOWN = 3
_EVENTS_SHOWN = 20
_HINT = "--host NAME shows a timeline; --rule selects rules; --verbose lists everything."


def render(history: History, screen: Screen) -> str:
    """Return the history as text for a terminal."""
    blocks: list[Iterable[str]] = [_header(history, screen)]
    if summary.is_empty(history):
        return paragraphs(blocks)

    for status, found in groups.by_status(history, "open").items():
        title = f"Open {wording.STATUS_PLURALS[status]}, oldest first"
        blocks.append(_section(title, _not_fixed(found, _OPEN_SHOWN[status], history, screen), screen))
    blocks.append(_section("Unconfirmed findings", _unconfirmed(history, screen), screen))
    blocks.append(_section("Hosts without recent results", _gaps(history, screen), screen))
    blocks += _changes(history, screen)
    blocks += _timelines(history, screen)
    blocks.append(_section("Repeat offenders, by serial number", _offenders(history, screen), screen))
    blocks.append(_section(rising.TITLE, rising.terminal_lines(history.rising_counters, screen), screen))
    blocks.append(_section("Time to fix", _time_to_fix(history, screen), screen))
    if history.findings and not screen.verbose and not history.selection.hosts:
        blocks.append(screen.entry("", _HINT, 0))
    return paragraphs(blocks)


def _header(history: History, screen: Screen) -> list[str]:
    return screen.header(summary.banner(history), summary.headline(history), summary.header_rows(history), _MARGIN)


def _section(title: str, lines: Iterable[str], screen: Screen) -> list[str]:
    """Return the lines below their title, or nothing if there are none."""
    body = list(lines)
    if not body:
        return []
    return [*(screen.paint(line) for line in screen.entry("", title, 0)), *body]


def _more(what: str, screen: Screen) -> list[str]:
    return screen.entry("", f"and {what}; --verbose lists them", _MARGIN)


def _not_fixed(found: Sequence[Group], limit: int, history: History, screen: Screen) -> Iterator[str]:
    """Yield each group's message, where it is and since when. If verbose, each finding has a line."""
    excerpt = groups.excerpt(found, screen.limit(limit))
    for group in excerpt.shown:
        yield from _message(group.first, screen)
        if screen.verbose:
            yield from _each_finding(group, history, screen)
        else:
            yield from screen.entry("", f"{_where(group, screen)}: {wording.group_dates(group, history)}", _MARGIN)
        if group.first.why:
            yield from screen.entry("", f"why: {group.first.why}", _MARGIN)
    if excerpt.left_out:
        yield from _more(excerpt.left_out_text, screen)


def _message(finding: Finding, screen: Screen, is_fix: bool = False) -> list[str]:
    text = f"{finding.rule}: {finding.message}"
    if is_fix:
        return screen.entry("FIXED", text, _MARGIN, "pass")
    return screen.entry(finding.status.upper(), text, _MARGIN, finding.status)


def _each_finding(group: Group, history: History, screen: Screen) -> Iterator[str]:
    for finding in group.findings:
        place = join_present(" ", finding.host, wording.device(finding))
        yield from screen.entry("", f"{place}: {wording.dates(finding, history)}", _MARGIN)


def _where(group: Group, screen: Screen) -> str:
    """Return the hosts of a group, or its devices if it has only one host."""
    if len(group.hosts) > 1:
        return _host_names(group.hosts, screen)
    devices = distinct(wording.device(finding) for finding in group.findings)
    if len(devices) > 1:
        devices = distinct(finding.subject for finding in group.findings)
    return join_present(" ", group.first.host, first_few(devices, _NAMES_SHOWN))


def _host_names(names: Sequence[str], screen: Screen) -> str:
    """Return the names folded. If that is still long, return the first few and the number of the others."""
    if len(names) == 1:
        return names[0]
    folded = fold_names(names)
    if len(folded) <= _FOLDED_NAMES_LENGTH:
        return f"{folded} ({len(names)} hosts)"
    return first_few(names, screen.limit(_NAMES_SHOWN))


def _unconfirmed(history: History, screen: Screen) -> Iterator[str]:
    by_status = groups.by_status(history, "unconfirmed")
    if by_status:
        yield from screen.entry("", wording.UNCONFIRMED_NOTE, 0)
    for found in by_status.values():
        yield from _not_fixed(found, _ENTRIES_SHOWN, history, screen)


def _gaps(history: History, screen: Screen) -> Iterator[str]:
    gaps = hosts.gaps(history)
    shown = gaps[: screen.limit(_ENTRIES_SHOWN)]
    for text, names in shown:
        yield from screen.entry("UNKNOWN", f"{_host_names(names, screen)} {text}", _MARGIN, "unknown")
    others = {name for _, names in gaps[len(shown) :] for name in names}
    if others:
        yield from _more(count_of(len(others), "more host"), screen)


def _changes(history: History, screen: Screen) -> Iterator[list[str]]:
    """Yield what was found and what was fixed in the period. Without a period, only `--verbose` lists the fixes."""
    if history.selection.since:
        period = summary.period_words(history)
        found = _latest(groups.found_in_period(history), history, screen, is_fix=False)
        yield _section(f"Found {period}, newest first", found, screen)
        fixed = _latest(groups.fixes(history), history, screen, is_fix=True)
        yield _section(f"Fixed {period}, latest first", fixed, screen)
    elif screen.verbose:
        yield _section("Fixed, latest first", _latest(groups.fixes(history), history, screen, is_fix=True), screen)


def _latest(findings: list[Finding], history: History, screen: Screen, is_fix: bool) -> Iterator[str]:
    """Yield groups of findings that are sorted with the latest first, each with the dates of that one."""
    excerpt = groups.excerpt(groups.grouped(findings), screen.limit(_ENTRIES_SHOWN))
    for group in excerpt.shown:
        yield from _message(group.first, screen, is_fix)
        if screen.verbose:
            yield from _each_finding(group, history, screen)
            continue
        text = wording.dates(group.first, history)
        if len(group.findings) > 1:
            text = f"{len(group.findings)} findings, the latest {text}"
        yield from screen.entry("", f"{_where(group, screen)}: {text}", _MARGIN)
    if excerpt.left_out:
        yield from _more(excerpt.left_out_text, screen)


def _timelines(history: History, screen: Screen) -> Iterator[list[str]]:
    by_host = timeline.by_host(history)
    shown = list(by_host)[: screen.limit(_TIMELINES_SHOWN)]
    for host in shown:
        lines = timeline.lines(by_host[host], screen.limit(_NAMES_SHOWN))
        yield _section(f"Timeline of {host}, in UTC", _timeline(lines, screen), screen)
    if len(shown) < len(by_host):
        yield _more(f"the timelines of {count_of(len(by_host) - len(shown), 'more host')}", screen)


def _timeline(lines: list[timeline.Line], screen: Screen) -> Iterator[str]:
    if not screen.verbose and len(lines) > _EVENTS_SHOWN:
        earlier = count_of(len(lines) - _EVENTS_SHOWN, "earlier event")
        yield from screen.entry("", f"{earlier} left out; --verbose lists them", 0)
        lines = lines[-_EVENTS_SHOWN:]
    for line in lines:
        yield from screen.entry(f"{line.at}  {line.label}", line.text, _TIMELINE_MARGIN, line.status)


def _offenders(history: History, screen: Screen) -> Iterator[str]:
    offenders = groups.offenders(history)
    shown = offenders[: screen.limit(_ENTRIES_SHOWN)]
    for offender in shown:
        text = f"{offender.serial}: {wording.incidents(offender)}"
        if offender.is_open:
            yield from screen.entry("OPEN", text, _MARGIN, "fail")
        else:
            yield from screen.entry("Board", text, _MARGIN)
        yield from screen.entry("", f"in {', then '.join(offender.hosts)}: {', '.join(offender.rules)}", _MARGIN)
    if len(shown) < len(offenders):
        yield from _more(wording.more_boards(offenders[len(shown) :]), screen)


def _time_to_fix(history: History, screen: Screen) -> Iterator[str]:
    """Yield a table with all the rules together, and then the slowest rules."""
    if not any(entry.fixed for entry in history.time_to_fix):
        return
    shown = history.time_to_fix[: screen.limit(1 + _ENTRIES_SHOWN)]
    rows = [list(wording.TIME_TO_FIX_HEADINGS)]
    for entry in shown:
        rows.append([escape_controls(cell) for cell in wording.time_to_fix_cells(entry)])
    yield from _table(rows, screen)
    if len(shown) < len(history.time_to_fix):
        yield from _more(count_of(len(history.time_to_fix) - len(shown), "more rule"), screen)


def _table(rows: list[list[str]], screen: Screen) -> Iterator[str]:
    """Yield rows of a name and its figures. A name that leaves the figures no room gets a line of its own."""
    name_width, *widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    room = screen.width - sum(width + 2 for width in widths)
    name_width = max(min(name_width, room), 0)
    for name, *figures in rows:
        line = name.ljust(name_width)
        if len(name) > name_width:
            yield name
            line = " " * name_width
        for figure, width in zip(figures, widths, strict=True):
            line += figure.rjust(width + 2)
        yield line
