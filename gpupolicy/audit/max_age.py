"""evidence.age: the result that `--max-age` adds to a host whose evidence is too old.

It is no rule of a policy: `--only`, `rules` and waivers cannot remove it. It never passes either, so that a fresh
snapshot on which nothing was judged does not become compliant.
"""

from __future__ import annotations

from dataclasses import replace

from gpupolicy.model.evidence_age import age_s
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import HostReport, Result, RuleText
from gpupolicy.model.units import show_age, show_seconds

ID = "evidence.age"
TEXT = RuleText(
    title="The evidence is no older than --max-age",
    why="Old evidence does not show the node as it is now. Its failures still count, but it cannot make a host "
    "compliant. The same is true of evidence with no date, or with a date in the future.",
    fix="Collect the evidence again. If its date is in the future, correct the clock first.",
)


def apply(host: HostReport, max_age_s: float, started_at: str, as_of: str) -> HostReport:
    """Adds an unknown result to a host whose evidence is too old, and keeps all its other results."""
    if host.error:
        return host
    age, limit = age_s(host, started_at, as_of), show_seconds(max_age_s)
    if age is None:
        reason, observed = Reason.UNDATED, "no date"
        message = f"the evidence has no date, so it cannot meet --max-age {limit}"
    elif age < 0:
        reason, observed = Reason.UNDATED, f"collected {host.collected_at}"
        message = f"the evidence has a date in the future, so it cannot meet --max-age {limit}"
    elif age > max_age_s:
        reason, observed = Reason.STALE, f"collected {host.collected_at}, {show_age(age)} old"
        message = f"the evidence is older than --max-age {limit}"
    else:
        return host
    result = Result(ID, "unknown", "high", message, expected=f"at most {limit} old", observed=observed, reason=reason)
    provision = host.provision
    if provision and not provision.lacking:  # old limits cannot show that a rack keeps its budget
        provision = replace(provision, lacking=message)
    return replace(host, results=(result, *host.results), provision=provision)
