"""evidence.age: the result that `--max-age` adds to a host whose evidence is too old.

It is not a rule of a policy, so `--only`, `rules` and waivers cannot remove it. It never passes
either, so that a fresh snapshot on which no rule ran does not become compliant.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta

from gpupolicy.collector.source import Source
from gpupolicy.model.errors import InputError
from gpupolicy.model.evidence_age import age_s
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import HostReport, Result, RuleText
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.units import max_age_seconds, show_age, show_seconds

ID = "evidence.age"
TEXT = RuleText(
    title="The evidence is no older than --max-age",
    why="Old evidence does not show the node as it is now. Its failures still count, but it cannot "
    "make a host compliant. The same is true of evidence with no date, or with a date in the future.",
    fix="Collect the evidence again. If its date is in the future, correct the clock first.",
)


def limit_s(max_age: str | timedelta | None, evidence: Source | Iterable[Snapshot]) -> float | None:
    """Return `--max-age` in seconds, or None if no limit applies.

    No limit applies to hosts and images that are read now, whatever a node's clock says.
    """
    if max_age is None:
        return None
    try:
        seconds = max_age_seconds(max_age)
    except ValueError as error:
        raise InputError(f"--max-age: {error}") from None
    if isinstance(evidence, Source) and evidence.kind != "snapshots":
        return None
    return seconds


def mark_if_too_old(host: HostReport, max_age_s: float, started_at: str, as_of: date) -> HostReport:
    """Add an unknown result to a host whose evidence is too old, and keep all its other results."""
    if host.error:
        return host
    age = age_s(host, started_at, as_of.isoformat())
    limit = show_seconds(max_age_s)
    if age is None:
        reason = Reason.UNDATED
        observed = "no date"
        message = f"the evidence has no date, so it cannot meet --max-age {limit}"
    elif age < 0:
        reason = Reason.UNDATED
        observed = f"collected {host.collected_at}"
        message = f"the evidence has a date in the future, so it cannot meet --max-age {limit}"
    elif age > max_age_s:
        reason = Reason.STALE
        observed = f"collected {host.collected_at}, {show_age(age)} old"
        message = f"the evidence is older than --max-age {limit}"
    else:
        return host
    result = Result(
        ID,
        "unknown",
        "high",
        message,
        expected=f"at most {limit} old",
        observed=observed,
        reason=reason,
    )
    provision = host.provision
    if provision and not provision.lacking:
        # Old power limits cannot show that a rack keeps its budget.
        provision = replace(provision, lacking=message)
    return replace(host, results=(result, *host.results), provision=provision)
