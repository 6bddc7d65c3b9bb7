"""Events in the kernel log. Lines are not incidents, so those of one kind and device are counted together."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from gpupolicy.facts.values import address_or_none
from gpupolicy.knowledge.kernel_errors import name_line
from gpupolicy.model.facts import Event, KernelLog
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.model.snapshot import Snapshot

_XID = re.compile(r"\b(S?Xid) \((?:PCI:)?([0-9a-fA-F:.]+)[^)]*\): (\d{1,9})")
_ADDRESS = re.compile(r"\b[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}(?:\.\d)?")


def parse(snapshot: Snapshot) -> KernelLog:
    record = snapshot.extract("kernel log")
    if isinstance(record, Unread):
        return KernelLog((), record)
    read = [source for source in record["sources"] if "lines" in source and not source["empty"]]
    events: dict[object, Event] = {}
    for source in read:  # they overlap, so the highest count of each event is kept
        for key, event in _events(source["lines"]).items():
            if key not in events or event.count > events[key].count:
                events[key] = event
    whole = any(source["whole"] for source in read)
    names = ", ".join(source["source"] for source in read)
    return KernelLog(tuple(events.values()), whole or _why_partial(record["sources"], names), names)


def _why_partial(sources: list[dict[str, Any]], names: str) -> Unread:
    errors = {source.get("error") for source in sources}
    if "denied" in errors and not names:
        return Unread(Reason.DENIED, "/dev/kmsg", "permission denied")
    if names:
        return Unread(Reason.TRUNCATED, names, "no longer reaches back to the start of this boot")
    return Unread(Reason.TIMEOUT if "timeout" in errors else Reason.FAILED, "the kernel log", "could not be read")


def _events(lines: list[tuple[str, int]]) -> dict[object, Event]:
    events: dict[object, Event] = {}
    for line, count in lines:
        if xid := _XID.search(line):
            event = Event(xid[1], int(xid[3]), address_or_none(xid[2]), count, line)
        elif kind := name_line(line):
            address = _ADDRESS.search(line)
            event = Event(kind, None, address_or_none(address and address[0]), count, line)
        else:
            continue
        key = (event.kind, event.code, event.address, event.nonfatal)
        events[key] = replace(events[key], count=events[key].count + count) if key in events else event
    return events
