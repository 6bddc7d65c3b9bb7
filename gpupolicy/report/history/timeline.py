"""Turns the events of hosts into the lines of their timelines."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from gpupolicy.model.history import Event, History
from gpupolicy.report.phrases import distinct, first_few, join_present
from gpupolicy.report.results import STATUS_WORDS

# The word for each kind of event, and the status whose colour and sign it takes.
_LABELS = {
    "first_audit": ("first audit", "skipped"),
    "unconfirmed": ("unconfirmed", "unknown"),
    "fixed": ("fixed", "pass"),
    "version": ("version", "skipped"),
    "swapped": ("swapped", "skipped"),
    "not_assessed": ("not assessed", "unknown"),
    "assessed": ("assessed", "skipped"),
}


class Line(NamedTuple):
    """What happened at one time, to one device or to several."""

    at: str  # such as "2026-11-03 06:00"
    label: str
    status: str
    text: str


def by_host(history: History) -> dict[str, list[Event]]:
    """Return the events of each host, oldest first."""
    events: dict[str, list[Event]] = {}
    for event in history.timeline:
        events.setdefault(event.host, []).append(event)
    return events


def lines(events: Iterable[Event], max_subjects: int | None) -> list[Line]:
    """Return one host's events as lines. Events that differ only in their device share a line."""
    alike: dict[object, list[Event]] = {}
    for event in events:
        alike.setdefault((event.at, event.kind, event.rule, event.status, event.text), []).append(event)
    return [_line(members, max_subjects) for members in alike.values()]


def _line(events: list[Event], max_subjects: int | None) -> Line:
    event = events[0]
    subjects = [subject for subject in distinct(other.subject for other in events) if subject not in event.text]
    about = join_present(" ", event.rule, first_few(subjects, max_subjects))
    label, status = _label(event)
    return Line(f"{event.at[:10]} {event.at[11:16]}", label, status, join_present(": ", about, event.text))


def _label(event: Event) -> tuple[str, str]:
    if event.kind in _LABELS:
        return _LABELS[event.kind]
    status = event.status or "unknown"
    if event.kind == "changed":
        return f"now {STATUS_WORDS[status]}", status
    return STATUS_WORDS[status], status
