"""Waivers for a terminal and as JSON: the waivers of a file, and how an audit used them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from gpupolicy.model.units import count_of
from gpupolicy.model.waiver import FORMAT, Waiver, WaiverUse
from gpupolicy.report.phrases import first_few
from gpupolicy.report.screen import Screen

_MARGIN = 9
_OUT_OF_SCOPE_SHOWN = 8
STATE_WORDS = {
    "applied": "applied",
    "expired": "expired",
    "unused": "unused",
    "out_of_scope": "outside this audit",
}


def document(waivers: Sequence[Waiver], today: date) -> dict[str, Any]:
    """Return the JSON document of `gpupolicy waivers`."""
    entries = []
    for waiver in waivers:
        days_left = waiver.days_left(today)
        entries.append({**vars(waiver), "days_left": days_left, "expired": days_left < 0})
    return {"format": FORMAT, "as_of": today.isoformat(), "waivers": entries}


def expiry(waiver: Waiver, today: date) -> str:
    """Return text such as "expired on 2026-12-01, 24 days ago"."""
    days_left = waiver.days_left(today)
    if days_left < 0:
        return f"expired on {waiver.expires}, {count_of(-days_left, 'day')} ago"
    if days_left == 0:
        return f"valid through {waiver.expires}, which is today"
    return f"valid through {waiver.expires}, {count_of(days_left, 'more day')}"


def listing(
    chosen: Sequence[Waiver],
    total: int,
    within_days: float | None,
    today: date,
    screen: Screen,
) -> Iterator[str]:
    """Yield the lines of `gpupolicy waivers`, for the chosen waivers out of `total`."""
    headline = f"{count_of(total, 'waiver')} as of {today}"
    if within_days is not None:
        headline += f", {len(chosen)} of them expired or ending within {within_days:g} days"
    yield headline
    for waiver in chosen:
        yield ""
        title = f"{waiver.scope}  ({waiver.origin})"
        if waiver.days_left(today) < 0:
            yield from screen.entry("EXPIRED", title, _MARGIN, "fail")
        else:
            yield from screen.entry("ACTIVE", title, _MARGIN, "warn")
        yield from screen.entry("", expiry(waiver, today), _MARGIN)
        yield from screen.entry("", waiver.grounds, _MARGIN)


def tally(uses: Sequence[WaiverUse]) -> str:
    """Return text such as "2 applied, 1 expired"."""
    counts: Counter[str] = Counter(use.state for use in uses)
    parts = []
    for state, words in STATE_WORDS.items():
        if counts[state]:
            parts.append(f"{counts[state]} {words}")
    return ", ".join(parts)


def unneeded(uses: Sequence[WaiverUse], screen: Screen) -> Iterator[str]:
    """Yield lines about the waivers that are not shown with any finding."""
    out_of_scope = []
    for use in uses:
        if use.state == "out_of_scope":
            out_of_scope.append(use.origin)
        elif not use.findings:
            text = f"{use.scope} {_why_unneeded(use)}  ({use.origin})"
            yield from screen.entry("WAIVER", text, _MARGIN, "warn")
    if out_of_scope:
        origins = first_few(out_of_scope, screen.limit(_OUT_OF_SCOPE_SHOWN))
        text = f"unused, because the rule was checked on none of the hosts named: {origins}"
        yield from screen.entry("WAIVER", text, _MARGIN, "warn")


def _why_unneeded(use: WaiverUse) -> str:
    if use.state == "expired":
        return f"expired on {use.expires}"
    return "is unused: no finding needs it"
